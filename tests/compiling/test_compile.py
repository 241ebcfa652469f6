import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

import uidjax
from tests import reference
from tests.analysis.helpers import best_outcomes, jittered, small_diagram, some_evidence
from tests.analysis.test_evidence import many_findings
from uidjax import ModelError, TooLargeError, chance, decision, observable, utility

OIL = uidjax.example("oil-wildcatter")
CAR = uidjax.example("used-car")


def assert_matches_finite_differences(function, tables):
    """Along random directions that keep zeros as they are. One compilation serves every call."""
    both, rng = jax.jit(jax.value_and_grad(function)), np.random.default_rng(0)
    tables = {name: np.asarray(table) for name, table in tables.items()}
    value, gradient = both(tables)
    assert all(np.isfinite(slopes).all() for slopes in gradient.values())
    for _ in range(4):
        way = {name: table * rng.normal(size=table.shape) for name, table in tables.items()}
        down, up = (both({name: table + by * way[name] for name, table in tables.items()})[0] for by in (-1e-6, 1e-6))
        slope = sum(np.vdot(gradient[name], way[name]) for name in tables)
        assert slope == pytest.approx(float(up - down) / 2e-6, rel=1e-6, abs=1e-6)
    return float(value)


@pytest.mark.parametrize("seed", range(4))
def test_the_value_and_gradient_are_right_for_other_numbers_and_under_evidence(seed):
    diagram = small_diagram(seed)
    evidence, other = some_evidence(diagram, seed) if seed else {}, jittered(diagram, seed)
    value = assert_matches_finite_differences(uidjax.compile(diagram, evidence=evidence), other.tables)
    assert value == pytest.approx(reference.meu(other, evidence))


def test_vmap_over_one_table_leaves_the_others_as_they_are_and_renormalises():
    priors = np.array([[5, 3, 2], [1, 0, 0], [0.1, 0.1, 0.8]])
    expected = [reference.meu(OIL.with_tables({"Oil": prior / prior.sum()})) for prior in priors]
    assert jax.vmap(uidjax.compile(OIL))({"Oil": priors}).tolist() == pytest.approx(expected)


def test_at_a_tie_the_gradient_is_that_of_one_strategy():
    tie = uidjax.Diagram([decision("Pick", list("abcdef")), utility("Worth", [0, 1, 1, 0, 1, 1], parents=["Pick"])])
    assert jax.grad(uidjax.compile(tie))(tie.tables)["Worth"].tolist() == [0, 1, 0, 0, 0, 0]


def test_a_zero_above_the_evidence_has_a_gradient_and_impossible_evidence_gives_nan():
    diagram = uidjax.Diagram(
        [
            chance("Cause", ["a", "b"], [0.5, 0.5]),
            chance("Sign", ["on", "off"], [[0.5, 0.5], [0, 1]], parents=["Cause"]),
            utility("Worth", [1, 7], parents=["Cause"]),
        ]
    )
    both = jax.jit(jax.value_and_grad(uidjax.compile(diagram, evidence={"Sign": "on"})))
    value, gradient = both(diagram.tables)
    assert (value, gradient["Sign"][1, 0]) == pytest.approx((1, 12))
    assert np.isnan(both({**diagram.tables, "Cause": jnp.array([0.0, 1.0])})[0])


def test_hundreds_of_unlikely_findings_do_not_underflow():
    diagram, evidence = many_findings(200)
    value, gradient = jax.value_and_grad(uidjax.compile(diagram, evidence=evidence))({"Fault": jnp.array([0.25, 0.75])})
    assert [value, *gradient["Fault"]] == pytest.approx([2, 6, -2])


def wide_diagram(sensors):
    rng = np.random.default_rng(0)
    states = [str(state) for state in range(8)]
    nodes = [chance("Cause", states, rng.dirichlet(np.ones(8))), decision("Act", states)]
    nodes += [observable(f"S{i}", states, rng.dirichlet(np.ones(8), 8), parents=["Cause"]) for i in range(sensors)]
    return uidjax.Diagram([*nodes, utility("Worth", rng.normal(size=(8, 8)), parents=["Cause", "Act"])])


def test_a_gradient_keeps_to_the_memory_limit():
    diagram, limit = wide_diagram(5), 400_000
    free, limited = (
        jax.jit(jax.value_and_grad(uidjax.compile(diagram, memory=memory))).lower(diagram.tables).compile()
        for memory in (None, limit)
    )
    assert limited.memory_analysis().temp_size_in_bytes <= limit < free.memory_analysis().temp_size_in_bytes
    for got, expected in zip(*(jax.tree.leaves(both(diagram.tables)) for both in (limited, free))):
        np.testing.assert_allclose(got, expected, atol=1e-12)
    with pytest.raises(TooLargeError, match="gradient do not fit in 10KB"):
        uidjax.compile(diagram, memory="10KB")


class SoftGame(reference._Game):
    def __init__(self, diagram, temperature):
        super().__init__(diagram)
        self.temperature = temperature

    def best_play(self, worlds, history):
        if not self.next_decisions(history):
            return super().best_play(worlds, history)
        total = 0
        for group, seen in self.sightings(worlds, history):
            unit = self.temperature * self.probability(group, seen)
            total += unit * logsumexp(np.array(list(self.move_values(group, seen).values())) / unit)
        return total


def test_a_temperature_is_in_units_of_utility_whatever_has_been_seen():
    smooth, game = uidjax.compile(OIL, temperature=8), SoftGame(OIL, 8)
    value = assert_matches_finite_differences(smooth, OIL.tables)
    assert value == pytest.approx(game.best_play(game.worlds({}), {}))


def test_a_smooth_value_falls_to_the_meu_as_it_cools_with_a_free_order():
    smooth = uidjax.compile(CAR, temperature=1)
    warm, cool, cold = jax.vmap(lambda t: smooth(CAR.tables, temperature=t))(jnp.array([50, 5, 1e-7])).tolist()
    assert warm > cool > cold == pytest.approx(reference.meu(CAR))


def test_an_upper_bound_covers_the_meu_and_has_a_gradient():
    diagram = wide_diagram(2)
    assert assert_matches_finite_differences(uidjax.compile(diagram, ibound=1), diagram.tables) > reference.meu(diagram)


def test_a_strategy_keeps_its_choices_when_the_numbers_change():
    strategy, other = uidjax.solve(CAR).strategy, CAR.with_tables({"Car": [0.95, 0.05]})
    value = assert_matches_finite_differences(uidjax.compile(CAR, strategy=strategy), other.tables)
    assert value == pytest.approx(sum(p * total for p, _, total in best_outcomes(other, strategy, {})))
    assert value < reference.meu(other)


def test_a_stochastic_strategy_is_a_second_argument():
    value = uidjax.compile(OIL, strategy=uidjax.solve(OIL).strategy)
    coins = {name: jnp.ones_like(table) for name, table in value.policies.items()}
    assert assert_matches_finite_differences(lambda policies: value(OIL.tables, policies), coins) == pytest.approx(5)


def test_the_free_decisions_are_optimised_around_a_stochastic_policy():
    value = uidjax.compile(OIL, policy={"Test": [0.4, 0.6]})
    result = assert_matches_finite_differences(lambda policies: value(OIL.tables, policies), value.policies)
    assert result == pytest.approx(0.4 * 22.5 + 0.6 * 20)


def test_64_bits_must_be_on_unless_32_are_asked_for():
    meu = uidjax.compile(OIL)
    with jax.enable_x64(False):
        for attempt in (lambda: uidjax.compile(OIL), lambda: meu(OIL.tables)):
            with pytest.raises(ModelError, match="jax_enable_x64"):
                attempt()
    single = uidjax.compile(OIL, dtype="float32", evidence={"Test": "yes", "Seismic": "open"})(OIL.tables)
    assert single.dtype == np.float32
    assert float(single) == pytest.approx(160 / 7, rel=1e-5)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: uidjax.compile(OIL)({"oil": jnp.ones(3)}), "Did you mean 'Oil'"),
        (lambda: uidjax.compile(OIL)({"Oil": jnp.ones((5, 3))}), r"shape \(5, 3\), and needs \(3,\)"),
        (lambda: uidjax.compile(OIL)({}, temperature=1), "compile it with a temperature"),
        (lambda: uidjax.compile(OIL, temperature=0), "above 0"),
        (lambda: uidjax.compile(OIL, temperature=1, ibound=3), "only one of"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(attempt, words):
    with pytest.raises(ModelError, match=words):
        attempt()
