"""What it would be worth to see a hidden node, and what a free order of the decisions is worth."""

import heapq
from collections.abc import Sequence
from itertools import count
from numbers import Real

from uidjax.analysis.common import Seconds, listed, meu_if, meu_of
from uidjax.analysis.results import Gain, InformationValues, OrderValue
from uidjax.errors import ModelError, TooLargeError
from uidjax.expected import Expected
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram, Node
from uidjax.model.partial_order import partial_order_of
from uidjax.options import HOUR, Engine, Memory, Options
from uidjax.plan.sdag import sdag_of

MOST_PATHS = 5_040
"""The orders of seven decisions."""


def value_of_information(
    diagram: Diagram,
    *,
    nodes: Sequence[str] | None = None,
    before: str | None = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> InformationValues:
    """The gain in MEU from making each `chance` node `observable`, one at a time, largest first.

    No arc is added, so a node is seen only once the decisions that influence it are made. With `before`, it is
    seen just before that decision instead, which is then put after every decision that does not wait for it.

    >>> from uidjax.examples import oil_wildcatter
    >>> round(value_of_information(oil_wildcatter()).gains[0].gain, 6)
    32.5
    """
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    filled = lower(diagram, limits).diagram
    diagram = diagram.with_tables({name: filled[name].table for name in diagram.with_zero_rows})
    for name in listed(nodes):
        if diagram[name].kind != "chance":
            raise ModelError(f"{name!r} is of the kind {diagram[name].kind}. Only a chance node can become observable.")
    hidden = [node.name for node in diagram if node.kind == "chance"]
    hidden = [name for name in hidden if not isinstance((evidence or {}).get(name), str | Real)]
    if before is not None:
        diagram, later = _as_late_as_it_can(diagram, before)
        hidden = [name for name in hidden if name not in later]
        for name in later.intersection(listed(nodes)):
            raise ModelError(f"{name!r} depends on {before!r}, and so cannot be seen before it.")
    meu, gains, too_large = meu_of(diagram, limits, evidence), [], []
    for name in dict.fromkeys(nodes or hidden):
        try:
            seen = _with_arcs(diagram, [name], before) if before else diagram.with_changes(name, kind="observable")
            informed = meu_of(seen, limits, evidence)
            gains.append(Gain(name, meu.shortfall(informed), float(informed)))
        except TooLargeError:
            too_large.append(name)
    return InformationValues(float(meu), tuple(sorted(gains, key=lambda each: -each.gain)), tuple(too_large), before)


def _as_late_as_it_can(diagram: Diagram, decision: str) -> tuple[Diagram, set[str]]:
    """Also the nodes that depend on the decision."""
    if diagram[decision].kind != "decision":
        raise ModelError(f"A node is seen before a decision, and {decision!r} is not one.")
    later = {decision}
    for node in diagram.sorted_nodes:
        later.update([node.name] if later.intersection(node.parents) else [])
    return _with_arcs(diagram, [node.name for node in diagram.decisions if node.name not in later], decision), later


def _with_arcs(diagram: Diagram, names: Sequence[str], decision: str) -> Diagram:
    return diagram.with_changes(decision, parents=tuple(dict.fromkeys([*diagram[decision].parents, *names])))


def value_of_order(
    diagram: Diagram,
    *,
    most_paths: int = MOST_PATHS,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> OrderValue:
    """The gain from choosing the order of the decisions as things are seen, over the best order fixed in advance.

    The search is best first over the S-DAG's paths: the MEU with a path's beginning fixed bounds all its endings.
    """
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    diagram = lower(diagram, limits, evidence).diagram
    sdag = sdag_of(diagram)
    if sdag.path_count > most_paths:
        raise TooLargeError(
            f"The decisions have {sdag.path_count:,} orders to search, and the limit is {most_paths:,}. "
            "Order some of them with --order, or raise --most-paths."
        )
    meu, age = meu_of(diagram, limits), count()
    queue: list[tuple[float, int, int, Expected, tuple[str, ...]]] = [(-meu.value, 0, 0, meu, ())]
    while True:
        rank, _, junction, value, order = heapq.heappop(queue)
        branches = sdag.branches[junction]
        if value.if_allowed() is None:
            return OrderValue(float(meu), None, None, (), sdag.path_count)
        if not branches:
            return OrderValue(float(meu), float(value), value.shortfall(meu), order, sdag.path_count)
        for branch in branches:
            longer = (*order, *(sdag.names[decision] for decision in branch.decisions))
            bound = meu_if(beginning_with(diagram, longer), limits) if len(branches) > 1 else value
            # Among bounds that are equal to within rounding the newest goes first, so that ties are not all explored.
            heapq.heappush(
                queue, (-bound.value if bound.is_below(value) else rank, -next(age), branch.after, bound, longer)
            )


def beginning_with(diagram: Diagram, order: Sequence[str]) -> Diagram:
    """Puts these decisions first. No arc joins two parts, since that could leave it open who knows what."""
    part_of = dict(zip((node.name for node in diagram.sorted_nodes), partial_order_of(diagram).part_of))
    last: dict[int, str] = {}
    nodes = []
    for name in dict.fromkeys([*order, *(node.name for node in diagram.decisions)]):
        node, part = diagram[name], part_of[name]
        if part in last and last[part] not in node.parents:
            nodes.append(Node(name, "decision", node.states, (*node.parents, last[part]), node.table))
        if name in order:
            last[part] = name
    return diagram.with_nodes(*nodes)
