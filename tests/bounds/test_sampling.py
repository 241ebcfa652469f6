import itertools

import numpy as np
import pytest

import uidjax
from benchmarks.models import factored_process
from tests import reference
from tests.bounds.helpers import lottery, problem_of, relaxed, scored, servers, some_diagram, value_of
from uidjax.bounds.incumbent import Incumbent
from uidjax.bounds.sampling.confidence import ConfidenceSequence
from uidjax.bounds.sampling.regrets import Regrets, rollout_of, shortfalls
from uidjax.bounds.sampling.trees import TreeShape, least_regrets
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.bounds.schedule.sampler import Sampler
from uidjax.options import Options
from uidjax.strategy.policy import score_policies
from uidjax.strategy.simulation import Simulation
from uidjax.strategy.simulator import Simulator

DISTRIBUTIONS = {
    "even coin": (lambda rng, n: rng.random(n) < 0.5, 0.5),
    "rare fall to the floor": (lambda rng, n: 1000.0 * (rng.random(n) > 0.002) + rng.random(n), 998.5),
    "rare jackpot": (lambda rng, n: 1e4 * (rng.random(n) < 0.001) + rng.random(n), 10.5),
    "heavy tail": (lambda rng, n: rng.pareto(1.5, n), 2.0),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_confidence_holds_even_if_sampling_stops_at_the_worst_moment(name):
    draw, mean = DISTRIBUTIONS[name]
    misses, best = 0, []
    for seed in range(200):
        rng, sequence, bounds = np.random.default_rng(seed), ConfidenceSequence(0.0), []
        for count in (5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560):
            sequence.add(draw(rng, count).astype(float))
            bounds.append(sequence.lower(risk=0.05))
        misses += max(bounds) > mean
        best.append(max(bounds))
    assert misses <= 0.05 * 200
    assert np.median(best) > 0


def test_batches_add_up_to_the_mean_and_deviation_of_all_samples():
    samples, sequence = 1e8 + np.random.default_rng(0).random(1000), ConfidenceSequence(0.0)
    for batch in np.split(samples, [1, 10, 500]):
        sequence.add(batch)
    assert (sequence.mean - 1e8, sequence.deviation) == pytest.approx((samples.mean() - 1e8, samples.std()), rel=1e-6)


def error_of(samples):
    return 4.5 * samples.std() / len(samples) ** 0.5 + 1e-9


@pytest.mark.parametrize("diagram", [*map(some_diagram, range(4)), servers(2, 2)])
def test_simulation_finds_the_value_of_the_strategy_and_repeats_with_its_seed(diagram):
    problem, scores, strategy = scored(diagram, ibound=2)
    policies = score_policies(problem.path, problem.network.sizes, scores)
    simulation = Simulation(problem.network, problem.tables, problem.path, policies, 2**22)
    totals, again, other = (problem.offset + simulation.play(np.random.default_rng(seed), 25_000) for seed in (0, 0, 1))
    assert totals.mean() == pytest.approx(value_of(diagram, strategy), abs=error_of(totals))
    assert (totals == again).all()
    assert (totals != other).any()


def tree_values(problem, regrets, particles, shape_of):
    simulator, rng = Simulator(rollout_of(problem, regrets.tables), particles, 2**22), np.random.default_rng(0)
    shape = shape_of(len(simulator.rollout.stages))
    return regrets.ceiling - np.concatenate([least_regrets(simulator, shape, lambda: None, rng) for _ in range(6)])


def sampler_of(problem, confidence=0.999, seed=0):
    incumbent = Incumbent(problem.floor, problem.ceiling, None, confidence)
    return Sampler(problem, Options(memory=2**26, seed=seed), incumbent), incumbent


@pytest.mark.parametrize("diagram", [factored_process(3, 2, 2), factored_process(3, 2), *map(some_diagram, (0, 3, 6))])
def test_any_tree_overestimates_the_meu_and_a_large_one_comes_close(diagram):
    problem, meu = problem_of(diagram), uidjax.solve(diagram).meu
    relaxation = relaxed(problem, ibound=2)
    for regrets in (Regrets(relaxation.bound.evaluate(Options()), relaxation.regrets(Options())), shortfalls(problem)):
        for width, beam in ((1, 1), (2, 3), (1, 100)):
            values = tree_values(problem, regrets, 64, lambda n, w=width, b=beam: TreeShape((w,) * n, b))
            assert values.mean() + error_of(values) >= meu
            assert values.max() <= regrets.ceiling
        values = tree_values(problem, regrets, 64, lambda n: TreeShape((8,) * n, 10**6))
        assert values.mean() == pytest.approx(meu, abs=error_of(values) + 0.02 * (problem.ceiling - problem.floor))


def test_the_tree_of_an_unordered_diagram_covers_every_order():
    diagram = uidjax.example("n-tests-3")
    problem = problem_of(diagram)
    sampler, incumbent = sampler_of(problem)
    list(itertools.islice(sampler.grow_trees(None, Deadline(Clock(), 3)), 5))
    assert uidjax.solve(diagram).meu <= incumbent.likely[1] < problem.ceiling


@pytest.mark.parametrize("prize", [-1e5, 1e5])
def test_the_sampled_interval_covers_rare_large_utilities_when_the_clock_cuts_it_short(prize, monkeypatch):
    """Most runs end before the rare event has come up once, so a normal approximation would miss in most."""
    monkeypatch.setattr("uidjax.bounds.schedule.sampler.COMPILE_SECONDS", 0)
    diagram = lottery(1e-6, prize)
    problem, scores, strategy = scored(diagram, ibound=10)
    meu, misses, narrowed = reference.meu(diagram), 0, 0
    for seed in range(30):
        sampler, incumbent = sampler_of(problem, confidence=0.9, seed=seed)
        list(sampler.simulate(scores, strategy, Deadline(Clock(), 0.1)))
        list(sampler.grow_trees(None, Deadline(Clock(), 0.2)))
        lower, upper = incumbent.likely
        misses += not lower <= meu <= upper
        narrowed += upper - lower < (problem.ceiling - problem.floor) / 2
    assert misses <= 3
    assert narrowed


def test_the_risks_of_all_experiments_stay_within_the_confidence():
    incumbent = Incumbent(0, 1, None, 0.99)
    assert 0.0099 < sum(incumbent.risk(side) for side in ("lower", "upper") for _ in range(1000)) <= 0.01
