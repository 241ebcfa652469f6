import math

import pytest

import uidjax
from tests.analysis.helpers import some_evidence
from tests.diagrams import optional_actions, random_diagram
from tests.studies.helpers import YES_NO, certain_equivalent, near
from uidjax import Diagram, InfeasibleError, analysis, chance, decision, utility


@pytest.mark.parametrize("seed", range(40))
def test_the_certain_equivalent_is_that_of_the_reference(seed):
    diagram = random_diagram(seed, observable=3)
    evidence, averse = (
        some_evidence(diagram, seed, decisions=False) if seed % 2 else {},
        diagram.with_risk_tolerance(30),
    )
    solution = uidjax.solve(averse, evidence=evidence)
    assert solution.meu == near(certain_equivalent(diagram, 30, evidence))
    assert analysis.evaluate(averse, strategy=solution.strategy, evidence=evidence).value == near(solution.meu)
    risk = analysis.risk_profile(averse, evidence=evidence)
    assert -30 * math.log(sum(p * math.exp(-u / 30) for u, p in zip(risk.utilities, risk.probabilities))) == near(
        solution.meu
    )
    assert analysis.shares(averse, evidence=evidence).total == near(risk.mean)


@pytest.mark.parametrize("seed", range(8))
def test_a_table_of_states_agrees_with_the_sdag(seed):
    diagram = optional_actions(seed, 6).with_risk_tolerance(50)
    try:
        expected = uidjax.solve(diagram, state_tables=False).meu
    except InfeasibleError:
        pytest.skip("The constraints cannot be met.")
    assert uidjax.solve(diagram).meu == near(expected)


def gamble(tolerance, offset=0):
    nodes = [
        chance("Luck", ["good", "bad"], ["p", "rest"]),
        decision("Play", YES_NO),
        utility("Gain", [[offset + 100, offset], [offset - 20, offset]], parents=["Luck", "Play"]),
    ]
    return Diagram(nodes, parameters={"p": {"value": 0.5, "range": (0.05, 0.95)}}, risk_tolerance=tolerance)


def worth(p, tolerance, win=100, loss=-20):
    return -tolerance * math.log(p * math.exp(-win / tolerance) + (1 - p) * math.exp(-loss / tolerance))


@pytest.mark.parametrize("offset", [1e7, -1e7])
def test_totals_may_be_far_larger_than_the_tolerance(offset):
    assert uidjax.solve(gamble(100, offset)).meu - offset == near(worth(0.5, 100), rel=1e-8)


def test_the_analyses_give_certain_equivalents():
    diagram = gamble(100)
    assert analysis.value_of_information(diagram).gains[0].gain == near(worth(0.5, 100, loss=0) - worth(0.5, 100))
    sweep = analysis.sweep(diagram, "p")
    assert sweep.switches == near([(math.exp(0.2) - 1) / (math.exp(0.2) - math.exp(-1))], rel=1e-8) and sweep.resolution
    (bar,) = analysis.tornado(diagram).bars
    assert (bar.meu_at_low, bar.meu_at_high) == near((0, worth(0.95, 100)))
    slope = (worth(0.5001, 100) - worth(0.4999, 100)) / 0.0002
    assert analysis.sensitivity(diagram).slopes[0].derivative == near(slope, rel=1e-6)
    by_entry = {each.parameter: each.derivative for each in analysis.sensitivity(diagram, entries=True).slopes}
    assert by_entry["Luck=good"] == near(slope, rel=1e-6)


def test_options_are_not_averaged_over_what_is_seen_first():
    options = analysis.options(gamble(100).with_changes("Luck", kind="observable")).options
    assert [each.value for each in options] == near([worth(0.5, 100), 0])


def test_a_reward_that_waits_for_no_decision_still_hedges_later_ones():
    nodes = [
        chance("Price", ["low", "high"], [0.5, 0.5]),
        decision("Hedge", YES_NO, cost=[1, 0]),
        decision("Sell", YES_NO, parents=["Hedge", "Price"]),
        utility("Swap", [[50, 0], [-50, 0]], parents=["Price", "Hedge"]),
        utility("Sales", [[10, 0], [110, 0]], parents=["Price", "Sell"]),
    ]
    diagram = Diagram(nodes, risk_tolerance=50)
    assert [uidjax.solve(diagram, evidence=own).meu for own in ({}, {"Hedge": "yes"})] == near([59, 59])


@pytest.mark.parametrize("seed", range(60, 100))
def test_each_first_option_has_the_reference_value(seed):
    diagram = random_diagram(seed, observable=2)
    result = analysis.options(diagram.with_risk_tolerance(5))
    for case in result.cases or [result]:
        for each in case.options:
            history = {**getattr(case, "seen", {}), each.decision: each.option}
            assert each.value == near(certain_equivalent(diagram, 5, history))
