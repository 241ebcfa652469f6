import json

import numpy as np
import pytest

import uidjax
from tests import reference
from tests.diagrams import random_diagram
from uidjax import Diagram, chance, decision, examples, observable, utility
from uidjax.jobs import Job
from uidjax.strategy import exact
from uidjax.strategy.tree import Act

YES_NO = ["yes", "no"]


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-9)


def by_asking(strategy):
    return lambda history: strategy.next(history)[:2]


def by_tree(tree):
    def choose(history):
        node = tree
        while not isinstance(node, Act) or node.decision in history:
            if isinstance(node, Act):
                node = node.then
            else:
                (node,) = [subtree for states, subtree in node.cases if history[node.variable] in states]
        return node.decision, node.options[0]

    return choose


def by_export(document):
    def pick(policy, history):
        case = 0
        for name in policy["context"]:
            case = case * len(document["states"][name]) + document["states"][name].index(history[name])
        return policy["choice"][case]

    def choose(history):
        junction = document["junctions"][0]
        while True:
            branch = junction["branches"][pick(junction["step"], history) if junction["step"] else 0]
            for policy in branch["decisions"]:
                if policy["name"] not in history:
                    return policy["name"], document["states"][policy["name"]][pick(policy, history)]
            junction = document["junctions"][branch["then"]]

    return choose


@pytest.mark.parametrize("seed", range(100))
def test_every_form_of_the_strategy_earns_the_meu(seed):
    diagram = random_diagram(seed)
    solution = uidjax.solve(diagram)
    strategy = solution.strategy
    for choose in by_asking(strategy), by_tree(strategy.tree()), by_export(json.loads(json.dumps(strategy.to_dict()))):
        assert reference.value_of(diagram, choose) == close(solution.meu)
    assert all(node.name in strategy.rules() for node in diagram.decisions)


@pytest.mark.parametrize("seed", range(60))
def test_the_answer_is_best_after_any_departure_from_the_strategy(seed):
    diagram, random = random_diagram(seed), np.random.default_rng(seed)
    strategy, asked = uidjax.solve(diagram).strategy, []

    def wander(history):
        values = reference.option_values(diagram, history)
        if len(asked) < 12:
            asked.append(strategy.next(history))
            assert all(values[move] == close(max(values.values())) for move in [asked[-1][:2], *asked[-1].ties])
        return list(values)[random.integers(len(values))]

    reference.outcomes(diagram, wander)
    assert asked


@pytest.mark.parametrize("seed", range(15))
def test_questions_are_answered_one_at_a_time_within_the_memory_limit(seed, monkeypatch):
    monkeypatch.setattr(exact, "EAGER_ENTRIES", 0)
    diagram = random_diagram(seed)
    solution = uidjax.solve(diagram, method="sc", block_size=4)
    assert reference.value_of(diagram, by_asking(solution.strategy)) == close(solution.meu)


def test_the_first_decision_comes_with_the_meu(monkeypatch):
    solution = uidjax.solve(examples.pigs_legs(3), memory="100KB")
    sizes, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: sizes.append(len(job.plan.steps)) or run(job))
    assert solution.strategy.next({"Gait1": "even"}).decision == "Test1"
    assert max(sizes) < 10 < uidjax.forecast(examples.pigs_legs(3)).steps / 3


def test_the_tree_merges_cases_and_leaves_out_what_cannot_happen():
    assert str(uidjax.solve(examples.oil_wildcatter()).strategy).splitlines() == [
        "Test = yes",
        "if Seismic is closed or open (59%, value 45.0847): Drill = yes",
        "if Seismic is diffuse (41%, value -10): Drill = no",
    ]


def test_ties_are_shown():
    diagram = Diagram([decision("Go", ["left", "right", "back"]), utility("U", [0.1 + 0.2, 0.3, 0], parents=["Go"])])
    strategy = uidjax.solve(diagram).strategy
    assert strategy.next() == ("Go", "left", (("Go", "right"),))
    assert str(strategy) == "Go = left  (as good: right)"
    assert strategy.next({"Go": "back"}) is None


def test_a_small_edge_on_a_large_sum_is_no_tie():
    diagram = Diagram([decision("Go", YES_NO), utility("U", [1e8, 1e8 + 1e-3], parents=["Go"])])
    assert uidjax.solve(diagram).strategy.next() == ("Go", "no", ())


def test_a_huge_strategy_is_summarised():
    lines = str(uidjax.solve(examples.maintenance(1100)).strategy).splitlines()
    assert len(lines) < 30
    assert "1,080 more decisions" in lines[-1]


def test_control_characters_in_names_are_spelt_out():
    diagram = Diagram([decision("a\x1b[2J\n", YES_NO, cost=[0, 1])])
    assert str(uidjax.solve(diagram).strategy) == r"a\x1b[2J\n = yes"


@pytest.mark.parametrize(
    ("history", "words"),
    [
        ({}, "depends on 'Look'"),
        ({"Lok": "fine"}, "Did you mean 'Look'"),
        ({"Look": "fien"}, "Did you mean 'fine'"),
        ({"Look": "fine", "ResultA": "positive"}, "after the decision 'TestA'"),
        ({"Look": "fine", "TestA": "no", "ResultA": "positive"}, "impossible"),
    ],
)
def test_a_bad_history_is_explained(history, words):
    with pytest.raises(uidjax.ModelError, match=words):
        uidjax.solve(examples.used_car()).strategy.next(history)


def test_findings_that_contradict_each_other_through_a_hidden_cause_are_refused():
    twins = [observable(name, YES_NO, np.eye(2), parents=["X"]) for name in "AB"]
    guess = [decision("D", YES_NO), utility("U", np.eye(2), parents=["X", "D"])]
    with pytest.raises(uidjax.ModelError, match="impossible"):
        uidjax.solve(Diagram([chance("X", YES_NO, [0.5, 0.5]), *twins, *guess])).strategy.next({"A": "yes", "B": "no"})


def test_a_strategy_remembers_its_evidence():
    strategy = uidjax.solve(examples.used_car(), evidence={"Look": "worn"}).strategy
    assert strategy.next() == strategy.next({"Look": "worn"}) == ("TestB", "yes", ())
    with pytest.raises(uidjax.ModelError, match="evidence was worn"):
        strategy.next({"Look": "fine"})
