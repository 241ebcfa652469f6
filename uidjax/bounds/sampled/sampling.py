"""Spends time on the two ends of the sampled interval."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from uidjax import machine
from uidjax.bounds.limits import Limits
from uidjax.bounds.problem import Problem, Table
from uidjax.bounds.sampled import tree
from uidjax.bounds.sampled.confidence import Tally
from uidjax.bounds.sampled.player import Player
from uidjax.bounds.sampled.script import Script
from uidjax.bounds.sampled.simulation import simulated
from uidjax.bounds.scoring.fitting import Scores
from uidjax.bounds.standing import Standing
from uidjax.strategy import Strategy

COMPILE_SECONDS = 0.8
SECONDS_PER_PASS = 1.5e-9
"""For one history's particle and one unit of a stage's cost, until a trial has measured it."""
TRIAL_SHARE = 0.35
FEWEST_TREES, MOST_TREES = 300, 4000
PARTICLES = (256, 64)
RIVALS = 2
"""How many options of each decision a tree expects to follow, where a relaxation rules out the others."""
MOST_LEAVES = 2**16
PRECISION = 0.004
"""The share of the MEU that may be lost to the outcomes that no tree has shown."""
NEGLIGIBLE = 5e-4
"""Sampling stops once its margin is this share of the MEU."""


class Regrets(NamedTuple):
    """Any strategy earns `ceiling` less the expected sum of the tables, none of which has a negative entry."""

    ceiling: float
    tables: Sequence[Table]
    is_relaxed: bool


class _Trial(NamedTuple):
    forecast: float
    ceiling: float
    player: Player
    shape: tree.Shape


class Sampler:
    def __init__(self, problem: Problem, limits: Limits, standing: Standing, seed: int) -> None:
        self.problem = problem
        self.standing = standing
        self._workers = min(machine.core_count(), 16)
        self._entries = limits.entries // (8 * self._workers)
        self._seeds = ((seed, 1, number) for number in itertools.count())
        self._seconds_per_pass = SECONDS_PER_PASS / self._workers

    def simulate(self, scores: Scores, strategy: Strategy, deadline: float) -> Iterator[None]:
        """Raises the lower end to what a strategy is shown to earn."""
        if time.monotonic() + COMPILE_SECONDS / 2 > deadline:
            return
        tally, risk = Tally(self.problem.floor), self.standing.risk("lower")
        with contextlib.closing(simulated(self.problem, scores, self._entries, next(self._seeds), deadline)) as batches:
            for totals in batches:
                tally.add(totals)
                self.standing.simulated(tally.lower(risk), tally.mean, strategy)
                yield
                if self._is_precise(tally, risk):
                    return

    def shortfalls(self) -> Regrets:
        """How far each reward is from its best."""
        tables = [Table(axes, values.max() - values) for axes, values in self.problem.rewards]
        return Regrets(self.problem.ceiling, tables, False)

    def grow_trees(self, choices: Sequence[Regrets], deadline: float) -> Iterator[None]:
        """Lowers the upper end. Short trials choose a kind of tree, and only fresh trees of that kind count."""
        risk, best = self.standing.risk("upper"), None
        seconds = (1 - TRIAL_SHARE) * (deadline - time.monotonic())
        kinds = [kind for regrets in choices for kind in self._kinds(regrets)]
        players: dict[tuple[Script, int], Player] = {}
        for index, (regrets, script, particles, rivals) in enumerate(kinds):
            if (script, particles) not in players:
                if time.monotonic() + COMPILE_SECONDS > deadline - (seconds if best else 0):
                    continue
                players[script, particles] = Player(script, particles, self._entries)
            share = max(0, deadline - seconds - time.monotonic()) / (len(kinds) - index)
            if best and not share:
                break
            trial = self._trial(regrets, players[script, particles], rivals, seconds, share, risk, deadline)
            if trial and (best is None or trial.forecast < best.forecast):
                best = trial
        if best is None:
            return
        tally = Tally(0.0)
        with contextlib.closing(tree.least_regrets(best.player, best.shape, next(self._seeds), deadline)) as batches:
            for regrets_of_trees in batches:
                tally.add(regrets_of_trees)
                self.standing.sampled_cap(best.ceiling - tally.lower(risk))
                yield
                if tally.count >= FEWEST_TREES and self._is_precise(tally, risk):
                    return

    def _kinds(self, regrets: Regrets) -> Iterator[tuple[Regrets, Script, int, float | None]]:
        script = Script(self.problem, regrets.tables)
        if self.problem.unordered_size:
            # With one draw and one particle the tree foresees everything, so no other order could do better in it.
            yield regrets, script, 1, None
            return
        counts = PARTICLES if script.has_hidden else (1,)
        if regrets.is_relaxed:
            yield from ((regrets, script, particles, RIVALS) for particles in counts)
        elif sum([math.log2(stage.options) for stage in script.stages]) <= math.log2(MOST_LEAVES):
            # Shortfalls say nothing of the future, so no option can be cut off.
            yield regrets, script, counts[0], math.inf

    def _trial(
        self,
        regrets: Regrets,
        player: Player,
        rivals: float | None,
        seconds: float,
        share: float,
        risk: float,
        deadline: float,
    ) -> _Trial | None:
        """Grows a few trees of the size that suits `seconds`, and forecasts the bound that they would give."""
        lower, stages = self.standing.likely[0], player.script.stages
        unseen = -math.log(risk) * (regrets.ceiling - lower) / (PRECISION * abs(lower) or 1)
        count = min(max(unseen, FEWEST_TREES), MOST_TREES)
        cost = seconds / count / self._seconds_per_pass / player.particles
        most_nodes = self._entries // (
            player.particles * (2 + player.script.slot_count // 4) + player.script.most_draws
        )
        shape = tree.shape_within(stages, cost, rivals, max(1, most_nodes))
        tally, started = Tally(0.0), time.monotonic()
        with contextlib.closing(tree.least_regrets(player, shape, next(self._seeds), deadline)) as batches:
            for index, regrets_of_trees in enumerate(batches, 1):
                tally.add(regrets_of_trees)
                each = (time.monotonic() - started) / tally.count
                if index % self._workers == 0 and (time.monotonic() > started + share or tally.count >= count):
                    break
        if not tally.count:
            return None
        passes = sum([nodes * stage.cost for nodes, stage in zip(tree.nodes_of(stages, shape), stages)])
        self._seconds_per_pass = each / (passes * player.particles)
        forecast = regrets.ceiling - tally.lower(risk, max(1, int(seconds / each)))
        return _Trial(forecast, regrets.ceiling, player, shape)

    def _is_precise(self, tally: Tally, risk: float) -> bool:
        lower, upper = self.standing.likely
        size = min(abs(lower), abs(upper)) or upper - lower
        return tally.mean - tally.lower(risk) <= NEGLIGIBLE * size
