import jax
import numpy as np
import pytest

from tests.helpers import evaluate
from uidjax import examples
from uidjax.engine.xla.primitive import FlatPlan
from uidjax.jobs import Gradient
from uidjax.options import Options
from uidjax.plan import recomputing
from uidjax.plan.adjoint import gradient_plan
from uidjax.plan.conditioning import Conditioning
from uidjax.plan.cost import peak_entries
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Builder, Op
from uidjax.planning import plan_meu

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


def test_at_a_tie_the_first_is_favoured():
    build, tables = Builder(SIZES), {"a": np.array([0.0, 1, 1]), "b": np.array([1.0, 1, 0, 1])}
    best = [build.step(MAX_SUM, [build.input(key, (variable,))], [variable]) for variable, key in enumerate("ab", 1)]
    gradients = Gradient(build.plan(build.step(MAX_OF_BRANCHES, best)), tables, "ab", Options()).run()[1]
    assert {key: gradient.tolist() for key, gradient in gradients.items()} == {"a": [0, 1, 0], "b": [0, 0, 0, 0]}


@pytest.mark.parametrize(("eliminate", "block"), [("add", 6), ("maximum", 2), ("logaddexp", 4), ("maximum", 100)])
def test_jax_differentiates_a_plan_with_loops_as_it_does_the_same_formula(eliminate, block):
    build = Builder(SIZES)
    a, b = build.input("a", (0, 1)), build.input("b", (2, 1))
    middle = build.step(Op("multiply", eliminate), [a, b], drop=[1])
    plan = Conditioning(build.plan(build.step(SUM_PRODUCT, [middle, middle, b], drop=[1, 2])), block).plan
    flat = FlatPlan.of(plan, [{"a": 6, "b": 12}], [(0,)])

    def formula(vector):
        a, b = vector[:6].reshape(2, 1, 3), vector[6:].reshape(4, 3)
        reduce = {"add": jax.numpy.sum, "maximum": jax.numpy.max, "logaddexp": jax.nn.logsumexp}[eliminate]
        return reduce(a * b, axis=2) ** 2 @ b.sum(axis=1)

    def derivatives(function):
        curvature = jax.hessian(lambda vector: jax.numpy.sin(function(vector)).sum())
        return jax.jit(lambda vector: (function(vector), jax.jacfwd(function)(vector), curvature(vector)))

    with jax.enable_x64(True):
        point = np.random.default_rng(0).uniform(0.1, 0.5, 18)
        for ours, expected in zip(derivatives(lambda vector: flat(vector)[0])(point), derivatives(formula)(point)):
            np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-12)


def test_checkpoints_save_memory_and_change_no_number(monkeypatch):
    monkeypatch.setattr(recomputing, "NEGLIGIBLE_ENTRIES", 0)
    monkeypatch.setattr(recomputing, "SMALLEST_RECOMPUTED", 0)
    job = plan_meu(examples.tests_and_treatments(5, 2), Options())[1]
    whole = gradient_plan(job.plan, job.tables)[0]
    lean = recomputing.with_checkpoints(whole)
    assert peak_entries(lean) < 0.7 * peak_entries(whole)
    for ours, expected in zip(*[evaluate(plan, job.tables, "numpy") for plan in (lean, whole)], strict=True):
        np.testing.assert_array_equal(ours, expected)
