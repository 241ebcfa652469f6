"""What users see of a strategy for optional actions, and of what is forbidden."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

import uidjax
from tests.asymmetry.helpers import exported, near
from tests.asymmetry.test_modelling import CAR, YES_NO, coin
from tests.pictures.helpers import texts_in
from uidjax import (
    Diagram,
    InfeasibleError,
    ModelError,
    analysis,
    budget,
    constraint,
    decision,
    examples,
    only_if,
    utility,
)
from uidjax.cli import main
from uidjax.plan import sdag
from uidjax.strategy.tree import CUT, Act, See

WELLS = examples.wells(7)
RULED = CAR.with_nodes(only_if("Buy", {"ResultB": "positive"}))


@pytest.mark.parametrize(
    "diagram", [WELLS, examples.n_tests(7), WELLS.with_nodes(budget(100, [f"Drill{i}" for i in range(1, 8)]))]
)
def test_a_table_of_states_agrees_with_the_sdag_and_builds_none_of_its_junctions(diagram):
    solution = uidjax.solve(diagram)
    assert solution.meu == near(uidjax.solve(diagram, state_tables=False).meu)
    assert len(solution.strategy.sdag.branches) <= 3
    assert uidjax.forecast(diagram).paths == uidjax.sdag_of(diagram).path_count == 5040


def test_a_table_keeps_to_a_memory_limit():
    tests = examples.n_tests(11)
    limit = uidjax.forecast(tests).peak_bytes * 3 // 4
    assert uidjax.forecast(tests, memory=limit).peak_bytes <= limit
    assert uidjax.solve(tests, memory=limit).meu == near(uidjax.solve(tests).meu)


def test_too_many_actions_are_refused_before_any_planning(monkeypatch):
    monkeypatch.setattr(sdag, "build_sdag", None)
    with pytest.raises(uidjax.TooLargeError, match=r"30 unordered decisions have 2.1e\+14 states"):
        uidjax.solve(examples.wells(30))


@pytest.mark.parametrize("count", [4, 7])
def test_the_advice_names_only_actions_and_a_tie_names_its_option(count):
    lines = uidjax.solve(examples.wells(count)).strategy.text(depth=count).splitlines()
    assert not any("= no" in line for line in lines)
    assert any(line.endswith(": stop") for line in lines)
    assert all(" = yes" in line.partition("as good:")[2] for line in lines if "as good" in line)


def test_wells_that_have_nothing_in_common_are_drilled_before_any_is_declined():
    def well(name, cost):
        drill, income = decision(f"Drill {name}", YES_NO, cost=[cost, 0]), [[10, 0], [0, 0]]
        return (
            drill,
            coin(name, revealed_by={drill.name: "yes"}),
            utility(f"Sell {name}", income, parents=[name, drill.name]),
        )

    strategy = uidjax.solve(Diagram([well("dear", 9), well("cheap", 1)])).strategy
    assert str(strategy) == "Drill cheap = yes"
    assert strategy.next()[:2] == ("Drill cheap", "yes")
    assert strategy.next({"Drill cheap": "yes", "cheap": "no"})[:2] == ("Drill dear", "no")


def test_a_tree_is_cut_after_so_many_actions_and_keeps_its_values():
    solution = uidjax.solve(WELLS)
    first = solution.strategy.advice(depth=1)
    assert isinstance(first, Act) and first.then == CUT
    look = solution.strategy.advice(depth=2).then
    assert isinstance(look, See) and np.dot(look.probabilities, look.values) == near(solution.meu)


def test_a_strategy_that_is_slow_to_tabulate_shows_its_first_moves_without_another_run(monkeypatch):
    strategy = uidjax.solve(examples.wells(10)).strategy
    monkeypatch.setattr("uidjax.strategy.advice.PRINTED_ENTRIES", 0)
    lines = str(strategy).splitlines()
    assert lines[1:3] == ["It begins:", strategy.text(depth=1).removesuffix(" …")]
    assert "Drill2 = yes" in texts_in(uidjax.draw(strategy))


def test_a_forced_move_is_left_out_and_a_forbidden_one_is_not_available():
    diagram = Diagram(
        [decision("Fee", ["pay", "dodge"], cost=[1, 0]), constraint("Law", [True, False], parents=["Fee"])]
    )
    assert (
        str(uidjax.solve(diagram).strategy)
        == "Do only what is forced.\nNot shown where the constraints force them: Fee = pay"
    )
    assert uidjax.solve(diagram).strategy.next()[:2] == ("Fee", "pay")
    options = analysis.options(diagram)
    assert [(each.option, each.value) for each in options.options] == [("pay", -1), ("dodge", None)]
    for shown in (options, analysis.uncertainty(diagram, samples=2)):
        assert "not available" in str(shown)
    assert "not available" in texts_in(uidjax.pictures.figures.svg_of(uidjax.pictures.plot(options)))


def test_a_history_or_a_strategy_that_breaks_a_constraint_is_refused():
    with pytest.raises(InfeasibleError, match="breaks the constraint 'Budget'"):
        uidjax.solve(CAR.with_nodes(budget(50, ["TestA", "TestB"]))).strategy.next({"TestA": "yes", "TestB": "yes"})
    with pytest.raises(InfeasibleError, match="may break the constraint 'Buy = yes only if"):
        analysis.shares(RULED, strategy=uidjax.solve(CAR).strategy)


def test_a_missing_result_is_asked_for_by_its_own_name():
    with pytest.raises(ModelError, match="depends on 'Oil2'"):
        uidjax.solve(WELLS).strategy.next({"Drill2": "yes"})


def test_an_exported_table_serves_after_its_first_move_and_under_other_numbers():
    document, history = exported(uidjax.solve(WELLS).strategy), {"Drill2": "yes", "Oil2": "wet"}
    assert document["format"] == "uidjax-strategy-2"
    assert analysis.evaluate(WELLS, strategy=document, evidence=history).loss == 0
    assert analysis.evaluate(WELLS.with_tables({"Basin": [0, 0, 0, 1]}), strategy=document).value < 0
    with pytest.raises(ModelError, match="does not pass through the evidence"):
        analysis.evaluate(WELLS, strategy=document, evidence={"Drill3": "yes", "Oil3": "wet"})
    with pytest.raises(ModelError, match="out of turn"):
        uidjax.load_strategy(document, WELLS.with_order(["Drill7", "Drill2"]))


@pytest.mark.parametrize("edit", [{"cases": [[0]]}, {"cases": None}, {"moves": [["Drill1", 5]]}, {"choice": [99]}])
def test_a_damaged_table_is_refused(edit):
    document = exported(uidjax.solve(WELLS).strategy)
    document["junctions"][0]["branches"][0]["group"].update(edit)
    with pytest.raises(ModelError, match="damaged"):
        uidjax.load_strategy(document, WELLS)


def test_bound_has_no_lower_end_until_a_strategy_is_proved_allowed(tmp_path):
    uidjax.save(RULED, path := tmp_path / "car.json")
    assert next(uidjax.bounds.narrowing(RULED)).lower == -math.inf
    answer = json.loads(CliRunner().invoke(main, ["bound", str(path), "--time", "0", "--json"]).stdout)
    assert answer["lower"] is None and answer["upper"] >= uidjax.solve(RULED).meu


def test_the_drawing_and_the_report_show_rules_and_begin_with_an_action():
    assert {"reveals", "constraint", "seen if TestA = yes"} <= set(texts_in(uidjax.draw(RULED)))
    page = uidjax.report(RULED)
    assert "begin with <strong>TestB = yes</strong>." in page
    assert "Take none of the optional actions" in uidjax.report(examples.wells(2).with_tables({"Basin": [0, 0, 0, 1]}))
    assert "not available" in page and "as shown by" not in page


def screening(count, *extra):
    rates = [
        {"sensitivity": 0.7 + 0.03 * at, "specificity": 0.9 - 0.03 * at, "cost": 0.2 * (1 + at)} for at in range(count)
    ]
    tests = [uidjax.optional_test(f"T{at}", of="Ill", detects="y", **own) for at, own in enumerate(rates)]
    health = uidjax.utility("U", [[80, 10], [60, 100]], parents=["Ill", "Op"])
    return Diagram([uidjax.chance("Ill", ["y", "n"], [0.3, 0.7]), *tests, decision("Op", YES_NO), health, *extra])


@pytest.mark.parametrize(
    ("count", "evidence", "value"),
    [
        (1, {"Ill": "y"}, 58.8),
        (2, {"Ill": "y"}, 74.01),
        (6, {"Ill": "y"}, 74.4322),
        (2, {"T0 result": "positive"}, 74.8),
    ],
)
def test_a_strategy_keeps_its_value_when_evidence_cuts_the_diagram_into_parts(count, evidence, value):
    given = {"strategy": uidjax.solve(diagram := screening(count)).strategy, "evidence": evidence}
    assert analysis.evaluate(diagram, **given).value == pytest.approx(value, abs=0.05)
    assert analysis.shares(diagram, **given).total == near(analysis.risk_profile(diagram, **given).mean)


def test_rules_read_the_views_of_a_node_as_one():
    diagram = Diagram(
        [
            uidjax.observable("Door", ["open", "shut"], [0.5, 0.5]),
            uidjax.chance("Coin", ["h", "t"], [0.5, 0.5], revealed_by={"Door": "open", "Peek": "yes"}),
            decision("Peek", YES_NO, cost=[1, 0]),
            decision("Guess", ["h", "t"]),
            uidjax.utility("U", [[10, 0], [0, 10]], parents=["Coin", "Guess"]),
        ]
    )
    strategy = uidjax.solve(diagram).strategy
    assert "if Coin is h: Guess = h" in strategy.rules() and "not seen and Coin" not in strategy.rules()
    with pytest.raises(ModelError, match="to reveal 'Coin'"):
        analysis.evaluate(diagram.with_changes("Coin", kind="observable", revealed_by=()), strategy=strategy)


def test_float32_keeps_the_least_risk_of_breaking_a_constraint():
    gain = uidjax.utility("U", [[-math.inf, 0], [1, 0]], parents=["Z", "D"])
    diagram = Diagram([uidjax.chance("Z", ["a", "b"], [1e-60, 1]), decision("D", ["go", "stay"]), gain])
    assert uidjax.solve(diagram, dtype="float32").meu == 0
    with pytest.raises(InfeasibleError, match="The policy for 'D' is imposed"):
        analysis.evaluate(diagram, policy={"D": "go"})


def test_the_report_begins_with_an_action_that_waits_for_a_decline():
    diagram = screening(3).with_tables({"T0": [50, 0], "T2": [50, 0]}).with_order(["T0", "T1", "Op"])
    assert "Begin with <strong>T1 = yes</strong>" in uidjax.report(diagram, sections=["recommendation"])
