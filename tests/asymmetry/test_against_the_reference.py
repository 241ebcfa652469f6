"""Revelation, constraints and tables of states, through every method."""

import math
import pickle
import random
from collections import Counter
from functools import partial

import jax
import numpy as np
import pytest

import uidjax
from tests import reference
from tests.asymmetry.helpers import exported, feasible, follower, near, seeds, solved_or_refused
from tests.diagrams import asymmetric_diagram, optional_actions
from uidjax import analysis
from uidjax.strategy.tree import Act, See

FAMILIES = {
    "unordered": asymmetric_diagram,
    "ordered": partial(asymmetric_diagram, ordered=True),
    "actions": optional_actions,
}
TABLES = {
    "one chunk": optional_actions,
    "many chunks": optional_actions,
    "two groups": partial(optional_actions, count=4, in_pairs=True),
}


@pytest.fixture(params=[*FAMILIES, *TABLES])
def make(request, monkeypatch):
    """`TABLES` are solved as tables of states, although their actions are few."""
    if request.param in TABLES:
        monkeypatch.setattr("uidjax.lowering.optional.FEWEST_DECISIONS", 2)
        monkeypatch.setattr("uidjax.planning.BRANCH_TRAFFIC", math.inf)
    if request.param in ("many chunks", "two groups"):
        monkeypatch.setattr("uidjax.lowering.optional.STEP_TRAFFIC", -(10**6))
    return (FAMILIES | TABLES)[request.param]


@seeds(16)
def test_the_meu_is_right_and_the_strategy_earns_it(make, seed):
    if found := solved_or_refused(diagram := make(seed)):
        solution, truth = found
        assert solution.meu == near(truth)
        assert uidjax.solve(diagram, method="sc", block_size=8).meu == near(truth)
        assert reference.value_of(diagram, follower(solution.strategy)) == near(truth)
        assert abs(truth) - 1e-9 <= solution.expected.magnitude < math.inf


@seeds(4)
def test_policies_on_demand_and_after_pickling_earn_it_too(make, seed, monkeypatch):
    monkeypatch.setattr("uidjax.strategy.exact.EAGER_ENTRIES", 0)
    diagram, truth = feasible(make, seed)
    strategy = uidjax.solve(diagram).strategy
    for each in (strategy, pickle.loads(pickle.dumps(strategy))):
        assert reference.value_of(diagram, follower(each)) == near(truth)


@seeds(5)
def test_after_any_history_the_move_and_its_ties_are_best(make, seed):
    (diagram, _), rng, histories = feasible(make, seed), random.Random(seed), []
    game, strategy = reference._Game(diagram), uidjax.solve(diagram).strategy

    def at_random(history):
        histories.append(history)
        return (decision := rng.choice(game.next_decisions(history))), rng.choice(diagram[decision].states)

    reference.outcomes(diagram, at_random)
    for history in rng.sample(histories, min(len(histories), 5)):
        values = reference.option_values(diagram, history)
        if max(values.values()) > -math.inf:
            move = strategy.next(history)
            assert [values[each] for each in (move[:2], *move.ties)] == near(
                [max(values.values())] * (1 + len(move.ties))
            )
            found = {
                (each.decision, each.option): each.value for each in analysis.options(diagram, evidence=history).options
            }
            assert found == {key: None if value == -math.inf else near(value) for key, value in values.items()}


@seeds(6)
def test_an_exported_strategy_has_the_value_and_the_outcomes_that_the_reference_finds(make, seed):
    diagram, truth = feasible(make, seed)
    document = exported(uidjax.solve(diagram).strategy)
    outcomes = reference.outcomes(diagram, follower(uidjax.load_strategy(document, diagram)))
    assert sum(p * utility for p, _, utility in outcomes) == near(truth)
    assert analysis.evaluate(diagram, strategy=document).value == near(truth)
    assert analysis.shares(diagram, strategy=document).total == near(truth)
    risk = analysis.risk_profile(diagram, strategy=document)
    assert risk.variance == near(sum(p * (utility - truth) ** 2 for p, _, utility in outcomes))
    for name, shares in analysis.posteriors(diagram, strategy=document).probabilities.items():
        assert shares == near({state: sum(p for p, own, _ in outcomes if own[name] == state) for state in shares})


@seeds(2)
def test_simulation_agrees(make, seed):
    diagram, truth = feasible(make, seed)
    risk = analysis.risk_profile(diagram, samples=8000)
    assert abs(risk.mean - truth) <= 4.5 * risk.deviation / math.sqrt(8000) + 1e-9


@seeds(6)
def test_a_tree_has_the_probabilities_and_values_of_its_cases(make, seed):
    diagram, _ = feasible(make, seed)
    strategy = uidjax.solve(diagram).strategy
    outcomes = reference.outcomes(diagram, follower(strategy))

    def check(tree, outcomes):
        while isinstance(tree, Act):
            assert {states[tree.decision] for _, states, _ in outcomes} == {tree.options[0]}
            tree = tree.then
        if isinstance(tree, See) and not any("not seen" in states for states, _ in tree.cases):
            for (states, then), probability, value in zip(tree.cases, tree.probabilities, tree.values, strict=True):
                own = [outcome for outcome in outcomes if outcome[1][tree.variable] in states]
                mass = sum(p for p, _, _ in own)
                assert probability == near(mass / sum(p for p, _, _ in outcomes))
                assert value == near(sum(p * utility for p, _, utility in own) / mass)
                check(then, own)

    for tree in (strategy.tree(), strategy.advice(), strategy.advice(depth=1)):
        check(tree, outcomes)
    assert "as shown by" not in str(strategy) + strategy.rules()


@seeds(3)
def test_bounds_hold_the_meu_and_their_strategy_earns_the_lower_one(make, seed, no_sampling):
    diagram, truth = feasible(make, seed)
    for method in ("auto", "mcdag"):
        bounds = uidjax.bound(diagram, method, ibound=1, time=0.05 if method == "auto" else None)
        assert bounds.lower - 1e-9 <= truth <= bounds.upper + 1e-9
        if bounds.lower > -math.inf:
            assert reference.value_of(diagram, follower(bounds.certain_strategy)) >= bounds.lower - 1e-9


@seeds(2)
def test_variants_and_gradients_agree_with_solving_afresh(make, seed):
    diagram, truth = feasible(make, seed)
    for bar in analysis.tornado(diagram, top=3, spread=0.5).bars:
        parameter = analysis.parameters.parameter_named(diagram, bar.parameter)
        changed = diagram.with_tables({parameter.key: parameter.at(np.array([bar.high]))[0]})
        assert bar.meu_at_high == near(reference.meu(changed))
    first = analysis.sensitivity(diagram).slopes[0]
    sweep = analysis.sweep(diagram, first.parameter, points=3)
    parameter = analysis.parameters.parameter_named(diagram, first.parameter)
    for at, meu in list(zip(sweep.values, sweep.meus))[:3]:
        changed = diagram.with_tables({parameter.key: parameter.at(np.array([at]))[0]})
        assert meu == pytest.approx(reference.meu(changed), rel=1e-7, abs=1e-7)
    assert analysis.uncertainty(diagram, samples=4, concentration=1e9, spread=0).mean == pytest.approx(truth, abs=0.01)


@seeds(1)
def test_a_compiled_function_has_the_value_and_the_gradient(make, seed):
    diagram, truth = feasible(make, seed + 7)
    with jax.enable_x64(True):
        value, gradient = jax.value_and_grad(uidjax.compile(diagram, fix_zeros=True))(diagram.tables)
        assert uidjax.compile(diagram, strategy=uidjax.solve(diagram).strategy)(diagram) == near(truth)
        assert uidjax.compile(diagram, ibound=2)() >= truth - 1e-9
    # The MEU is homogeneous in the amounts, so Euler's theorem checks all their derivatives at once.
    amounts = [np.vdot(gradient[n.name], np.nan_to_num(n.table, neginf=0)) for n in diagram if n.is_reward]
    assert (value, sum(amounts)) == (near(truth), near(truth))


@seeds(10)
def test_declines_come_after_the_last_action(make, seed):
    diagram, _ = feasible(make, seed)
    names = Counter(
        parent for node in diagram if node.name in ("Joint", "Act1", "Act2", "Act3") for parent in node.parents
    )
    optional = [n.name for n in diagram.decisions if "no" in n.states and not names[n.name]]
    optional = [a for a in optional if (r := diagram[f"Result{a[3:]}"]).revealed_by or "not done" in r.states]
    strategy = uidjax.solve(diagram).strategy

    def choose(history):
        decision, option, _ = strategy.next(history)
        if decision in optional and option != "no":
            assert "no" not in map(history.get, optional)
        return decision, option

    reference.outcomes(diagram, choose)
