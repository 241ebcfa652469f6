import numpy as np
import pytest

from uidjax.engine.executor import evaluate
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


@pytest.mark.parametrize("seed", range(300))
def test_a_step_in_numpy_is_what_broadcasting_gives(seed):
    plan, tables, expected = random_step(seed)
    np.testing.assert_allclose(evaluate(plan, tables)[0], expected, atol=1e-11, strict=True)


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 1e-4)])
def test_a_compiled_step_is_what_broadcasting_gives(seed, dtype, tolerance):
    plan, tables, expected = random_step(seed)
    (result,) = evaluate(plan, tables, dtype=dtype, compiled=plan.steps)
    np.testing.assert_allclose(result, expected.astype(dtype), atol=tolerance, strict=True)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("count", [2, 40])
def test_a_maximum_reports_a_nan_wherever_it_stands(is_compiled, count):
    build = Builder([count, count])
    plan = build.plan(build.step(MAX_SUM, [build.input("table", (0, 1))], [1]))
    tables = {"table": np.where(np.eye(count), np.nan, 1.0)}
    assert np.isnan(evaluate(plan, tables, compiled=plan.steps if is_compiled else ())[0]).all()
