"""Ever tighter relaxations along one S-DAG: larger tables first, then other styles, then gradient descent."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from uidjax.bounds.limits import GRACE_SECONDS, Limits, check_time
from uidjax.bounds.problem import Problem, Table
from uidjax.bounds.relaxation.algebra import Relaxation
from uidjax.bounds.relaxation.averaging import add_nested
from uidjax.bounds.relaxation.potentials import PlainPotential, Shifting, Style
from uidjax.bounds.scoring.fitting import Stake
from uidjax.bounds.tuning import minimise
from uidjax.errors import TooLargeError
from uidjax.model.network import Tables
from uidjax.plan.sdag import SDag
from uidjax.plan.steps import Step

FIRST_ENTRIES = 2**10
GROWTH = 16
LEAST_GROWTH = 2
SAFE_SHARE = 0.65
"""Tables that outgrow the caches take longer for each entry, and a rung that runs out of time gives nothing."""
TABLES_IN_MEMORY = 32
RIVALS = (Style(), Style(peaks=True, trades=False))
"""These race on the first rung, and the better one climbs on."""
VARIATIONS: tuple[dict[str, float], ...] = (
    {"relief": 0},
    {"nesting": math.inf},
    {"reserve": 1},
    {"relief": 1},
    {"reserve": 0.5},
    {"nesting": 0},
)
TUNING_GAIN = 0.2
"""Descent seldom closes more than this share of the gap."""
LEAST_ROUNDS = 6
RUNS_PER_ROUND = 3
"""A round of descent takes about as long as this many runs of the plan."""
RATE = 0.2
SETTLED = 0.01
"""Descent ends once its last rounds have gained only this share of what all of them have."""
STEP_SECONDS = 5e-5


@dataclass(eq=False)
class Rung:
    """A relaxation with its inputs, and what it gave and took."""

    entries: int
    relaxation: Relaxation
    inputs: Tables = field(repr=False)
    value: float
    seconds: float
    """To run it once."""
    seconds_for_entries: float
    """The part of that which grows with the tables."""
    planning_seconds: float
    is_free: bool = False
    is_settled: bool = False


class Ladder:
    def __init__(self, problem: Problem, sdag: SDag, limits: Limits) -> None:
        self.problem = problem
        self.sdag = sdag
        self.limits = limits
        self.rungs: list[Rung] = []
        self._top: Rung | None = None
        self._most_entries = max(4, limits.entries // TABLES_IN_MEMORY)
        largest = sorted(problem.network.sizes, reverse=True)
        self._widest = math.inf if limits.ibound is None else math.prod(largest[: min(limits.ibound, 64) + 1])
        self._rivals = list(RIVALS[1:])
        self._variations = list(VARIATIONS)

    @property
    def is_exact(self) -> bool:
        return self._top is not None and self._top.relaxation.potentials.is_exact

    @property
    def can_grow(self) -> bool:
        top = self._top
        return top is None or (
            top.relaxation.potentials.is_crowded
            and LEAST_GROWTH * top.entries <= self._most_entries
            and not self.is_exact
        )

    def best(self, seconds: float = math.inf, entries: float = math.inf) -> Rung | None:
        """The tightest of the rungs that run this quickly, and whose maxima go over this many entries in all."""
        fitting = [
            rung
            for rung in self.rungs
            if rung.seconds <= seconds and sum([step.work for step in rung.relaxation.potentials.maxima]) <= entries
        ]
        return min(fitting, key=lambda rung: rung.value, default=None)

    def climb(self, deadline: float, lower: float) -> Iterator[float]:
        """Upper bounds by every means that is predicted to end in time. The MEU is thought to be at least `lower`."""
        yield from self.grow(deadline)
        halfway = (time.monotonic() + deadline) / 2
        yield from self.vary(halfway if self._tunable(deadline - halfway, lower) else deadline)
        with contextlib.suppress(TooLargeError):
            yield from self.tune(deadline, lower)

    def grow(self, deadline: float, most_entries: float = math.inf) -> Iterator[float]:
        """Larger tables, for as long as they fit."""
        most_entries = min(most_entries, self._most_entries)
        with contextlib.suppress(TooLargeError):
            if self._top is None:
                yield self._try(int(min(FIRST_ENTRIES, most_entries)), RIVALS[0], deadline)
            while self._rivals and self._top and not self.is_exact and self._has_time_for(2, deadline):
                yield self._try(self._top.entries, self._rivals.pop(), deadline)
        while self.can_grow and (top := self._top):
            room = SAFE_SHARE * (deadline - time.monotonic() - top.planning_seconds) / top.seconds_for_entries
            # A last rung that takes all the time is worth more than two that share it.
            entries = int(min(most_entries, top.entries * (room if room < GROWTH else min(GROWTH, room / 6))))
            if self._widest <= top.entries * min(room * GROWTH, GROWTH**2):
                # Few steps will be as large as the i-bound allows, so it can be the only limit.
                entries = int(most_entries)
            while self._top is top:
                if entries < LEAST_GROWTH * top.entries or not self._has_time_for(1, deadline):
                    return
                with contextlib.suppress(TooLargeError):
                    yield self._try(entries, top.relaxation.potentials.style, deadline)
                entries = min(entries, top.entries * GROWTH) * 2 // 3

    def vary(self, deadline: float) -> Iterator[float]:
        """Changes one rule of thumb after another, once the tables are as large as they may be."""
        while self._variations and (top := self._top) and not self.is_exact and not self.can_grow:
            if not self._has_time_for(1, deadline):
                return
            with contextlib.suppress(TooLargeError):
                style = top.relaxation.potentials.style._replace(**self._variations.pop(0))  # type: ignore[arg-type]
                yield self._try(top.entries, style, deadline)

    def tune(self, deadline: float, lower: float = -math.inf) -> Iterator[float]:
        """Gradient descent on the shifts."""
        rung = self._tunable(deadline - time.monotonic(), lower)
        if rung is None:
            return
        if not rung.is_free:
            # The guesses are computed once, to start from. Without them the plan is half as long.
            free = self._relaxation(rung.entries, rung.relaxation.potentials.style, "free", deadline)
            inputs = {**self.problem.tables, **free.potentials.inputs}
            guesses = self.limits.runner(deadline).run(free.potentials.guesses(), inputs)
            inputs.update({key: guess.ravel() for key, guess in zip(free.potentials.shifts, guesses)})
            rung.relaxation, rung.inputs, rung.is_free = free, inputs, True
        plan, keys, runner = (
            rung.relaxation.plan(),
            list(rung.relaxation.potentials.shifts),
            self.limits.runner(deadline),
        )
        rates = {key: RATE * shift.scale for key, shift in rung.relaxation.potentials.shifts.items()}
        values: list[float] = []
        for value, shifts in minimise(plan, rung.inputs, keys, runner=runner, deadline=deadline, rate=rates):
            rung.value, rung.inputs = self.problem.offset + value, {**rung.inputs, **shifts}
            yield rung.value
            values.append(rung.value)
            if len(values) > LEAST_ROUNDS and values[-LEAST_ROUNDS] - values[-1] < SETTLED * (values[0] - values[-1]):
                break
        rung.is_settled = bool(values) and deadline - time.monotonic() > 2 * RUNS_PER_ROUND * rung.seconds + 0.1

    def stakes(self, rung: Rung, deadline: float) -> dict[int, list[Stake]]:
        pairs = [
            (decision, potential)
            for decision, potentials in rung.relaxation.q_values.items()
            for potential in potentials
        ]
        stakes: dict[int, list[Stake]] = {}
        for (decision, potential), (axes, values) in zip(
            pairs, self._tables(rung, [p.step for _, p in pairs], deadline)
        ):
            values = np.ascontiguousarray(np.moveaxis(values, axes.index(decision), -1))
            table = Table(tuple([variable for variable in axes if variable != decision]), values)
            stakes.setdefault(decision, []).append(Stake(table, potential.influence))
        return stakes

    def regrets(self, rung: Rung, deadline: float) -> list[Table]:
        """Tables without negative entries, whose expected sum is the rung's value less that of any strategy."""
        algebra, decisions = rung.relaxation.potentials, self.problem.network.decision_set
        of_choices, of_splits = list[PlainPotential](), list[PlainPotential]()
        for maximum in algebra.maxima:
            is_choice = not decisions.isdisjoint(maximum.cluster - maximum.scope)
            (of_choices if is_choice else of_splits).append(PlainPotential(algebra.slack(maximum), {}))
        return self._tables(
            rung, [potential.step for potential in (*of_choices, *add_nested(algebra, of_splits))], deadline
        )

    def _has_time_for(self, count: int, deadline: float) -> bool:
        top = self._top
        return top is not None and time.monotonic() + count * (top.seconds + top.planning_seconds) < deadline

    def _relaxation(self, entries: int, style: Style, shifting: Shifting, deadline: float) -> Relaxation:
        problem, budget = self.problem, self.limits.budget(entries)
        return Relaxation(
            problem.network, self.sdag, budget, problem.guide, style, shifting, lambda: check_time(deadline)
        )

    def _try(self, entries: int, style: Style, deadline: float) -> float:
        started = time.monotonic()
        relaxation = self._relaxation(entries, style, "matched", deadline)
        plan, inputs, planned = (
            relaxation.plan(),
            {**self.problem.tables, **relaxation.potentials.inputs},
            time.monotonic(),
        )
        check_time(deadline + GRACE_SECONDS - STEP_SECONDS * len(plan.steps))
        value = self.problem.offset + float(self.limits.runner(deadline).run(plan, inputs)[0])
        seconds = time.monotonic() - planned
        for_entries = max(seconds - STEP_SECONDS * len(plan.steps), seconds / 8, 1e-4)
        rung = Rung(entries, relaxation, inputs, value, seconds, for_entries, planned - started)
        self.rungs.append(rung)
        if self._top is None or entries > self._top.entries or value < self._top.value:
            self._top = rung
        return value

    def _tables(self, rung: Rung, steps: Sequence[Step], deadline: float) -> list[Table]:
        results = self.limits.runner(deadline).run(rung.relaxation.potentials.build.plan(*steps), rung.inputs)
        return [Table(tuple(sorted(step.scope)), values) for step, values in zip(steps, results)]

    def _tunable(self, seconds: float, lower: float) -> Rung | None:
        """The best rung on which descent can get somewhere in this time, if that could overtake all the others."""
        rung, best = self.best(seconds / (LEAST_ROUNDS * RUNS_PER_ROUND)), self.best()
        if rung is None or best is None or rung.is_settled or self.is_exact or not rung.relaxation.potentials.shifts:
            return None
        return rung if rung.value - best.value <= TUNING_GAIN * (rung.value - lower) else None
