"""The risk profile: the distribution of the total utility under a strategy."""

import contextlib

import numpy as np

from uidjax.analysis.common import LEVELS, Evidence, Memory, Seconds, check_count, check_share
from uidjax.analysis.outcomes import Outcomes
from uidjax.analysis.playing import Play
from uidjax.analysis.results import RiskProfile
from uidjax.compiling.following import AnyStrategy, Route
from uidjax.compiling.imposing import Policy
from uidjax.engine.runner import HOUR, Runner
from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.model.network import network_of

SAMPLES = 100_000
EPSILON = float(np.finfo(float).eps)


def risk_profile(
    diagram: Diagram,
    *,
    level: float = 0.05,
    samples: int | None = None,
    seed: int = 0,
    policy: Policy | None = None,
    strategy: "AnyStrategy | None" = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
) -> RiskProfile:
    """The distribution of the total utility under the best strategy or a given one, and its CVaR at `level`.

    It is exact unless too many histories must be told apart, or a number of `samples` is given.

    >>> from uidjax.examples import oil_wildcatter
    >>> risk_profile(oil_wildcatter()).utilities
    (-80.0, -10.0, 40.0, 190.0)
    """
    check_share("The level", level)
    check_count("The seed", seed, least=0)
    if samples is not None:
        check_count("samples", samples)
    play = Play(Runner(memory=memory, max_seconds=max_seconds), diagram, evidence, policy, strategy)
    outcomes = Outcomes(play.diagram, Route(play.diagram, network_of(play.diagram), play.strategy))
    if samples is None:
        with contextlib.suppress(TooLargeError):
            return _profile(*outcomes.distribution(), level, None)
    return _profile(*outcomes.distribution(samples or SAMPLES, seed), level, samples or SAMPLES)


def _profile(totals: np.ndarray, chances: np.ndarray, level: float, samples: int | None) -> RiskProfile:
    # 0.1 + 0.2 and 0.3 are one outcome.
    firsts = np.flatnonzero(np.r_[True, np.diff(totals) > 4 * EPSILON * abs(totals).max()])
    totals, chances = totals[firsts], np.add.reduceat(chances, firsts)
    chances = chances / chances.sum()
    mean, upto = float(chances @ totals), chances.cumsum()
    variance = float(chances @ (totals - mean) ** 2)
    in_tail = np.clip(level - (upto - chances), 0, chances)
    levels = sorted({*LEVELS, float(level)})
    positions = np.searchsorted(upto[:-1], np.array(levels) * (1 - 1e-12))
    return RiskProfile(
        mean=mean,
        variance=variance,
        deviation=variance**0.5,
        quantiles={str(each): float(total) for each, total in zip(levels, totals[positions])},
        level=float(level),
        cvar=float(in_tail @ totals / in_tail.sum()),
        is_exact=samples is None,
        samples=samples,
        utilities=tuple(totals.tolist()),
        probabilities=tuple(chances.tolist()),
    )
