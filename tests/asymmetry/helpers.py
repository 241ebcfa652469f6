import json
import math
import os

import pytest

import uidjax
from tests import reference


def seeds(count):
    """UIDJAX_SEEDS asks for a longer search than the test run has time for."""
    return pytest.mark.parametrize("seed", range(int(os.environ.get("UIDJAX_SEEDS", count))))


def near(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9)


def solved_or_refused(diagram, **options):
    """The solution and the true MEU, or None once it is checked that no strategy is allowed."""
    truth = reference.meu(diagram, options.get("evidence"))
    if truth > -math.inf:
        return uidjax.solve(diagram, **options), truth
    with pytest.raises(uidjax.InfeasibleError, match=r"Rule|Budget"):
        uidjax.solve(diagram, **options)
    return None


def feasible(make, seed):
    """The first diagram from this seed on that has a strategy, with its MEU."""
    while (truth := reference.meu(diagram := make(seed))) == -math.inf:
        seed += 1000
    return diagram, truth


def follower(strategy):
    return lambda history: strategy.next(history)[:2]


def exported(strategy):
    return json.loads(json.dumps(strategy.to_dict()))
