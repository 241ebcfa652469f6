"""Runs plans within a user's limits on memory and time, wherever they are quickest."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from uidjax.engine.executor import Executable, executable
from uidjax.engine.targets import Engine, default_limit, target_for
from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.plan import rates
from uidjax.plan.caching import Caching
from uidjax.plan.contraction import Effort
from uidjax.plan.cost import peak_entries
from uidjax.plan.placement import Target, rough_seconds
from uidjax.plan.scheduling import ARRAYS_PER_STEP, Schedule, conditioning, eliminating, least_room, priced
from uidjax.plan.steps import Plan
from uidjax.units import format_bytes, format_seconds, parse_bytes

Method = Literal["auto", "ve", "sc"]
DType = Literal["float64", "float32"]
Progress = Callable[[float], None]
"""Hears what share of a run is done, from 0 to 1."""
Made = TypeVar("Made")

HOUR = 3600.0
XLA_RESERVE = 2**28
"""Bytes of the limit that are left to XLA's compiler and threads, so that the process stays near the limit."""
SMALLEST_SHARED_BLOCK = 2**15
"""On smaller blocks, threads only wait for the interpreter."""
# Within all three of these, a plan needs no tiles, ends in a moment and fits wherever Python itself does.
SMALL_TABLE = 2**19
SMALL_WORK = 2**27
SMALL_ENTRIES = 2**23
SEARCH_SHARE = 0.2
# How far past the time limit a prediction may be for each further round of search to have a chance.
SEARCH_HOPE = (30, 2, 1.2, 1)
MEMORY_HOPE = 4


@dataclass(frozen=True, kw_only=True)
class Runner:
    """The options of a run. `uidjax.solve` describes them."""

    method: Method = "auto"
    memory: str | float | None = None
    dtype: DType = "float64"
    engine: Engine = "auto"
    block_size: int | None = None
    caching: Caching = "greedy"
    max_seconds: float | None = HOUR
    progress: Progress | None = None
    _default_limits: dict[Target, int] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, kind in (("method", Method), ("dtype", DType), ("engine", Engine), ("caching", Caching)):
            if getattr(self, name) not in get_args(kind):
                raise ModelError(f"{name} must be one of {listing(get_args(kind))}, not {getattr(self, name)!r}.")
        if self.memory is not None:
            object.__setattr__(self, "memory", parse_bytes(self.memory))
        if self.block_size is not None and self.block_size < 1:
            raise ModelError(f"The block size must be at least 1, not {self.block_size}.")

    @property
    def itemsize(self) -> int:
        return 8 if self.dtype == "float64" else 4

    def run(self, plan: Plan, tables: Mapping[Hashable, Any], schedule: Schedule | None = None) -> list[np.ndarray]:
        """The plan's outputs, each with its variables as axes in increasing order."""
        return self.repeatable(plan, tables, schedule)(tables)

    def repeatable(self, plan: Plan, tables: Mapping[Hashable, Any], schedule: Schedule | None = None) -> Executable:
        """`run` as a function of the tables, scheduled and lowered once for many calls."""
        if schedule is None and self.is_small(plan, tables):
            return executable(plan, dtype=self.dtype)
        schedule = self.checked(schedule or self.schedule(plan, tables), tables)
        done = 0

        def on_lookups(count: int) -> None:
            nonlocal done
            done += count
            if self.progress:
                self.progress(min(1, done / schedule.work.lookups))

        return executable(
            schedule.plan,
            dtype=self.dtype,
            compiled=schedule.compiled,
            threads=schedule.target.workers,
            on_lookups=on_lookups if self.progress else None,
        )

    def is_small(self, plan: Plan, tables: Mapping[Hashable, Any]) -> bool:
        """Whether the plan can simply run in NumPy, because pricing it would take a fair share of its time."""
        if self.engine == "jax" or self.method == "sc":
            return False
        sizes = [step.size for step in plan.steps]
        if max(sizes, default=0) > SMALL_TABLE or sum([step.work for step in plan.steps]) > SMALL_WORK:
            return False
        if self.memory is None:
            return sum(sizes) <= SMALL_ENTRIES or peak_entries(plan) <= SMALL_ENTRIES
        return self.table_bytes(tables) + peak_entries(plan) * self.itemsize <= int(self.memory)

    def searched(
        self, make: Callable[[Effort], tuple[Made, Plan]], tables: Mapping[Hashable, Any]
    ) -> tuple[Made, Plan, Schedule | None]:
        """Plans again with more search for as long as that pays. A small plan gets no schedule."""
        effort = Effort(cap=2**62 if self.memory is None else int(self.memory) // (4 * self.itemsize))
        made, plan = make(effort)
        if self.is_small(plan, tables):
            return made, plan, None
        for hope in SEARCH_HOPE:
            seconds = rough_seconds(plan, target_for(plan, self.engine))
            next_seconds = 3 * effort.spent * rates.TRIAL_MOVES * rates.NUMPY.move
            if not effort.fell_short or next_seconds > SEARCH_SHARE * seconds or self._is_too_slow(seconds / hope):
                break
            if self._is_far_too_large(plan, tables):
                break
            effort = effort.raised()
            made, plan = make(effort)
        return made, plan, self.schedule(plan, tables)

    def schedule(self, plan: Plan, tables: Mapping[Hashable, Any]) -> Schedule:
        """The best way found to run a plan. It may still be too large or too slow: see `checked`."""
        target = target_for(plan, self.engine)
        limit, resident = self.limit(target), self.table_bytes(tables)
        room = (limit - resident) // self.itemsize
        if target.xla is rates.XLA_CPU and not (target.compiles_all or target.is_sharded):
            if limit - resident < 2 * XLA_RESERVE:
                target = target._replace(xla=None)
            else:
                room -= XLA_RESERVE // self.itemsize
        if room > 0 and self._is_too_slow(seconds := rough_seconds(plan, target)):
            return dataclasses.replace(priced(plan, "ve", target), seconds=seconds)
        if self.method != "sc":
            tiled = eliminating(plan, target)
            if tiled.peak <= room:
                return tiled
            whole = priced(plan, "ve", target)
            if self.method == "ve" or whole.peak <= room:
                return min(tiled, whole, key=lambda schedule: schedule.peak)
        block = min(self.block_size or target.block, room // (ARRAYS_PER_STEP * target.workers))
        if block < SMALLEST_SHARED_BLOCK and not target.is_sharded:
            target = target._replace(workers=1)
        found = conditioning(plan, target, room, self.caching, self.block_size) if room > 0 else None
        if found is None:
            least = resident + least_room(plan, target, self.block_size) * self.itemsize
            raise TooLargeError(
                f"The memory limit of {format_bytes(limit)} is too small: the model's own tables take "
                f"{format_bytes(resident)}, and the least that would do is {format_bytes(least)}."
            )
        return found

    def checked(self, schedule: Schedule, tables: Mapping[Hashable, Any]) -> Schedule:
        """Refuses a schedule that is past the limit on memory or on time."""
        needed, limit = self.peak_bytes(schedule, tables), self.limit(schedule.target)
        if needed > limit and self.method == "ve":
            raise TooLargeError(
                f"Elimination needs {format_bytes(needed)} of memory, and the limit is {format_bytes(limit)}. "
                "Raise --memory, or use --method auto, which trades time for memory."
            )
        if self._is_too_slow(schedule.seconds) or needed > limit:
            memory = f" and {format_bytes(needed)} of memory" if needed > limit else f" within {format_bytes(limit)}"
            raise TooLargeError(
                f"An exact answer would take about {format_seconds(schedule.seconds)}{memory}. "
                "To run it all the same, use --insist (max_seconds=None in Python)."
            )
        return schedule

    def limit(self, target: Target) -> int:
        """The memory limit in bytes."""
        if self.memory is not None:
            return int(self.memory)
        # Free memory varies, and a plan that was fitted to one reading must not be refused by the next.
        target = target._replace(workers=1)
        if target not in self._default_limits:
            self._default_limits[target] = default_limit(target)
        return self._default_limits[target]

    def table_bytes(self, tables: Mapping[Hashable, Any]) -> int:
        return sum([table.size for table in tables.values()]) * (8 if self.dtype == "float64" else 12)

    def peak_bytes(self, schedule: Schedule, tables: Mapping[Hashable, Any]) -> int:
        return self.table_bytes(tables) + schedule.peak * self.itemsize

    def _is_far_too_large(self, plan: Plan, tables: Mapping[Hashable, Any]) -> bool:
        """Whether the refusal for want of memory is so sure that the user should not wait for more search."""
        target = target_for(plan, self.engine)
        least = eliminating(plan, target).peak // MEMORY_HOPE if self.method == "ve" else 0
        return self.table_bytes(tables) + least * self.itemsize > self.limit(target)

    def _is_too_slow(self, seconds: float) -> bool:
        return self.max_seconds is not None and seconds > self.max_seconds
