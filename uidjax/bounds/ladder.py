"""Ever tighter relaxations along one S-DAG: larger tables first, then other styles, then gradient descent."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from uidjax.bounds.averaging import nested
from uidjax.bounds.fitting import Stake
from uidjax.bounds.pieces import Piece, Shifting, Style, X
from uidjax.bounds.problem import Limits, Problem, Table
from uidjax.bounds.relaxation import Relaxation
from uidjax.bounds.tuning import minimise
from uidjax.errors import TooLargeError
from uidjax.model.network import Tables
from uidjax.plan.sdag import SDag
from uidjax.plan.steps import Step

FIRST_ENTRIES = 2**10
GROWTH = 16
LEAST_GROWTH = 2
TABLES_IN_MEMORY = 32
STYLES = (Style(),)
LEAST_ROUNDS = 12
RUNS_PER_ROUND = 3
"""A round of descent takes about as long as this many runs of the plan."""
RATE = 0.2


@dataclass(eq=False)
class Rung:
    """A relaxation with its inputs, and what it gave and took."""

    entries: int
    relaxation: Relaxation
    inputs: Tables = field(repr=False)
    value: float
    seconds: float
    """To run it once."""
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
        self._styles = list(STYLES[1:])

    @property
    def is_exact(self) -> bool:
        return self._top is not None and self._top.relaxation.pieces.is_exact

    @property
    def can_grow(self) -> bool:
        top = self._top
        return top is None or (
            top.relaxation.pieces.is_crowded and LEAST_GROWTH * top.entries <= self._most_entries and not self.is_exact
        )

    def best(self, seconds: float = math.inf, entries: float = math.inf) -> Rung | None:
        """The tightest of the rungs that run this quickly, and whose maxima go over this many entries in all."""
        fitting = [
            rung
            for rung in self.rungs
            if rung.seconds <= seconds and sum([step.size for _, step in rung.relaxation.pieces.slacks]) <= entries
        ]
        return min(fitting, key=lambda rung: rung.value, default=None)

    def climb(self, deadline: float, lower: float) -> Iterator[float]:
        """Upper bounds by every means that is predicted to end in time. `lower` is about what can be earned."""
        yield from self.grow(deadline, lower)
        yield from self.vary(deadline)
        with contextlib.suppress(TooLargeError):
            yield from self.tune(deadline)

    def vary(self, deadline: float) -> Iterator[float]:
        """The other styles, once the tables are as large as they may be."""
        while self._styles and self._top and not self.is_exact and not self.can_grow:
            if 4 * (self._top.seconds + self._top.planning_seconds) > deadline - time.monotonic():
                break
            with contextlib.suppress(TooLargeError):
                yield self._add(self._top.entries, self._styles.pop(0), deadline).value

    def grow(self, deadline: float, lower: float = -math.inf, most_entries: float = math.inf) -> Iterator[float]:
        """Larger tables, for as long as they fit and narrow the gap."""
        while self.can_grow and not self._has_stalled(lower):
            top, entries = self._top, FIRST_ENTRIES
            if top:
                room = (deadline - time.monotonic() - top.planning_seconds) / top.seconds
                # A last rung that takes all the time is worth more than two that share it.
                entries = int(top.entries * (room if room < 3 * GROWTH else min(GROWTH, room / 8)))
            entries = int(min(entries, self._most_entries, most_entries))
            while True:
                if top and entries < LEAST_GROWTH * top.entries:
                    return
                try:
                    self._top = self._add(entries, STYLES[0], deadline)
                    break
                except TooLargeError:
                    if not top or time.monotonic() + top.seconds + top.planning_seconds > deadline:
                        return
                    entries //= 2
            yield self._top.value

    def stakes(self, rung: Rung, deadline: float) -> dict[int, list[Stake]]:
        pairs = [(decision, piece) for decision, pieces in rung.relaxation.stakes.items() for piece in pieces]
        stakes: dict[int, list[Stake]] = {}
        for (decision, piece), (axes, values) in zip(pairs, self._tables(rung, [p.step for _, p in pairs], deadline)):
            values = np.ascontiguousarray(np.moveaxis(values, axes.index(decision), -1))
            table = Table(tuple([variable for variable in axes if variable != decision]), values)
            stakes.setdefault(decision, []).append(Stake(table, piece.pulls))
        return stakes

    def regrets(self, rung: Rung, deadline: float) -> list[Table]:
        """Tables without negative entries, whose expected sum is the rung's value less that of any strategy."""
        algebra, decisions = rung.relaxation.pieces, self.problem.network.decision_set
        of_choices, of_splits = [], []
        for best, step in algebra.slacks:
            is_choice = not decisions.isdisjoint(step.scope - best.scope)
            (of_choices if is_choice else of_splits).append(Piece(algebra.minus(best, step), {}, {}))
        return self._tables(rung, [piece.step for piece in (*of_choices, *nested(algebra, of_splits))], deadline)

    def _has_stalled(self, lower: float) -> bool:
        """Whether the last two larger budgets have both done little to close the gap."""
        values = list({rung.entries: rung.value for rung in reversed(self.rungs)}.values())
        return len(values) > 1 and 0 < values[1] - lower < math.inf and values[0] - lower > 0.93 * (values[1] - lower) and X("STALL", 1) and len(self._top.relaxation.pieces.shifts) > 300

    def _relaxation(self, entries: int, style: Style, shifting: Shifting, deadline: float) -> Relaxation:
        problem, budget = self.problem, self.limits.budget(entries)
        return Relaxation(
            problem.network, self.sdag, budget, problem.guide, style=style, shifting=shifting, deadline=deadline
        )

    def _add(self, entries: int, style: Style, deadline: float) -> Rung:
        started = time.monotonic()
        relaxation = self._relaxation(entries, style, "matched", deadline)
        inputs, planned = {**self.problem.tables, **relaxation.pieces.inputs}, time.monotonic()
        # Even the smallest steps take about as long to run as to plan.
        if planned + (planned - started) > deadline:
            raise TooLargeError("There is no time left to run the relaxation.")
        value = self.problem.offset + float(self.limits.runner(deadline).run(relaxation.plan(), inputs)[0])
        self.rungs.append(Rung(entries, relaxation, inputs, value, time.monotonic() - planned, planned - started))
        return self.rungs[-1]

    def _tables(self, rung: Rung, steps: Sequence[Step], deadline: float) -> list[Table]:
        results = self.limits.runner(deadline).run(rung.relaxation.pieces.build.plan(*steps), rung.inputs)
        return [Table(tuple(sorted(step.scope)), values) for step, values in zip(steps, results)]

    def tune(self, deadline: float) -> Iterator[float]:
        rung = self.best((deadline - time.monotonic()) / (LEAST_ROUNDS * RUNS_PER_ROUND))
        if rung is None or self.is_exact or not rung.relaxation.pieces.shifts:
            return
        if not rung.is_free:
            # The guesses are computed once, to start from. Without them the plan is half as long.
            guesses = rung.relaxation.pieces.shifts
            free = self._relaxation(rung.entries, rung.relaxation.pieces.style, "free", deadline)
            inputs = {**self.problem.tables, **free.pieces.inputs}
            for key, guess in zip(guesses, self._tables(rung, list(guesses.values()), deadline)):
                inputs[key] = guess.values.ravel() / inputs["unit", key]
            rung.relaxation, rung.inputs, rung.is_free = free, inputs, True
        plan, keys, runner = rung.relaxation.plan(), list(rung.relaxation.pieces.shifts), self.limits.runner(deadline)
        for value, shifts in minimise(plan, rung.inputs, keys, runner=runner, deadline=deadline, rate=X("RATE", RATE)):
            rung.value, rung.inputs = self.problem.offset + value, {**rung.inputs, **shifts}
            yield rung.value
