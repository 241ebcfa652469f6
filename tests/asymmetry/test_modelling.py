"""Writing revelation and constraints down, and what is said when they are wrong."""

import json
import math
import re

import jax
import numpy as np
import pytest

import uidjax
from tests import reference
from tests.asymmetry.helpers import near
from tests.diagrams import asymmetric_diagram
from tests.formats.helpers import assert_same
from uidjax import (
    Diagram,
    InfeasibleError,
    ModelError,
    analysis,
    budget,
    chance,
    constraint,
    decision,
    examples,
    observable,
    only_after,
    only_if,
    optional_test,
    utility,
)

YES_NO = ["yes", "no"]
CAR = Diagram(
    [
        *[node for node in examples.used_car() if node.name[-1] not in "AB"],
        optional_test("TestA", of="Car", detects="good", sensitivity=0.9, specificity=0.6, cost=40, result="ResultA"),
        optional_test("TestB", of="Car", detects="good", sensitivity=0.6, specificity=0.9, cost=40, result="ResultB"),
    ]
)


def coin(name, **more):
    return chance(name, YES_NO, [0.5, 0.5], **more)


def test_a_test_in_one_line_is_worth_what_its_tables_are():
    assert uidjax.solve(CAR).meu == near(214.76)
    assert str(uidjax.solve(CAR).strategy) == str(uidjax.solve(examples.used_car()).strategy)


def test_only_after_orders_the_actions_and_only_if_does_not():
    ordered, free = CAR.with_nodes(only_after("TestB", "TestA")), CAR.with_nodes(only_if("TestB", "TestA"))
    assert (ordered["TestB"].parents, free["TestB"].parents) == (("TestA",), ())
    assert ordered["TestB = yes only after TestA = yes"].table.tolist() == [[True, False], [True, True]]
    assert uidjax.solve(ordered).meu == near(reference.meu(ordered))


def test_only_after_a_result_does_not_show_that_result():
    assert CAR.with_nodes(only_after("Buy", {"ResultA": "positive"}))["Buy"].parents == ()


def test_a_budget_adds_up_costs_or_other_amounts_and_forgives_rounding():
    nodes = [decision("A", YES_NO, cost=[0.1, 0]), decision("B", YES_NO, cost=[0.2, 0])]
    assert Diagram([*nodes, budget(0.3, ["A", "B"])])["Budget"].table.all()
    assert Diagram([*nodes, budget(1, {"A": [1, 0], "B": [1, 2]})])["Budget"].table.tolist() == [[0, 0], [1, 0]]


def test_a_revealer_that_only_an_arc_shows_reveals_no_earlier():
    guesses = [utility(f"Right{at}", np.eye(2), parents=["Secret", name]) for at, name in enumerate(["Early", "Late"])]
    nodes = [decision("Early", YES_NO), decision("Late", YES_NO, parents=["Early", "Key"]), coin("Key")]
    diagram = Diagram([*nodes, coin("Secret", revealed_by={"Key": "yes"}), *guesses])
    assert uidjax.solve(diagram).meu == near(0.5 + 0.75) == reference.meu(diagram)


def test_nodes_may_reveal_each_other():
    nodes = [coin("A", revealed_by={"Look": "yes", "B": "yes"}), coin("B", revealed_by={"A": "yes"})]
    diagram = Diagram(
        [*nodes, decision("Look", YES_NO), decision("Bet", YES_NO), utility("Win", np.eye(2), parents=["B", "Bet"])]
    )
    assert uidjax.solve(diagram).meu == near(0.75)


@pytest.mark.parametrize("risk", [1e-3, 1e-300])
def test_no_risk_is_too_small_to_count(risk):
    nodes = [chance("A", YES_NO, [risk, 1 - risk]), chance("B", YES_NO, [[risk, 1 - risk], [0, 1]], parents=["A"])]
    nodes += [decision("Go", YES_NO, cost=[-1e9, 0]), only_if("Go", {"B": "no"})]
    assert uidjax.solve(Diagram(nodes)).meu == 0


def test_a_row_of_zeros_may_stand_where_a_constraint_forbids():
    nodes = [decision("Go", YES_NO), chance("Fate", YES_NO, [[0, 0], [0.5, 0.5]], parents=["Go"])]
    nodes.append(utility("Joy", [2, 0], parents=["Fate"]))
    assert uidjax.solve(Diagram([*nodes, constraint("Never", [False, True], parents=["Go"])])).meu == 1
    with pytest.raises(ModelError, match="only zeros"):
        uidjax.solve(Diagram([*nodes, constraint("Never", [True, False], parents=["Go"])]))


def test_only_the_constraints_that_clash_are_named():
    rules = [constraint("Harmless", [True, True], parents=["Go"]), constraint("Must", [True, False], parents=["Go"])]
    diagram = Diagram([decision("Go", YES_NO), *rules, utility("Cannot", [-math.inf, 0], parents=["Go"])])
    for refused in (uidjax.solve, uidjax.bound, analysis.options, analysis.uncertainty):
        with pytest.raises(InfeasibleError, match="the constraints 'Must', 'Cannot' together"):
            refused(diagram)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda: [coin("A"), coin("B", revealed_by={"A": "yes"})],
            "'B' is revealed by 'A', which is itself never known",
        ),
        (lambda: [coin("A", revealed_by={"B": "yes"}), coin("B", revealed_by={"A": "yes"})], "never known"),
        (
            lambda: [coin("A", revealed_by={"Go": "yse"})],
            "revealed by 'Go'. Node 'Go' has no state 'yse'. Did you mean 'yes'?",
        ),
        (lambda: [coin("A", revealed_by={"Goo": "yes"})], "no node 'Goo'. Did you mean 'Go'?"),
        (lambda: [coin("A", revealed_by={"A": "yes"})], "A revealer is a decision"),
        (lambda: [coin("A", revealed_by={"Go": []})], "needs nodes with their states"),
        (lambda: [coin("A", revealed_by=["Go"])], "needs nodes with their states"),
        (lambda: [coin("A", revealed_by={"Go": [True]})], "not text"),
        (lambda: [constraint("Rule", [1, 0.5], parents=["Go"])], "neither true nor false"),
        (lambda: [constraint("Rule", ["true", "false"], parents=["Go"])], "neither true nor false"),
        (lambda: [constraint("Rule", [True], parents=["Go"])], "It needs shape (2,)"),
        (lambda: [constraint("Rule", True), coin("A", parents=["Rule"])], "A constraint has no children"),
        (lambda: [utility("Joy", [math.inf, 0], parents=["Go"])], "not a finite number"),
        (lambda: [only_if("Go", {"Go": "maybe"})], "no state 'maybe'"),
        (lambda: [coin("A"), budget(1, ["A"])], "no decision"),
        (lambda: [budget(1, {"Go": [1]})], "a number for each state of 'Go'"),
        (
            lambda: [budget(1, [f"D{i}" for i in range(26)]), *[decision(f"D{i}", YES_NO) for i in range(26)]],
            "combinations",
        ),
        (
            lambda: [coin("A"), optional_test("T", of="A", detects="yes", sensitivity=90, specificity=0.5)],
            "between 0 and 1",
        ),
    ],
)
def test_bad_input_is_named(make, words):
    with pytest.raises(ModelError, match=re.escape(words)):
        Diagram([decision("Go", YES_NO), *make()])


@pytest.mark.parametrize("seed", range(12))
def test_the_native_format_holds_it_all_as_strict_json(seed, tmp_path):
    uidjax.save(diagram := asymmetric_diagram(seed), path := tmp_path / "model.json")
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert_same(uidjax.load(path), diagram)
    assert uidjax.load(path).structure == diagram.structure


@pytest.mark.parametrize("extension", [".bifxml", ".xdsl", ".uai"])
@pytest.mark.parametrize("node", [coin("A", revealed_by={"Go": "yes"}), constraint("A", True), utility("A", -math.inf)])
def test_a_format_that_cannot_hold_a_feature_refuses_it(node, extension, tmp_path):
    with pytest.raises(ModelError, match=r"'A' .* only the native format"):
        uidjax.save(Diagram([decision("Go", YES_NO), node]), tmp_path / f"model{extension}")
    assert not list(tmp_path.iterdir())


def test_a_constraint_is_structure_in_a_pytree_and_a_forbidden_option_is_never_taken():
    diagram = CAR.with_nodes(budget(50, ["TestA", "TestB"]), only_if("Buy", {"Look": "fine"}))
    assert jax.tree.map(lambda leaf: leaf, diagram)["Budget"].table.tolist() == diagram["Budget"].table.tolist()
    with jax.enable_x64(True):
        smooth = uidjax.compile(diagram, temperature=1.0)
        gradient = jax.grad(smooth)(diagram).tables
        assert "Budget" not in gradient
        assert all(np.isfinite(each).all() for each in gradient.values())
        (label,) = [label for label in smooth.contexts if label.startswith("Buy")]
        worn = (slice(None),) * smooth.contexts[label].index("Look") + (1, ..., 0)
        assert np.isneginf(smooth.option_values()[label][worn]).any()
        assert not np.isnan(smooth.best_policies()[label]).any()
        assert uidjax.compile_mcdag(diagram, ibound=2)() >= reference.meu(diagram)


def test_under_evidence_a_compiled_function_still_knows_what_is_impossible():
    nodes = [coin("Cause"), observable("Sign", YES_NO, [[0.9, 0.1], [0, 1]], parents=["Cause"])]
    diagram = Diagram([*nodes, decision("Go", YES_NO, cost=[-5, 0]), only_if("Go", "Cause")])
    with jax.enable_x64(True):
        assert uidjax.compile(diagram, evidence={"Sign": "yes"})(diagram.tables) == 5


def test_a_policy_may_read_a_revealed_node():
    rule = {"Buy": {"given": ["ResultA"], "choose": {"positive": "yes", "*": "no"}}, "TestB": "no"}
    spelt_out = analysis.evaluate(examples.used_car(), policy=rule).value
    assert analysis.evaluate(CAR, policy=rule).value == near(spelt_out)


def test_a_revealed_node_that_is_made_observable_is_always_seen():
    assert analysis.value_of_information(CAR, nodes=["ResultA"]).gains[0].meu == near(
        reference.meu(CAR.with_changes("ResultA", kind="observable"))
    )


def test_the_sdag_shows_a_revealed_node_by_its_own_name():
    assert {node["names"] for _, node in uidjax.sdag_of(CAR).to_networkx().nodes(data=True)} >= {
        ("ResultA",),
        ("ResultB",),
    }
