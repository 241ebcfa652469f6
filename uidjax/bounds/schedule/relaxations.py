"""Ever tighter relaxations along one S-DAG: larger tables first, then other styles, then gradient descent."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.bounding import RelaxedBound, relax
from uidjax.bounds.relaxation.potentials import PlainPotentials, Style
from uidjax.bounds.schedule.deadline import Deadline
from uidjax.bounds.schedule.descent import GRADIENT_WORK, STEP_SECONDS, descend_until
from uidjax.bounds.schedule.exact import widest_entries
from uidjax.errors import TooLargeError
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.sdag import SDag

FIRST_ENTRIES = 2**10
"""A step on tables this small costs no more than its overhead."""
GROWTH = 16
"""From one attempt to the next, so that all the earlier ones together cost little beside the last."""
LEAST_GROWTH = 2
"""Less would not let a table hold one more variable."""
SAFE_SHARE = 0.65
"""Tables that outgrow the caches take longer for each entry, and an attempt that runs out of time gives nothing."""
TABLES_IN_MEMORY = 32
"""About this many of the largest tables are alive at once, with their working copies."""
FIRST_STYLES = (Style(), Style(peaks=True, trades=False))
"""These race on the smallest tables, and the better one goes on."""
VARIATIONS: tuple[dict[str, Any], ...] = (
    {"relief": 0},
    {"nesting": math.inf},
    {"reserve": 1},
    {"relief": 1},
    {"reserve": 0.5},
    {"nesting": 0},
)
"""Each rule of thumb at both its extremes."""
TUNING_GAIN = 0.2
"""Descent seldom closes more than this share of the gap."""
LEAST_ROUNDS = 6
"""Fewer rounds of descent do not repay its set-up."""
SETTLED = 0.01
"""Descent ends once its last rounds have gained only this share of what all of them have."""


@dataclass(eq=False)
class Attempt:
    """A relaxation, and what it gave and took."""

    relaxed: RelaxedBound
    value: float
    seconds: float
    """To run it once."""
    seconds_for_entries: float
    """The part of that which grows with the tables."""
    planning_seconds: float
    is_settled: bool = False

    @property
    def potentials(self) -> PlainPotentials:
        return self.relaxed.relaxation.potentials

    @property
    def entries(self) -> int:
        return int(self.potentials.limit.entries)


class Relaxations:
    def __init__(self, problem: Problem, sdag: SDag, options: Options) -> None:
        self._problem, self._sdag, self._options = problem, sdag, options
        self._attempts: list[Attempt] = []
        self._top: Attempt | None = None
        """The best of those with the largest tables."""
        self._most_entries = max(4, options.entry_limit // TABLES_IN_MEMORY)
        self._styles, self._variations = list(FIRST_STYLES[1:]), list(VARIATIONS)

    def best(self, seconds: float = math.inf, entries: float = math.inf) -> Attempt | None:
        """The tightest of the attempts that run this quickly, and whose maxima go over this many entries in all."""
        fitting = [
            each
            for each in self._attempts
            if each.seconds <= seconds and sum([step.work for step in each.potentials.maxima]) <= entries
        ]
        return min(fitting, key=lambda each: each.value, default=None)

    def tighten(self, deadline: Deadline, lower: float) -> Iterator[float]:
        """Upper bounds by every means that is predicted to end in time. The MEU is thought to be at least `lower`."""
        yield from self.grow(deadline)
        yield from self.vary(deadline.share(0.5) if self._tunable(deadline.left / 2, lower) else deadline)
        with contextlib.suppress(TooLargeError):
            yield from self.tune(deadline, lower)

    def grow(self, deadline: Deadline, most_entries: float = math.inf) -> Iterator[float]:
        """Larger tables, for as long as they fit."""
        most_entries = min(most_entries, self._most_entries)
        with contextlib.suppress(TooLargeError):
            if self._top is None:
                yield self._try(int(min(FIRST_ENTRIES, most_entries)), FIRST_STYLES[0], deadline)
            while self._styles and self._top and not self._is_exact and self._has_time_for(2, deadline):
                yield self._try(self._top.entries, self._styles.pop(), deadline)
        while self._can_grow and (top := self._top):
            room = SAFE_SHARE * (deadline.left - top.planning_seconds) / top.seconds_for_entries
            # A last attempt that takes all the time is worth more than two that share it.
            entries = int(min(most_entries, top.entries * (room if room < GROWTH else min(GROWTH, room / 6))))
            if widest_entries(self._problem.network, self._options) <= top.entries * min(room * GROWTH, GROWTH**2):
                # Few steps will be as large as the i-bound allows, so it can be the only limit.
                entries = int(most_entries)
            while self._top is top:
                if entries < LEAST_GROWTH * top.entries or not self._has_time_for(1, deadline):
                    return
                with contextlib.suppress(TooLargeError):
                    yield self._try(entries, top.potentials.style, deadline)
                entries = min(entries, top.entries * GROWTH) * 2 // 3

    def vary(self, deadline: Deadline) -> Iterator[float]:
        """Changes one rule of thumb after another, once the tables are as large as they may be."""
        while self._variations and (top := self._top) and not self._is_exact and not self._can_grow:
            if not self._has_time_for(1, deadline):
                return
            with contextlib.suppress(TooLargeError):
                yield self._try(top.entries, top.potentials.style._replace(**self._variations.pop(0)), deadline)

    def tune(self, deadline: Deadline, lower: float = -math.inf) -> Iterator[float]:
        """Gradient descent on the shifts."""
        attempt = self._tunable(deadline.left, lower)
        if attempt is None:
            return
        if not attempt.relaxed.bound.rates:
            attempt.relaxed = attempt.relaxed.with_free_shifts(deadline.limit(self._options), deadline.check)
        values: list[float] = []
        for value, bound in descend_until(attempt.relaxed.bound, self._options, deadline):
            attempt.value, attempt.relaxed = value, dataclasses.replace(attempt.relaxed, bound=bound)
            yield value
            values.append(value)
            if len(values) > LEAST_ROUNDS and values[-LEAST_ROUNDS] - values[-1] < SETTLED * (values[0] - values[-1]):
                break
        attempt.is_settled = bool(values) and deadline.left > 2 * GRADIENT_WORK * attempt.seconds + 0.1

    @property
    def _is_exact(self) -> bool:
        return self._top is not None and self._top.potentials.is_exact

    @property
    def _can_grow(self) -> bool:
        top = self._top
        return top is None or (
            top.potentials.is_crowded and LEAST_GROWTH * top.entries <= self._most_entries and not self._is_exact
        )

    def _has_time_for(self, count: int, deadline: Deadline) -> bool:
        return self._top is not None and count * (self._top.seconds + self._top.planning_seconds) < deadline.left

    def _try(self, entries: int, style: Style, deadline: Deadline) -> float:
        started = deadline.clock.seconds
        relaxed = relax(self._problem, self._sdag, WidthLimit.of(self._options.ibound, entries), style, deadline.check)
        planned, overhead = deadline.clock.seconds, STEP_SECONDS * len(relaxed.bound.plan.steps)
        deadline.later().later(-overhead).check()
        value = relaxed.bound.evaluate(deadline.limit(self._options))
        seconds = deadline.clock.seconds - planned
        attempt = Attempt(relaxed, value, seconds, max(seconds - overhead, seconds / 8, 1e-4), planned - started)
        self._attempts.append(attempt)
        if self._top is None or entries > self._top.entries or value < self._top.value:
            self._top = attempt
        return value

    def _tunable(self, seconds: float, lower: float) -> Attempt | None:
        """The best attempt on which descent can get somewhere in this time, if that could overtake all the others."""
        attempt, best = self.best(seconds / (LEAST_ROUNDS * GRADIENT_WORK)), self.best()
        if attempt is None or best is None or attempt.is_settled or self._is_exact or not attempt.potentials.shifts:
            return None
        return attempt if attempt.value - best.value <= TUNING_GAIN * (attempt.value - lower) else None
