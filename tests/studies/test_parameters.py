"""Parameters, formulas, tables by label and likelihoods."""

import json
import math

import jax
import numpy as np
import pytest

import uidjax
from tests.studies.helpers import YES_NO, bet, clinic, near, net_benefits
from uidjax import Diagram, ModelError, Parameter, analysis, chance, decision, utility
from uidjax.model.distributions import Distribution


@pytest.mark.parametrize("values", [{}, {"prevalence": 0.3}, {"sensitivity": 0.5, "drug": 100}])
def test_a_parameter_moves_every_entry_that_reads_it(values):
    assert uidjax.solve(clinic(**values)).meu == near(max(net_benefits(**values).values()))


@pytest.mark.parametrize(
    ("formula", "value"),
    [("2 * a ^ 2 + 1", 19), ("-a ** 2 + 10", 1), ("max(a, 1, {b c})", 4), ("expit(logit(1 / a))", 1 / 3), ("twice", 6)],
)
def test_formulas(formula, value):
    assert bet("a", a=Parameter("1 / 4", (0, 1))).parameter_values == {"a": 0.25}
    assert uidjax.solve(bet(formula, a=3, twice="2 * a", **{"b c": 4})).meu == near(value)


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os')",
        "a.real",
        "[a]",
        "a if a else 1",
        "9 ** 9 ** 9",
        "1 / 0",
        "b",
        "rest",
        "0,5",
        "-" * 999 + "a",
        "1+" * 5000 + "1",
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_finite_arithmetic_is_refused(formula):
    with pytest.raises(ModelError, match="Gain"):
        bet(formula, a=3)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"a": "b", "b": "a"}, "defined by each other"),
        ({"a": Parameter(1, (2, 1))}, "range"),
        ({"a": Parameter(1, distribution="beta(0, 1)")}, "no distribution"),
        ({"a": 1, "Bet": 2}, "both named"),
    ],
)
def test_bad_parameters_are_named(parameters, words):
    with pytest.raises(ModelError, match=words):
        bet("a", **parameters)


@pytest.mark.parametrize(
    ("text", "mean", "deviation"),
    [
        ("beta(2, 6)", 0.25, math.sqrt(12 / 576)),
        ("beta(mean=0.3, sd=0.1)", 0.3, 0.1),
        ("gamma(4, 2)", 8, 4),
        ("normal(-3, 2)", -3, 2),
        ("lognormal(mean=5, sd=1)", 5, 1),
        ("uniform(0, 6)", 3, math.sqrt(3)),
        ("triangular(0, 0, 6)", 2, math.sqrt(2)),
        ("dirichlet(2, 0, 6)", 0.25, math.sqrt(12 / 576)),
    ],
)
def test_distributions_have_their_moments(text, mean, deviation):
    own, random = Distribution.read(text), np.random.default_rng(0)
    for draw in (own.draw, own.stratified):
        first = draw(random, 20_000).reshape(20_000, -1)[:, 0]
        assert (first.mean(), first.std()) == near((mean, deviation), rel=0.03)


WEATHER = [chance("Sky", ["clear", "grey"], [0.6, 0.4]), decision("Go", YES_NO)]


@pytest.mark.parametrize(
    "table",
    [
        {"grey": {"*": [0.5, "rest"]}, "clear": {"no": {"dry": 0.8, "wet": "rest"}, "yes": [0.1, 0.9]}},
        {("clear", "yes"): [0.1, 0.9], ("clear", "no"): [0.2, 0.8], "grey": {"*": [0.5, 0.5]}},
        lambda sky, go: [0.5 if sky == "grey" else 0.1 if go == "yes" else 0.2, "rest"],
        [[0.1, 0.9], [0.2, 0.8], [0.5, 0.5], [0.5, 0.5]],
    ],
)
def test_tables_by_label(table):
    diagram = Diagram([*WEATHER, chance("Feet", ["wet", "dry"], table, parents=["Sky", "Go"])])
    assert diagram["Feet"].table[..., 0].ravel().tolist() == near([0.1, 0.2, 0.5, 0.5])


@pytest.mark.parametrize(("table", "name"), [({"clear": 1}, "grey"), ({"clear": 1, "grey": 2, "blue": 3}, "blue")])
def test_a_missing_or_surplus_row_is_named(table, name):
    with pytest.raises(ModelError, match=name):
        Diagram([*WEATHER, utility("Joy", table, parents=["Sky"])])


def test_everything_is_saved_and_read_again(tmp_path):
    diagram = clinic(row=Parameter((0.2, 0.8), distribution="dirichlet(2, 8)")).with_risk_tolerance(1e5)
    uidjax.save(diagram, tmp_path / "a.json")
    again = uidjax.load(tmp_path / "a.json")
    assert again.terms == diagram.terms and json.loads((tmp_path / "a.json").read_text())["risk_tolerance"] == 1e5
    assert (
        uidjax.solve(again.with_parameters({"drug": 5})).meu == uidjax.solve(diagram.with_parameters({"drug": 5})).meu
    )


def test_a_compiled_diagram_takes_parameters_by_name():
    with jax.enable_x64(True):
        value, slopes = jax.value_and_grad(uidjax.compile(clinic()))({"prevalence": 0.15, "drug": 19_000.0})
    ends = [max(net_benefits(prevalence=p, drug=19_000).values()) for p in (0.15, 0.151)]
    assert (float(value), float(slopes["prevalence"])) == near((ends[0], (ends[1] - ends[0]) / 0.001), rel=1e-6)
    assert float(slopes["drug"]) == near(-(0.15 * 0.9 + 0.85 * 0.07), rel=1e-6)


def test_a_likelihood_updates_the_prior():
    evidence, posterior = {"Health": [0.6, 0.2]}, 0.14 * 0.6 / (0.14 * 0.6 + 0.86 * 0.2)
    updated = clinic(prevalence=posterior)
    assert uidjax.solve(clinic(), evidence=evidence).meu == near(uidjax.solve(updated).meu)
    assert analysis.posteriors(clinic(), evidence=evidence).probabilities["Health"]["ill"] == near(posterior)
    gains = [
        analysis.value_of_information(*own[:1], evidence=own[1]).gains for own in ((clinic(), evidence), (updated, {}))
    ]
    assert [each.gain for each in gains[0]] == near([each.gain for each in gains[1]])


def test_seeing_a_node_just_before_a_decision():
    diagram = Diagram(
        [
            chance("Coin", ["h", "t"], [0.5, 0.5]),
            decision("First", ["h", "t"]),
            decision("Second", ["h", "t"], parents=["First"]),
            utility("A", [[10, 0], [0, 10]], parents=["Coin", "First"]),
            utility("B", [[4, 0], [0, 4]], parents=["Coin", "Second"]),
        ]
    )
    gains = [analysis.value_of_information(diagram, before=name).gains[0].gain for name in ("First", "Second")]
    assert gains == near([7, 2])


def test_a_data_frame_may_hold_formulas():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"dry": ["rest", "rest"], "wet": ["2 * p", 0.1]}, index=["grey", "clear"])
    diagram = Diagram([*WEATHER, chance("Feet", ["wet", "dry"], table, parents=["Sky"])], parameters={"p": 0.3})
    assert diagram["Feet"].table == near(np.array([[0.1, 0.9], [0.6, 0.4]]))
