"""Cost-effectiveness, and the analyses of parameters, against strategies that are valued by hand."""

import csv
import io
import json
import math
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner

import uidjax
from tests import reference
from tests.diagrams import asymmetric_diagram, random_diagram
from tests.studies.helpers import YES_NO, bet, clinic, clinic_strategies, near, net_benefits, with_two_criteria
from uidjax import Diagram, ModelError, Parameter, analysis, chance, decision, observable, utility
from uidjax.cli import main
from uidjax.model.weighing import plain_numbers

RECOMMENDED = ("drug", "none")


def test_the_frontier_of_the_clinic():
    points = [clinic_strategies()[key] for key in [("none",), RECOMMENDED, ("surgery", "none")]]
    result = analysis.cost_effectiveness(clinic())
    assert np.array([(each.cost, each.effect) for each in result.strategies]) == near(np.array(points))
    assert result.thresholds == near([np.divide(*(b - a)) for a, b in pairwise(points)])
    assert (result.cost_unit, result.effect_unit) == ("EUR", "QALY")


@pytest.mark.parametrize("seed", range(30))
def test_the_frontier_gives_the_reference_meu_at_any_willingness_to_pay(seed):
    diagram = with_two_criteria(asymmetric_diagram(seed) if seed % 2 else random_diagram(seed, observable=3))
    if reference.meu(plain_numbers(diagram.with_wtp(1))) == -math.inf:
        with pytest.raises(uidjax.InfeasibleError):
            analysis.cost_effectiveness(diagram)
        return
    result = analysis.cost_effectiveness(diagram)
    assert all(a < b for a, b in pairwise([0, *result.thresholds]))
    for wtp in [0, 0.3, 1e4, *result.thresholds[:3]]:
        best = max(wtp * each.effect - each.cost for each in result.strategies)
        assert best == near(reference.meu(plain_numbers(diagram.with_wtp(wtp))))


def test_weights_that_add_cost_to_effect_give_no_meu():
    diagram = Diagram(clinic().nodes, parameters=clinic().parameters, criteria={"cost": 1, "effect": 1})
    with pytest.raises(ModelError, match=r"--wtp.*cost-effectiveness"):
        uidjax.solve(diagram)
    assert analysis.cost_effectiveness(diagram).thresholds == near(analysis.cost_effectiveness(clinic()).thresholds)
    with pytest.raises(ModelError, match="risk tolerance"):
        analysis.cost_effectiveness(clinic().with_risk_tolerance(1e5))


def test_the_tornado_moves_parameters_and_leaves_out_those_that_do_nothing():
    result = analysis.tornado(clinic(), comparator={"Test": "no"})
    assert {bar.parameter for bar in result.bars} == {"prevalence", "sensitivity", "drug"}
    for bar in result.bars:
        ends = [net_benefits(**{bar.parameter: end}) for end in (bar.low, bar.high)]
        assert (bar.meu_at_low, bar.meu_at_high) == near([max(own.values()) for own in ends])
        assert bar.ends == near([own[RECOMMENDED] - max(v for k, v in own.items() if len(k) == 1) for own in ends])


def test_an_entry_counts_with_its_criterion():
    slopes = {each.parameter: each.derivative for each in analysis.sensitivity(clinic(), entries=True).slopes}
    assert (slopes["Test=yes"], slopes["Life | Health=ill, Therapy=drug"]) == near((-1, 30_000 * 0.14 * 0.9))
    label = "Life | Health=ill, Therapy=surgery"
    lead = net_benefits()[RECOMMENDED] - net_benefits()["surgery", "none"]
    assert analysis.sweep(clinic(), label, low=6, high=8).switches[0] == near(6.5 + lead / (30_000 * 0.14 * 0.9))


@pytest.mark.parametrize("name", ["prevalence", "drug"])
def test_a_linear_sweep_is_exact(name):
    sweep = analysis.sweep(clinic(), name)
    assert sweep.switches and not sweep.resolution
    assert sweep.meus == near([max(net_benefits(**{name: at}).values()) for at in sweep.values])
    for switch in sweep.switches:
        first, second = sorted(net_benefits(**{name: switch}).values())[-2:]
        assert first == near(second)
    untested = next(own.values for own in sweep.curves if (own.decision, own.option) == ("Test", "no"))
    assert untested == near(
        [max(v for k, v in net_benefits(**{name: at}).items() if len(k) == 1) for at in sweep.values]
    )


def test_a_sweep_finds_the_roots_of_a_curve():
    sweep = analysis.sweep(bet("(x - 1) * (x ^ 2 - 2) * (x - 3)", x=Parameter(0, (0, 4))), "x")
    assert sweep.switches == near([1, math.sqrt(2), 3], rel=1e-8) and sweep.resolution == near(0.02)
    assert [each.strategy for each in sweep.segments] == ["Bet = no", "Bet = yes"] * 2


def test_a_parameter_that_two_nodes_share_is_not_linear():
    tries = [chance(name, YES_NO, ["p", "rest"]) for name in "AB"]
    gain = utility("Gain", lambda a, b, go: (go == "yes") * (a == b == "yes"), parents=["A", "B", "Go"])
    diagram = Diagram([*tries, decision("Go", YES_NO, cost=[0.5, 0]), gain], parameters={"p": 0.5})
    assert analysis.sweep(diagram, "p").switches == near([math.sqrt(0.5)], rel=1e-8)


def test_a_two_way_sweep_maps_the_best_strategy():
    result, keys = analysis.two_way_sweep(clinic(), "prevalence", "drug", points=9), {}
    for row in result.rows():
        values = net_benefits(prevalence=row["first"], drug=row["second"])
        assert row["meu"] == near(max(values.values()))
        assert keys.setdefault(row["strategy"], best := max(values, key=values.get)) == best
    assert len(keys) == len(result.strategies) > 2


def test_probabilistic_analysis_of_the_clinic():
    result = analysis.uncertainty(clinic(), samples=4_000, wtps=[10_000, 30_000])
    random = np.random.default_rng(0)
    draws = {"prevalence": random.beta(14, 86, 4_000), "sensitivity": random.beta(45, 5, 4_000)}
    draws["drug"] = random.gamma(25, 800, 4_000)
    values = net_benefits(**draws)
    best = np.max(list(values.values()), axis=0)
    assert result.meus == near(best.tolist())
    assert result.strategies[0].probability.value == near(np.mean(values[RECOMMENDED] == best))
    assert result.evpi == near(best.mean() - max(own.mean() for own in values.values()), rel=1e-7)
    assert result.evpi_error == near((best - values[RECOMMENDED]).std() / math.sqrt(4_000), rel=1e-6)
    low = net_benefits(10_000, **draws)
    shares = np.mean(low[RECOMMENDED] == np.max(list(low.values()), axis=0)), result.strategies[0].probability.value
    assert result.curves[1].probabilities == near(shares)
    assert result.curves[1].costs == near(clinic_strategies(**draws)[RECOMMENDED][0][:1_000].tolist())


def normal_loss(mean, deviation):
    """E[max(X, 0)] - max(E[X], 0) for a normal X."""
    z = abs(mean) / deviation
    return deviation * (math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2)


def test_evpi_and_evppi_follow_the_normal_loss_integral():
    given = {
        name: Parameter(mean, distribution=f"normal({mean}, {sd})")
        for name, mean, sd in [("a", 1, 3), ("b", 0, 4), ("c", 0, 12)]
    }
    result = analysis.uncertainty(bet("a + b + c", **given), samples=20_000, evppi=["a", ["a", "b"], ["a", "b", "c"]])
    assert abs(result.evpi - normal_loss(1, 13)) < 4 * result.evpi_error < 0.3
    for each, deviation in zip(result.evppi, (3, 5, 13), strict=True):
        assert abs(each.evppi.value - normal_loss(1, deviation)) < 4 * each.evppi.error < 0.3


def test_evpi_is_measured_against_a_strategy_that_is_best_in_no_draw():
    # A side bet wins if two tosses agree. That pays only because the coin's bias is uncertain.
    nodes = [
        observable("First", ["h", "t"], ["p", "rest"]),
        chance("Second", ["h", "t"], ["p", "rest"]),
        decision("Guess", ["h", "t"]),
        utility("Prize", [[1, 0], [0, 1]], parents=["Second", "Guess"]),
    ]
    diagram = Diagram(nodes, parameters={"p": Parameter(0.5, distribution="uniform(0, 1)")})
    result = analysis.uncertainty(diagram, samples=20_000)
    assert result.evpi == pytest.approx(3 / 4 - 2 / 3, abs=0.004) and not result.evpi_is_upper


def test_evidence_does_not_weigh_the_draws():
    nodes = [observable("Sign", YES_NO, ["p", "rest"]), *bet("p - 0.5", p=0.5)]
    diagram = Diagram(nodes, parameters={"p": Parameter(0.5, distribution="uniform(0, 1)")})
    results = [analysis.uncertainty(diagram, samples=20_000, evidence=own) for own in ({"Sign": "yes"}, {})]
    assert [each.evpi for each in results] == pytest.approx([1 / 8, 1 / 8 - 1 / 12], abs=0.004)


def test_a_draw_that_is_no_probability_is_named():
    with pytest.raises(ModelError, match="when prevalence is -"):
        analysis.uncertainty(clinic(prevalence=Parameter(0.14, distribution="normal(0.14, 0.1)")))


@pytest.mark.parametrize(
    "words",
    [
        "options", "shares", "posteriors", "evaluate --fix Test=no", "value-of-information --before Therapy",
        "value-of-order", "sensitivity", "tornado --comparator Test=no", "sweep prevalence --likelihood Health=2,1",
        "two-way-sweep prevalence drug --points 9", "uncertainty --samples 50 --evppi drug,prevalence --wtp 20000",
        "cost-effectiveness --set drug=15000", "risk --risk-tolerance 1e5",
    ],
)  # fmt: skip
def test_each_command_prints_plots_and_writes_a_table(words, tmp_path):
    uidjax.save(clinic(), model := tmp_path / "clinic.json")
    command, *rest = words.split()
    arguments = [command, str(model), *rest, "--csv", str(tmp_path / "a.csv")]
    for more in (["--plot", str(tmp_path / "a.svg")], ["--json"]):
        done = CliRunner().invoke(main, [*arguments, *more], catch_exceptions=False)
        assert done.exit_code == 0, done.output
    head, *rows = csv.reader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig")))
    assert json.loads(done.output) and rows and {len(row) for row in rows} == {len(head)}


def test_names_stay_text_in_a_spreadsheet_and_a_notebook():
    names = ["=1+1", "-2", "@x", "1/2", "<b>"]
    result = analysis.shares(Diagram([utility(name, -1.5) for name in names]))
    rows = list(csv.reader(io.StringIO(result.to_csv())))[1:]
    assert rows == [[name, "-1.5"] for name in ("'=1+1", "'-2", "'@x", "'1/2", "<b>")]
    assert "<b>" not in result._repr_html_()
    pytest.importorskip("pandas")
    assert result.to_frame()["node"].tolist() == names


def test_the_report_shows_the_study():
    page = uidjax.report(clinic(), question="Test <first>?")
    for words in (
        "Test &lt;first&gt;?",
        "Registry &lt;2020&gt;",
        "269,569 EUR",
        "11,171",
        "Gain if seen (EUR)",
        "EVPPI",
        "Two at once",
    ):
        assert words in page
    short = uidjax.report(clinic(), sections=["parameters", "recommendation"])
    assert short.count("<section") == 2 and short.index('id="parameters"') < short.index('id="recommendation"')
    with pytest.raises(ModelError, match="no section 'riks'"):
        uidjax.report(clinic(), sections=["riks"])


def test_a_report_on_a_file_whose_parameters_are_named_after_their_entries(shared):
    assert "EVPI" in uidjax.report(uidjax.load(shared / "economics/two-therapies.pgmx"))


def test_what_cannot_be_swept_is_explained():
    with pytest.raises(ModelError, match="cannot move independently"):
        analysis.two_way_sweep(clinic(), "drug", "Therapy=drug")
    with pytest.raises(ModelError, match="reads 'unused'"):
        analysis.sweep(clinic(), "unused")
    with pytest.raises(ModelError, match="has no range"):
        analysis.sweep(bet("x", x=0), "x")


def test_a_probability_at_zero_beside_a_row_of_zeros_or_a_constraint():
    risk, choice = chance("S", ["a", "b"], ["p", "rest"]), bet("k", k=10).nodes
    parameters = {"p": Parameter(0, (0, 0.5)), "k": 10}
    diagram = Diagram([risk, observable("O", YES_NO, [[0, 0], [1, 0]], parents=["S"]), *choice], parameters=parameters)
    assert [(each.parameter, each.derivative) for each in analysis.sensitivity(diagram).slopes] == [
        ("k", near(1, 1e-6))
    ]
    rule = uidjax.constraint("K", [[False, True], [True, True]], parents=["S", "Bet"])
    assert set(analysis.sweep(Diagram([risk, rule, *choice], parameters=parameters), "p").meus) == {0}
