import itertools
import json

import numpy as np
import pytest

import uidjax
from tests import reference
from tests.bounds.helpers import scored, servers, some_diagram, value_of, voters
from uidjax.bounds.guarantee import Guarantee
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit


def exact_value(problem, scores):
    guarantee = Guarantee(problem, scores)
    return guarantee.run_exactly(guarantee.plan_exactly(Options()))


@pytest.mark.parametrize("seed", range(50))
def test_the_strategy_needs_only_what_is_known_and_earns_what_is_guaranteed(seed):
    diagram = some_diagram(seed)
    problem, scores, strategy = scored(diagram, ibound=1 + seed % 4, whole=WidthLimit(2 + seed % 3))
    earned = value_of(diagram, strategy)
    assert earned - 1e-9 <= exact_value(problem, scores) <= earned + 1e-13
    for ibound in (1, 2):
        assert Guarantee(problem, scores).relax(WidthLimit.of(ibound), Options())[0] <= earned + 1e-13
    assert Guarantee(problem, scores).relax(WidthLimit(), Options()) == (pytest.approx(earned, abs=1e-9), True)


@pytest.mark.parametrize("seed", range(0, 45, 3))
def test_with_room_for_the_belief_the_strategy_of_an_ordered_diagram_is_optimal(seed):
    diagram = some_diagram(seed)
    assert value_of(diagram, scored(diagram, ibound=30)[2]) == pytest.approx(reference.meu(diagram), abs=1e-9)


def test_simulated_beliefs_make_use_of_evidence_that_the_relaxation_had_no_room_for():
    hints = [uidjax.observable(f"Hint{i}", ["a", "b"], [[0.7, 0.3], [0.3, 0.7]], parents=["Coin"]) for i in range(3)]
    guess = uidjax.decision("Guess", ["a", "b"]), uidjax.utility("Right", np.eye(2), parents=["Coin", "Guess"])
    diagram = uidjax.Diagram([uidjax.chance("Coin", ["a", "b"], [0.5, 0.5]), *hints, *guess])
    majority_is_right = 0.7**3 + 3 * 0.7**2 * 0.3
    assert value_of(diagram, scored(diagram, ibound=1, plays=4096)[2]) == pytest.approx(majority_is_right)


def follower(exported):
    """Follows exported scores as the manual describes them."""
    moves = [move for stage in exported["stages"] for move in stage["moves"]]

    def choose(history):
        known = {name: exported["states"][name].index(state) for name, state in history.items()}
        position = {name: (state, len(exported["states"][name])) for name, state in known.items()}
        for move in moves:
            names, options = move["decisions"], move["options"]
            if known.keys() >= set(names):
                position[names[0]] = options.index([known[name] for name in names]), len(options)
                continue
            total = np.zeros(len(options))
            for score in move["scores"]:
                states, sizes = zip(*[position[name] for name in score["context"]]) if score["context"] else ((), ())
                total += np.reshape(score["table"], (*sizes, -1))[states]
            name, state = next(pair for pair in zip(names, options[total.argmax()]) if pair[0] not in known)
            return name, exported["states"][name][state]

    return choose


@pytest.mark.parametrize("diagram", [*map(some_diagram, range(8)), servers(2, 2)])
def test_exported_scores_are_the_same_strategy(diagram):
    strategy = scored(diagram, ibound=2)[2]
    exported = json.loads(json.dumps(strategy.scores_dict()))
    assert reference.value_of(diagram, follower(exported)) == pytest.approx(value_of(diagram, strategy), abs=1e-12)
    assert strategy.to_dict()["format"] == "uidjax-strategy-1"


def test_a_strategy_too_large_to_tabulate_still_answers_prints_and_exports():
    count = 30
    strategy = scored(voters(count), ibound=3)[2]
    for ayes, option in ((14, "no"), (16, "yes")):
        history = {f"X{i}": "yes" if i < ayes else "no" for i in range(count)}
        assert strategy.next(history).option == option
        assert follower(strategy.to_dict())(history) == ("Vote", option)
    assert "too large to print" in str(strategy)


def test_a_merged_block_keeps_to_its_rule_even_after_a_departure():
    diagram = servers(3, 1)
    problem, scores, strategy = scored(diagram, ibound=10)
    assert value_of(diagram, strategy) == pytest.approx(reference.meu(diagram))
    assert exact_value(problem, scores) == pytest.approx(reference.meu(diagram))
    for states in itertools.product(["no", "yes"], repeat=3):
        history = {f"S0_{i}": state for i, state in enumerate(states)}
        assert strategy.next({**history, "R0_0": "yes"}) == ("R0_1", "no", ())
