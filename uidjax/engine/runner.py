"""Runs plans within a user's limits on memory and time, wherever they are quickest."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from uidjax.engine import machine
from uidjax.engine.executor import evaluate
from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.plan import rates
from uidjax.plan.caching import Caching
from uidjax.plan.contraction import Effort
from uidjax.plan.cost import moves
from uidjax.plan.scheduling import Schedule, Target, conditioning, eliminating, least_room, priced
from uidjax.plan.steps import INPUT, LOOP, Plan, Step
from uidjax.units import format_bytes, format_seconds, parse_bytes

Method = Literal["auto", "ve", "sc"]
Engine = Literal["auto", "numpy", "jax"]
DType = Literal["float64", "float32"]
Progress = Callable[[float], None]
"""Hears what share of a run is done, from 0 to 1."""
Made = TypeVar("Made")

HOUR = 3600.0
NUMPY_BLOCK = 2**18
XLA_BLOCK = 2**22
GPU_BLOCK = 2**28
SMALL_ENTRIES = 2**20
"""A plan whose tables are this small, all together, runs without being priced."""
SEARCH_SHARE = 0.2
# How far past the time limit a prediction may be for each further round of search to have a chance.
SEARCH_HOPE = (100, 3, 1.5, 1)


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
        if schedule is None and self.is_small(plan, tables):
            return evaluate(plan, tables, dtype=self.dtype)
        schedule = self.checked(schedule or self.schedule(plan, tables), tables)
        on_numpy, done = schedule.target.rates is rates.NUMPY, 0

        def on_lookups(count: int) -> None:
            nonlocal done
            done += count
            if self.progress:
                self.progress(min(1, done / schedule.work.lookups))

        return evaluate(
            schedule.plan,
            tables,
            dtype=self.dtype,
            is_compiled=lambda step: not on_numpy and self._is_worth_compiling(step, schedule.target),
            threads=schedule.target.workers if on_numpy else 1,
            on_lookups=on_lookups if self.progress else None,
        )

    def is_small(self, plan: Plan, tables: Mapping[Hashable, Any]) -> bool:
        """Whether the plan can simply run in NumPy, because pricing it would take a fair share of its time."""
        if self.engine == "jax" or self.method == "sc":
            return False
        entries = sum([step.work for step in plan.steps])
        if self.memory is None or entries > SMALL_ENTRIES:
            return entries <= SMALL_ENTRIES
        return self.table_bytes(tables) + 4 * entries * self.itemsize <= int(self.memory)

    def searched(
        self, make: Callable[[Effort], tuple[Made, Plan]], tables: Mapping[Hashable, Any]
    ) -> tuple[Made, Plan, Schedule | None]:
        """Plans again with more search for as long as that pays. A small plan gets no schedule."""
        effort = Effort(cap=2**62 if self.memory is None else int(self.memory) // (4 * self.itemsize))
        made, plan = make(effort)
        if self.is_small(plan, tables):
            return made, plan, None
        for hope in SEARCH_HOPE:
            seconds = min(priced(plan, "ve", target).seconds for target in self._targets(plan))
            next_seconds = 3 * effort.spent * rates.TRIAL_MOVES * rates.NUMPY.move
            if not effort.fell_short or next_seconds > SEARCH_SHARE * seconds or self._is_too_slow(seconds / hope):
                break
            effort = effort.raised()
            made, plan = make(effort)
        return made, plan, self.schedule(plan, tables)

    def schedule(self, plan: Plan, tables: Mapping[Hashable, Any]) -> Schedule:
        """The best way found to run a plan. It may still be too large or too slow: see `checked`."""
        whole = min((priced(plan, "ve", target) for target in self._targets(plan)), key=lambda each: each.seconds)
        target = whole.target
        limit, resident = self.limit(target), self.table_bytes(tables)
        room = (limit - resident) // self.itemsize
        if room > 0 and self._is_too_slow(whole.seconds / 2):
            return whole
        if self.method != "sc":
            tiled = eliminating(plan, target)
            fitting = [each for each in (tiled, whole) if each.peak <= room]
            if fitting or (self.method == "ve" and room > 0):
                return fitting[0] if fitting else min(tiled, whole, key=lambda each: each.peak)
        if target.rates is rates.NUMPY and room < 4 * target.block * target.workers:
            # Threads gain nothing on blocks this small, and each would need room of its own.
            target = target._replace(workers=1)
        found = conditioning(plan, target, room, self.caching, self.block_size) if room > 0 else None
        if found is None:
            alone = target._replace(workers=1) if target.rates is rates.NUMPY else target
            least = least_room(plan, alone, self.block_size) if self.method != "ve" else min(tiled.peak, whole.peak)
            raise TooLargeError(
                f"The memory limit of {format_bytes(limit)} is too small: the model's own tables take "
                f"{format_bytes(resident)}, and the least that would do is {format_bytes(resident + least * self.itemsize)}."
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
        limit = machine.default_memory(target.rates is rates.XLA_GPU) if self.memory is None else int(self.memory)
        if target.rates is rates.NUMPY or self.memory is not None:
            return limit
        from uidjax.engine.devices import least_over_hosts

        return least_over_hosts(limit)

    def table_bytes(self, tables: Mapping[Hashable, Any]) -> int:
        return sum([table.size for table in tables.values()]) * (8 if self.dtype == "float64" else 12)

    def peak_bytes(self, schedule: Schedule, tables: Mapping[Hashable, Any]) -> int:
        return self.table_bytes(tables) + schedule.peak * self.itemsize

    def _is_too_slow(self, seconds: float) -> bool:
        return self.max_seconds is not None and seconds > self.max_seconds

    def _targets(self, plan: Plan) -> list[Target]:
        numpy = Target(rates.NUMPY, NUMPY_BLOCK, machine.core_count())
        xla = Target(rates.XLA_CPU, XLA_BLOCK, 1)
        seconds = sum([moves(step) for step in plan.steps if step.op is not INPUT]) * rates.NUMPY.move
        if self.engine == "numpy" or (self.engine == "auto" and seconds < rates.XLA_GPU.start):
            return [numpy]
        if self.engine == "jax" or machine.may_have_devices():
            import jax

            if jax.default_backend() != "cpu":
                xla = Target(rates.XLA_GPU, GPU_BLOCK, 1)
            else:
                xla = xla._replace(workers=jax.local_device_count())
            # Hosts must all make the same choice, or they would wait for each other for ever.
            if self.engine == "jax" or jax.process_count() > 1:
                return [xla]
        return [numpy, xla]

    def _is_worth_compiling(self, step: Step, target: Target) -> bool:
        if self.engine == "jax" or step.op is LOOP:
            return True
        return moves(step) * (rates.NUMPY.move - target.rates.move) > target.rates.prepare
