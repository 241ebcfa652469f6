from lxml import etree

from uidjax import Diagram, chance, decision, observable, utility

# Short enough to stay on one line.
AWKWARD = ["$x^2$ & $", "_hidden", "a\\b \\frac", "<i>効用</i>", "bell\x07\n", "]]> --> #1", "\ud800"]
SHOWN = [*AWKWARD[:4], "bell\\x07\\n", AWKWARD[5], "\\ud800"]


def awkward_diagram():
    hidden, seen, choice, reward, *states = AWKWARD
    return Diagram(
        [
            chance(hidden, states[:2], [0.4, 0.6]),
            observable(seen, states[1:], [[0.9, 0.1], [0.2, 0.8]], parents=[hidden]),
            decision(choice, states[:2], cost=[1, 0]),
            utility(reward, [[10, 0], [-8, 0]], parents=[hidden, choice]),
        ]
    )


def texts_in(svg):
    """Parsing also proves that the SVG is well formed."""
    return [element.text for element in etree.fromstring(svg).iter("{*}text")]
