import time

import numpy as np
import pytest

from uidjax.bounds.tuning import minimise
from uidjax.engine.executor import evaluate
from uidjax.engine.runner import Runner
from uidjax.jobs import Gradient
from uidjax.options import Options
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Builder, Op

SIZES = [2, 3, 4]
COMBINING = ["add", "multiply", "subtract", "divide", "maximum", "logaddexp", "exp_difference", "log_plus"]


@pytest.mark.parametrize("eliminate", ["add", "maximum", "logaddexp"])
@pytest.mark.parametrize("combine", COMBINING)
def test_the_gradient_plan_matches_finite_differences(combine, eliminate):
    rng, build = np.random.default_rng(0), Builder(SIZES)
    tables = {"a": rng.uniform(0.5, 2, (2, 3)), "b": rng.uniform(0.5, 2, (3, 4)), "c": rng.uniform(0.5, 2, 4)}
    a, b, c = build.input("a", (0, 1)), build.input("b", (1, 2)), build.input("c", (2,))
    middle = build.step(Op(combine, eliminate), [a, b], drop=[1])
    plan = build.plan(build.step(SUM_PRODUCT, [middle, middle, c, b], drop=[0, 1, 2]))

    value, gradients = Gradient(plan, tables, "ab", Options()).run()

    assert value == pytest.approx(evaluate(plan, tables)[0])
    for key, gradient in gradients.items():
        nudge = 1e-6 * rng.normal(size=tables[key].shape)
        above, below = (evaluate(plan, {**tables, key: tables[key] + sign * nudge})[0] for sign in (1, -1))
        assert gradient @ nudge.ravel() == pytest.approx((above - below) / 2, rel=1e-5)


def split_maximum():
    """max(f + s) + max(g - s), which is least, and equal to max(f + g), for the right shift s."""
    rng, build = np.random.default_rng(1), Builder(SIZES)
    tables = {"f": rng.uniform(0, 1, (3, 2)), "g": rng.uniform(0, 1, (3, 2)), "shift": np.zeros((3, 2))}
    f, g, shift = (build.input(key, (1, 0)) for key in tables)
    parts = [build.step(MAX_SUM, [f, shift], [0, 1]), build.step(Op("subtract", "maximum"), [g, shift], [0, 1])]
    return build.plan(build.step(MAX_SUM, parts)), tables


@pytest.mark.parametrize("engine", ["numpy", "jax"])
def test_descent_reaches_the_minimum_and_reports_only_improvements(engine):
    plan, tables = split_maximum()
    found = list(minimise(plan, tables, ["shift"], runner=Runner(engine=engine), deadline=time.monotonic() + 60))

    values = [each.value for each in found]
    assert values == sorted(set(values), reverse=True)
    assert values[0] > values[-1] == pytest.approx((tables["f"] + tables["g"]).max(), abs=1e-3)
    assert evaluate(plan, {**tables, **found[-1].tables})[0] == pytest.approx(values[-1])


def test_nothing_starts_without_the_time_or_the_memory():
    plan, tables = split_maximum()
    assert not list(minimise(plan, tables, ["shift"], runner=Runner(), deadline=time.monotonic()))
    assert not list(minimise(plan, tables, ["shift"], runner=Runner(memory=100), deadline=time.monotonic() + 60))
