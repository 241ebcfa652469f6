"""The risk profile: the distribution of the total utility under a strategy."""

import contextlib
import math
from collections import deque

import numpy as np

from uidjax.analysis.common import LEVELS, Seconds, check_share
from uidjax.analysis.playing import Play, PolicyRules
from uidjax.analysis.results import RiskProfile
from uidjax.errors import TooLargeError
from uidjax.lowering import Evidence
from uidjax.model import Diagram
from uidjax.options import HOUR, Engine, Memory, Options, check_count
from uidjax.planning import check_finite
from uidjax.strategy.attaching import AnyStrategy
from uidjax.strategy.walk import Walk

SAMPLES = 100_000
PLAYS_AT_ONCE = 2**17
"""Enough to fill the simulator's calls on every branch that is often taken."""
EPSILON = float(np.finfo(float).eps)


def risk_profile(
    diagram: Diagram,
    *,
    level: float = 0.05,
    samples: int | None = None,
    seed: int = 0,
    policy: PolicyRules = None,
    strategy: AnyStrategy | None = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> RiskProfile:
    """The distribution of the total utility under the best strategy or a given one, and its CVaR at `level`.

    It is exact unless too many histories must be told apart, or a number of `samples` is given.

    >>> from uidjax.examples import oil_wildcatter
    >>> risk_profile(oil_wildcatter()).utilities
    (-80.0, -10.0, 40.0, 190.0)
    """
    check_share("The level", level)
    if samples is not None:
        check_count("samples", samples)
    play = Play(
        diagram, Options(memory=memory, max_seconds=max_seconds, engine=engine, seed=seed), evidence, policy, strategy
    )
    network, tables = play.model.network, play.model.tables
    rewards = [reward for reward in network.rewards if tables[reward].any()]
    if samples is None:
        with contextlib.suppress(TooLargeError):
            ((_, ends),) = deque(Walk(network, tables, play.sdag, play.policies, rewards).follow(), maxlen=1)
            totals, _, magnitudes = ends.totals or np.zeros((3, 1))
            return _profile(totals, magnitudes, ends.probability, level, None)
    from uidjax.strategy.simulation import Simulation

    samples, rng, entries = samples or SAMPLES, np.random.default_rng(seed), play.options.entry_limit // 4
    simulation = Simulation(network, tables, play.sdag, play.policies, entries)
    at_once = max(1, min(PLAYS_AT_ONCE, entries // len(network.sizes)))
    plays = [simulation.play(rng, min(at_once, samples - start)) for start in range(0, samples, at_once)]
    totals, counts = np.unique(np.concatenate(plays), return_counts=True)
    return _profile(totals, abs(totals) * len(rewards), counts / samples, level, samples)


@np.errstate(over="ignore")
def _profile(
    totals: np.ndarray, magnitudes: np.ndarray, chances: np.ndarray, level: float, samples: int | None
) -> RiskProfile:
    check_finite(totals, Options())
    # 0.1 + 0.2 and 0.3 are one outcome.
    errors = 2 * EPSILON * np.maximum(magnitudes, abs(totals))
    firsts = np.flatnonzero(np.r_[True, np.diff(totals) > errors[1:] + errors[:-1]])
    totals, chances = np.where(abs(totals) <= errors, 0.0, totals)[firsts], np.add.reduceat(chances, firsts)
    chances = chances / chances.sum()
    mean, upto = float(chances @ totals), chances.cumsum()
    deviation = math.hypot(*(np.sqrt(chances) * (totals - mean)).tolist())
    in_tail = np.clip(level - (upto - chances), 0, chances)
    levels = sorted({*LEVELS, float(level)})
    positions = np.searchsorted(upto[:-1], np.array(levels) * (1 - 1e-12))
    return RiskProfile(
        mean=mean,
        variance=deviation * deviation,
        deviation=deviation,
        quantiles={str(each): float(total) for each, total in zip(levels, totals[positions])},
        level=float(level),
        cvar=float(in_tail @ totals / in_tail.sum()),
        is_exact=samples is None,
        samples=samples,
        utilities=tuple(totals.tolist()),
        probabilities=tuple(chances.tolist()),
    )
