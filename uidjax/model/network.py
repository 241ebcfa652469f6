"""A diagram as the planner sees it: numbered variables and their sizes, with the numbers kept apart."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from uidjax.model.diagram import Diagram
from uidjax.model.timing import Timing, timing_of, union

Tables = dict[Hashable, Any]
"""Arrays by the key of the input step that reads them. A node's own table has its variable as key."""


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
    timing: Timing
    reveals: Mapping[int, int] = field(default_factory=dict)
    """For each result that shows which option a test took, that decision. See `uidjax.model.shortcuts`."""

    @cached_property
    def variables(self) -> dict[str, int]:
        return {name: variable for variable, name in enumerate(self.names)}

    @cached_property
    def decision_set(self) -> frozenset[int]:
        return frozenset(self.timing.decisions)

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
        return self.inherited({variable: 1 << bit for bit, variable in enumerate(self.timing.decisions)})

    def inherited(self, own: Mapping[int, int]) -> list[int]:
        """For each variable, the union of the given sets of decisions over itself and its causal ancestors."""
        sets = [own.get(variable, 0) for variable in range(len(self.names))]
        for child in self.random:
            for parent in self.axes[child][:-1]:
                sets[child] = union(sets[child], sets[parent])
        return sets


def network_of(diagram: Diagram) -> Network:
    """The diagram's structure. It reads no table, so a plan made from it serves any numbers."""
    nodes = diagram.sorted_nodes
    varying = {node.name: variable for variable, node in enumerate(nodes) if len(node.states) > 1}
    axes = []
    for node in nodes:
        names = (node.name,) if node.kind == "decision" else (*node.parents, node.name)
        axes.append(tuple([varying[name] for name in names if name in varying]))
    return Network(
        names=tuple([node.name for node in nodes]),
        sizes=tuple([len(node.states) or 1 for node in nodes]),
        axes=tuple(axes),
        random=tuple([variable for variable in varying.values() if nodes[variable].is_random]),
        rewards=tuple([variable for variable, node in enumerate(nodes) if not node.is_random]),
        timing=timing_of(diagram),
    )


def tables_of(diagram: Diagram, by_name: Mapping[str, Any] | None = None) -> Tables:
    """The diagram's numbers, or others in their place, as a plan reads them: a cost becomes a negative reward."""
    tables: Tables = {}
    for variable, node in enumerate(diagram.sorted_nodes):
        table = node.table if by_name is None else by_name[node.name]
        tables[variable] = -table if node.kind == "decision" else table
    return tables
