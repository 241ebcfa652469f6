"""A diagram as the planner sees it: numbered variables and their sizes, with the numbers kept apart."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from uidjax.graph import reachable
from uidjax.model.diagram import Diagram
from uidjax.model.partial_order import PartialOrder, partial_order_of, union

if TYPE_CHECKING:
    from uidjax.model.chunks import Chunk
    from uidjax.model.groups import Group

Tables = dict[Any, Any]
"""Arrays by the key of the input step that reads them. A node's own table has its variable as key."""


class Table(NamedTuple):
    """Numbers with one axis for each of some variables, and perhaps a further, last one for options."""

    axes: tuple[int, ...]
    values: np.ndarray

    def at(self, states: Any) -> np.ndarray:
        """The entry for each variable's state, or the entries for arrays of them."""
        return self.values[tuple([states[variable] for variable in self.axes])]


@dataclass(frozen=True)
class Network:
    """The structure of a diagram. Variables are positions in `diagram.sorted_nodes`, so parents come first.

    A variable with one state is a constant. It is on no table's axes and has no part in any plan.
    """

    names: tuple[str, ...]
    sizes: tuple[int, ...]
    axes: tuple[tuple[int, ...], ...]
    """The variables of each node's table, slowest first."""
    random: tuple[int, ...]
    """The variables that have a probability table."""
    rewards: tuple[int, ...]
    """The nodes whose tables add up to the total utility: utilities, and decisions for their cost."""
    precedence: PartialOrder
    reveals: Mapping[int, int] = field(default_factory=dict)
    """For each result that shows which option a test took, that decision. See `uidjax.lowering.determinism`."""
    constraints: tuple[int, ...] = ()
    """The nodes whose tables say which combinations are allowed."""
    groups: Mapping["Group", Sequence["Chunk"]] = field(default_factory=dict)
    """The unordered decisions that are solved as a table of states, with its axes. See `uidjax.model.groups`."""
    stands_for: Mapping[int, int] = field(default_factory=dict)
    """For each variable that is such an axis, the set of its group's decisions."""
    risk_tolerance: float | None = None

    @cached_property
    def variables(self) -> dict[str, int]:
        return {name: variable for variable, name in enumerate(self.names)}

    @cached_property
    def decision_set(self) -> frozenset[int]:
        return frozenset(self.precedence.decisions)

    @cached_property
    def children(self) -> list[list[int]]:
        """For each variable, the random variables whose tables depend on it."""
        children: list[list[int]] = [[] for _ in self.names]
        for child in self.random:
            for parent in self.axes[child][:-1]:
                children[parent].append(child)
        return children

    @cached_property
    def causes(self) -> list[int]:
        """For each variable, the set of decisions that can change its distribution. A decision causes itself."""
        own = {variable: 1 << bit for bit, variable in enumerate(self.precedence.decisions)}
        return self._inherited({**own, **self.stands_for})

    @cached_property
    def needs(self) -> list[int]:
        """For each variable, its causes and the decisions that it, or a seen ancestor, waits for."""
        return self._inherited({v: union(waits, self.causes[v]) for v, waits in self.precedence.waits.items()})

    @cached_property
    def soonest_evidence(self) -> list[list[int]]:
        """For each random variable, the least sets of decisions after which it or a descendant has been seen."""
        return self.soonest({variable: [waits] for variable, waits in self.precedence.waits.items()})

    def soonest(self, moments: Mapping[int, Sequence[int]]) -> list[list[int]]:
        """For each random variable, the least of the sets of decisions that are given for it or for a descendant."""
        soonest: list[list[int]] = [[] for _ in self.names]
        children = self.children
        for variable in reversed(self.random):
            candidates = list(moments.get(variable, ()))
            for child in children[variable]:
                candidates += soonest[child]
            least = soonest[variable]
            for candidate in sorted(candidates):
                if all(kept | candidate != candidate for kept in least):
                    least.append(candidate)
        return soonest

    def with_rewards(self, axes: Sequence[tuple[int, ...]]) -> "Network":
        """The network whose only rewards are new nodes with these axes, numbered last. They simply add up."""
        count, rewards = len(axes), tuple(range(len(self.names), len(self.names) + len(axes)))
        names, sizes = (*self.names, *["reward"] * count), (*self.sizes, *[1] * count)
        return replace(
            self,
            names=names,
            sizes=sizes,
            axes=(*self.axes, *axes),
            rewards=rewards,
            constraints=(),
            risk_tolerance=None,
        )

    def shape(self, variables: Iterable[int]) -> list[int]:
        return [self.sizes[variable] for variable in variables]

    def table(self, tables: Tables, node: int) -> Table:
        return Table(self.axes[node], tables[node].reshape(self.shape(self.axes[node])))

    def random_ancestors(self, variables: Iterable[int], drawn: Container[int] = ()) -> list[int]:
        """The random ones among these variables and their causal ancestors, short of those `drawn`, parents first."""

        def undrawn(variables: Iterable[int]) -> list[int]:
            return [v for v in variables if v not in drawn and v not in self.decision_set and self.axes[v]]

        return sorted(reachable(undrawn(variables), lambda variable: undrawn(self.axes[variable][:-1])))

    def file_by_last_decision(
        self, nodes: Iterable[int], needs: Sequence[int]
    ) -> dict[int | None, list[tuple[int, int]]]:
        """Each node with the decisions that its table's variables need, under each that can be the last, or None."""
        precedence, filed = self.precedence, dict[int | None, list[tuple[int, int]]]()
        for node in nodes:
            needed = 0
            for variable in self.axes[node]:
                needed = union(needed, needs[variable])
            for bit in precedence.latest(needed):
                filed.setdefault(precedence.decisions[bit], []).append((needed, node))
            if not needed:
                filed.setdefault(None, []).append((0, node))
        return filed

    def _inherited(self, own: Mapping[int, int]) -> list[int]:
        """For each variable, the union of the given sets of decisions over itself and its causal ancestors."""
        sets = [own.get(variable, 0) for variable in range(len(self.names))]
        for child in self.random:
            for parent in self.axes[child][:-1]:
                sets[child] = union(sets[child], sets[parent])
        return sets


def network_of(diagram: Diagram, precedence: PartialOrder | None = None) -> Network:
    """The structure of a diagram without revelation. It reads no table, so a plan made from it serves any numbers."""
    nodes = diagram.sorted_nodes
    varying = {node.name: variable for variable, node in enumerate(nodes) if len(node.states) > 1}
    return Network(
        names=tuple([node.name for node in nodes]),
        sizes=tuple([len(node.states) or 1 for node in nodes]),
        axes=tuple([tuple([varying[name] for name in node.axes if name in varying]) for node in nodes]),
        random=tuple([variable for variable in varying.values() if nodes[variable].is_random]),
        rewards=tuple([variable for variable, node in enumerate(nodes) if node.is_reward]),
        precedence=precedence or partial_order_of(diagram),
        constraints=tuple([variable for variable, node in enumerate(nodes) if node.kind == "constraint"]),
        risk_tolerance=diagram.risk_tolerance,
    )


def tables_of(diagram: Diagram) -> Tables:
    """The diagram's numbers as a plan reads them: a cost becomes a negative reward."""
    nodes = enumerate(diagram.sorted_nodes)
    return {variable: -node.table if node.kind == "decision" else node.table for variable, node in nodes}
