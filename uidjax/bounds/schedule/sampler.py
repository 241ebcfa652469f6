"""Spends time on the two ends of the sampled interval."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from uidjax import machine
from uidjax.bounds.incumbent import Incumbent
from uidjax.bounds.problem import Problem
from uidjax.bounds.sampling import trees
from uidjax.bounds.sampling.confidence import ConfidenceSequence
from uidjax.bounds.sampling.regrets import Regrets, rollout_of, shortfalls
from uidjax.bounds.schedule.deadline import Deadline
from uidjax.bounds.schedule.relaxations import Attempt
from uidjax.bounds.scores import Scores
from uidjax.errors import TooLargeError
from uidjax.options import Options
from uidjax.strategy import Strategy
from uidjax.strategy.policy import score_policies
from uidjax.strategy.rollout import Rollout
from uidjax.strategy.simulation import Simulation
from uidjax.strategy.simulator import Simulator

MOST_WORKERS = 16
"""More threads would only wait for the interpreter."""
COMPILE_SECONDS = 0.8
"""For the simulator, whatever the model."""
SECONDS_PER_PASS = 1.5e-9
"""For one history's particle and one unit of a stage's cost, until a trial has measured it."""
TRIAL_SHARE = 0.35
"""The kinds of tree differ by more than the rest of the time could make up, so choosing well is worth this much."""
FEWEST_TREES, MOST_TREES = 300, 4000
"""With fewer the confidence sequence is wide, and with more each tree is so small that its own bias dominates."""
PARTICLES = (256, 64)
"""Many give a truer belief and few a wider tree, and only a trial tells which counts for more."""
FOLLOWED_OPTIONS = 2
"""How many options of each decision a tree expects to follow, where a relaxation rules out the others."""
MOST_LEAVES = 2**16
"""A tree that must follow every option is tried up to this size, at which a few hundred still fit in seconds."""
PRECISION = 0.004
"""The share of the MEU that may be lost to the outcomes that no tree has shown."""
NEGLIGIBLE = 5e-4
"""Sampling stops once its margin is this share of the MEU."""


class _Trial(NamedTuple):
    forecast: float
    ceiling: float
    simulator: Simulator
    shape: trees.TreeShape


class Sampler:
    def __init__(self, problem: Problem, options: Options, incumbent: Incumbent) -> None:
        self._problem, self._options, self._incumbent = problem, options, incumbent
        self._workers = min(machine.core_count(), MOST_WORKERS)
        self._entries = options.entry_limit // (8 * self._workers)
        self._experiments = itertools.count()
        self._seconds_per_pass = SECONDS_PER_PASS / self._workers

    def simulate(self, scores: Scores, strategy: Strategy, deadline: Deadline) -> Iterator[None]:
        """Raises the lower end to what a strategy is shown to earn."""
        if deadline.left < COMPILE_SECONDS / 2:
            return
        problem, risk = self._problem, self._incumbent.risk("lower")
        policies = score_policies(problem.path, problem.network.sizes, scores)
        simulation = Simulation(problem.network, problem.tables, problem.path, policies, self._entries)
        play = partial(simulation.play, count=simulation.simulator.histories, checkpoint=deadline.check)
        sequence = ConfidenceSequence(problem.floor)
        for _ in self._sample(lambda rng: problem.offset + play(rng), sequence, deadline):
            lower = sequence.lower(risk)
            self._incumbent.raise_sampled(lower - problem.rounding(lower), sequence.mean, strategy)
            yield
            if self._is_precise(sequence, risk):
                return

    def grow_trees(self, attempt: Attempt | None, deadline: Deadline) -> Iterator[None]:
        """Lowers the upper end. Short trials choose a kind of tree, and only fresh trees of that kind count."""
        kinds = list(self._kinds(shortfalls(self._problem), is_relaxed=False))
        with contextlib.suppress(TooLargeError):
            if attempt:
                regrets = Regrets(attempt.value, attempt.relaxed.regrets(deadline.limit(self._options)))
                kinds[:0] = self._kinds(regrets, is_relaxed=True)
        risk, best, trials_end = self._incumbent.risk("upper"), None, deadline.share(TRIAL_SHARE)
        simulators: dict[tuple[Rollout, int], Simulator] = {}
        for index, (regrets, rollout, particles, followed) in enumerate(kinds):
            if (rollout, particles) not in simulators:
                if (trials_end if best else deadline).left < COMPILE_SECONDS:
                    continue
                simulators[rollout, particles] = Simulator(rollout, particles, self._entries)
            if best and trials_end.left <= 0:
                break
            own_end, seconds = trials_end.share(1 / (len(kinds) - index)), deadline.at - trials_end.at
            trial = self._try(regrets, simulators[rollout, particles], followed, seconds, risk, own_end, deadline)
            if trial and (best is None or trial.forecast < best.forecast):
                best = trial
        if best is None:
            return
        sequence, grow = (
            ConfidenceSequence(0.0),
            partial(trees.least_regrets, best.simulator, best.shape, deadline.check),
        )
        for _ in self._sample(grow, sequence, deadline):
            self._incumbent.cap_sampled(best.ceiling - sequence.lower(risk))
            yield
            if sequence.count >= FEWEST_TREES and self._is_precise(sequence, risk):
                return

    def _sample(
        self, batch: Callable[[np.random.Generator], np.ndarray], sequence: ConfidenceSequence, deadline: Deadline
    ) -> Iterator[int]:
        """Adds fresh batches, made on every core, until the time is up. It yields how many there have been.

        They come in an order that the seed fixes and none is skipped, so the clock only decides where they end.
        """
        seed = [self._options.seed, 1, next(self._experiments)]
        with ThreadPoolExecutor(self._workers) as pool, contextlib.suppress(TooLargeError):
            pending = [pool.submit(batch, np.random.default_rng([*seed, index])) for index in range(self._workers)]
            for count in itertools.count(1):
                deadline.check()
                sequence.add(pending.pop(0).result())
                pending.append(pool.submit(batch, np.random.default_rng([*seed, self._workers + count - 1])))
                yield count

    def _kinds(self, regrets: Regrets, *, is_relaxed: bool) -> Iterator[tuple[Regrets, Rollout, int, float | None]]:
        rollout = rollout_of(self._problem, regrets.tables)
        counts = PARTICLES if rollout.has_hidden else (1,)
        if self._problem.unordered_size:
            # With one draw and one particle the tree foresees everything, so no other order could do better in it.
            yield regrets, rollout, 1, None
        elif is_relaxed:
            yield from ((regrets, rollout, particles, FOLLOWED_OPTIONS) for particles in counts)
        elif sum([math.log2(stage.options) for stage in rollout.stages]) <= math.log2(MOST_LEAVES):
            # Shortfalls say nothing of the future, so no option can be cut off.
            yield regrets, rollout, counts[0], math.inf

    def _try(
        self,
        regrets: Regrets,
        simulator: Simulator,
        followed: float | None,
        seconds: float,
        risk: float,
        enough: Deadline,
        deadline: Deadline,
    ) -> _Trial | None:
        """Grows a few trees of the size that suits `seconds`, and forecasts the bound that they would give."""
        lower, rollout, particles = self._incumbent.likely[0], simulator.rollout, simulator.particles
        unseen = -math.log(risk) * (regrets.ceiling - lower) / (PRECISION * abs(lower) or 1)
        count = min(max(unseen, FEWEST_TREES), MOST_TREES)
        most_nodes = max(1, self._entries // (particles * (2 + rollout.slot_count // 4) + rollout.most_draws))
        cost = seconds / count / self._seconds_per_pass / particles
        shape, sequence, left = (
            trees.shape_within(rollout.stages, cost, followed, most_nodes),
            ConfidenceSequence(0.0),
            deadline.left,
        )
        for batches in self._sample(partial(trees.least_regrets, simulator, shape, deadline.check), sequence, deadline):
            each = (left - deadline.left) / sequence.count
            if batches % self._workers == 0 and (enough.left < 0 or sequence.count >= count):
                break
        if not sequence.count:
            return None
        passes = sum(
            [nodes * stage.cost for nodes, stage in zip(trees.nodes_of(rollout.stages, shape), rollout.stages)]
        )
        self._seconds_per_pass = each / (passes * particles)
        forecast = regrets.ceiling - sequence.lower(risk, max(1, int(seconds / each)))
        return _Trial(forecast, regrets.ceiling, simulator, shape)

    def _is_precise(self, sequence: ConfidenceSequence, risk: float) -> bool:
        lower, upper = self._incumbent.likely
        return sequence.mean - sequence.lower(risk) <= NEGLIGIBLE * (min(abs(lower), abs(upper)) or upper - lower)
