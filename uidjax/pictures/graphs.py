"""Drawings of the three graphs: the diagram, the S-DAG and the MCDAG."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from matplotlib.figure import Figure

from uidjax.errors import TooLargeError
from uidjax.model import Diagram, Node
from uidjax.pictures.canvas import DASHES, DOTS, SOLID, Canvas, LineStyle, notice
from uidjax.pictures.labels import wrapped
from uidjax.pictures.layout import lay_out
from uidjax.pictures.symbols import CHANCE, CONSTRAINT, DECISION, NEUTRAL, OBSERVABLE, TABLE, UTILITY, Symbol, lines_of
from uidjax.plan.sdag import SDag
from uidjax.units import number

if TYPE_CHECKING:
    from uidjax.bounds.mcdag import McDag

MOST_NODES, MOST_ARCS = 300, 1_000
NAME_WIDTH, LIST_WIDTH = 14, 22

LOOKS = {"decision": DECISION, "chance": CHANCE, "observable": OBSERVABLE, "utility": UTILITY, "constraint": CONSTRAINT}
MCDAG_LOOKS = {"max": DECISION, "sum": CHANCE, "combine": NEUTRAL, "table": TABLE}

Key = TypeVar("Key")


def diagram_figure(diagram: Diagram) -> Figure:
    """Boxes for decisions, ellipses for chance, double ellipses for observables and diamonds for the rest."""
    revealing = [(name, node.name) for node in diagram for name, _ in node.revealed_by if name not in node.parents]
    arcs = [*[(parent, node.name) for node in diagram for parent in node.parents], *revealing]
    _check_size("diagram", len(diagram.nodes), len(arcs))
    if not diagram.nodes:
        return notice("The diagram has no nodes.")
    symbols = {
        node.name: Symbol(
            LOOKS[node.kind], lines_of(wrapped(node.name, NAME_WIDTH), _cost_note(node) + _revelation_note(node))
        )
        for node in diagram
    }
    informing = {arc for arc in arcs if diagram[arc[1]].kind == "decision"}
    styles = {**dict.fromkeys(informing, DASHES), **dict.fromkeys(revealing, DOTS)}
    canvas = _drawn(symbols, arcs, styles, _turned(diagram, arcs))
    kinds = {node.kind for node in diagram}
    canvas.key(
        {kind: look for kind, look in LOOKS.items() if kind in kinds},
        {word: style for word, style in (("known before", DASHES), ("reveals", DOTS)) if style in styles.values()},
    )
    return canvas.figure()


def sdag_figure(sdag: SDag) -> Figure:
    """Each path from the start to the end is an order in which the strategy may decide and observe."""
    branches = [branch for leaving in sdag.branches.values() for branch in leaving]
    onwards = sum(len(sdag.branches[branch.after]) for branch in branches)
    _check_size("S-DAG", 2 * len(branches) + 1, len(branches) + onwards + len(sdag.branches[0]))
    graph = sdag.to_networkx()
    symbols = {}
    for key, node in graph.nodes.items():
        if node["names"]:
            look = DECISION if node["kind"] == "decision" else OBSERVABLE
            symbols[key] = Symbol(look, lines_of(wrapped(", ".join(node["names"]), LIST_WIDTH, most_lines=8)))
        else:
            word = "start" if key == "start" else "nothing seen" if graph.out_degree(key) else "end"
            symbols[key] = Symbol(NEUTRAL, lines_of([], [word]))
    canvas = _drawn(symbols, list(graph.edges))
    canvas.key({"decide": DECISION, "see": OBSERVABLE})
    return canvas.figure()


def mcdag_figure(mcdag: "McDag") -> Figure:
    """The MEU is the first cluster, and arcs lead from each cluster to its parts."""
    graph = mcdag.to_networkx()
    if not graph:
        return notice("The diagram has no utility, so its MCDAG is empty.")
    _check_size("MCDAG", len(graph), graph.number_of_edges())
    symbols = {
        key: Symbol(MCDAG_LOOKS[node["kind"]], lines_of(wrapped(node["label"], LIST_WIDTH, most_lines=8)))
        for key, node in graph.nodes.items()
    }
    canvas = _drawn(symbols, list(graph.edges))
    canvas.key(MCDAG_LOOKS)
    return canvas.figure()


def _drawn(
    symbols: Mapping[Key, Symbol],
    arcs: Sequence[tuple[Key, Key]],
    styles: Mapping[tuple[Key, Key], LineStyle] | None = None,
    turned: Collection[tuple[Key, Key]] = (),
) -> Canvas:
    numbers = {key: position for position, key in enumerate(symbols)}
    layout = lay_out(
        [(symbol.look.shape, symbol.size[0], symbol.size[1]) for symbol in symbols.values()],
        [(numbers[tail], numbers[head]) for tail, head in arcs],
        {(numbers[tail], numbers[head]) for tail, head in turned},
    )
    canvas = Canvas()
    for arc, curve in zip(arcs, layout.curves):
        canvas.arrow(curve, (styles or {}).get(arc, SOLID))
    for symbol, centre in zip(symbols.values(), layout.centres):
        canvas.symbol(symbol, centre)
    return canvas


def _turned(diagram: Diagram, arcs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The arcs that run against the flow, so that the tests of one cause stand opposite it.

    A test is a root that hangs on the rest by one arc, apart from leaves of its own such as its cost. Two tests can
    flank their cause, but the arc of a third would cross the cause's arcs.
    """
    degrees = Counter(name for arc in arcs for name in arc)
    inner = [(tail, head) for tail, head in arcs if degrees[head] > 1 and not diagram[tail].parents]
    counts = Counter(tail for tail, _ in inner)
    tests = [(tail, head) for tail, head in inner if counts[tail] == 1]
    fans = Counter(cause for result in {head for _, head in tests} for cause in diagram[result].parents)
    return [(tail, head) for tail, head in tests if any(fans[cause] > 2 for cause in diagram[head].parents)]


def _cost_note(node: Node) -> list[str]:
    """A cost is a utility without a node of its own, so the decision's box shows it."""
    if node.kind != "decision" or not node.table.any():
        return []
    costs = node.table[node.table != 0]
    return ["cost " + " to ".join(dict.fromkeys([number(costs.min()), number(costs.max())]))]


def _revelation_note(node: Node) -> list[str]:
    ways = " or ".join(f"{name} = {'/'.join(states)}" for name, states in node.revealed_by)
    return wrapped(f"seen if {ways}", LIST_WIDTH, most_lines=3) if ways else []


def _check_size(what: str, nodes: int, arcs: int) -> None:
    if nodes > MOST_NODES or arcs > MOST_ARCS:
        raise TooLargeError(
            f"The {what} is too large to draw: it has {nodes:,} nodes and {arcs:,} arcs, "
            f"and the limits are {MOST_NODES:,} and {MOST_ARCS:,}."
        )
