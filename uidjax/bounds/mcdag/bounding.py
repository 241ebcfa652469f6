"""Mini-bucket bounds on a network's numbers."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable

import numpy as np

from uidjax.bounds.mcdag.building import build_mcdag
from uidjax.bounds.mcdag.minibuckets import MiniBuckets
from uidjax.bounds.mcdag.shifting import LOG_OF_ZERO, logarithm
from uidjax.bounds.problem import raise_penalties
from uidjax.bounds.tuning import STEP_ERROR, UpperBound
from uidjax.expected import ordinary_size
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model.network import Network, Tables
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.steps import INPUT, MAX_SUM, Builder, Op, Plan, Step


class McDagBounds:
    """The bounds of one MCDAG, worked out on logarithms, with each reward moved to start at zero."""

    def __init__(self, network: Network, tables: Tables, checkpoint: Callable[[], None] = lambda: None) -> None:
        network, tables = with_shortcuts(network, tables)
        tables = raise_penalties(network, tables, ordinary_size([tables[reward] for reward in network.rewards]))
        self._mcdag = build_mcdag(network, checkpoint)
        self._lowest: dict[Hashable, float] = {reward: float(tables[reward].min()) for reward in network.rewards}
        keys = [cluster.source.key for cluster in self._mcdag.clusters if cluster.source]
        with np.errstate(over="ignore"):
            self.tables: Tables = {key: logarithm(tables[key] - self._lowest.get(key, 0)) for key in keys}

    def within(
        self,
        limit: WidthLimit,
        *,
        matching: bool = True,
        tunable: bool = False,
        lean: bool = True,
        watch: Callable[[int], None] = lambda steps: None,
    ) -> tuple[UpperBound, bool]:
        """A bound, and whether no bucket had to be split for it. `MiniBuckets` describes the options."""
        buckets = MiniBuckets(self._mcdag, limit=limit, matching=matching, tunable=tunable, lean=lean, watch=watch)
        lowest = self._lowest.values()

        def value_of(output: float) -> float:
            with np.errstate(over="ignore"):
                total = float(np.exp(output))
            # An error in a logarithm, which grows with its size, is a relative one in the total.
            error = total * len(buckets.plan.steps) * (1 + abs(output)) + len(lowest) * sum(map(abs, lowest))
            return total + sum(lowest) + STEP_ERROR * error

        bound = UpperBound(buckets.plan, self.tables | buckets.splits.tables, value_of, buckets.splits.rates)
        return bound, buckets.is_exact


def plan_for_any_numbers(network: Network, limit: WidthLimit, matching: bool) -> tuple[Plan, Tables, Tables]:
    """A plan for the bound from the network's own tables, and the weights and shifts that it starts from."""
    buckets = MiniBuckets(build_mcdag(network), limit=limit, matching=matching, tunable=True, lean=False)
    build, free, rewards = Builder(buckets.plan.sizes), buckets.splits.tables, set(network.rewards)
    zero = build.constant(0.0)

    def lift(reward: int) -> Step:
        """Minus the reward's lowest entry."""
        table = build.input(reward, network.axes[reward])
        return build.step(Op("subtract", "maximum"), [zero, table], table.scope)

    def take_logarithm(build: Builder, step: Step, operands: list[Step]) -> Step | None:
        if step.op is not INPUT or not isinstance(key := step.detail.key, int):
            return None
        table = build.copy(step, ())
        table = build.pair("add", table, lift(key)) if key in rewards else table
        return build.pair("maximum", build.pair("log_floored", table, zero), build.constant(LOG_OF_ZERO))

    total = build.pair("exp_difference", buckets.plan.rewrite(take_logarithm, build).outputs[0], zero)
    lifted = Contractor(build, Effort()).fold(MAX_SUM, [zero, *map(lift, network.rewards)])
    weights: Tables = {key: free[key] for key in buckets.splits.weight_keys}
    shifts: Tables = {key: table for key, table in free.items() if key not in weights}
    return build.plan(build.pair("subtract", total, lifted)), weights, shifts


def relax_information(network: Network) -> Network:
    """The network in which each variable is seen no later than its descendants, so that no sum involves evidence.

    Seeing more never lowers the MEU. A network that is like this already is returned as it is.
    """
    waits = dict(network.precedence.waits)
    for variable, moments in enumerate(network.soonest_evidence):
        if moments:
            waits[variable] = functools.reduce(operator.and_, moments)
    if waits == network.precedence.waits:
        return network
    return dataclasses.replace(network, precedence=dataclasses.replace(network.precedence, waits=waits))
