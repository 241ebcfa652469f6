"""A job is a plan with its tables and options. It finds a schedule that keeps to the limits, or says why none does."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from uidjax import machine
from uidjax.collector import collector_paused
from uidjax.engine import compiled
from uidjax.engine.executable import Executable, executable
from uidjax.engine.targets import free_memory_of, rough_total, seconds_left, targets_for
from uidjax.errors import OutOfMemoryError, TooLargeError
from uidjax.model.network import Tables
from uidjax.options import Options
from uidjax.plan import rates
from uidjax.plan.adjoint import gradient_plan
from uidjax.plan.contraction import Effort
from uidjax.plan.cost import peak_entries
from uidjax.plan.ordering import OrderSearch
from uidjax.plan.placement import ONE_CORE, Target, rough_seconds
from uidjax.plan.scheduling import Schedule, plan_excess, schedule_elimination, schedule_plan
from uidjax.plan.steps import Plan
from uidjax.units import format_bytes, format_seconds

Made = TypeVar("Made")

# Within all three of these, a plan needs no tiles, ends in a moment and fits wherever Python itself does.
SMALL_TABLE = 2**19
SMALL_WORK = 2**27
SMALL_ENTRIES = 2**23
SEARCH_SHARE = 0.2
"""A further round of search may cost this share of the run that it would shorten."""
SEARCH_HOPE = (30, 2, 1.2, 1)
"""How far past the time limit a prediction may be for each further round of search to have a chance."""
MEMORY_HOPE = 4
"""No search has been seen to shrink the memory of elimination by more than this factor."""
PATIENCE = 30 * 86_400
"""Nobody would insist on more seconds than this."""
FOREVER = 100 * 365 * 86_400
MOST_REMEMBERED = 8

_searches: dict[Hashable, dict[tuple[int, ...], OrderSearch]] = {}


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    tables: Tables
    options: Options
    without_gpu: bool = False

    def run(self, tables: Tables | None = None) -> list[np.ndarray]:
        """The plan's outputs, each with its variables as axes in increasing order. `tables` may hold other numbers."""
        try:
            # An overflow shows in the result, and whoever reads that can say more about it than NumPy's warning.
            with np.errstate(all="ignore"):
                return self._executable(self.tables if tables is None else tables)
        except OutOfMemoryError:
            # One of several hosts cannot start again by itself.
            if self.schedule.target.platform != "gpu" or machine.is_distributed():
                raise
        return replace(self, without_gpu=True).run(tables)

    def check(self) -> None:
        """Refuses a job that is past the limit on memory or on time."""
        if not self.is_small and self.refusal:
            raise TooLargeError(self.refusal)

    @cached_property
    def is_small(self) -> bool:
        """Whether the plan can simply run in NumPy, because pricing it would take a fair share of its time."""
        plan, options = self.plan, self.options
        if options.chosen_engine == "jax" or options.method == "sc" or plan_excess(len(plan.steps)):
            return False
        sizes = [step.size for step in plan.steps]
        if max(sizes, default=0) > SMALL_TABLE or sum([step.work for step in plan.steps]) > SMALL_WORK:
            return False
        if compiled.has_any() and sum(sizes) > SMALL_TABLE and self.targets[0].platform != "numpy":
            return False
        if options.memory is None:
            return sum(sizes) <= SMALL_ENTRIES or peak_entries(plan) <= SMALL_ENTRIES
        return self.table_bytes + peak_entries(plan) * options.itemsize <= options.memory_limit()

    @cached_property
    def targets(self) -> list[Target]:
        return [each for each in targets_for(self.plan, self.options) if not self.without_gpu or each.platform != "gpu"]

    @cached_property
    @collector_paused()
    def schedule(self) -> Schedule:
        """The best way found to run the plan. It may still be too large or too slow: see `refusal`."""
        # Whoever asks for JAX gets its default device wherever the job fits there.
        found, takes_first = list[Schedule](), self.options.chosen_engine == "jax" or machine.is_distributed()

        def rank(schedule: Schedule) -> tuple[bool, float]:
            return self._peak_bytes(schedule) > self._limit(schedule.target), self._seconds(schedule)

        for target in self.targets:
            is_too_large, seconds = min(map(rank, found), default=(True, 0))
            if not is_too_large and (takes_first or seconds <= rough_total(self.plan, target, self.options)):
                break
            try:
                found.append(schedule_plan(self.plan, target, self.options, self._limit(target), self.table_bytes))
            except TooLargeError:
                if not found and (target.platform == "numpy" or target is self.targets[-1]):
                    raise
            # NumPy needs the least memory, and XLA on a CPU is never quicker by much.
            if found and target.platform == "numpy" and rank(found[-1]) > (False, 2 * self.options.time_limit):
                break
        return min(found, key=rank)

    @property
    def limit(self) -> int:
        """The memory limit in bytes, where the plan will run."""
        return self._limit(self.schedule.target)

    @property
    def seconds(self) -> float:
        return self._seconds(self.schedule)

    @cached_property
    def table_bytes(self) -> int:
        """The tables as given, in float64, and their copies if the run needs another type."""
        copy = 0 if self.options.array_type == "float64" else self.options.itemsize
        return sum([table.size for table in self.tables.values()]) * (8 + copy)

    @property
    def peak_bytes(self) -> int:
        return self._peak_bytes(self.schedule)

    @property
    def refusal(self) -> str | None:
        needed, limit, seconds = self.peak_bytes, self.limit, self.seconds
        if needed > limit and self.options.method == "ve":
            return (
                f"Elimination needs {format_bytes(needed)} of memory, and the limit is {format_bytes(limit)}. "
                "Raise --memory, or use --method auto, which trades time for memory."
            )
        if needed <= limit and seconds <= min(self.options.time_limit, FOREVER):
            return None
        memory = f" and {format_bytes(needed)} of memory" if needed > limit else f" within {format_bytes(limit)}"
        advice = " To run it all the same, use --insist (max_seconds=None in Python)." if seconds < PATIENCE else ""
        return f"An exact answer would take about {format_seconds(seconds)}{memory}.{advice}"

    def _limit(self, target: Target) -> int:
        free = free_memory_of(target)
        return self.options.gpu_limit(free) if target.platform == "gpu" else self.options.memory_limit(free)

    def _peak_bytes(self, schedule: Schedule) -> int:
        return self.table_bytes + schedule.peak * self.options.itemsize

    def _seconds(self, schedule: Schedule) -> float:
        return seconds_left(schedule.predicted, schedule.plan, schedule.target, self.options)

    @cached_property
    def _executable(self) -> Executable:
        dtype, progress = self.options.array_type, self.options.progress
        if self.is_small:
            return executable(self.plan, dtype=dtype)
        self.check()
        return executable(self.schedule.plan, self.schedule.target, dtype, progress)


class Gradient:
    """A plan's one output, a scalar, with its flat gradient for some of the tables."""

    def __init__(self, plan: Plan, tables: Tables, keys: Iterable[Hashable], options: Options) -> None:
        self._sizes = {key: tables[key].size for key in keys}
        both, self._sources = gradient_plan(plan, self._sizes)
        self.job = Job(both, tables, options)

    def run(self, tables: Tables | None = None) -> tuple[float, Tables]:
        value, *outputs = self.job.run(tables)
        gradients: Tables = {key: np.zeros(size) for key, size in self._sizes.items()}
        for (key, axes), output in zip(self._sources, outputs):
            gradients[key] = output.transpose([sorted(axes).index(variable) for variable in axes]).ravel()
        return float(value) + 0.0, gradients


@collector_paused()
def search_plan(
    make: Callable[[Effort], tuple[Made, Plan]],
    tables: Tables,
    options: Options,
    watch: Callable[[int, int], None] | None = None,
    structure: Hashable = None,
) -> tuple[Made, Job]:
    """Makes a plan, and makes it again with more search for contraction orders for as long as that pays.

    `watch` replaces `refuse_hopeless`. The orders of the last few plans that name their `structure` are remembered.
    """
    cap = 2**62 if options.memory is None else options.memory_limit() // (4 * options.itemsize)
    effort = Effort(cap=cap, watch=watch or (lambda entries, steps: refuse_hopeless(options, entries, steps)))
    key = structure and (structure, cap, options.method, options.chosen_engine, options.max_seconds)
    if searches := _searches.get(key):
        made, plan = make(replace(effort, trials=0, searches=searches))
        return made, Job(plan, tables, options)
    made, plan = make(effort)
    job = Job(plan, tables, options)
    for hope in () if job.is_small else SEARCH_HOPE:
        # On CPUs the plan must depend neither on the cores nor on what is compiled, since hosts differ in those.
        target = job.targets[0] if job.targets[0].platform == "gpu" else ONE_CORE._replace(workers=2)
        seconds = rough_seconds(job.plan, target).running
        next_seconds = 3 * effort.spent * rates.TRIAL_TRAFFIC * rates.NUMPY.entry
        if not effort.fell_short or next_seconds > SEARCH_SHARE * seconds or seconds / hope > options.time_limit:
            break
        least = schedule_elimination(job.plan, target).peak // MEMORY_HOPE if options.method == "ve" else 0
        if job.table_bytes + least * options.itemsize > options.memory_limit():
            break
        effort = effort.raised()
        made, plan = make(effort)
        job = Job(plan, tables, options)
    if key and effort.searches:
        _searches[key] = effort.searches
        for old in list(_searches)[:-MOST_REMEMBERED]:
            _searches.pop(old, None)
    return made, job


def refuse_hopeless(options: Options, entries: int, steps: int) -> None:
    """Ends planning at a table of `entries` that no machine could fill in time, or at more `steps` than fit."""
    if entries > (min(options.time_limit, FOREVER) + 1) * rates.FASTEST and entries > PATIENCE / rates.NUMPY.entry:
        raise TooLargeError(
            f"An exact answer needs a table of 10^{math.log10(entries):.0f} entries, which would take too long."
        )
    refuse_long_plan(options, steps)


def refuse_long_plan(options: Options, steps: int) -> None:
    if (excess := plan_excess(steps)) and excess > options.memory_limit():
        raise TooLargeError(
            f"The plan for an exact answer has some {steps:,} steps or more, which do not fit in "
            f"{format_bytes(options.memory_limit())}. Raise --memory, or order some decisions with --order."
        )
