"""Small diagrams and shortcuts that the tests of the intervals share."""

import itertools

import numpy as np

from tests import reference
from tests.diagrams import random_diagram
from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.bounding import relax
from uidjax.bounds.relaxation.potentials import Style
from uidjax.bounds.scores import fit_scores
from uidjax.lowering import lower
from uidjax.model import Diagram, chance, decision, observable, utility
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.strategy import Strategy
from uidjax.strategy.policy import score_policies

YES_NO = ["no", "yes"]


def some_diagram(seed):
    return random_diagram(seed, chance=3, observable=3, ordered=seed % 3 == 0)


def problem_of(diagram):
    return Problem(lower(diagram, Options()))


def relaxed(problem, ibound, sdag=None):
    return relax(problem, sdag or problem.stages, WidthLimit.of(ibound, 2**10), Style())


def scored(diagram, ibound, whole=None, plays=256):
    """The problem, scores fitted to its relaxation, and the strategy that goes by them."""
    problem = problem_of(diagram)
    q_tables = relaxed(problem, ibound, problem.path).q_tables(Options())
    scores = fit_scores(problem, q_tables, plays, np.random.default_rng(0), whole)
    policies = score_policies(problem.path, problem.model.network.sizes, scores, problem.blocks)
    return problem, scores, Strategy.of(problem.model, problem.path, policies, Options(), resume=None)


def voters(count):
    """A decision that should follow the majority of many observations."""
    nodes = [decision("Vote", YES_NO)]
    for i in range(count):
        nodes += [observable(f"X{i}", YES_NO, [0.5, 0.5]), utility(f"U{i}", np.eye(2), parents=[f"X{i}", "Vote"])]
    return Diagram(nodes)


def value_of(diagram, strategy, evidence=None):
    """By brute force. The strategy is shown nothing but what is known, and raises an error if it needs more."""
    return reference.value_of(diagram, lambda history: strategy.next(history)[:2], evidence)


def servers(count, stages, *, penalty=100.0, seed=0):
    """Servers that drag each other down. Restarting several at once costs `penalty`, by way of a hidden counter."""
    rng = np.random.default_rng(seed)
    nodes = [chance(f"S0_{i}", YES_NO, [0.4, 0.6]) for i in range(count)]
    earlier = [node.name for node in nodes]
    for t in range(stages):
        block = [f"R{t}_{i}" for i in range(count)]
        nodes += [decision(name, YES_NO, cost=[0, 0.1], parents=earlier) for name in block]
        counts = [np.eye(3)[min(2, sum(options))] for options in itertools.product([0, 1], repeat=count)]
        nodes.append(chance(f"N{t}", ["none", "one", "more"], np.ravel(counts), parents=block))
        nodes.append(utility(f"Rule{t}", [0, 0, -penalty], parents=[f"N{t}"]))
        for i in range(count):
            up = np.stack([np.sort(rng.random(4)), np.ones(4)])
            parents = [block[i], f"S{t}_{i}", f"S{t}_{(i + 1) % count}"]
            nodes.append(chance(f"S{t + 1}_{i}", YES_NO, np.stack([1 - up, up], -1).ravel(), parents=parents))
            nodes.append(utility(f"Up{t}_{i}", [0, 1], parents=[f"S{t + 1}_{i}"]))
        earlier = [*block, *(f"S{t + 1}_{i}" for i in range(count))]
    return Diagram(nodes)


def lottery(chance_of_it, prize):
    """An everyday guess after a hint, in which one option also risks a rare, large gain or loss."""
    return Diagram(
        [
            chance("Coin", YES_NO, [0.5, 0.5]),
            observable("Hint", YES_NO, [[0.8, 0.2], [0.2, 0.8]], parents=["Coin"]),
            decision("Guess", YES_NO),
            utility("Right", [[1, 0], [0, 1]], parents=["Coin", "Guess"]),
            chance("Rare", YES_NO, [[1 - chance_of_it, chance_of_it]] * 2, parents=["Guess"]),
            utility("Windfall", [0, prize], parents=["Rare"]),
        ]
    )
