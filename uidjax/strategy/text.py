"""Strategies as lines of text."""

from collections.abc import Iterator, Sequence

from uidjax.strategy.tree import CUT, FORCED, STOPPED, Act, End, See, Tree
from uidjax.units import number

MOST_TIES = 3
"""Actions that will all be taken anyway can come in any order, and would fill the line."""


def plain(name: str) -> str:
    r"""A name with its control characters spelt out, so that it cannot move a terminal's cursor or start a line.

    >>> print(plain("größe\n"))
    größe\n
    """
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def tree_lines(tree: Tree, indent: str = "") -> Iterator[str]:
    if isinstance(tree, End):
        yield indent + {STOPPED: "Take no action.", FORCED: "Do only what is forced."}.get(tree, tree.words)
    while isinstance(tree, Act):
        yield indent + action(tree)
        tree = tree.then
    if isinstance(tree, See):
        for position, (states, subtree) in enumerate(tree.cases):
            numbers = ", ".join(outlook(tree, position))
            head = f"{indent}if {condition(tree.variable, states)}{f' ({numbers})' if numbers else ''}:"
            if isinstance(subtree, End):
                yield f"{head} {subtree.words}"
            elif isinstance(subtree, Act) and not isinstance(subtree.then, Act | See):
                yield f"{head} {action(subtree)}"
            else:
                yield head
                yield from tree_lines(subtree, indent + "    ")


def outlook(see: See, case: int) -> list[str]:
    """A case's probability and value, as far as they are known."""
    return [
        *[f"{100 * p:.3g}%" for p in see.probabilities[case:][:1]],
        *[f"value {number(v)}" for v in see.values[case:][:1]],
    ]


def ties(act: Act) -> list[str]:
    others = [f"{decision} = {option}" for decision, option in act.instead]
    return [*act.options[1:], *others[:MOST_TIES], *([f"{len(others) - MOST_TIES} more"] if others[MOST_TIES:] else [])]


def rule_lines(tree: Tree, conditions: Sequence[str] = ()) -> Iterator[str]:
    if isinstance(tree, See):
        for states, subtree in tree.cases:
            yield from rule_lines(subtree, [*conditions, condition(tree.variable, states)])
    elif isinstance(tree, Act):
        yield f"if {' and '.join(conditions)}: {action(tree)}" if conditions else action(tree)


def condition(variable: str, states: Sequence[str]) -> str:
    return plain(f"{variable} is {' or '.join(states)}")


def action(act: Act) -> str:
    note = f"  (as good: {'; '.join(ties(act))})" if ties(act) else ""
    return plain(f"{act.decision} = {act.options[0]}{note}") + (f" {CUT.words}" if act.then == CUT else "")
