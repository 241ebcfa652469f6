from itertools import permutations

import pytest

from tests import reference
from uidjax import examples
from uidjax.errors import ModelError
from uidjax.model.partial_order import partial_order_of


def best_move(diagram, history):
    values = reference.option_values(diagram, history)
    return max(values, key=values.get)


def test_used_car_earns_more_than_any_fixed_order():
    car = examples.used_car()
    fixed = max(reference.meu(car.with_order(order)) for order in permutations(["TestA", "TestB", "Buy"]))
    assert reference.meu(car) == pytest.approx(214.76)
    assert fixed == pytest.approx(209.72)


def test_oil_wildcatter_has_the_textbook_value():
    assert reference.meu(examples.oil_wildcatter()) == pytest.approx(22.5)


def test_in_n_tests_the_symptom_decides_which_test_comes_first():
    diagram = examples.n_tests(2)
    fixed = max(reference.meu(diagram.with_order([*order, "Therapy"])) for order in permutations(["Test1", "Test2"]))
    assert reference.meu(diagram) > fixed + 0.01


def test_in_tests_and_treatments_a_fever_changes_the_first_step():
    diagram = examples.tests_and_treatments()
    assert best_move(diagram, {"Fever": "yes"}) != best_move(diagram, {"Fever": "no"})


def test_only_a_limping_pig_is_tested():
    diagram = examples.pigs_legs(1)
    assert best_move(diagram, {"Gait1": "limping"}) == ("Test1", "yes")
    assert best_move(diagram, {"Gait1": "even"}) == ("Test1", "no")


def test_each_condition_of_the_machine_has_its_own_action():
    diagram = examples.maintenance(4)
    actions = [best_move(diagram, {"Machine1": condition})[1] for condition in diagram["Machine1"].states]
    assert actions == ["run", "service", "replace"]


@pytest.mark.parametrize("name", examples.NAMES)
def test_every_example_is_one_problem_that_says_who_knows_what(name):
    assert examples.is_example(name)
    assert len(partial_order_of(examples.example(name)).parts) == 1


@pytest.mark.parametrize(
    ("name", "decisions"),
    [("n-tests", 4), ("n-tests-16", 17), ("tests-and-treatments-3-1", 4), ("pigs-legs-4", 12), ("maintenance-50", 50)],
)
def test_sizes_follow_the_name(name, decisions):
    assert len(examples.example(name).decisions) == decisions


@pytest.mark.parametrize("name", ["", "used-car.json", "models/used-car", "n-tests-", "n-tests-many"])
def test_other_names_are_not_examples(name):
    assert not examples.is_example(name)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("used_car", "Did you mean 'used-car'"),
        ("zzz", "Use one of 'used-car', 'oil-wildcatter'"),
        ("used-car-3", "too many sizes. Try 'used-car'"),
        ("n-tests-0", "from 1 to 16 tests"),
        ("tests-and-treatments-2-40", "from 1 to 8 treatments"),
        ("maintenance-99999999999999", "from 1 to 100,000 stages"),
    ],
)
def test_a_wrong_name_gets_the_likely_fix(name, words):
    with pytest.raises(ModelError, match=words):
        examples.example(name)
