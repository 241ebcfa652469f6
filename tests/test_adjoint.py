import jax
import numpy as np
import pytest

from uidjax.engine.executor import evaluate
from uidjax.engine.tracing import traced
from uidjax.jobs import Gradient
from uidjax.options import Options
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Builder, Op

SIZES = [2, 3, 4]
COMBINING = ["add", "multiply", "subtract", "divide", "maximum", "logaddexp", "exp_difference", "log_plus"]


@pytest.mark.parametrize("eliminate", ["add", "maximum", "logaddexp"])
@pytest.mark.parametrize("combine", COMBINING)
def test_the_gradient_plan_matches_finite_differences(combine, eliminate):
    rng, build = np.random.default_rng(0), Builder(SIZES)
    tables = {"a": rng.uniform(0.5, 2, (2, 3)), "b": rng.uniform(0.5, 2, (4, 3)), "c": rng.uniform(0.5, 2, 4)}
    a, b, c = build.input("a", (0, 1)), build.input("b", (2, 1)), build.input("c", (2,))
    middle = build.step(Op(combine, eliminate), [a, b], drop=[1])
    plan = build.plan(build.step(SUM_PRODUCT, [middle, middle, c, b], drop=[0, 1, 2]))

    value, gradients = Gradient(plan, tables, "ab", Options()).run()

    assert value == pytest.approx(evaluate(plan, tables)[0])
    for key, gradient in gradients.items():
        nudge = 1e-6 * rng.normal(size=tables[key].shape)
        above, below = (evaluate(plan, {**tables, key: tables[key] + sign * nudge})[0] for sign in (1, -1))
        assert gradient @ nudge.ravel() == pytest.approx((above - below) / 2, rel=1e-5)


def test_at_a_tie_the_gradient_plan_and_jax_both_favour_the_first():
    build, tables = Builder(SIZES), {"a": np.array([0.0, 1, 1]), "b": np.array([1.0, 1, 0, 1])}
    best = [build.step(MAX_SUM, [build.input(key, (variable,))], [variable]) for variable, key in enumerate("ab", 1)]
    plan = build.plan(build.step(MAX_OF_BRANCHES, best))
    with jax.enable_x64(True):
        of_jax = jax.grad(lambda tables: traced(plan)(tables)[0])(tables)
    for gradients in (of_jax, Gradient(plan, tables, "ab", Options()).run()[1]):
        assert {key: gradient.tolist() for key, gradient in gradients.items()} == {"a": [0, 1, 0], "b": [0, 0, 0, 0]}
