"""The limits on width, memory and time within which the bounds work."""

import importlib
import math
import time
from dataclasses import dataclass
from functools import cached_property

from uidjax import machine
from uidjax.engine.runner import Runner
from uidjax.errors import TooLargeError
from uidjax.plan.buckets import WidthLimit

GRACE_SECONDS = 0.5


@dataclass(frozen=True)
class Limits:
    """The user's limits on the size of tables."""

    ibound: int | None
    memory: int | None

    @cached_property
    def entries(self) -> int:
        """How many numbers fit in memory."""
        return (machine.host_memory() if self.memory is None else self.memory) // 8

    def budget(self, entries: float) -> WidthLimit:
        return WidthLimit(math.inf if self.ibound is None else self.ibound + 1, entries)

    def runner(self, deadline: float) -> Runner:
        """A runner that refuses what is predicted to pass the deadline, and gives up on what does pass it."""

        def watch(share: float) -> None:
            if share < 1:
                check_time(deadline + GRACE_SECONDS)

        return Runner(memory=self.memory, max_seconds=max(0.0, deadline - time.monotonic()), progress=watch)


def check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TooLargeError("The time is up.")


class Clock:
    """Counts seconds from its start, leaving out the time that libraries take to load."""

    def __init__(self) -> None:
        self.started = time.monotonic()

    def at(self, seconds: float) -> float:
        """The `time.monotonic()` value at which the clock will show this."""
        return self.started + seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def load_jax(self) -> None:
        before = time.monotonic()
        importlib.import_module("optax")
        importlib.import_module("jax").devices()
        self.started += time.monotonic() - before
