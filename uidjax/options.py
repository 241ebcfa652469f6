"""The limits and settings of a call, checked in one place."""

import dataclasses
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal, get_args

from uidjax import machine
from uidjax.errors import ModelError, listing
from uidjax.units import parse_bytes

Method = Literal["auto", "ve", "sc"]
DType = Literal["float64", "float32"]
Engine = Literal["auto", "numpy", "jax"]
Caching = Literal["greedy", "naive", "none"]
Memory = str | float | None
Progress = Callable[[float], None]
"""Hears what share of a run is done, from 0 to 1. It may raise to end the run."""

HOUR = 3600.0
CONFIDENCE = 0.999
DEFAULT_IBOUND = 10
"""For mini-buckets: their tables then cost little more than the steps' overhead."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """`uidjax.solve` describes the first nine fields, and `uidjax.bound` the next four."""

    method: Method = "auto"
    memory: Memory = None
    dtype: DType = "float64"
    engine: Engine = "auto"
    block_size: int | None = None
    caching: Caching = "greedy"
    max_seconds: float | None = HOUR
    progress: Progress | None = None
    state_tables: bool = True
    ibound: int | None = None
    matching: bool = True
    seed: int = 0
    confidence: float = CONFIDENCE
    fewest_grouped: int | None = None
    """The fewest decisions that make a table of states. A batch gains from one however few they are."""
    is_extended: bool = False
    """Whether the plans have been through `uidjax.plan.precision.extend_range`."""
    _readings: dict[Callable[[], int], int] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, kind in (("method", Method), ("dtype", DType), ("engine", Engine), ("caching", Caching)):
            check_choice(name, getattr(self, name), kind)
        if self.memory is not None:
            object.__setattr__(self, "memory", parse_bytes(self.memory))
        if self.block_size is not None:
            check_count("The block size", self.block_size)
        if self.ibound is not None:
            check_count("The i-bound", self.ibound)
        check_count("The seed", self.seed, least=0)
        if not (isinstance(self.confidence, Real) and 0 < float(self.confidence) < 1):
            raise ModelError(f"The confidence must lie between 0 and 1, such as 0.999, but is {self.confidence!r}.")

    def __getstate__(self) -> dict[str, Any]:
        # Neither a callback nor what was free here means anything in another process.
        return {**vars(self), "progress": None, "_readings": {}}

    def replace(self, **changes: Any) -> "Options":
        return dataclasses.replace(self, **changes)

    @property
    def chosen_engine(self) -> str:
        """`engine`, or where that is "auto", the environment variable UIDJAX_ENGINE."""
        choice = (os.environ.get("UIDJAX_ENGINE") or "auto") if self.engine == "auto" else self.engine
        check_choice("UIDJAX_ENGINE", choice, Engine)
        return choice

    @property
    def array_type(self) -> str:
        return "complex128" if self.is_extended else self.dtype

    @property
    def itemsize(self) -> int:
        return {"complex128": 16, "float64": 8, "float32": 4}[self.array_type]

    @property
    def time_limit(self) -> float:
        return math.inf if self.max_seconds is None else self.max_seconds

    def memory_limit(self, free: Callable[[], int] = machine.host_memory) -> int:
        """The limit in bytes: the user's, or else what is `free`."""
        return self.reading(free) if self.memory is None else int(self.memory)

    def gpu_limit(self, free: Callable[[], int]) -> int:
        """A host that is asked for too much can swap, but a GPU cannot."""
        return min(self.memory_limit(free), self.reading(free))

    def reading(self, free: Callable[[], int]) -> int:
        # Free memory varies, and a plan that was fitted to one reading must not be refused by the next.
        if free not in self._readings:
            self._readings[free] = free()
        return self._readings[free]

    @property
    def entry_limit(self) -> int:
        """How many numbers fit in the host's memory limit."""
        return self.memory_limit() // self.itemsize


def check_choice(name: str, choice: object, kind: Any) -> None:
    if choice not in get_args(kind):
        raise ModelError(f"{name} must be one of {listing(get_args(kind))}, not {choice!r}.")


def check_count(name: str, count: object, least: int = 1) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise ModelError(f"{name} must be a whole number of at least {least}, not {count!r}.")
