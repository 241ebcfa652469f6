import itertools
import math

import numpy as np
import pytest

import uidjax
from benchmarks.models import factored_process
from tests import reference
from tests.bounds.helpers import first_rung, lottery, scored, servers, some_diagram, value_of
from uidjax.bounds.limits import Clock, Limits
from uidjax.bounds.problem import Problem
from uidjax.bounds.sampled import sampling, tree
from uidjax.bounds.sampled.confidence import Tally
from uidjax.bounds.sampled.player import Player
from uidjax.bounds.sampled.script import Script
from uidjax.bounds.sampled.simulation import simulated
from uidjax.bounds.standing import Standing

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
        rng, tally, bounds = np.random.default_rng(seed), Tally(0.0), []
        for count in (5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560):
            tally.add(draw(rng, count).astype(float))
            bounds.append(tally.lower(risk=0.05))
        misses += max(bounds) > mean
        best.append(max(bounds))
    assert misses <= 0.05 * 200
    assert np.median(best) > 0


def test_batches_add_up_to_the_mean_and_deviation_of_all_samples():
    samples, tally = 1e8 + np.random.default_rng(0).random(1000), Tally(0.0)
    for batch in np.split(samples, [1, 10, 500]):
        tally.add(batch)
    assert (tally.mean - 1e8, tally.deviation) == pytest.approx((samples.mean() - 1e8, samples.std()), rel=1e-6)


def first(batches, count):
    return np.concatenate(list(itertools.islice(batches, count)))


def error_of(samples):
    return 4.5 * samples.std() / len(samples) ** 0.5 + 1e-9


@pytest.mark.parametrize("diagram", [*map(some_diagram, range(4)), servers(2, 2)])
def test_simulation_finds_the_value_of_the_strategy_and_repeats_with_its_seed(diagram):
    problem, scores, strategy = scored(diagram, ibound=2)
    totals, again, other = (first(simulated(problem, scores, 2**22, (seed,), math.inf), 3) for seed in (0, 0, 1))
    assert totals.mean() == pytest.approx(value_of(diagram, strategy), abs=error_of(totals))
    assert (totals == again).all()
    assert (totals != other).any()


def tree_values(problem, regrets, particles, shape_of):
    player = Player(Script(problem, regrets.tables), particles, 2**22)
    shape = shape_of(len(player.script.stages))
    return regrets.ceiling - first(tree.least_regrets(player, shape, (0,), math.inf), 6)


def sampler_of(problem, confidence=0.999, seed=0):
    standing = Standing(problem.floor, problem.ceiling, None, confidence, Clock())
    return sampling.Sampler(problem, Limits(None, 2**26), standing, seed)


@pytest.mark.parametrize("diagram", [factored_process(3, 2, 2), factored_process(3, 2), *map(some_diagram, (0, 3, 6))])
def test_any_tree_overestimates_the_meu_and_a_large_one_comes_close(diagram):
    problem, meu = Problem(diagram), uidjax.solve(diagram).meu
    ladder, rung = first_rung(problem, ibound=2)
    relaxed = sampling.Regrets(rung.value, ladder.regrets(rung, math.inf), True)
    for regrets in (relaxed, sampler_of(problem).shortfalls()):
        for width, beam in ((1, 1), (2, 3), (1, 100)):
            values = tree_values(problem, regrets, 64, lambda n, w=width, b=beam: tree.Shape((w,) * n, b))
            assert values.mean() + error_of(values) >= meu
            assert values.max() <= regrets.ceiling
        values = tree_values(problem, regrets, 64, lambda n: tree.Shape((8,) * n, 10**6))
        assert values.mean() == pytest.approx(meu, abs=error_of(values) + 0.02 * (problem.ceiling - problem.floor))


def test_the_tree_of_an_unordered_diagram_covers_every_order():
    diagram = uidjax.example("n-tests-3")
    problem = Problem(diagram)
    sampler = sampler_of(problem)
    for _ in itertools.islice(sampler.grow_trees([sampler.shortfalls()], sampler.standing.clock.at(3)), 5):
        pass
    assert uidjax.solve(diagram).meu <= sampler.standing.likely[1] < problem.ceiling


@pytest.mark.parametrize("prize", [-1e5, 1e5])
def test_the_sampled_interval_covers_rare_large_utilities_when_the_clock_cuts_it_short(prize, monkeypatch):
    """Most runs end before the rare event has come up once, so a normal approximation would miss in most."""
    monkeypatch.setattr(sampling, "COMPILE_SECONDS", 0)
    diagram = lottery(1e-6, prize)
    problem, scores, strategy = scored(diagram, ibound=10)
    meu, misses, narrowed = reference.meu(diagram), 0, 0
    for seed in range(30):
        sampler = sampler_of(problem, confidence=0.9, seed=seed)
        clock, seconds = sampler.standing.clock, 0.02 if seed else 2
        list(itertools.islice(sampler.simulate(scores, strategy, clock.at(seconds)), 50))
        list(itertools.islice(sampler.grow_trees([sampler.shortfalls()], clock.at(clock.seconds + 2 * seconds)), 5))
        lower, upper = sampler.standing.likely
        misses += not lower <= meu <= upper
        narrowed += upper - lower < (problem.ceiling - problem.floor) / 2
    assert misses <= 3
    assert narrowed


def test_the_risks_of_all_experiments_stay_within_the_confidence():
    standing = Standing(0, 1, None, 0.99, Clock())
    assert 0.0099 < sum(standing.risk(side) for side in ("lower", "upper") for _ in range(1000)) <= 0.01
