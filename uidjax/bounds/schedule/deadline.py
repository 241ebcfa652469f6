"""The only place where the bounds read the clock."""

import importlib
import time
from dataclasses import dataclass

from uidjax.errors import TooLargeError
from uidjax.options import Options

GRACE_SECONDS = 0.5
"""Work that is nearly done may run this much late, since stopping it would waste it all."""

now = time.monotonic


class Clock:
    """Counts seconds from its start, leaving out the time that libraries take to load."""

    def __init__(self) -> None:
        self._started = now()

    @property
    def seconds(self) -> float:
        return now() - self._started

    def load_jax(self) -> None:
        before = now()
        importlib.import_module("optax")
        importlib.import_module("jax").devices()
        self._started += now() - before


@dataclass(frozen=True)
class Deadline:
    """The moment at which a clock shows `at`."""

    clock: Clock
    at: float

    @property
    def left(self) -> float:
        return self.at - self.clock.seconds

    def within(self, seconds: float) -> "Deadline":
        """This many seconds from now, unless this deadline is sooner."""
        return Deadline(self.clock, min(self.at, self.clock.seconds + seconds))

    def share(self, share: float) -> "Deadline":
        """When this share of the time that is left has passed."""
        return self.within(share * self.left)

    def later(self, seconds: float = GRACE_SECONDS) -> "Deadline":
        return Deadline(self.clock, self.at + seconds)

    def check(self) -> None:
        if self.left < 0:
            raise TooLargeError("The time is up.")

    def limit(self, options: Options) -> Options:
        """Options that refuse a run which is predicted to end too late, and give up one that does."""

        def watch(share: float) -> None:
            if share < 1:
                self.later().check()

        return options.replace(max_seconds=max(0.0, self.left), progress=watch)
