from itertools import permutations

import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import cases
from tests.diagrams import random_diagram
from uidjax import ModelError, TooLargeError, analysis


def test_each_gain_is_that_of_making_the_node_observable():
    gained = 0
    for diagram, evidence in cases(45):
        result, meu = analysis.value_of_information(diagram, evidence=evidence), reference.meu(diagram, evidence)
        hidden = [node.name for node in diagram if node.kind == "chance" and node.name not in evidence]
        expected = {
            name: reference.meu(diagram.with_changes(name, kind="observable"), evidence) - meu for name in hidden
        }
        assert {each.node: each.gain for each in result.gains} == pytest.approx(expected, abs=1e-9)
        assert [each.gain for each in result.gains] == pytest.approx(sorted(expected.values(), reverse=True), abs=1e-9)
        gained += any(each.gain for each in result.gains)
    assert gained > 10


def fixed_meu(diagram, order):
    try:
        return reference.meu(diagram.with_order(order))
    except ModelError:  # The order goes against the arcs.
        return -float("inf")


def test_the_best_fixed_order_is_the_best_of_all_permutations():
    for diagram in [
        uidjax.example("used-car"),
        *(random_diagram(seed, observable=3, utilities=2) for seed in range(25)),
    ]:
        result = analysis.value_of_order(diagram)
        best = max(fixed_meu(diagram, order) for order in permutations(node.name for node in diagram.decisions))
        assert result.fixed_meu == pytest.approx(best, abs=1e-9)
        assert fixed_meu(diagram, result.order) == pytest.approx(best, abs=1e-9)
        assert result.gain == pytest.approx(reference.meu(diagram) - best, abs=1e-9)


def test_the_search_finds_the_best_order_of_four_tests():
    diagram = uidjax.example("n-tests-4")
    orders = [[*tests, "Therapy"] for tests in permutations(["Test1", "Test2", "Test3", "Test4"])]
    result = analysis.value_of_order(diagram)
    assert result.fixed_meu == pytest.approx(max(uidjax.solve(diagram.with_order(order)).meu for order in orders))
    assert result.gain > 0


def test_a_free_order_is_worth_nothing_once_the_look_is_known():
    assert analysis.value_of_order(uidjax.example("used-car"), evidence={"Look": "worn"}).gain == 0


def test_too_many_orders_are_refused_with_both_numbers():
    with pytest.raises(TooLargeError, match="40,320 orders to search, and the limit is 5,040"):
        analysis.value_of_order(uidjax.example("n-tests-8"))
