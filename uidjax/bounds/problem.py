"""A diagram as the bounds see it."""

import dataclasses
import math
import time
from collections.abc import Iterable

import numpy as np

from uidjax.bounds.blocks import with_merged_blocks
from uidjax.bounds.limits import GRACE_SECONDS
from uidjax.bounds.relaxation.guide import Guide
from uidjax.errors import ModelError, TooLargeError
from uidjax.model import Diagram
from uidjax.model.network import Network, Table, Tables, network_of, tables_of
from uidjax.plan import stages as route
from uidjax.plan.sdag import MOST_BRANCHES, SDag, build_sdag

SECONDS_PER_BRANCH = 2e-5
QUICK_SECONDS = 0.1


class Problem:
    """A prepared diagram with its blocks merged, and its rewards added up where they have the same variables.

    Rewards are numbered after all the diagram's nodes. They add up to the total utility less `offset`.
    """

    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        self.original = network_of(diagram)
        self.stages = route.stages(self.original)
        self.unordered_size = route.unordered_size(self.original.precedence, self.stages)
        self._sdag: SDag | None = None if self.unordered_size else self.stages
        self._has_tried = not self.unordered_size
        # The S-DAG can prove that one order is always best.
        if (sdag := self.sdag(time.monotonic() - GRACE_SECONDS + QUICK_SECONDS)) and sdag.path_count == 1:
            self.stages, self.unordered_size = sdag, route.unordered_size(self.original.precedence, sdag)
        network, tables = self.original, tables_of(diagram)
        if not math.isfinite(4 * sum([float(np.abs(tables[reward]).max()) for reward in network.rewards])):
            raise ModelError("The utilities add up to more than float64 can hold. Use a larger unit.")
        network, tables, self.blocks = with_merged_blocks(network, tables, self.stages)
        self.network, self.tables, self.offset = _with_summed_rewards(network, tables)
        self.guide = Guide(self.network, self.tables)
        self.rewards = [self.table(reward) for reward in self.network.rewards]
        self.floor = self.offset + sum([float(reward.values.min()) for reward in self.rewards])
        self.ceiling = self.offset + sum([float(reward.values.max()) for reward in self.rewards])
        self.path = route.fixed_order(self.original) if self.unordered_size else self.stages
        """The order in which strategies make the decisions."""

    def table(self, node: int) -> Table:
        return Table(self.network.axes[node], self.network.table(self.tables, node).values)

    def sdag(self, deadline: float) -> SDag | None:
        """The S-DAG, unless it is too large or might not be ready in time."""
        branches = min(MOST_BRANCHES, self.unordered_size << self.unordered_size)
        if not self._has_tried and time.monotonic() + branches * SECONDS_PER_BRANCH < deadline + GRACE_SECONDS:
            self._has_tried = True
            try:
                self._sdag = build_sdag(self.original.names, self.original.precedence)
            except TooLargeError:
                return None
        return self._sdag

    def undrawn(self, variables: Iterable[int], drawn: "set[int] | dict[int, np.ndarray]") -> list[int]:
        """These variables and their causal ancestors, as far as they are random and not drawn yet, parents first."""
        network, found, stack = self.network, set(), list(variables)
        while stack:
            variable = stack.pop()
            is_random = network.sizes[variable] > 1 and variable not in network.decision_set
            if is_random and variable not in drawn and variable not in found:
                found.add(variable)
                stack += network.axes[variable]
        return sorted(found)


def _with_summed_rewards(network: Network, tables: Tables) -> tuple[Network, Tables, float]:
    sums: dict[tuple[int, ...], np.ndarray] = {}
    for reward in network.rewards:
        axes = network.axes[reward]
        key = tuple(sorted(axes))
        sums[key] = sums.get(key, 0) + network.table(tables, reward).values.transpose(np.argsort(axes))
    tables, all_axes, offset = {variable: tables[variable] for variable in network.random}, list(network.axes), 0.0
    for axes, table in sums.items():
        # A large constant would only cost digits.
        base = float(np.clip(0, table.min(), table.max()))
        offset += base
        if (table != base).any():
            tables[len(all_axes)] = table - base
            all_axes.append(axes)
    rewards = range(len(network.axes), len(all_axes))
    network = dataclasses.replace(
        network,
        names=(*network.names, *["reward"] * len(rewards)),
        sizes=(*network.sizes, *[1] * len(rewards)),
        axes=tuple(all_axes),
        rewards=tuple(rewards),
    )
    return network, tables, offset
