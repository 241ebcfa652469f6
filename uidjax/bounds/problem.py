"""A model as the bounds see it."""

import math

import numpy as np

from uidjax.bounds.penalties import penalised
from uidjax.bounds.relaxation.guide import Guide
from uidjax.bounds.tuning import STEP_ERROR
from uidjax.errors import ModelError
from uidjax.expected import OUTLIER, most_cancelled, ordinary_size
from uidjax.lowering import Model
from uidjax.lowering.merging import merge_blocks
from uidjax.model.network import Network, Table, Tables
from uidjax.plan import stages
from uidjax.plan.sdag import SDag, build_sdag

MOST_PROVED_DECISIONS = 9
"""The S-DAG of this many unordered decisions takes a tenth of a second, and may prove that one order is always best."""


class Problem:
    """A model with penalties for constraints, its blocks merged, and rewards of the same variables added up.

    Rewards are numbered after all the diagram's nodes. They add up to the total utility less `offset`.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.risk_tolerance = model, model.network.risk_tolerance
        network, tables = penalised(model.network, model.tables)
        self.stages = stages.stages(network)
        self.unordered_size = stages.unordered_size(network.precedence, self.stages)
        self.sdag: SDag | None = None if self.unordered_size else self.stages
        """The S-DAG, if it has been built."""
        if 0 < self.unordered_size <= MOST_PROVED_DECISIONS:
            self.sdag = build_sdag(network.names, network.precedence)
            if self.sdag.is_path:
                self.stages, self.unordered_size = self.sdag, stages.unordered_size(network.precedence, self.sdag)
        self.path = stages.fixed_order(network) if self.unordered_size else self.stages
        """The order in which strategies make the decisions."""
        rewards = [tables[reward] for reward in network.rewards]
        if not math.isfinite(4 * sum([float(abs(reward).max()) for reward in rewards])):
            raise ModelError("The utilities add up to more than float64 can hold. Use a larger unit.")
        self._cancelled, self._depth = most_cancelled(rewards), sum(network.sizes)
        self.ordinary_size = ordinary_size(rewards)
        merged, tables, self.blocks = (
            (network, tables, []) if model.network.constraints else merge_blocks(network, tables, self.stages)
        )
        self.network, self.tables, self.offset = _add_up_rewards(merged, tables)
        self.raised = raise_penalties(self.network, self.tables, self.ordinary_size)
        """The tables for upper bounds."""
        self.guide = Guide(self.network, self.raised)
        floor, ceiling = (
            self.offset + sum(end(self.tables[r]) for r in self.network.rewards) for end in (np.min, np.max)
        )
        self.floor = max(float(floor - self.rounding(floor)), math.fsum(reward.min() for reward in rewards))
        self.ceiling = min(float(ceiling + self.rounding(ceiling)), math.fsum(reward.max() for reward in rewards))
        self.allowed_floor = math.fsum([model.tables[reward].min() for reward in model.network.rewards])
        """The least that a strategy earns if it keeps to the constraints."""

    def table(self, node: int) -> Table:
        return self.network.table(self.raised, node)

    def rounding(self, value: float, magnitude: float | None = None) -> float:
        """The most that rounding can have moved an expected utility which was found by sums and products alone."""
        return STEP_ERROR * self._depth * (abs(value) + 2 * self._cancelled if magnitude is None else magnitude)


def raise_penalties(network: Network, tables: Tables, ordinary: float) -> Tables:
    """The tables with no loss worse than a million times the `ordinary` size of an amount.

    Raising a utility can only raise the MEU. A penalty that is larger rules out nothing more, yet a shift that is
    made from it takes every digit from the amounts beside it.
    """
    return tables | {reward: np.maximum(tables[reward], -OUTLIER * ordinary) for reward in network.rewards}


def _add_up_rewards(network: Network, tables: Tables) -> tuple[Network, Tables, float]:
    sums: dict[tuple[int, ...], np.ndarray] = {}
    for reward in network.rewards:
        axes, values = network.table(tables, reward)
        key = tuple(sorted(axes))
        sums[key] = sums.get(key, 0) + values.transpose(np.argsort(axes))
    # A large constant would only cost digits.
    bases = {axes: float(np.clip(0, table.min(), table.max())) for axes, table in sums.items()}
    rest = {axes: table - bases[axes] for axes, table in sums.items() if (table != bases[axes]).any()}
    network = network.with_rewards(list(rest))
    tables = {variable: tables[variable] for variable in network.random} | dict(zip(network.rewards, rest.values()))
    return network, Tables(tables.items()), math.fsum(bases.values())
