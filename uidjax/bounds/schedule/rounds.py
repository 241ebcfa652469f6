"""Shares the time among the ways to narrow the interval."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from uidjax.bounds.guarantee import Guarantee, cautious_scores, plan_compliance
from uidjax.bounds.incumbent import CLOSED, Incumbent
from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.algebra import MOST_SEARCHED_DECISIONS
from uidjax.bounds.relaxation.bounding import QTable
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.bounds.schedule.exact import check_exact, watch_planning
from uidjax.bounds.schedule.relaxations import FIRST_ENTRIES, Relaxations
from uidjax.bounds.scores import Scores, fit_scores
from uidjax.errors import TooLargeError
from uidjax.expected import ROUNDING
from uidjax.lowering.optional import candidates_in
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.sdag import MOST_BRANCHES, SDag, build_sdag
from uidjax.planning import plan_meu
from uidjax.solving import run_solution
from uidjax.strategy.policy import score_policies
from uidjax.strategy.strategy import Resume, Strategy

if TYPE_CHECKING:
    from uidjax.bounds.schedule.sampler import Sampler

PLANNING_SHARE = 0.5
"""An exact plan that is not ready by half-time would hardly run in the rest, which the bounds then need."""
FIRST_LOOK_SHARE = 0.4
"""At most this share goes to the first interval, which does without JAX."""
INSTANT_SECONDS = 1.0
"""Nobody needs something to look at while waiting this long."""
ROUND_GROWTH = 8
"""Each round is this many times as long as the one before, so that early results cost the last round little."""
SHORTEST_ROUND = 2.0
"""In less time, compiling the simulator would be all that a round does."""
RELAXING, GUARANTEEING, FITTING, SIMULATING = 0.55, 0.62, 0.67, 0.74
"""The shares of a round that have passed when each kind of work ends. What one leaves unused goes to the next.

The upper ends are the slow ones to move, so the relaxation and then the trees get most.
"""
ADMITTING = 0.5
"""The share of the time for simulation that may go to proving that a strategy keeps to the constraints."""
EVALUATION_SHARES = 0.35, 0.75
"""An exact value must be planned and done by these shares of its time, to leave some for the bound in its place."""
QUICK_SECONDS = 2.0
"""For the strategy that goes with mini-buckets, when they have no time limit."""
BRANCH_SECONDS = 2e-5
"""To build one branch of an S-DAG."""
MOST_KEPT_ENTRIES, MOST_REGRET_ENTRIES = 2**25, 2**23
"""For Q-tables, and for the regrets that trees look up at random: past these, nearly every lookup misses the cache."""
FEWEST_PLAYS, MOST_PLAYS = 2**11, 2**20
"""For fitting scores. Fewer cost as much, in overhead, and more no longer change the strategy."""
CONTEXT_CASES = (1, 2**4, 2**8, 2**14, 2**20)
"""The sizes of policy that are tried for the certain lower bound. They grow fast, since only the last one counts."""
PLAYS_PER_CASE = 1024
"""This many put a case's mean within about 3% of its spread."""

Progressing = Iterator[None]
"""Yields whenever the incumbent may have improved."""


class Rounds:
    def __init__(self, problem: Problem, options: Options, clock: Clock, resume: Resume) -> None:
        self._problem, self._options, self._clock, self._resume = problem, options, clock, resume
        self._q_tables: Mapping[int, list[QTable]] = {}
        self._q_bound = math.inf
        """The value of the relaxation that the Q-tables come from."""
        self._best_cases = 0
        self._most_options = max(problem.network.shape(problem.network.decision_set), default=1)
        self._seconds_per_play = 0.0
        self._has_tried_sdag = problem.sdag is not None
        self._own = Relaxations(problem, problem.path, options)
        """For the order that our strategies follow. They bound the MEU only if there is no other."""
        self._coarse = Relaxations(problem, problem.stages, options) if problem.unordered_size else self._own
        self._fine: Relaxations | None = None
        self.incumbent = Incumbent(
            problem.floor,
            problem.ceiling,
            self._strategy({}),
            options.confidence,
            not problem.model.network.constraints,
        )

    def automatic(self, seconds: float) -> Progressing:
        """The exact answer if it fits, and otherwise rounds of everything, each several times as long as the last."""
        end = Deadline(self._clock, seconds)
        with contextlib.suppress(TooLargeError):
            yield from self._solve(end)
        lengths = [seconds]
        while lengths[0] > ROUND_GROWTH * SHORTEST_ROUND:
            lengths.insert(0, lengths[0] / ROUND_GROWTH)
        yield from self._first_look(end.share(FIRST_LOOK_SHARE))
        if end.left > 0:
            self._clock.load_jax()
        for length in lengths:
            if (deadline := Deadline(self._clock, length)).left > 0:
                yield from self._round(deadline, is_last=length == seconds)

    def mini_buckets(self, seconds: float | None) -> Progressing:
        from uidjax.bounds.schedule.minibuckets import mini_bucket_bounds

        if seconds:
            self._clock.load_jax()
        yield from self._first_look(
            Deadline(self._clock, QUICK_SECONDS if seconds is None else seconds / 5), caps=False
        )
        end = Deadline(self._clock, math.inf if seconds is None else seconds)
        yield from self._cap(mini_bucket_bounds(self._problem.model, self._options, end), "mcdag")

    def _solve(self, end: Deadline) -> Progressing:
        problem, planned_by = self._problem, Deadline(self._clock, PLANNING_SHARE * end.at)
        if problem.unordered_size > MOST_SEARCHED_DECISIONS:
            yield from self._first_look(planned_by)
        if not candidates_in(problem.model.network, problem.model.tables) and self._sdag(planned_by) is None:
            return
        watch = watch_planning(problem.model.network, self._options, planned_by, end)
        elimination, job = plan_meu(problem.model.diagram, end.limit(self._options), watch)
        check_exact(job, end)
        if not job.is_small and (seconds := job.seconds) > INSTANT_SECONDS:
            # Something to show while the user waits, and to fall back on.
            yield from self._first_look(end.within(min(end.left - seconds, seconds) / 4))
        solution = run_solution(problem.model, elimination, job)
        # Only large amounts that cancel leave an error which shows beside the ordinary ones.
        negligible, error = CLOSED * max(abs(solution.meu), problem.ordinary_size), 0.0
        if ROUNDING * (expected := solution.expected).magnitude_bound > negligible:
            error = ROUNDING * float(expected.magnitude)
        self.incumbent.settle(solution.meu, error if error > negligible else 0.0, solution.strategy)
        yield

    def _first_look(self, deadline: Deadline, *, caps: bool = True) -> Progressing:
        """Small tables and a simple strategy, without JAX."""
        if self.incumbent.certain[0] == -math.inf and self._admit(cautious_scores(self._problem), deadline):
            yield
        if caps:
            yield from self._cap(self._coarse.grow(deadline, FIRST_ENTRIES))
        yield from _unreported(self._own.grow(deadline, FIRST_ENTRIES))
        quickest = self._own.best()
        deadline = deadline.within(max(INSTANT_SECONDS, 5 * quickest.seconds if quickest else 0))
        self._refresh_q_tables(deadline)
        yield from self._guarantee(FIRST_ENTRIES, deadline)

    def _round(self, deadline: Deadline, *, is_last: bool) -> Progressing:
        """Early rounds leave out the trees, whose trials and compilation would take most of their time."""
        shares = RELAXING, GUARANTEEING, FITTING, SIMULATING
        relaxed, guaranteed, fitted, simulated = [deadline.share(s if is_last else s / SIMULATING) for s in shares]
        yield from self._relax(relaxed)
        seconds = guaranteed.at - relaxed.at
        self._refresh_q_tables(guaranteed)
        quick = self._own.best(seconds / 8)
        yield from self._guarantee(quick.entries if quick else FIRST_ENTRIES, guaranteed.within(2 * seconds))
        with contextlib.suppress(TooLargeError):
            scores = self._fit(self._plays(fitted.left, MOST_PLAYS), None, deadline)
            simulated = deadline.within(max(simulated.left, 2 * INSTANT_SECONDS))
            if not self._problem.risk_tolerance and self._admit(scores, simulated.share(ADMITTING)):
                yield from self._sampler.simulate(scores, self._strategy(scores), simulated)
        if is_last:
            attempt = self._coarse.best(deadline.left / 10, min(MOST_REGRET_ENTRIES, self._options.entry_limit // 8))
            with contextlib.suppress(TooLargeError):
                yield from self._sampler.grow_trees(attempt, deadline)
            yield from self._relax(deadline)

    @cached_property
    def _sampler(self) -> "Sampler":
        from uidjax.bounds.schedule.sampler import Sampler

        return Sampler(self._problem, self._options, self.incumbent)

    def _sdag(self, deadline: Deadline) -> SDag | None:
        """The S-DAG, unless it is too large or might not be ready in time."""
        problem, network = self._problem, self._problem.model.network
        branches = min(MOST_BRANCHES, problem.unordered_size << problem.unordered_size)
        if not self._has_tried_sdag and branches * BRANCH_SECONDS < deadline.later().left:
            self._has_tried_sdag = True
            with contextlib.suppress(TooLargeError):
                problem.sdag = build_sdag(network.names, network.precedence)
        return problem.sdag

    def _relax(self, deadline: Deadline) -> Progressing:
        if self._problem.unordered_size:
            fifth = deadline.left / 5
            yield from _unreported(self._own.grow(deadline.within(fifth)))
            yield from self._cap(self._coarse.grow(deadline.within(fifth)))
            if self._fine is None and (sdag := self._sdag(deadline.later(-2 * fifth))):
                self._fine = Relaxations(self._problem, sdag, self._options)
        yield from self._cap((self._fine or self._coarse).tighten(deadline, self.incumbent.likely[0]))

    def _cap(self, uppers: Iterator[float], method: str = "relaxation") -> Progressing:
        for upper in uppers:
            self.incumbent.cap(upper, method)
            yield

    def _refresh_q_tables(self, deadline: Deadline) -> None:
        """Takes them from the best relaxation that can be run again in time."""
        attempt = self._own.best(deadline.left / 2, min(MOST_KEPT_ENTRIES, self._options.entry_limit // 4))
        if attempt and attempt.value < self._q_bound:
            with contextlib.suppress(TooLargeError):
                self._q_tables, self._q_bound = attempt.relaxed.q_tables(deadline.limit(self._options)), attempt.value

    def _guarantee(self, entries: int, deadline: Deadline) -> Progressing:
        """Tries strategies that look at more and more, while they can be evaluated with profit."""
        best, seconds = -math.inf, 0.0
        for cases in (cases for cases in CONTEXT_CASES if cases >= self._best_cases):
            left = deadline.left
            if 2 * seconds > left or (cases > 1 and cases > self._options.entry_limit // 64):
                return
            try:
                scores = self._fit(self._plays(left / 8, PLAYS_PER_CASE * cases), cases, deadline)
                value, is_exact = self._evaluate(Guarantee(self._problem, scores), entries, deadline)
            except TooLargeError:
                return
            if value > self.incumbent.lower and self._admit(scores, deadline):
                self._best_cases = cases
                self.incumbent.guarantee(value, self._strategy(scores))
                yield
            if value < best and not is_exact:
                return
            best, seconds = value, left - deadline.left

    def _admit(self, scores: Scores, deadline: Deadline) -> bool:
        """Whether a strategy is proved to keep to the constraints, which already raises the lower bound."""
        problem, options = self._problem, self._options.replace(ibound=None)
        if not problem.model.network.constraints:
            return True
        with contextlib.suppress(TooLargeError):
            watch = watch_planning(problem.model.network, options, deadline, deadline)
            check_exact(job := plan_compliance(problem, scores, deadline.limit(options), watch), deadline)
            if not job.run()[0]:
                self.incumbent.guarantee(problem.allowed_floor, self._strategy(scores))
                return True
        return False

    def _evaluate(self, guarantee: Guarantee, entries: int, deadline: Deadline) -> tuple[float, bool]:
        """What a strategy earns at least, and whether that is its very value."""
        options, (planned_by, done_by) = self._options, map(deadline.share, EVALUATION_SHARES)
        with contextlib.suppress(TooLargeError):
            watch = watch_planning(guarantee.network, options, planned_by, done_by)
            check_exact(job := guarantee.plan_exactly(done_by.limit(options), watch), done_by)
            return guarantee.run_exactly(job), True
        return guarantee.relax(WidthLimit.of(options.ibound, entries), deadline.limit(options), deadline.check)

    def _plays(self, seconds: float, useful: int) -> int:
        """As many as are predicted to fit, by a power of two, so that a seed usually gives the same strategy."""
        affordable = seconds / self._seconds_per_play if self._seconds_per_play else 0
        room = self._options.entry_limit // (len(self._problem.network.sizes) // 8 + 4 * self._most_options)
        plays = min(max(FEWEST_PLAYS, min(affordable, useful, MOST_PLAYS)), max(1, room))
        return 1 << int(plays).bit_length() - 1

    def _fit(self, plays: int, cases: int | None, deadline: Deadline) -> Scores:
        left, rng = deadline.left, np.random.default_rng([self._options.seed, 0, plays, cases or 0])
        whole = None if cases is None else WidthLimit.of(self._options.ibound, cases * self._most_options)
        scores = fit_scores(self._problem, self._q_tables, plays, rng, whole, deadline.check)
        self._seconds_per_play = (left - deadline.left) / plays
        return scores

    def _strategy(self, scores: Scores) -> Strategy:
        problem = self._problem
        policies = score_policies(problem.path, problem.model.network.sizes, scores, problem.blocks)
        return Strategy.of(problem.model, problem.path, policies, self._options, self._resume)


def _unreported(values: Iterator[float]) -> Progressing:
    """The bounds of one order are no bounds on the MEU."""
    return (None for _ in values)
