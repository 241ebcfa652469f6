"""Brute-force answers for the analyses, built on the reference solver alone."""

import random

import numpy as np

from tests import reference
from tests.diagrams import random_diagram


def small_diagram(seed):
    return random_diagram(seed, chance=2, observable=3, decisions=2 + seed % 2, utilities=2)


def some_evidence(diagram, seed, *, decisions=True):
    """Findings from one possible world, hidden ones among them, and at times a first decision with what it shows."""
    rng, world, evidence = random.Random(seed), {}, {}
    for node in diagram.sorted_nodes:
        if node.kind == "utility" or not all(parent in world for parent in node.parents):
            continue
        if node.kind == "decision":
            if decisions and all(p in evidence for p in node.parents) and rng.random() < 0.3:
                evidence[node.name] = world[node.name] = rng.choice(node.states)
                decisions = False
            continue
        row = node.table[tuple(diagram[parent].index(world[parent]) for parent in node.parents)]
        (world[node.name],) = rng.choices(node.states, row)
        if rng.random() < (0.6 if node.parents else 0.15):
            evidence[node.name] = world[node.name]
    return evidence


def cases(count):
    """Seeds, each with a diagram and, two times in three, evidence."""
    for seed in range(count):
        diagram = small_diagram(seed)
        yield diagram, some_evidence(diagram, seed) if seed % 3 else {}


def best_outcomes(diagram, strategy, evidence):
    return reference.outcomes(diagram, lambda history: strategy.next(history)[:2], evidence)


def with_entry(diagram, name, entry, value):
    """One entry changed, and the rest of its row of probabilities scaled to match."""
    node = diagram[name]
    table = node.table.ravel().copy()
    if node.is_random:
        row = table.reshape(-1, len(node.states))[entry // len(node.states)]
        row[entry % len(row)] = 0
        if not row.any():
            row[np.arange(len(row)) != entry % len(row)] = 1
        row *= (1 - value) / row.sum()
    table[entry] = value
    return diagram.with_tables({name: table})


def entries(diagram):
    """Each parameter's label, with its node's name and its position."""
    found = {}
    for node in diagram:
        parents = () if node.kind == "decision" else node.parents
        for entry, index in enumerate(np.ndindex(*node.table.shape)):
            head = f"{node.name}={node.states[index[-1]]}" if node.states else node.name
            case = ", ".join(f"{parent}={diagram[parent].states[at]}" for parent, at in zip(parents, index))
            if not (node.is_random and len(node.states) == 1):
                found[f"{head} | {case}" if case else head] = node.name, entry
    return found


def jittered(diagram, seed):
    """The same structure with no ties between options, and the same zeros."""
    rng, tables = np.random.default_rng(seed), {}
    for node in diagram:
        if node.is_random:
            rows = node.table * rng.uniform(0.7, 1.3, node.table.shape)
            tables[node.name] = rows / rows.sum(axis=-1, keepdims=True)
        else:
            tables[node.name] = node.table + rng.uniform(-0.3, 0.3, node.table.shape)
    return diagram.with_tables(tables)
