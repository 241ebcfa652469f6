"""Shares the time among the ways to narrow the interval."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from uidjax import solving
from uidjax.bounds import exact
from uidjax.bounds.limits import Clock, Limits
from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.algebra import MOST_SEARCHED_DECISIONS
from uidjax.bounds.relaxation.ladder import Ladder
from uidjax.bounds.scoring.evaluation import guaranteed
from uidjax.bounds.scoring.fitting import Scores, Stake, fitted
from uidjax.bounds.scoring.policies import ScoredPolicies, ScoredStrategy
from uidjax.bounds.standing import Standing
from uidjax.errors import TooLargeError
from uidjax.model.network import tables_of
from uidjax.model.shortcuts import with_shortcuts
from uidjax.strategy import Strategy

if TYPE_CHECKING:
    from uidjax.bounds.sampled.sampling import Sampler

PLANNING_SHARE = 0.5
INSTANT_SECONDS = 1.0
ROUND_GROWTH = 8
SHORTEST_ROUND = 2.0
# The shares of a round that have passed when each kind of work ends. What one leaves unused goes to the next.
RELAXING, GUARANTEEING, FITTING, SIMULATING = 0.55, 0.62, 0.67, 0.74
QUICK_SECONDS = 2.0
"""For the strategy that goes with mini-buckets, when they have no time limit."""
QUICK_ENTRIES = 2**10
MOST_KEPT_ENTRIES = 2**25
MOST_REGRET_ENTRIES = 2**23
FEWEST_PLAYS, MOST_PLAYS = 2**11, 2**20
CONTEXT_CASES = (1, 2**4, 2**8, 2**14, 2**20)
PLAYS_PER_CASE = 1024

Work = Iterator[None]
"""Yields whenever the standing may have improved."""


class Search:
    def __init__(
        self,
        problem: Problem,
        limits: Limits,
        clock: Clock,
        *,
        evidence: Mapping[str, str],
        confidence: float,
        seed: int,
        resume: Callable[[Mapping[str, str]], Strategy],
    ) -> None:
        self.problem = problem
        self.limits = limits
        self.clock = clock
        self._evidence = evidence
        self._seed = seed
        self._resume = resume
        self._stakes: Mapping[int, list[Stake]] = {}
        self._staked_value = math.inf
        self._best_cases = 0
        self._most_options = max([problem.network.sizes[d] for d in problem.network.decision_set], default=1)
        self._seconds_per_play = 0.0
        self._own = Ladder(problem, problem.path, limits)
        """The relaxations of the order that our strategies follow. They bound the MEU only if there is no other."""
        self._coarse = Ladder(problem, problem.stages, limits) if problem.unordered_size else self._own
        self._fine: Ladder | None = None
        self.standing = Standing(problem.floor, problem.ceiling, self._strategy({}), confidence, clock)

    def automatic(self, seconds: float) -> Work:
        """The exact answer if it fits, and otherwise rounds of everything, each several times as long as the last."""
        with contextlib.suppress(TooLargeError):
            yield from self._exactly(seconds)
        lengths = [seconds]
        while lengths[0] > ROUND_GROWTH * SHORTEST_ROUND:
            lengths.insert(0, lengths[0] / ROUND_GROWTH)
        yield from self._first_look(self.clock.at(self.clock.seconds + (seconds - self.clock.seconds) * 0.4))
        if self.clock.seconds < seconds:
            self.clock.load_jax()
        for length in lengths:
            if length > self.clock.seconds:
                yield from self._round(self.clock.at(length), is_last=length == seconds)

    def mini_buckets(self, seconds: float | None, matching: bool) -> Work:
        from uidjax.bounds.mcdag import upper_bounds

        if seconds:
            self.clock.load_jax()
        yield from self._first_look(self.clock.at(QUICK_SECONDS if seconds is None else seconds / 5), caps=False)
        deadline = None if seconds is None else self.clock.at(seconds)
        runner, ibound = self.limits.runner(deadline or math.inf), self.limits.ibound
        assert ibound is not None
        with contextlib.suppress(TooLargeError):
            for upper in upper_bounds(
                self.problem.diagram, ibound=ibound, runner=runner, deadline=deadline, matching=matching
            ):
                self.standing.cap(upper, "mcdag")
                yield

    def _exactly(self, seconds: float) -> Work:
        problem, planned_by = self.problem, self.clock.at(PLANNING_SHARE * seconds)
        if problem.unordered_size > MOST_SEARCHED_DECISIONS:
            yield from self._first_look(planned_by)
        if problem.sdag(planned_by) is None:
            return
        network, tables = with_shortcuts(problem.original, tables_of(problem.diagram))
        with exact.planned(network, tables, self.limits, planned_by, self.clock.at(seconds)) as parts:
            job = solving.Job(problem.diagram, tables, *parts)
            if job.schedule and job.schedule.seconds > INSTANT_SECONDS:
                # Something to show while the user waits, and to fall back on.
                spare = (seconds - self.clock.seconds - job.schedule.seconds) / 4
                yield from self._first_look(time.monotonic() + min(spare, job.schedule.seconds / 4))
            solution = solving.finish(job, self._evidence, time.perf_counter())
        self.standing.solved(solution.meu, solution.strategy)
        yield

    def _first_look(self, deadline: float, *, caps: bool = True) -> Work:
        """Small tables and a simple strategy, without JAX."""
        if caps:
            yield from self._capped(self._coarse.grow(deadline, QUICK_ENTRIES))
        yield from _unreported(self._own.grow(deadline, QUICK_ENTRIES))
        quickest = self._own.best()
        deadline = min(deadline, time.monotonic() + max(INSTANT_SECONDS, 5 * quickest.seconds if quickest else 0))
        self._refresh_stakes(deadline)
        yield from self._guarantee(QUICK_ENTRIES, deadline)

    def _round(self, deadline: float, *, is_last: bool) -> Work:
        """Early rounds leave out the trees, whose trials and compilation would take most of their time."""
        from uidjax.bounds.sampled.sampling import Regrets

        started = time.monotonic()

        def by(share: float) -> float:
            return started + (share if is_last else share / SIMULATING) * (deadline - started)

        yield from self._relax(by(RELAXING))
        seconds = by(GUARANTEEING) - by(RELAXING)
        self._refresh_stakes(by(GUARANTEEING))
        quick = self._own.best(seconds / 8)
        yield from self._guarantee(
            quick.entries if quick else QUICK_ENTRIES, min(by(GUARANTEEING), time.monotonic() + 2 * seconds)
        )
        with contextlib.suppress(TooLargeError):
            scores = self._fitted(self._plays(by(FITTING) - time.monotonic(), MOST_PLAYS), None, deadline)
            ended = min(deadline, max(by(SIMULATING), time.monotonic() + 2 * INSTANT_SECONDS))
            yield from self._sampler.simulate(scores, self._strategy(scores), ended)
        if is_last:
            choices, entries = [self._sampler.shortfalls()], min(MOST_REGRET_ENTRIES, self.limits.entries // 8)
            if rung := self._coarse.best((deadline - time.monotonic()) / 10, entries):
                with contextlib.suppress(TooLargeError):
                    choices.insert(0, Regrets(rung.value, self._coarse.regrets(rung, deadline), True))
            yield from self._sampler.grow_trees(choices, deadline)
            yield from self._relax(deadline)

    @cached_property
    def _sampler(self) -> "Sampler":
        from uidjax.bounds.sampled.sampling import Sampler

        return Sampler(self.problem, self.limits, self.standing, self._seed)

    def _relax(self, deadline: float) -> Work:
        if self.problem.unordered_size:
            fifth = (deadline - time.monotonic()) / 5
            yield from _unreported(self._own.grow(time.monotonic() + fifth))
            yield from self._capped(self._coarse.grow(time.monotonic() + fifth))
            if self._fine is None and (sdag := self.problem.sdag(deadline - 2 * fifth)):
                self._fine = Ladder(self.problem, sdag, self.limits)
        yield from self._capped((self._fine or self._coarse).climb(deadline, self.standing.likely[0]))

    def _capped(self, uppers: Iterator[float]) -> Work:
        for upper in uppers:
            self.standing.cap(upper, "relaxation")
            yield

    def _refresh_stakes(self, deadline: float) -> None:
        """Takes them from the best relaxation that can be run again in time."""
        entries = min(MOST_KEPT_ENTRIES, self.limits.entries // 4)
        rung = self._own.best((deadline - time.monotonic()) / 2, entries)
        if rung and rung.value < self._staked_value:
            with contextlib.suppress(TooLargeError):
                self._stakes, self._staked_value = self._own.stakes(rung, deadline), rung.value

    def _guarantee(self, entries: int, deadline: float) -> Work:
        """Tries strategies that look at more and more, while they can be evaluated with profit."""
        best, seconds = -math.inf, 0.0
        for cases in CONTEXT_CASES:
            started = time.monotonic()
            if cases < self._best_cases:
                continue
            if started + 2 * seconds > deadline or (cases > 1 and cases > self.limits.entries // 64):
                return
            try:
                scores = self._fitted(self._plays((deadline - started) / 8, PLAYS_PER_CASE * cases), cases, deadline)
                value, is_exact = guaranteed(self.problem, scores, self.limits, entries, deadline)
            except TooLargeError:
                return
            if value > self.standing.lower:
                self._best_cases = cases
                self.standing.guarantee(value, self._strategy(scores))
                yield
            if value < best and not is_exact:
                return
            best, seconds = value, time.monotonic() - started

    def _plays(self, seconds: float, useful: int) -> int:
        """As many as are predicted to fit, by a power of two, so that a seed usually gives the same strategy."""
        affordable = seconds / self._seconds_per_play if self._seconds_per_play else 0
        room = self.limits.entries // (len(self.problem.network.sizes) // 8 + 4 * self._most_options)
        plays = min(max(FEWEST_PLAYS, min(affordable, useful, MOST_PLAYS)), max(1, room))
        return 1 << int(plays).bit_length() - 1

    def _fitted(self, plays: int, cases: int | None, deadline: float) -> Scores:
        started, rng = time.monotonic(), np.random.default_rng([self._seed, 0, plays, cases or 0])
        whole = None if cases is None else self.limits.budget(cases * self._most_options)
        scores = fitted(self.problem, self._stakes, plays, rng, deadline, whole)
        self._seconds_per_play = (time.monotonic() - started) / plays
        return scores

    def _strategy(self, scores: Scores) -> Strategy:
        return ScoredStrategy(self.problem.diagram, ScoredPolicies(self.problem, scores), self._evidence, self._resume)


def _unreported(values: Iterator[float]) -> Work:
    """The bounds of one order are no bounds on the MEU."""
    return (None for _ in values)
