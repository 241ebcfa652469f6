from collections import OrderedDict

import numpy as np
import pytest

from tests.helpers import evaluate
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Builder


def random_step(seed):
    """One step on scrambled axes, from a few entries to a few hundred thousand, and its value by broadcasting."""
    random = np.random.default_rng(seed)
    sizes = random.choice([2, 2, 2, 3, 5], random.integers(2, 14)).tolist()
    op, combine, reduce = [
        (SUM_PRODUCT, np.multiply, np.sum),
        (SUM_PRODUCT, np.multiply, np.sum),
        (MAX_SUM, np.add, np.max),
        (MAX_OF_BRANCHES, np.maximum, np.max),
    ][seed % 4]
    build, tables, operands, joint = Builder(sizes), {}, [], None
    for key in range(random.choice([1, 2, 2, 2, 3])):
        count = len(sizes) - 1 if key == 0 else random.integers(len(sizes) + 1)
        axes = random.permutation(len(sizes))[:count].tolist()
        spread = random.normal(size=[size if variable in axes else 1 for variable, size in enumerate(sizes)])
        tables[key] = spread.squeeze().transpose([sorted(axes).index(variable) for variable in axes])
        operands.append(build.input(key, tuple(axes)))
        joint = spread if joint is None else combine(joint, spread)
    drop = random.permutation(len(sizes))[: random.integers(6)].tolist()
    return build.plan(build.step(op, operands, drop)), tables, reduce(joint, axis=tuple(drop)).squeeze()


@pytest.fixture(params=["kernel", "tape"])
def form(request, monkeypatch):
    monkeypatch.setattr("uidjax.plan.placement.LARGEST_TAPED", 0 if request.param == "kernel" else 2**30)
    monkeypatch.setattr("uidjax.engine.compiled._kept", OrderedDict())


@pytest.mark.parametrize("seed", range(300))
def test_a_step_in_numpy_is_what_broadcasting_gives(seed):
    plan, tables, expected = random_step(seed)
    np.testing.assert_allclose(evaluate(plan, tables, "numpy")[0], expected, atol=1e-11, strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_compiled_step_is_what_broadcasting_gives(seed, form):
    plan, tables, expected = random_step(seed)
    dtype, tolerance = ("float64", 1e-11) if seed % 5 else ("float32", 1e-4)
    np.testing.assert_allclose(
        evaluate(plan, tables, "jax", dtype)[0], expected.astype(dtype), atol=tolerance, strict=True
    )


@pytest.mark.parametrize("sizes", [(1000, 3, 2), (3, 1000, 2), (33, 2, 47), (2, 5, 1500)])
def test_a_variable_may_have_more_states_than_a_tape_has_lanes(sizes, form):
    rng, build = np.random.default_rng(0), Builder(sizes)
    tables = {"a": rng.normal(size=sizes[:2]), "b": rng.normal(size=sizes[1:])}
    plan = build.plan(build.step(SUM_PRODUCT, [build.input("a", (0, 1)), build.input("b", (1, 2))], [1]))
    np.testing.assert_allclose(evaluate(plan, tables, "jax")[0], tables["a"] @ tables["b"], atol=1e-11)


@pytest.mark.parametrize("engine", ["numpy", "jax"])
@pytest.mark.parametrize(("count", "repeats"), [(2, 1), (2, 50_000), (40, 1), (400, 1)])
def test_a_maximum_reports_a_nan_wherever_it_stands(engine, count, repeats, form):
    build, table = Builder([count, count * repeats]), np.tile(np.where(np.eye(count), np.nan, 1.0), repeats)
    plan = build.plan(build.step(MAX_SUM, [build.input("table", (0, 1))], [0]))
    assert np.isnan(evaluate(plan, {"table": table}, engine)[0]).all()
