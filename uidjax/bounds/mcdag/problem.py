"""Runs mini-bucket plans on a network's numbers, with tables as large as the memory and the time allow."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from uidjax.bounds.mcdag.building import build_mcdag
from uidjax.bounds.mcdag.minibuckets import MiniBuckets
from uidjax.bounds.mcdag.shifting import logarithm
from uidjax.bounds.tuning import SECONDS_PER_ENTRY, memory_limit, minimise, seconds_per_step
from uidjax.engine.runner import Runner
from uidjax.model.network import Network, Tables
from uidjax.model.shortcuts import with_shortcuts
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.cost import peak_entries
from uidjax.plan.scheduling import ARRAYS_PER_STEP

LEAST_NARROWING = 4
RUN_SHARE = 0.5
"""A run cannot be stopped, so it is planned to take only this share of the time that is left."""
ROUNDING_MARGIN = 1e-13
RUNS_TO_TUNE, RUNS_TO_TUNE_LEAN = 16, 6
"""Tuning is not worth starting without the time for this many runs of the plan itself."""


class GiveUpError(Exception):
    """A plan has grown past its deadline or past its number of steps."""


class Problem:
    """The mini-bucket bound of one network, worked out on logarithms, with each reward moved to start at zero."""

    def __init__(
        self,
        network: Network,
        tables: Tables,
        *,
        ibound: int,
        runner: Runner,
        matching: bool = True,
        deadline: float = math.inf,
        most_steps: float = math.inf,
    ) -> None:
        # Matching takes differences of large logarithms, for which float32 is too coarse.
        self._runner = dataclasses.replace(runner, dtype="float64")
        self._ibound = ibound
        watch = self._watch(deadline, most_steps)
        network, tables = with_shortcuts(network, tables)
        mcdag = build_mcdag(network, lambda: watch(0))
        self._lowering: Callable[..., MiniBuckets] = functools.partial(MiniBuckets, mcdag, matching=matching)
        lowest: dict[Hashable, float] = {reward: float(tables[reward].min()) for reward in network.rewards}
        self._offset = sum(lowest.values())
        keys = [cluster.source.key for cluster in mcdag.clusters if cluster.source]
        with np.errstate(over="ignore"):
            self._tables: Tables = {key: logarithm(tables[key] - lowest.get(key, 0)) for key in keys}
        self.value = 0.0
        """The untuned bound."""
        self.is_exact = True
        if mcdag.clusters:
            buckets = self._fitted(deadline, watch)
            with np.errstate(all="ignore"):
                (output,) = self._runner.run(buckets.plan, {**self._tables, **buckets.splits.tables})
            self.value, self.is_exact = self._value_of(float(output)), buckets.is_exact

    def tuned(self, deadline: float) -> Iterator[float]:
        """Bounds from tuned weights and shifts: those of every split if they fit, or else of the lean plan."""
        for lean in () if self.is_exact else (False, True):
            runs = RUNS_TO_TUNE_LEAN if lean else RUNS_TO_TUNE
            most_steps = (deadline - time.monotonic()) / (runs * seconds_per_step(self._runner))
            try:
                buckets = self._lowering(lean=lean, tunable=True, watch=self._watch(deadline, most_steps))
            except GiveUpError:
                continue
            tables, rates, found = {**self._tables, **buckets.splits.tables}, buckets.splits.rates, None
            for found in minimise(
                buckets.plan, tables, list(rates), runner=self._runner, deadline=deadline, rate=rates
            ):
                yield self._value_of(found.value)
            if found:
                return

    def _fitted(self, deadline: float, watch: Callable[[int], None]) -> MiniBuckets:
        """Narrows the mini-buckets until their plan fits in the memory and in the time."""
        runner = self._runner
        room = max(1, (memory_limit(runner) - runner.table_bytes(self._tables)) // runner.itemsize)
        most_entries = max(1, room // ARRAYS_PER_STEP)
        while True:
            self._lowering = functools.partial(self._lowering, limit=WidthLimit.of(self._ibound, most_entries))
            buckets = self._lowering(watch=watch)
            works = [step.work for step in buckets.plan.steps]
            seconds = deadline - time.monotonic() - seconds_per_step(runner) * len(works)
            if seconds <= 0:
                raise GiveUpError
            affordable = min(RUN_SHARE * seconds, runner.max_seconds or math.inf) / SECONDS_PER_ENTRY
            excess = max(peak_entries(buckets.plan) / room, sum(works) / affordable)
            if excess <= 1 or most_entries == 1:
                return buckets
            most_entries = max(1, int(min(most_entries, max(works)) / max(excess, LEAST_NARROWING)))

    def _value_of(self, output: float) -> float:
        with np.errstate(over="ignore"):
            value = float(np.exp(output)) * (1 + ROUNDING_MARGIN) + self._offset
        return value if math.isfinite(value) else math.inf

    def _watch(self, deadline: float, most_steps: float) -> Callable[[int], None]:
        each = seconds_per_step(self._runner)

        def watch(steps: int) -> None:
            if steps > most_steps or time.monotonic() + each * steps > deadline:
                raise GiveUpError

        return watch
