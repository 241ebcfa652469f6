from itertools import islice

import numpy as np
import pytest

from uidjax import TooLargeError
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.bounds.schedule.descent import descend_until
from uidjax.bounds.tuning import UpperBound
from uidjax.options import Options
from uidjax.plan.steps import MAX_SUM, Builder, Op


def split_maximum():
    """max(f + s) + max(g - s), which is least, and equal to max(f + g), for the right shift s."""
    rng, build = np.random.default_rng(1), Builder([2, 3])
    tables = {"f": rng.uniform(0, 1, (3, 2)), "g": rng.uniform(0, 1, (3, 2)), "shift": np.zeros((3, 2))}
    f, g, shift = (build.input(key, (1, 0)) for key in tables)
    parts = [build.step(MAX_SUM, [f, shift], [0, 1]), build.step(Op("subtract", "maximum"), [g, shift], [0, 1])]
    return UpperBound(build.plan(build.step(MAX_SUM, parts)), tables, float, {"shift": 0.1})


def test_descent_reaches_the_minimum_and_reports_only_improvements():
    bound = split_maximum()
    values, tuned = zip(*descend_until(bound, Options(), Deadline(Clock(), 60)))

    assert list(values) == sorted(set(values), reverse=True)
    assert values[0] > values[-1] == pytest.approx((bound.tables["f"] + bound.tables["g"]).max(), abs=1e-3)
    assert tuned[-1].evaluate(Options()) == pytest.approx(values[-1])


def test_nothing_starts_without_the_time_or_the_memory():
    assert not list(descend_until(split_maximum(), Options(), Deadline(Clock(), 0)))
    with pytest.raises(TooLargeError):
        list(islice(split_maximum().descend(Options(memory=100)), 1))
