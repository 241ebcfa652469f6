"""Strategies read back, from this version and from the first, and followed at any size."""

import json
import math
from pathlib import Path

import jax
import numpy as np
import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import cases, jittered
from tests.bounds.helpers import scored, servers, some_diagram, value_of, voters
from tests.test_cli import answer
from tests.test_strategy import by_asking
from uidjax import ModelError, analysis
from uidjax.strategy import evaluation

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    ("model", "stored", "value"),
    [("used-car.json", "used-car.strategy.json", 214.76), ("vote.json", "vote.scores.json", 4.59375)],
)
def test_files_of_the_first_release_keep_their_values_and_are_written_back_whole(model, stored, value):
    assert answer("evaluate", RELEASED / model, "--strategy", RELEASED / stored)["value"] == pytest.approx(value)
    diagram, document = uidjax.load(RELEASED / model), json.loads((RELEASED / stored).read_text())
    strategy = uidjax.load_strategy(RELEASED / stored, diagram)
    assert value_of(diagram, strategy) == pytest.approx(value)
    assert (strategy.scores_dict() if "stages" in document else strategy.to_dict()) == document


def test_a_loaded_strategy_answers_prints_and_exports_as_the_original_does():
    for diagram, evidence in cases(40):
        original = uidjax.solve(diagram, evidence=evidence).strategy
        loaded = uidjax.load_strategy(json.loads(json.dumps(original.to_dict())), diagram, evidence=evidence)
        assert (loaded.to_dict(), loaded.rules(), loaded.tree()) == (
            original.to_dict(),
            original.rules(),
            original.tree(),
        )
        assert reference.value_of(diagram, by_asking(loaded), evidence) == pytest.approx(
            reference.meu(diagram, evidence)
        )


@pytest.mark.parametrize("diagram", [*map(some_diagram, range(16)), servers(2, 2), servers(3, 2)])
@pytest.mark.parametrize("is_network", [False, True])
def test_scores_are_evaluated_and_walked_under_other_numbers(diagram, is_network, monkeypatch):
    if is_network:
        monkeypatch.setattr(evaluation, "_Weighted", refuse)
    strategy = scored(diagram, ibound=3)[2]
    other, document = jittered(diagram, 0), json.loads(json.dumps(strategy.scores_dict()))
    outcomes = reference.outcomes(other, by_asking(strategy))
    expected = sum(probability * total for probability, _, total in outcomes)
    assert analysis.shares(other, strategy=document).total == pytest.approx(expected)
    assert analysis.risk_profile(other, strategy=strategy).mean == pytest.approx(expected)
    for name, states in analysis.posteriors(other, strategy=document).probabilities.items():
        assert states == pytest.approx({s: sum(p for p, world, _ in outcomes if world[name] == s) for s in states})


def refuse(*_):
    raise uidjax.TooLargeError


@pytest.mark.parametrize("made", [{"R0_0": "yes"}, {"R0_0": "no"}, {"R0_0": "yes", "R0_1": "yes", "R0_2": "no"}])
def test_scores_go_on_from_evidence_within_a_block_and_after_it(made):
    diagram = servers(3, 2)
    strategy, evidence = scored(diagram, ibound=4)[2], {"S0_0": "no", "S0_1": "no", "S0_2": "yes", **made}
    value = analysis.evaluate(diagram, strategy=strategy.scores_dict(), evidence=evidence).value
    assert value == pytest.approx(value_of(diagram, strategy, evidence))


@pytest.mark.parametrize("diagram", [uidjax.example("n-tests-3"), servers(3, 2), *map(some_diagram, range(2))])
def test_the_simulator_follows_tables_forks_scores_and_blocks(diagram):
    for strategy in (uidjax.solve(diagram).strategy, scored(diagram, ibound=3)[2]):
        exact = analysis.risk_profile(diagram, strategy=strategy)
        sampled = analysis.risk_profile(diagram, strategy=strategy, samples=20_000)
        assert sampled.mean == pytest.approx(exact.mean, abs=4.5 * exact.deviation / 20_000**0.5 + 1e-9)
        assert abs(np.subtract.outer(sampled.utilities, exact.utilities)).min(axis=1).max() < 1e-9


def test_a_strategy_too_large_for_tables_serves_the_analyses_and_compile():
    count, diagram = 21, voters(21)
    strategy = scored(diagram, ibound=3)[2]
    majority = sum(math.comb(count, ayes) * max(ayes, count - ayes) for ayes in range(count + 1)) / 2**count
    assert strategy.to_dict()["format"] == "uidjax-scores-1"
    assert analysis.evaluate(diagram, strategy=strategy.to_dict()).value == pytest.approx(majority)
    assert analysis.posteriors(diagram, nodes=["Vote"], strategy=strategy).probabilities["Vote"]["yes"] == 0.5
    assert analysis.risk_profile(diagram, strategy=strategy).mean == pytest.approx(majority, abs=0.03)
    with jax.enable_x64(True):
        assert uidjax.compile(diagram, strategy=strategy)(diagram.tables) == pytest.approx(majority)


def test_a_policy_for_every_decision_is_valued_although_the_meu_is_out_of_reach():
    policy = {"Vote": {"given": ["X0"], "choose": {"no": "no", "yes": "yes"}}}
    result = analysis.evaluate(voters(70), policy=policy)
    assert (result.value, result.meu, result.loss) == (35.5, None, None)
    assert "out of reach" in str(result)
    stored = uidjax.solve(voters(1)).strategy.to_dict()
    assert analysis.evaluate(voters(70), strategy=stored).value == 35.5


def test_an_imposed_decision_keeps_its_own_name_among_the_others():
    assert analysis.evaluate(uidjax.example("oil-wildcatter"), policy={"Test": "no"}).strategy.splitlines() == [
        "Test = by its policy",
        "Drill = yes",
    ]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("used-car.strategy.json", '"choice": [0, 1]', '"choice": [0, -1]'),
        ("used-car.strategy.json", '"choice": [0, 1]', '"choice": [0, 0.5]'),
        ("used-car.strategy.json", '"choice": [0, 1]', '"choice": [0]'),
        ("used-car.strategy.json", '"then": 4', '"then": 0'),
        ("vote.scores.json", "[[0], [1]]", "[[0], [2]]"),
        ("vote.scores.json", '["X6"], "table": [0, ', '["X6"], "table": ['),
    ],
)
def test_a_damaged_file_is_refused(file, old, new):
    document = json.loads((RELEASED / file).read_text().replace(old, new))
    with pytest.raises(ModelError, match="damaged"):
        uidjax.load_strategy(document, uidjax.load(RELEASED / f"{file.split('.')[0]}.json"))
