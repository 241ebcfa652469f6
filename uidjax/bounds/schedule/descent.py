"""Tuning within a deadline."""

import contextlib
import math
from collections.abc import Iterator

from uidjax.bounds.schedule.deadline import Deadline
from uidjax.bounds.tuning import UpperBound
from uidjax.errors import TooLargeError
from uidjax.options import Options

STEP_SECONDS = 6e-5
"""What a step costs the first time that it runs, whatever its size."""
ENTRY_SECONDS = 1e-8
"""Exponentials and logarithms are several times slower than the products that `uidjax.plan.rates` assumes."""
SET_UP_SECONDS = 1.5
"""To compile the loop of rounds, with room for a few of them."""
SET_UP_STEPS = 7
"""To differentiate a plan and write its tapes takes about as long as this many first runs of its steps."""
GRADIENT_WORK = 3
"""A round goes through about this many times the plan's own entries."""


def descend_until(bound: UpperBound, options: Options, deadline: Deadline) -> Iterator[tuple[float, UpperBound]]:
    """Ever lower values, from as many rounds as are predicted to end in time."""
    steps = bound.plan.steps
    first = SET_UP_STEPS * STEP_SECONDS * len(steps)
    if first + max(SET_UP_SECONDS, GRADIENT_WORK * ENTRY_SECONDS * sum([step.work for step in steps])) > deadline.left:
        return
    best, calls = math.inf, 0
    with contextlib.suppress(TooLargeError):
        started = deadline.clock.seconds
        for value, tuned in bound.descend(deadline.limit(options).replace(progress=None)):
            # The first call is mostly the set-up.
            seconds, calls = (deadline.clock.seconds - started) / (1 if calls else 4), calls + 1
            if value < best:
                yield (best := value), tuned
            if seconds > deadline.left:
                return
            started = deadline.clock.seconds
