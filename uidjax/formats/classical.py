"""Rewrites a diagram for tools that have no observables, no costs and no free order of decisions."""

import dataclasses
from collections.abc import Container, Iterator
from itertools import count, pairwise

from uidjax.errors import ModelError
from uidjax.graph import bits
from uidjax.model import Diagram, Node, utility
from uidjax.model.partial_order import partial_order_of
from uidjax.model.weighing import plain_numbers

Turn = tuple[list[str], str]


def stages(diagram: Diagram) -> list[Turn]:
    """Each decision in its turn, after the variables that are first seen just before it.

    One order is as good as any strategy when the sets of decisions that observations wait for are nested: a decision
    then loses nothing by being put off until an observation needs it. Unconnected parts simply follow each other.
    """
    _refuse_asymmetry(diagram)
    precedence, nodes = partial_order_of(diagram), diagram.sorted_nodes
    released: list[dict[int, list[str]]] = [{part: []} for part in precedence.parts]
    for variable, waits in sorted(precedence.waits.items()):
        if nodes[variable].is_random:
            released[precedence.part_of[variable]].setdefault(waits, []).append(nodes[variable].name)

    def names(decisions: int) -> Iterator[str]:
        return (nodes[precedence.decisions[bit]].name for bit in bits(decisions))

    ordered: list[Turn] = []
    for seen_after in released:
        for done, due in pairwise(sorted({0, *seen_after}, key=int.bit_count)):
            if done & ~due:
                first, second = next(names(done & ~due)), next(names(due & ~done))
                raise ModelError(
                    f"The order of the decisions {first!r} and {second!r} is free, which only the native format can "
                    f"hold. Save as .json, or fix an order with --order (such as --order {first},{second}), which "
                    "may lower the MEU."
                )
            first, *others = names(due & ~done)
            ordered += [(seen_after.get(done, []), first), *(([], name) for name in others)]
    return ordered


def classical_nodes(diagram: Diagram, *, recall_arcs: bool = False) -> list[Node]:
    """Nodes with the same MEU, in which arcs alone say what is seen, and each cost is a utility.

    With `recall_arcs`, a decision has all of its past as parents, for tools that do not assume perfect recall.
    """
    diagram, knows = plain_numbers(diagram), dict[str, list[str]]()
    past: list[str] = []
    for seen, name in stages(diagram):
        knows[name] = [*(past if recall_arcs else past[-1:]), *seen]
        past += [*seen, name]

    nodes, costs = [], []
    taken = {node.name for node in diagram}
    for node in diagram:
        if node.kind == "decision":
            if node.table.any():
                costs.append(utility(unused(f"{node.name}_cost", taken), 0 - node.table, parents=[node.name]))
                taken.add(costs[-1].name)
            parents = tuple(dict.fromkeys([*node.parents, *knows[node.name]]))
            nodes.append(dataclasses.replace(node, parents=parents, table=None))
        else:
            nodes.append(dataclasses.replace(node, kind="chance") if node.is_random else node)
    return nodes + costs


def _refuse_asymmetry(diagram: Diagram) -> None:
    features = [(node.name, "is a constraint") for node in diagram if node.kind == "constraint"]
    features += [(node.name, "is seen only if it is revealed") for node in diagram if node.revealed_by]
    features += [(name, "forbids something by an infinite entry") for name in diagram.with_infinities]
    if diagram.risk_tolerance:
        raise ModelError("The diagram has a risk tolerance, which only the native format can hold. Save as .json.")
    for name, feature in features:
        raise ModelError(f"Node {name!r} {feature}, which only the native format can hold. Save as .json.")


def unused(name: str, taken: Container[str]) -> str:
    """The name itself, or the name with a number if it is taken."""
    return next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken) if name in taken else name
