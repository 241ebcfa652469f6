"""Expected utilities that know their own rounding error, and so can tell a tie from a small difference.

The error of a sum is proportional to its *magnitude*, the expectation of the absolute values of the rewards, and not
to the sum itself, which may cancel to zero. Nor is it proportional to the largest entry, which may be a penalty that no
good strategy ever pays.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

ROUNDING = 1e-13
"""Two ways to the same expected utility agree to this share of its magnitude."""
OUTLIER = 2.0**20
"""An entry this many times the size of all smaller ones is no amount, but a way of saying "never"."""


@dataclass(frozen=True, eq=False)
class Expected:
    """One expected total of the `rewards`, or an array of them. `measure` finds the magnitude by another run."""

    value: Any
    rewards: Sequence[np.ndarray]
    measure: Callable[[], Any]

    @staticmethod
    def combine(function: Callable[[np.ndarray], Any], parts: Sequence["Expected"]) -> "Expected":
        """A selection or a weighted mean of the parts' stacked values."""
        value, rewards = function(np.array([part.value for part in parts])), [r for p in parts for r in p.rewards]
        return Expected(value, rewards, lambda: function(np.array([part.magnitude for part in parts])))

    @cached_property
    def magnitude(self) -> Any:
        return self.measure()

    @cached_property
    def magnitude_bound(self) -> Any:
        return abs(self.value) + 2 * most_cancelled(self.rewards)

    def is_below(self, other: "Expected") -> Any:
        """Whether the difference is more than rounding."""
        with np.errstate(invalid="ignore"):
            gap = other.value - self.value
        # What the constraints forbid is below anything that they allow.
        if np.any(is_forbidden := np.isneginf(self.value) | np.isneginf(other.value)):
            return np.where(is_forbidden, gap > 0, self._finite(is_forbidden).is_below(other._finite(is_forbidden)))[()]
        may_be = gap > ROUNDING * np.maximum(abs(self.value), abs(other.value))
        must_be = gap > ROUNDING * np.maximum(self.magnitude_bound, other.magnitude_bound)
        if np.array_equal(may_be, must_be):
            return must_be
        return gap > ROUNDING * np.maximum(self.magnitude, other.magnitude)

    def _finite(self, is_forbidden: Any) -> "Expected":
        return Expected(np.where(is_forbidden, 0, self.value), self.rewards, lambda: self.magnitude)

    def shortfall(self, best: "Expected") -> float:
        return float(best.value - self.value) if self.is_below(best) else 0.0

    def if_allowed(self) -> float | None:
        return None if self.value == -np.inf else float(self)

    def __float__(self) -> float:
        """The value, or 0 if it is only what rounding has left of ordinary amounts that cancel."""
        size = abs(float(self.value)) / ROUNDING
        is_noise = 0 < size <= self.magnitude_bound and size <= ordinary_size(self.rewards) and size <= self.magnitude
        return 0.0 if is_noise else float(self.value) + 0.0


def most_cancelled(rewards: Sequence[np.ndarray]) -> float:
    """The lesser of the largest gain and the largest loss. For any strategy, E|U| <= |E U| + twice this."""
    gains = sum([float(reward.max(initial=0)) for reward in rewards])
    return min(gains, -sum([float(reward.min(initial=0)) for reward in rewards]))


def ordinary_size(rewards: Iterable[np.ndarray]) -> float:
    """The size of the largest entry that is no outlier. A penalty is usually one number repeated, so it counts once.

    >>> ordinary_size([np.array([-1e20, -1e20, -1e20, 0, 10, 30])])
    30.0
    """
    sizes = np.unique(np.concatenate([[0.0], *[abs(reward).ravel() for reward in rewards]]))[1:]
    upper_half = sizes[max(0, len(sizes) - 1) // 2 :]
    (jumps,) = np.nonzero(upper_half[1:] / OUTLIER > upper_half[:-1])
    return float(upper_half[jumps[0]] if len(jumps) else upper_half.max(initial=0))
