"""Shares the time among the ways to narrow the interval."""

import contextlib
import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from uidjax import solving
from uidjax.bounds import exact
from uidjax.bounds.evaluation import guaranteed
from uidjax.bounds.fitting import Scores, Stake, fitted
from uidjax.bounds.ladder import Ladder, Rung
from uidjax.bounds.pieces import X
from uidjax.bounds.policies import ScoredPolicies, ScoredStrategy
from uidjax.bounds.problem import Limits, Problem
from uidjax.bounds.standing import Clock, Standing
from uidjax.errors import TooLargeError
from uidjax.model.network import tables_of
from uidjax.model.shortcuts import with_shortcuts
from uidjax.strategy import Strategy

PLANNING_SHARE = 0.25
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
CONTEXT_ENTRIES = (1, 2**4, 2**8, 2**14, 2**20)

Work = Iterator[object]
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
        self._fits = itertools.count()
        self._seconds_per_play = 0.0
        self._is_evaluated = False
        self._own = Ladder(problem, problem.path, limits)
        """The relaxations of the order that our strategies follow. They bound the MEU only if there is no other."""
        self._coarse = Ladder(problem, problem.stretches, limits) if problem.looseness else self._own
        self._fine: Ladder | None = None
        self.standing = Standing(problem.floor, problem.ceiling, self._strategy({}), confidence, clock)

    def automatic(self, seconds: float) -> Work:
        """The exact answer if it fits, and otherwise rounds of everything, each several times as long as the last."""
        job = self._exact_job(seconds)
        if job:
            if job.schedule and job.schedule.seconds > INSTANT_SECONDS:
                spare = seconds - self.clock.seconds - 2 * job.schedule.seconds
                yield from self._first_look(time.monotonic() + min(spare, job.schedule.seconds / 10))
            with contextlib.suppress(TooLargeError):
                solution = solving.finish(job, self._evidence, time.perf_counter())
                yield self.standing.solved(solution.meu, self._unhurried(solution).strategy)
        lengths = [seconds]
        while lengths[0] > ROUND_GROWTH * SHORTEST_ROUND:
            lengths.insert(0, lengths[0] / ROUND_GROWTH)
        yield from self._first_look(self.clock.at(self.clock.seconds + (seconds - self.clock.seconds) * 0.4))
        if self.clock.seconds < seconds:
            self.clock.load_jax()
        for length in lengths:
            if length > self.clock.seconds:
                yield from self._round(self.clock.at(length), is_first=length == lengths[0] < seconds)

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
                yield self.standing.cap(upper, "mcdag")

    def _exact_job(self, seconds: float) -> solving.Job | None:
        problem, planned_by = self.problem, self.clock.at(PLANNING_SHARE * seconds + min(seconds, 0.5))
        if problem.sdag(self.clock.at(seconds / 2)) is None:
            return None
        network, tables = with_shortcuts(problem.original, tables_of(problem.diagram))
        try:
            plan = exact.planned(network, tables, self.limits, planned_by, self.clock.at(seconds))
        except TooLargeError:
            return None
        return solving.Job(problem.diagram, tables, *plan)

    def _unhurried(self, solution: solving.Solution) -> solving.Solution:
        """Questions to the strategy come after the time limit, which must not bind them."""
        job = solution._job._replace(runner=self.limits.runner(math.inf))
        return solving.Solution(solution.meu, solution.method, solution.seconds, job, solution._ready, self._evidence)

    def _first_look(self, deadline: float, *, caps: bool = True) -> Work:
        """Small tables and a simple strategy, without JAX."""
        if caps:
            yield from self._capped(self._coarse.grow(deadline, most_entries=QUICK_ENTRIES))
        yield from self._own.grow(deadline, most_entries=QUICK_ENTRIES)
        yield from self._guarantee(self._stakes(deadline), QUICK_ENTRIES, deadline)

    def _round(self, deadline: float, is_first: bool) -> Work:
        from uidjax.bounds.sampling import Regrets, Sampler

        started, standing = time.monotonic(), self.standing

        def by(share: float) -> float:
            return started + share * (deadline - started)

        def log(what):
            if X("DEBUG"): print(f"{self.clock.seconds:.1f} {what} {standing.lower:.3f} {standing.upper:.3f} {standing.likely}", [(round(math.log2(r.entries),1), round(r.value,2), round(r.seconds,1)) for r in self._own.rungs] if what == "relaxed" else "", file=sys.stderr)
        log("start")
        yield from self._relax(by(RELAXING))
        log("relaxed")
        stakes = self._stakes(by(GUARANTEEING))
        quick = self._own.best((by(GUARANTEEING) - by(RELAXING)) / 8)
        yield from self._guarantee(stakes, quick.entries if quick else QUICK_ENTRIES, by(GUARANTEEING))
        log("guaranteed")
        sampler = self._sampler = getattr(self, "_sampler", None) or Sampler(self.problem, self.limits, standing, self._seed)
        with contextlib.suppress(TooLargeError):
            scores = self._fitted(stakes, by(FITTING), deadline)
            log("fitted")
            yield from sampler.simulate(scores, self._strategy(scores), min(deadline, max(by(SIMULATING), time.monotonic() + 1.5)))
        log(f"simulated {standing._estimate}")
        if not is_first:
            choices = [sampler.shortfalls()]
            entries = min(X("RE", MOST_REGRET_ENTRIES), self.limits.entries // 8)
            if rung := self._coarse.best((deadline - time.monotonic()) / 10, entries):
                with contextlib.suppress(TooLargeError):
                    choices.append(Regrets(rung.value, self._coarse.regrets(rung, deadline), True))
            yield from sampler.grow_trees(choices, deadline)
            log("trees")

    def _relax(self, deadline: float) -> Work:
        lower = self.standing.likely[0]
        if self.problem.looseness:
            fifth = (deadline - time.monotonic()) / 5
            yield from self._own.grow(time.monotonic() + fifth)
            yield from self._capped(self._coarse.climb(time.monotonic() + fifth, lower))
            if self._fine is None and (sdag := self.problem.sdag(deadline - 2 * fifth)):
                self._fine = Ladder(self.problem, sdag, self.limits)
        yield from self._capped((self._fine or self._coarse).climb(deadline, lower))

    def _capped(self, uppers: Iterator[float]) -> Work:
        return (self.standing.cap(upper, "relaxation") for upper in uppers)

    def _stakes(self, deadline: float) -> Mapping[int, list[Stake]]:
        """From the best relaxation that can be run again in time. Without any, the first options are taken."""
        entries = min(MOST_KEPT_ENTRIES, self.limits.entries // 4)
        rung: Rung | None = self._own.best(max(deadline - time.monotonic(), 0) / 2, entries)
        if rung and rung.value < self._staked[0] if hasattr(self, "_staked") else rung:
            with contextlib.suppress(TooLargeError):
                self._staked = rung.value, self._own.stakes(rung, deadline)
        return self._staked[1] if hasattr(self, "_staked") else {}

    def _guarantee(self, stakes: Mapping[int, list[Stake]], entries: int, deadline: float) -> Work:
        """Tries strategies that look at more and more, while they can be evaluated with profit."""
        best, seconds = -math.inf, 0.0
        for context in CONTEXT_ENTRIES:
            started = time.monotonic()
            if started + 2 * seconds > deadline or context > self.limits.entries // 64:
                return
            try:
                plays = self._plays((deadline - started) / 8, 64 * context)
                scores = self._timed_fit(stakes, plays, deadline, context)
                value, is_exact = guaranteed(self.problem, scores, self.limits, entries, deadline)
            except TooLargeError:
                return
            if X("DEBUG"): print("  guarantee", context, value, is_exact, round(time.monotonic() - started, 2), file=sys.stderr)
            yield self.standing.guarantee(value, lambda: self._strategy(scores))  # noqa: B023 - called at once
            if value < best and not is_exact:
                return
            best, seconds = value, time.monotonic() - started

    def _fitted(self, stakes: Mapping[int, list[Stake]], wanted_by: float, deadline: float) -> Scores:
        return self._timed_fit(stakes, self._plays(wanted_by - time.monotonic(), MOST_PLAYS), deadline, None)

    def _plays(self, seconds: float, useful: int) -> int:
        """As many as are predicted to fit, by a power of two, so that a seed usually gives the same strategy."""
        network = self.problem.network
        per_play = len(network.sizes) // 8 + 4 * max([network.sizes[d] for d in network.decision_set], default=1)
        affordable = seconds / self._seconds_per_play if self._seconds_per_play else 0
        plays = min(max(FEWEST_PLAYS, min(affordable, useful, MOST_PLAYS)), max(1, self.limits.entries // per_play))
        return 1 << int(plays).bit_length() - 1

    def _timed_fit(self, stakes: Mapping[int, list[Stake]], plays: int, deadline: float, context: int | None) -> Scores:
        started, rng = time.monotonic(), np.random.default_rng([self._seed, 0, next(self._fits)])
        most_options = max([self.problem.network.sizes[d] for d in self.problem.network.decision_set], default=1)
        whole = None if context is None else self.limits.budget(context * most_options)
        scores = fitted(self.problem, stakes, plays, rng, deadline, whole)
        self._seconds_per_play = (time.monotonic() - started) / plays
        if X("DEBUG"): print("  fit", plays, round(time.monotonic() - started, 2), file=sys.stderr)
        return scores

    def _strategy(self, scores: Scores) -> Strategy:
        return ScoredStrategy(self.problem.diagram, ScoredPolicies(self.problem, scores), self._evidence, self._resume)
