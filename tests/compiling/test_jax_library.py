import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import jittered, small_diagram
from tests.compiling.test_compile import CAR, OIL, assert_matches_finite_differences, wide_diagram
from uidjax import ModelError, analysis, chance, decision, utility


@pytest.mark.parametrize(
    "imports",
    ["import jax, uidjax; d = uidjax.example('used-car')", "import uidjax; d = uidjax.example('used-car'); import jax"],
)
def test_a_diagram_is_a_pytree_whichever_is_imported_first(imports):
    code = f"{imports}; import sys; print(len(jax.tree.leaves(d)), 'uidjax' in str(sys.meta_path[0]))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "8 False\n"


def test_the_gradient_for_a_diagram_is_a_diagram_whose_numbers_are_checked_only_when_it_is_used():
    meu = uidjax.compile(OIL)
    gradient = pickle.loads(pickle.dumps(jax.grad(meu)(OIL)))
    assert gradient.tables["Oil"].tolist() == pytest.approx([-60.5, 2.5, 147.5])
    with pytest.raises(ModelError, match=r"negative probability|sum to"):
        uidjax.solve(gradient)
    doubled = jax.tree.map_with_path(lambda path, table: table * (1 + (path[0].key in ("Test", "Profit"))), OIL)
    assert (uidjax.solve(doubled).meu, meu(doubled)) == pytest.approx((45, 45))
    with pytest.raises(ModelError, match="other nodes"):
        meu(CAR)


def test_a_stack_of_diagrams_is_a_batch():
    diagrams = [jittered(CAR, seed) for seed in range(3)]
    values = jax.vmap(uidjax.compile(CAR))(jax.tree.map(lambda *tables: jnp.stack(tables), *diagrams))
    assert values.tolist() == pytest.approx([reference.meu(diagram) for diagram in diagrams])


def picnic(rain, joy=10.0):
    return uidjax.Diagram([
        chance("Rain", ["yes", "no"], [rain, 1 - rain]),
        decision("Go", ["yes", "no"]),
        utility("Joy", jnp.array([[-5, 0], [joy, 0]]), parents=["Rain", "Go"]),
    ])  # fmt: skip


def test_a_diagram_can_be_built_from_tracers():
    value, slopes = jax.jit(jax.value_and_grad(lambda *given: uidjax.compile(picnic(*given))(), (0, 1)))(0.3, 10.0)
    assert (value, *slopes) == pytest.approx((5.5, -15, 0.7))
    assert jax.vmap(lambda rain: uidjax.compile(picnic(0.5))(picnic(rain)))(jnp.array([0.0, 1])).tolist() == [10, 0]


def test_a_traced_diagram_has_its_shapes_checked_and_is_refused_where_numbers_are_needed():
    with pytest.raises(ModelError, match="needs shape"):
        jax.jit(lambda table: OIL.with_tables({"Oil": table}))(jnp.ones(4))
    with pytest.raises(ModelError, match=r"traced by JAX.*uidjax.compile"):
        jax.grad(lambda rain: uidjax.solve(picnic(rain)).meu)(0.3)


def test_option_values_and_best_policies_are_arrays():
    meu = uidjax.compile(OIL)
    values, policies = meu.option_values(), meu.best_policies()
    assert (meu.contexts["Test"], meu.alternatives["Drill"]) == ((), ("yes", "no"))
    assert values["Test"].tolist() == pytest.approx([22.5, 20])
    for position, seen in enumerate(["closed", "open", "diffuse"]):
        history = {"Test": "yes", "Seismic": seen}
        case = tuple(position if name == "Seismic" else 0 for name in meu.contexts["Drill"])
        drilled = reference.meu(OIL, {**history, "Drill": "yes"}) + 10
        assert values["Drill"][case].tolist() == pytest.approx([drilled, 0])
        assert policies["Drill"][case].tolist() == [drilled > 0, drilled < 0]
    assert_matches_finite_differences(lambda tables: meu.option_values(tables)["Drill"].sum(), OIL.tables)


@pytest.mark.parametrize("diagram", [CAR, *map(small_diagram, range(3))])
def test_the_best_policies_for_other_numbers_earn_their_meu(diagram):
    other, meu = jittered(diagram, 1), uidjax.compile(diagram)
    # Without zeros, solving finds no shortcut, and its policies have the same contexts.
    even = {node.name: np.ones(node.table.shape) / (len(node.states) or 1) for node in diagram}
    following = uidjax.compile(diagram, strategy=uidjax.solve(diagram.with_tables(even)).strategy)
    assert following(other, meu.best_policies(other)) == pytest.approx(reference.meu(other))


def test_the_values_of_a_fork_differ_as_those_of_beginning_with_each_decision():
    evidence = {"Look": "worn"}
    meu, decisions = uidjax.compile(CAR, evidence=evidence), analysis.options(CAR, evidence=evidence).decisions
    values = dict(zip(meu.alternatives["next at the start"], meu.option_values()["next at the start"].tolist()))
    assert values["TestB"] - values["TestA"] == pytest.approx(decisions["TestB"] - decisions["TestA"])


def test_soft_policies_are_the_slopes_of_the_smooth_value():
    smooth = uidjax.compile(OIL, temperature=8)
    assert smooth.best_policies()["Test"].tolist() == pytest.approx((-jax.grad(smooth)(OIL.tables)["Test"]).tolist())
    with pytest.raises(ModelError, match="Only a function that optimises"):
        uidjax.compile(OIL, ibound=1).option_values()


def test_the_hessian_is_symmetric_and_matches_differences_of_the_gradient():
    smooth = uidjax.compile(OIL, temperature=8, evidence={"Test": "yes", "Seismic": "open"})
    point, way = jnp.array([0.5, 0.3, 0.2]), jnp.array([0.3, -1, 0.2])
    slope = jax.jit(jax.grad(lambda prior: smooth({"Oil": prior})))
    hessian = jax.jacfwd(slope)(point)
    np.testing.assert_allclose(hessian, hessian.T, rtol=1e-9)
    np.testing.assert_allclose(hessian @ way, (slope(point + 1e-6 * way) - slope(point - 1e-6 * way)) / 2e-6, rtol=1e-5)


def test_hundreds_of_tables_each_get_their_gradient():
    diagram = jittered(uidjax.example("maintenance-60"), 0)
    value = assert_matches_finite_differences(uidjax.compile(diagram), diagram.tables)
    assert value == pytest.approx(uidjax.solve(diagram).meu)


def test_a_gradient_needs_far_less_memory_than_the_whole_tables():
    diagram = uidjax.example("pigs-legs-5")
    compiled = jax.jit(jax.grad(uidjax.compile(diagram))).lower(diagram.tables).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 150 * 2**20


def test_any_weights_and_shifts_give_a_bound_and_descent_lowers_it():
    diagram, rng = wide_diagram(2), np.random.default_rng(0)
    upper, other = uidjax.compile_mcdag(diagram, ibound=1), jittered(diagram, 0)
    assert upper.weights.size and upper.shifts.size
    assert upper() == pytest.approx(uidjax.mcdag_bound(diagram, ibound=1), rel=1e-4)
    both, free = jax.jit(jax.value_and_grad(upper, argnums=(1, 2))), (upper.weights, upper.shifts)
    for _ in range(5):
        assert both(other, *[rng.normal(size=each.shape) for each in free])[0] >= reference.meu(other)
    start, slopes = both(other, *free)
    assert both(other, *[each - 1e-3 * slope for each, slope in zip(free, slopes)])[0] < start
    assert_matches_finite_differences(upper, other.tables)


@pytest.mark.parametrize("options", [{}, {"temperature": 20}, {"evidence": {"TestA": "yes", "ResultA": "positive"}}])
def test_fixed_zeros_change_neither_the_value_nor_the_slopes_of_the_other_entries(options):
    tables = CAR.with_tables({"Car": [0.7, 0.3], "TestB": [25, 0]}).tables
    free, fixed = (uidjax.compile(CAR, fix_zeros=fix, **options) for fix in (None, True))
    (value, slopes), (own_value, own_slopes) = (jax.value_and_grad(each)(tables) for each in (free, fixed))
    assert (free.fixed_zeros, fixed.fixed_zeros[-1], own_value) == ((), "ResultB", pytest.approx(value))
    for name in tables:
        expected = np.where((tables[name] == 0) & (name in fixed.fixed_zeros), 0, slopes[name])
        np.testing.assert_allclose(own_slopes[name], expected, atol=1e-9)
    assert np.isnan(fixed({"ResultB": jnp.ones((2, 2, 3))}))


def test_zeros_are_fixed_by_default_only_where_nothing_else_would_do():
    assert [len(uidjax.compile(uidjax.example(f"n-tests-{count}")).fixed_zeros) for count in (7, 10)] == [0, 10]
