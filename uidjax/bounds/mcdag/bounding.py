"""From a diagram to ever tighter mini-bucket bounds, within limits on width, memory and time."""

import dataclasses
import functools
import math
import operator
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uidjax.bounds.mcdag.building import build_mcdag
from uidjax.bounds.mcdag.minibuckets import MiniBuckets
from uidjax.bounds.mcdag.shifting import logarithm
from uidjax.bounds.tuning import minimise
from uidjax.engine.runner import Runner
from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.model.network import Network, Tables, network_of, tables_of
from uidjax.model.shortcuts import with_shortcuts
from uidjax.plan.cost import peak_entries
from uidjax.plan.knowledge import soonest_evidence
from uidjax.plan.placement import Target
from uidjax.plan.scheduling import ARRAYS_PER_STEP
from uidjax.plan.steps import INPUT, Plan

MOST_HANDLED = 150_000
"""The tables that the wide clusters of a diagram with evidence may handle, before its relaxation is bounded instead."""
SECONDS_PER_STEP = 6e-5
SECONDS_PER_ENTRY = 1e-8
NARROWING = 4
ROUNDING_MARGIN = 1e-13
RATE = 0.2


class _GiveUpError(Exception):
    """Planning has used up its time or its budget."""


def upper_bounds(
    diagram: Diagram, *, ibound: int, runner: Runner, deadline: float | None, matching: bool = True
) -> Iterator[float]:
    """Ever tighter upper bounds on the MEU of a prepared diagram. They may exceed the trivial bound, or be infinite.

    The first is the plain mini-bucket bound. With a `deadline`, a `time.monotonic()` value, the information
    relaxation is bounded too, and the weights and shifts of the better of the two are tuned.
    """
    # Matching takes differences of large logarithms, for which float32 is too coarse.
    runner = dataclasses.replace(runner, dtype="float64")
    overtime = math.inf if deadline is None else deadline + max(0, deadline - time.monotonic()) / 10 + 1
    network, tables = network_of(diagram), tables_of(diagram)
    relaxed = relaxation_of(network)
    found: list[_Found] = []
    for each in [network] if relaxed is network else [network, relaxed]:
        budget = math.inf if each is relaxed else MOST_HANDLED
        try:
            found.append(_Problem(each, tables, ibound, matching, runner).untuned(overtime, budget))
        except _GiveUpError:
            continue
        except TooLargeError:
            if each is network:
                raise
            continue
        if len(found) == 1 or found[1].value < found[0].value:
            yield found[-1].value
        if deadline is None or (found[-1].is_exact and each is network) or time.monotonic() > deadline:
            return
        overtime = deadline
    if not found:
        yield math.inf
        return
    assert deadline is not None
    best = min(each.value for each in found)
    for each in sorted(found, key=operator.attrgetter("value")):
        for value in () if each.is_exact else each.problem.tuned(each.most_entries, deadline):
            if value < best:
                yield (best := value)


def relaxation_of(network: Network) -> Network:
    """The network in which each variable is seen no later than its descendants, so that no sum involves evidence.

    Seeing more never lowers the MEU. A network that is like this already is returned as it is.
    """
    waits = dict(network.timing.waits)
    for variable, moments in enumerate(soonest_evidence(network)):
        if moments:
            waits[variable] = functools.reduce(operator.and_, moments)
    if waits == network.timing.waits:
        return network
    return dataclasses.replace(network, timing=dataclasses.replace(network.timing, waits=waits))


class _Found(NamedTuple):
    value: float
    is_exact: bool
    problem: "_Problem"
    most_entries: int


class _Problem:
    """A network's MCDAG, and its tables as logarithms, with each reward raised to start at zero."""

    def __init__(self, network: Network, tables: Tables, ibound: int, matching: bool, runner: Runner) -> None:
        network, tables = with_shortcuts(network, tables)
        self._mcdag = build_mcdag(network)
        self._lowering = functools.partial(MiniBuckets, self._mcdag, ibound=ibound, matching=matching)
        self._runner = runner
        lowest = {reward: float(tables[reward].min()) for reward in network.rewards}
        self._offset = sum(lowest.values())
        keys = [cluster.source.key for cluster in self._mcdag.clusters if cluster.source]
        with np.errstate(over="ignore"):
            self._tables: Tables = {key: logarithm(tables[key] - lowest.get(key, 0)) for key in keys}

    def untuned(self, overtime: float, budget: float) -> _Found:
        """The bound with the largest tables that the memory and the time allow."""
        if not self._mcdag.clusters:
            return _Found(0.0, True, self, 0)
        runner = self._runner
        room = (runner.limit(Target(1, 1, None)) - runner.table_bytes(self._tables)) // runner.itemsize
        most_entries = max(1, room // ARRAYS_PER_STEP)
        while True:
            buckets = self._lowering(most_entries=most_entries, on_work=_Watch(overtime, budget))
            seconds = min(overtime - time.monotonic(), runner.max_seconds or math.inf)
            steps_seconds, entries_seconds = _seconds(buckets.plan)
            if steps_seconds > seconds and overtime < math.inf:
                raise _GiveUpError
            excess = max(
                peak_entries(buckets.plan) / max(1, room), entries_seconds / max(1e-3, seconds - steps_seconds)
            )
            if excess <= 1 or most_entries == 1:
                break
            widest = min(most_entries, max(step.work for step in buckets.plan.steps))
            most_entries = max(1, int(widest / max(excess, NARROWING)))
        with np.errstate(all="ignore"):
            (result,) = runner.run(buckets.plan, {**self._tables, **buckets.splits.tables})
        return _Found(self._value(float(result)), buckets.is_exact, self, most_entries)

    def tuned(self, most_entries: int, deadline: float) -> Iterator[float]:
        try:
            buckets = self._lowering(most_entries=most_entries, tunable=True, on_work=_Watch(deadline, math.inf))
        except _GiveUpError:
            return
        tables, free = {**self._tables, **buckets.splits.tables}, buckets.splits.free
        for found in minimise(buckets.plan, tables, free, runner=self._runner, deadline=deadline, rate=RATE):
            yield self._value(found.value)

    def _value(self, log_of_bound: float) -> float:
        with np.errstate(over="ignore"):
            value = float(np.exp(log_of_bound)) * (1 + ROUNDING_MARGIN) + self._offset
        return value if math.isfinite(value) else math.inf


@dataclasses.dataclass
class _Watch:
    deadline: float
    budget: float

    def __call__(self, tables: int) -> None:
        self.budget -= tables
        if self.budget < 0 or time.monotonic() > self.deadline:
            raise _GiveUpError


def _seconds(plan: Plan) -> tuple[float, float]:
    """The time to start each step, and to go through its entries. A sum of logarithms is slower than the runner expects."""
    steps = [step for step in plan.steps if step.op is not INPUT]
    return SECONDS_PER_STEP * len(steps), SECONDS_PER_ENTRY * sum([step.work for step in steps])
