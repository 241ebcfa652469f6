import dataclasses
import math

import numpy as np
import pytest

from tests import reference
from uidjax import Diagram, Parameter, chance, decision, utility

YES_NO = ["yes", "no"]


def near(value, rel=1e-9):
    return pytest.approx(value, rel=rel, abs=1e-9)


def clinic(**changes):
    """One optional test and three therapies."""
    parameters = {
        "prevalence": Parameter(0.14, (0.02, 0.4), "beta(14, 86)", source="Registry <2020>"),
        "sensitivity": Parameter(0.9, (0.7, 0.99), "beta(45, 5)"),
        "drug": Parameter(20_000, distribution="gamma(mean=20000, sd=4000)", unit="EUR"),
        "unused": 3,
    }
    life = {"ill": {"none": 1.2, "drug": 4, "surgery": 6.5}, "well": [10, 9.9, 9.3]}
    nodes = [
        chance("Health", ["ill", "well"], ["prevalence", "rest"]),
        decision("Test", YES_NO, cost=[150, 0]),
        chance(
            "Result",
            ["+", "-"],
            [["sensitivity", "rest"], [0.07, 0.93]],
            parents=["Health"],
            revealed_by={"Test": "yes"},
        ),
        decision("Therapy", ["none", "drug", "surgery"], cost=[0, "drug", 70_000]),
        utility("Life", life, parents=["Health", "Therapy"], criterion="effect"),
    ]
    criteria = {"cost": {"unit": "EUR"}, "effect": {"weight": 30_000, "unit": "QALY"}}
    return Diagram(nodes, parameters=parameters, criteria=criteria).with_parameters(changes)


def clinic_strategies(prevalence=0.14, sensitivity=0.9, drug=20_000):
    """Each whole strategy's cost and effect, by hand. The key is the therapy, or that for each result."""
    therapies = {"none": (0, 1.2, 10), "drug": (drug, 4, 9.9), "surgery": (70_000, 6.5, 9.3)}

    def part(therapy, ill, well):
        cost, if_ill, if_well = therapies[therapy]
        return np.array([cost * (ill + well), ill * if_ill + well * if_well])

    ill, well = prevalence, 1 - prevalence
    found = {(name,): part(name, ill, well) for name in therapies}
    for a in therapies:
        for b in therapies:
            found[a, b] = part(a, ill * sensitivity, well * 0.07) + part(b, ill * (1 - sensitivity), well * 0.93)
            found[a, b][0] += 150
    return found


def net_benefits(wtp=30_000, **values):
    return {key: wtp * effect - cost for key, (cost, effect) in clinic_strategies(**values).items()}


def bet(payoff, **parameters):
    return Diagram([decision("Bet", YES_NO), utility("Gain", [payoff, 0], parents=["Bet"])], parameters=parameters)


def certain_equivalent(diagram, tolerance, evidence=None):
    """The reference solver, with each world's total turned into its exponential utility."""
    game, history = reference._Game(diagram), dict(evidence or {})
    worlds = [world._replace(utility=-math.exp(-world.utility / tolerance)) for world in game.worlds(history)]
    return -tolerance * math.log(-game.best_play(worlds, history) / game.probability(worlds, history))


def with_two_criteria(diagram):
    nodes = [
        dataclasses.replace(node, criterion="cost" if node.name == "U1" else "effect")
        if node.kind == "utility"
        else node
        for node in diagram
    ]
    return Diagram(nodes, criteria={"cost": {}, "effect": {}})
