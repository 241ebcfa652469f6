import json
import random
from collections import Counter

import numpy as np
import pytest

import uidjax
from tests import reference
from tests.analysis.helpers import best_outcomes, cases, jittered
from uidjax import ModelError, analysis, chance, decision, utility
from uidjax.strategy import histories

OIL = uidjax.example("oil-wildcatter")


def test_options_match_brute_force_overall_and_in_each_case():
    seen_cases = 0
    for diagram, evidence in cases(45):
        result = analysis.options(diagram, evidence=evidence)
        expected = reference.option_values(diagram, evidence)
        assert {(o.decision, o.option): o.value for o in result.options} == pytest.approx(expected, abs=1e-9)
        if result.unseen:
            assert sum(case.probability for case in result.cases) == pytest.approx(1)
        by_decision = Counter()
        for seen, probability, options in [(c.seen, c.probability, c.options) for c in result.cases] or [
            ({}, 1, result.options)
        ]:
            expected = reference.option_values(diagram, {**evidence, **seen})
            assert {(o.decision, o.option): o.value for o in options} == pytest.approx(expected, abs=1e-9)
            assert all(o.is_best == (o.value > max(expected.values()) - 1e-11) for o in options)
            for name in result.decisions:
                by_decision[name] += probability * max(v for (d, _), v in expected.items() if d == name)
        assert result.decisions == pytest.approx(dict(by_decision), abs=1e-9)
        seen_cases += len(result.cases)
    assert seen_cases > 20


def test_shares_posteriors_and_risk_match_the_outcomes_of_the_strategy():
    for seed, (diagram, evidence) in enumerate(cases(60)):
        diagram = jittered(diagram, seed)
        outcomes = best_outcomes(diagram, uidjax.solve(diagram, evidence=evidence).strategy, evidence)

        for name, states in analysis.posteriors(diagram, evidence=evidence).probabilities.items():
            expected = {state: sum(p for p, world, _ in outcomes if world[name] == state) for state in states}
            assert states == pytest.approx(expected, abs=1e-9)

        shares = analysis.shares(diagram, evidence=evidence)
        assert sum(shares.shares.values()) == pytest.approx(shares.total)
        for name, share in shares.shares.items():
            node = diagram[name]
            axes, sign = ([name], -1) if node.kind == "decision" else (node.parents, 1)
            parts = [p * node.table[tuple(diagram[a].index(world[a]) for a in axes)] for p, world, _ in outcomes]
            assert share == pytest.approx(sign * sum(parts), abs=1e-9)

        profile, expected = analysis.risk_profile(diagram, evidence=evidence), Counter()
        for probability, _, total in outcomes:
            expected[round(total, 8)] += probability
        assert profile.is_exact
        assert profile.utilities == pytest.approx(sorted(expected), abs=1e-7)
        assert profile.probabilities == pytest.approx([expected[total] for total in sorted(expected)], abs=1e-9)


def test_the_risk_measures_of_a_known_lottery():
    lottery = uidjax.Diagram(
        [chance("Draw", ["a", "b", "c"], [0.02, 0.48, 0.5]), utility("Win", [-100, 0, 10], parents=["Draw"])]
    )
    profile = analysis.risk_profile(lottery, level=0.1)
    assert (profile.mean, profile.variance, profile.cvar) == pytest.approx((3, 241, -20))
    assert [profile.quantiles[level] for level in ("0.01", "0.1", "0.5", "0.75")] == [-100, 0, 0, 10]


def test_a_profile_that_does_not_fit_is_sampled_and_says_so(monkeypatch):
    diagram = uidjax.example("used-car")
    exact = analysis.risk_profile(diagram)
    monkeypatch.setattr(histories, "MOST_HISTORIES", 4)
    sampled = analysis.risk_profile(diagram)
    assert (sampled.is_exact, sampled.samples, sampled.utilities) == (False, 100_000, exact.utilities)
    assert sampled.probabilities == pytest.approx(exact.probabilities, abs=0.006)
    assert "Estimated from 100,000 samples" in str(sampled)


def test_a_long_chain_has_an_exact_profile():
    diagram = uidjax.example("maintenance-150")
    profile = analysis.risk_profile(diagram)
    assert profile.is_exact
    assert profile.mean == pytest.approx(uidjax.solve(diagram).meu)


def test_a_saved_strategy_is_valued_under_other_numbers():
    for seed, (diagram, evidence) in enumerate(cases(45)):
        planned = jittered(diagram, seed).with_tables(
            {
                node.name: np.random.default_rng(seed).normal(size=node.table.shape)
                for node in diagram
                if not node.states
            }
        )
        strategy = uidjax.solve(planned, evidence=evidence).strategy
        saved = json.loads(json.dumps(strategy.to_dict()))
        expected = sum(p * total for p, _, total in best_outcomes(diagram, strategy, evidence))
        assert analysis.evaluate(diagram, strategy=saved, evidence=evidence).value == pytest.approx(expected, abs=1e-9)


def test_a_strategy_is_valued_under_evidence_that_it_does_not_know():
    strategy = uidjax.solve(OIL).strategy
    assert analysis.evaluate(OIL, strategy=strategy, evidence={"Oil": "dry"}).value == pytest.approx(-10 - 0.4 * 70)
    history = {"Test": "yes", "Seismic": "diffuse", "Oil": "wet"}
    assert analysis.evaluate(OIL, strategy=strategy, evidence=history).value == pytest.approx(-10)


class Obedient(reference._Game):
    """The reference game, in which one decision draws its option from a policy."""

    def __init__(self, diagram, name, given, table):
        super().__init__(diagram)
        self.name, self.given, self.policy = name, given, table

    def move_values(self, worlds, history):
        values = super().move_values(worlds, history)
        if own := [values.pop(move) for move in list(values) if move[0] == self.name]:
            values[self.name, "drawn"] = self.policy[tuple(self.nodes[g].index(history[g]) for g in self.given)] @ own
        return values


def test_the_other_decisions_are_optimised_around_a_policy():
    for seed, (diagram, evidence) in enumerate(cases(90)):
        rng = np.random.default_rng(seed)
        node = random.Random(seed).choice([node for node in diagram.decisions if node.name not in evidence])
        given = list(node.parents)
        table = rng.dirichlet(np.ones(len(node.states)), [len(diagram[name].states) for name in given])
        table = table if seed % 2 else np.eye(len(node.states))[table.argmax(axis=-1)]
        game = Obedient(diagram, node.name, given, table)
        worlds = game.worlds(evidence)
        expected = game.best_play(worlds, evidence) / game.probability(worlds, evidence)
        policy = {node.name: {"given": given, "table": table}}
        assert analysis.evaluate(diagram, policy=policy, evidence=evidence).value == pytest.approx(expected, abs=1e-9)
        assert analysis.shares(diagram, policy=policy, evidence=evidence).total == pytest.approx(expected, abs=1e-9)
        assert analysis.risk_profile(diagram, policy=policy, evidence=evidence).mean == pytest.approx(
            expected, abs=1e-9
        )


def test_a_policy_that_reads_an_observation_waits_for_it():
    policy = {
        "TestA": "yes",
        "Buy": {"given": ["Look", "ResultA"], "choose": {"worn": "no", "*": {"positive": "yes", "*": "no"}}},
    }
    result = analysis.evaluate(uidjax.example("used-car"), policy=policy)
    assert result.value == pytest.approx(-40 + 0.6 * 0.8 * 0.9 * 600 - 0.4 * 0.25 * 0.4 * 900)


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"Oil": "dry"}, "'Oil', which is not a decision"),
        ({"Test": "yse"}, "Did you mean 'yes'"),
        ({"Test": [0.5, 0.2]}, "sum to 0.7"),
        ({"Test": [0, 0]}, "row of zeros"),
        ({"Test": {"yes": 1}}, "needs 'given'"),
        ({"Drill": {"given": ["Oil"], "choose": "no"}}, "reads 'Oil', which that decision does not know"),
        ({"Test": {"given": ["Seismic"], "choose": "no"}}, "comes after its decision"),
        ({"Drill": {"given": ["Seismic"], "choose": {"open": "no"}}}, "what to do if Seismic = closed"),
        ({"Drill": {"given": ["Seismic"], "choose": {"opne": "no", "*": "no"}}}, "Did you mean 'open'"),
    ],
)
def test_a_bad_policy_is_refused_with_the_reason(policy, words):
    with pytest.raises(ModelError, match=words):
        analysis.evaluate(OIL, policy=policy)


def test_a_strategy_for_another_diagram_is_refused():
    strategy = uidjax.solve(OIL).strategy
    with pytest.raises(ModelError, match="no node 'Test'"):
        analysis.evaluate(uidjax.example("used-car"), strategy=strategy)
    with pytest.raises(ModelError, match="never decides 'Sell'"):
        analysis.evaluate(OIL.with_nodes(decision("Sell", ["yes", "no"])), strategy=strategy)
    blind = OIL.with_changes("Drill", parents=["Test"]).with_changes("Seismic", kind="chance")
    with pytest.raises(ModelError, match="reads 'Seismic' before that is known"):
        analysis.evaluate(blind, strategy=strategy)
    with pytest.raises(ModelError, match="damaged"):
        analysis.evaluate(OIL, strategy={**strategy.to_dict(), "junctions": [{}]})
