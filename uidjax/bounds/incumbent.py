"""The best that is known so far. Whatever is reported to it, its intervals only narrow."""

import math

from uidjax.bounds.result import Bounds, Moment, Sampled
from uidjax.strategy import Strategy

CLOSED = 1e-11
"""An interval narrower than this share of its ends is rounding."""


class Incumbent:
    def __init__(
        self, lower: float, upper: float, strategy: Strategy, confidence: float, is_allowed: bool = True
    ) -> None:
        self._is_allowed = is_allowed
        """Until a strategy is known to keep to the constraints, `lower` is only a floor to steer by."""
        self.lower, self.upper, self.method = lower, upper, "trivial"
        self._certain_strategy = self._strategy = strategy
        self._confidence = confidence
        self._sampled: tuple[float, float] | None = None
        self._estimate: float | None = None
        self._experiments = {"lower": 0, "upper": 0}
        self._history: list[Moment] = []

    @property
    def is_closed(self) -> bool:
        is_narrow = self.upper - self.lower <= CLOSED * max(abs(self.lower), abs(self.upper))
        return self.method == "exact" or (is_narrow and self._is_allowed)

    @property
    def certain(self) -> tuple[float, float]:
        return self.lower + 0.0 if self._is_allowed else -math.inf, self.upper + 0.0

    @property
    def likely(self) -> tuple[float, float]:
        """The sampled interval within the certain one, or the certain one if nothing was sampled."""
        lower, upper = self._sampled or (self.lower, self.upper)
        lower = min(max(lower, self.lower), self.upper)
        return lower, max(lower, min(upper, self.upper))

    def risk(self, side: str) -> float:
        """How often one more experiment may mislead. The risks of all that there can be add up to 1 - confidence."""
        count = self._experiments[side] = self._experiments[side] + 1
        return (1 - self._confidence) / (2 * count * (count + 1))

    def cap(self, upper: float, method: str) -> None:
        if upper < self.upper:
            self.upper, self.method = max(upper, self.lower), method

    def guarantee(self, lower: float, strategy: Strategy) -> None:
        if lower > self.lower or not self._is_allowed:
            self._is_allowed = True
            self.lower, self._certain_strategy = min(lower, self.upper), strategy
            if self._sampled is None or lower >= self._sampled[0]:
                self._strategy, self._estimate = self._certain_strategy, None

    def settle(self, meu: float, error: float, strategy: Strategy) -> None:
        self.lower, self.upper = (min(max(end, self.lower), self.upper) for end in (meu - error, meu + error))
        self.method, self._strategy, self._certain_strategy, self._is_allowed = "exact", strategy, strategy, True

    def raise_sampled(self, lower: float, estimate: float, strategy: Strategy) -> None:
        self._sampled = self.likely
        if lower > self._sampled[0]:
            self._sampled, self._strategy = (min(lower, self._sampled[1]), self._sampled[1]), strategy
        if strategy is self._strategy:
            self._estimate = estimate

    def cap_sampled(self, upper: float) -> None:
        lower, before = self.likely
        self._sampled = lower, max(lower, min(before, upper))

    def bounds(self, seconds: float) -> Bounds:
        is_sampled = self._sampled is not None and not self.is_closed
        sampled = Sampled(*self.likely, self._confidence, self._estimate) if is_sampled else None
        if sampled and not self._is_allowed:
            sampled = sampled._replace(lower=-math.inf)
        moment = Moment(seconds, *self.certain, sampled)
        self._history.append(moment)
        strategies = self._strategy, self._certain_strategy
        return Bounds(*moment[1:], self.method, moment.seconds, *strategies, tuple(self._history))
