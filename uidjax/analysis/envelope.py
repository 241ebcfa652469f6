"""The upper envelope of the strategies' values, where each is a straight line in one number.

Solving where two known lines cross either confirms a corner or finds a new line, so a corner takes two solves.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.expected import Expected


@dataclass(frozen=True)
class Envelope:
    """A line is a strategy's value in two variants, which at t have the weights `start + t slope`."""

    best_line: Callable[[float], Expected]
    low: float
    high: float
    start: np.ndarray
    slope: np.ndarray
    is_mean: bool = True
    """Whether the weights are scaled to sum to 1."""

    def value(self, line: Expected, at: float) -> Expected:
        weights, rewards = self.start + at * self.slope, [*line.rewards]
        if self.is_mean:
            weights /= weights.sum()
        else:
            rewards.append(np.array([at, -at]))
        return Expected(weights @ line.value, rewards, lambda: abs(weights) @ line.magnitude)

    def crossing(self, left: Expected, right: Expected) -> float:
        lead = left.value - right.value
        return float(np.clip(-(self.start @ lead) / (self.slope @ lead), self.low, self.high)) + 0.0

    def lines(self, most_switches: int) -> list[Expected]:
        """The strategies that are best over some stretch, from low to high."""

        def is_below(line: Expected, other: Expected, at: float) -> bool:
            return bool(self.value(line, at).is_below(self.value(other, at)))

        found, waiting = [self.best_line(self.low)], [self.best_line(self.high)]
        while waiting:
            left, right = found[-1], waiting[-1]
            if not is_below(left, right, self.high):
                waiting.pop()
            elif not is_below(right, left, self.low):
                found[-1] = waiting.pop()
            else:
                between = self.best_line(at := self.crossing(left, right))
                if is_below(left, between, at) and is_below(right, between, at):
                    waiting.append(between)
                else:
                    found.append(waiting.pop())
                    # A strategy that is best only where two others cross has no stretch of its own.
                    if len(found) > 2 and not is_below(found[-3], left, at):
                        del found[-2]
            if len(found) + len(waiting) > most_switches + 1:
                raise TooLargeError(f"The strategy switches more than {most_switches:,} times. Narrow the range.")
        return found
