import math
from itertools import islice

import numpy as np
import pytest

import uidjax
from benchmarks.models import factored_process
from tests import reference
from tests.bounds.helpers import problem_of, relaxed, servers, some_diagram
from tests.diagrams import random_diagram
from tests.helpers import evaluate
from uidjax.bounds.relaxation.algebra import Relaxation, relaxed_plan
from uidjax.bounds.relaxation.bounding import relax
from uidjax.bounds.relaxation.guide import Guide
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.bounds.schedule.relaxations import FIRST_STYLES, VARIATIONS, Relaxations
from uidjax.model.network import network_of, tables_of
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit

OPTIONS = Options()


@pytest.mark.parametrize("seed", range(60))
def test_any_shifts_bound_the_meu_and_a_large_ibound_reaches_it(seed):
    diagram, rng = some_diagram(seed), np.random.default_rng(seed)
    meu, network = reference.meu(diagram), network_of(diagram)
    for ibound in (1, 2, 3, 30):
        plan, inputs = relaxed_plan(network, ibound)
        (upper,) = evaluate(plan, {**tables_of(diagram), **inputs})
        free = Relaxation(network, uidjax.sdag_of(diagram), WidthLimit.of(ibound), Guide(network), shifting="free")
        shifts = {key: rng.normal(size=shift.guess.size) for key, shift in free.potentials.shifts.items()}
        (shifted,) = evaluate(free.plan(), {**tables_of(diagram), **free.potentials.inputs, **shifts})
        assert min(upper, shifted) >= meu - 1e-9
        wide = [step.cluster for step in plan.steps if len(step.cluster) > ibound + 1]
        assert all(any(span <= set(axes) for axes in network_of(diagram).axes) for span in wide)
    assert upper == pytest.approx(meu, abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_every_style_bounds_the_meu_with_or_without_the_sdag(seed):
    diagram = some_diagram(seed)
    problem, meu = problem_of(diagram), reference.meu(diagram)
    for sdag in (problem.stages, problem.sdag):
        for style in (first._replace(**VARIATIONS[seed % len(VARIATIONS)]) for first in FIRST_STYLES):
            assert relax(problem, sdag, WidthLimit(2 + seed % 4), style).bound.evaluate(OPTIONS) >= meu - 1e-12


@pytest.mark.parametrize("seed", range(30))
def test_the_bound_less_the_expected_regrets_is_what_any_strategy_earns(seed):
    diagram = some_diagram(seed)
    problem = problem_of(diagram)
    relaxation = relaxed(problem, ibound=1 + seed % 3)
    regrets, best = relaxation.regrets(OPTIONS), uidjax.solve(diagram).strategy
    earned = lost = 0
    for probability, states, total in reference.outcomes(diagram, lambda history: best.next(history)[:2]):
        at = [node.states and node.states.index(states[node.name]) for node in diagram.sorted_nodes]
        earned += probability * total
        lost += probability * sum(table.at(at) for table in regrets)
    assert all(table.values.min() >= 0 for table in regrets)
    assert relaxation.bound.evaluate(OPTIONS) - lost == pytest.approx(earned, abs=1e-9)


def test_descent_tightens_the_bound_and_keeps_it_valid():
    diagram = factored_process(5, 3)
    problem, never = problem_of(diagram), Deadline(Clock(), math.inf)
    relaxations = Relaxations(problem, problem.stages, Options(ibound=3))
    untuned = min([*relaxations.grow(never), *relaxations.vary(never)])
    tuned = list(islice(relaxations.tune(never), 8))
    assert uidjax.solve(diagram).meu <= tuned[-1] < untuned - 0.01


@pytest.mark.parametrize(("penalty", "options"), [(100, [4, 4]), (0.05, [])])
def test_a_block_loses_only_the_joint_options_that_are_dominated(penalty, options):
    diagram = servers(3, 2, penalty=penalty)
    problem = problem_of(diagram)
    assert [len(block.options) for block in problem.blocks] == options
    assert relaxed(problem, ibound=20).bound.evaluate(OPTIONS) == pytest.approx(uidjax.solve(diagram).meu)


def test_a_penalty_is_not_held_against_an_option_that_a_later_reward_repays():
    both = uidjax.utility("Later", np.eye(8)[-1] * 1000, parents=["R0_0", "R0_1", "R1_0"])
    diagram = servers(3, 2).with_nodes(both)
    assert relaxed(problem_of(diagram), ibound=20).bound.evaluate(OPTIONS) == pytest.approx(uidjax.solve(diagram).meu)


def test_descent_starts_from_the_guesses_on_an_sdag_whose_branches_share_them():
    started = alike = 0
    for seed in range(30):
        diagram = random_diagram(seed, observable=5, decisions=4, utilities=4)
        problem = problem_of(diagram)
        matched = relaxed(problem, ibound=1, sdag=problem.sdag)
        free = matched.with_free_shifts(OPTIONS, lambda: None).bound
        if not problem.sdag.is_path and free.rates:
            # With shifts of their own, branches share less, so the start can differ.
            alike += (first := free.evaluate(OPTIONS)) == pytest.approx(matched.bound.evaluate(OPTIONS))
            tuned = next(free.descend(OPTIONS))[0] if started < 3 else first
            assert first + 1e-9 >= tuned >= reference.meu(diagram) - 1e-12
            started += 1
    assert (started >= 8, alike >= 3) == (True, True)
