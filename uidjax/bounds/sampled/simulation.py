"""A strategy's total utility in fresh, independent plays."""

import numpy as np

from uidjax.bounds.limits import check_time
from uidjax.bounds.problem import Problem
from uidjax.bounds.sampled.player import Batches, Player, batches
from uidjax.bounds.sampled.script import Script
from uidjax.bounds.scoring.fitting import Scores


def simulated(problem: Problem, scores: Scores, entries: int, seed: tuple[int, ...], deadline: float) -> Batches:
    """Batches of total utilities, until the deadline."""
    player = Player(Script(problem, problem.rewards, scores), 1, entries)

    def batch(rng: np.random.Generator) -> np.ndarray:
        states, totals = player.start(player.histories), np.full(player.histories, problem.offset)
        for stage in player.script.stages:
            check_time(deadline)
            played = player.play(stage, states, rng.random((stage.draws, player.histories)))
            totals += played.payoffs
            states = played.states.copy()
            states[stage.slot, :, 0] = played.by_option.argmax(axis=1)
        return totals

    return batches(batch, seed)
