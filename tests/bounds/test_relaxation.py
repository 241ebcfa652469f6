import math
import time

import numpy as np
import pytest

import uidjax
from benchmarks.models import factored_process
from tests import reference
from tests.bounds.helpers import first_rung, servers, some_diagram
from tests.diagrams import random_diagram
from uidjax.bounds.limits import Limits
from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.algebra import Relaxation, relaxed_plan
from uidjax.bounds.relaxation.guide import Guide
from uidjax.bounds.relaxation.ladder import RIVALS, VARIATIONS, Ladder
from uidjax.engine.runner import Runner
from uidjax.model.network import network_of, tables_of
from uidjax.plan import stages as route
from uidjax.plan.buckets import WidthLimit


@pytest.mark.parametrize("seed", range(60))
def test_any_shifts_bound_the_meu_and_a_large_ibound_reaches_it(seed):
    diagram, rng = some_diagram(seed), np.random.default_rng(seed)
    meu, network = reference.meu(diagram), network_of(diagram)
    for ibound in (1, 2, 3, 30):
        plan, inputs = relaxed_plan(network, ibound)
        (upper,) = Runner().run(plan, {**tables_of(diagram), **inputs})
        free = Relaxation(network, uidjax.sdag_of(diagram), WidthLimit.of(ibound), Guide(network), shifting="free")
        shifts = {key: rng.normal(size=shift.guess.size) for key, shift in free.potentials.shifts.items()}
        (shifted,) = Runner().run(free.plan(), {**tables_of(diagram), **free.potentials.inputs, **shifts})
        assert min(upper, shifted) >= meu - 1e-9
        wide = [step.cluster for step in plan.steps if len(step.cluster) > ibound + 1]
        assert all(any(span <= set(axes) for axes in network_of(diagram).axes) for span in wide)
    assert upper == pytest.approx(meu, abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_every_style_bounds_the_meu_with_or_without_the_sdag(seed):
    diagram = some_diagram(seed)
    problem, meu = Problem(diagram), reference.meu(diagram)
    for sdag in (route.stages(problem.original), problem.sdag(math.inf)):
        for style in (rival._replace(**VARIATIONS[seed % len(VARIATIONS)]) for rival in RIVALS):
            relaxation = Relaxation(problem.network, sdag, WidthLimit(2 + seed % 4), problem.guide, style=style)
            (upper,) = Runner().run(relaxation.plan(), {**problem.tables, **relaxation.potentials.inputs})
            assert problem.offset + upper >= meu - 1e-9


@pytest.mark.parametrize("seed", range(30))
def test_the_bound_less_the_expected_regrets_is_what_any_strategy_earns(seed):
    diagram = some_diagram(seed)
    problem = Problem(diagram)
    ladder, rung = first_rung(problem, ibound=1 + seed % 3)
    regrets, best = ladder.regrets(rung, math.inf), uidjax.solve(diagram).strategy
    earned = lost = 0
    for probability, states, total in reference.outcomes(diagram, lambda history: best.next(history)[:2]):
        at = [node.states and node.states.index(states[node.name]) for node in diagram.sorted_nodes]
        earned += probability * total
        lost += probability * sum(table.at(at) for table in regrets)
    assert all(table.values.min() >= 0 for table in regrets)
    assert rung.value - lost == pytest.approx(earned, abs=1e-9)


def test_descent_tightens_the_bound_and_keeps_it_valid():
    diagram = factored_process(5, 3)
    ladder = Ladder(Problem(diagram), route.stages(network_of(diagram)), Limits(3, None))
    untuned = min([*ladder.grow(math.inf), *ladder.vary(math.inf)])
    tuned = [value for value, _ in zip(ladder.tune(time.monotonic() + 60), range(8))]
    assert uidjax.solve(diagram).meu <= tuned[-1] < untuned - 0.01


@pytest.mark.parametrize(("penalty", "options"), [(100, [4, 4]), (0.05, [])])
def test_a_block_loses_only_the_joint_options_that_are_dominated(penalty, options):
    diagram = servers(3, 2, penalty=penalty)
    problem = Problem(diagram)
    assert [len(block.options) for block in problem.blocks] == options
    assert first_rung(problem, ibound=20)[1].value == pytest.approx(uidjax.solve(diagram).meu)


def test_a_penalty_is_not_held_against_an_option_that_a_later_reward_repays():
    both = uidjax.utility("Later", np.eye(8)[-1] * 1000, parents=["R0_0", "R0_1", "R1_0"])
    diagram = servers(3, 2).with_nodes(both)
    assert first_rung(Problem(diagram), ibound=20)[1].value == pytest.approx(uidjax.solve(diagram).meu)


@pytest.mark.parametrize("seed", range(12))
def test_descent_starts_on_an_sdag_whose_branches_share_their_guesses(seed):
    diagram = random_diagram(seed, observable=5, decisions=4, utilities=4)
    problem = Problem(diagram)
    ladder, _ = first_rung(problem, ibound=2, sdag=problem.sdag(math.inf))
    tuned = [value for value, _ in zip(ladder.tune(time.monotonic() + 600), range(1))]
    assert min([ladder.best().value, *tuned]) >= uidjax.solve(diagram).meu - 1e-9
