"""Who waits for whom: when each decision may be made and each variable is seen.

A set of decisions is an integer with one bit for each, numbered so that ancestors have lower bits.
"""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import and_

from uidjax.errors import ModelError
from uidjax.graph import bits, reachable
from uidjax.model.diagram import Diagram


@dataclass(frozen=True)
class PartialOrder:
    """The partial order of a diagram. Variables are positions in `diagram.sorted_nodes`."""

    decisions: tuple[int, ...]
    """The variable that each bit stands for."""
    waits: dict[int, int]
    """For each decision and each variable that is ever seen, all the decisions that come before it."""
    parts: tuple[int, ...]
    """The decisions of each part of the diagram that no arc connects with the rest."""
    part_of: tuple[int, ...]
    """For each variable, the position of its part in `parts`."""

    @staticmethod
    def empty(count: int) -> "PartialOrder":
        """For `count` nodes, of which none is a decision or ever seen."""
        return PartialOrder((), {}, (0,), (0,) * count)

    def as_one_part(self) -> "PartialOrder":
        return PartialOrder(self.decisions, self.waits, (sum(self.parts),), (0,) * len(self.part_of))

    def position(self, decision: int) -> int:
        """A decision's bit."""
        return bisect.bisect_left(self.decisions, decision)

    def latest(self, decisions: int) -> Iterator[int]:
        """The bits of those decisions in a set that no other decision of the set waits for."""
        while decisions:
            bit = decisions.bit_length() - 1
            yield bit
            earlier = self.waits[self.decisions[bit]]
            decisions = (decisions | earlier) ^ earlier ^ 1 << bit


def split_into_stages(precedence: PartialOrder, decisions: int) -> Iterator[int]:
    """The shortest runs of these decisions such that each comes wholly before the next."""
    members, made, stage = list(bits(decisions)), 0, 0
    awaited_by_all = list(accumulate([precedence.waits[precedence.decisions[bit]] for bit in members[::-1]], and_))
    for bit, later in zip(members, [*awaited_by_all[-2::-1], decisions]):
        made, stage = made | 1 << bit, stage | 1 << bit
        if later & made == made:
            yield stage
            stage = 0


def union(first: int, second: int) -> int:
    """Two sets of decisions together. In a long diagram each takes kilobytes, so an equal one is reused."""
    if not first or not second:
        return first or second
    both = first | second
    return first if both == first else second if both == second else both


def partial_order_of(diagram: Diagram) -> PartialOrder:
    """The partial order of a diagram without revelation. It refuses one that does not say who knows what."""
    nodes = diagram.sorted_nodes
    position = {node.name: variable for variable, node in enumerate(nodes)}
    parents = [[position[name] for name in node.parents] for node in nodes]
    decisions = tuple(variable for variable, node in enumerate(nodes) if node.kind == "decision")
    own_bit = {variable: 1 << bit for bit, variable in enumerate(decisions)}

    ancestors, up_to = [0] * len(nodes), [0] * len(nodes)
    for variable, its_parents in enumerate(parents):
        for parent in its_parents:
            ancestors[variable] = union(ancestors[variable], up_to[parent])
        up_to[variable] = union(ancestors[variable], own_bit.get(variable, 0))
    waits = {v: ancestors[v] for v, node in enumerate(nodes) if node.kind in ("decision", "observable")}

    part_of = _connected_parts(parents)
    parts = [0] * (max(part_of, default=-1) + 1)
    for variable in decisions:
        parts[part_of[variable]] |= own_bit[variable]

    informed: dict[int, list[int]] = {}
    for variable in decisions:
        for parent in parents[variable]:
            if nodes[parent].kind == "chance":
                informed.setdefault(parent, []).append(variable)
    onwards = _decisions_onwards(parents, own_bit) if informed else []
    for variable, readers in informed.items():
        unaware = parts[part_of[variable]]
        for reader in readers:
            unaware ^= unaware & onwards[reader]
        for reader in readers:
            if unordered := (unaware | ancestors[reader]) ^ ancestors[reader]:
                other = decisions[unordered.bit_length() - 1]
                raise _who_knows_what(nodes[variable].name, nodes[reader].name, nodes[other].name)
        waits[variable] = ancestors[variable] if unaware == ancestors[variable] else unaware
    return PartialOrder(decisions, waits, tuple(parts), tuple(part_of))


def _decisions_onwards(parents: Sequence[Sequence[int]], own_bit: dict[int, int]) -> list[int]:
    """For each variable, the decisions among itself and its descendants."""
    onwards = [own_bit.get(variable, 0) for variable in range(len(parents))]
    for variable in reversed(range(len(parents))):
        for parent in parents[variable]:
            onwards[parent] = union(onwards[parent], onwards[variable])
    return onwards


def _connected_parts(parents: Sequence[Sequence[int]]) -> list[int]:
    neighbours = [list(its_parents) for its_parents in parents]
    for variable, its_parents in enumerate(parents):
        for parent in its_parents:
            neighbours[parent].append(variable)
    part_of, count = [-1] * len(parents), 0
    for start in range(len(parents)):
        if part_of[start] < 0:
            for variable in reachable([start], neighbours.__getitem__):
                part_of[variable] = count
            count += 1
    return part_of


def _who_knows_what(seen: str, reader: str, other: str) -> ModelError:
    return ModelError(
        f"The diagram does not say whether decision {other!r} knows {seen!r}: {reader!r} knows it, and no path "
        f"puts {other!r} before {reader!r}. Add an arc from {seen!r} to {other!r} or between the two decisions, "
        f"give --order (such as --order {other},{reader}), or make {seen!r} observable."
    )
