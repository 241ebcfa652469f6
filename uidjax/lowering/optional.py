"""Chooses the groups of optional actions that are solved as a table of states, and cuts each into chunks."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uidjax.model.chunks import chunk_of, levels_of
from uidjax.model.groups import Component, Group, Supports, find_group, unordered_sets
from uidjax.model.network import Network
from uidjax.model.transitions import Transitions
from uidjax.plan.rates import MULTIPLY_ADDS_PER_ENTRY, STEP_TRAFFIC

FEWEST_DECISIONS = 6
"""The S-DAG of fewer is as quick, and its policies are plain tables."""
MOST_CHUNK_STATES = 2**12
"""The matrices between two levels of a larger chunk would take tens of megabytes."""
PASSES_PER_CHUNK, PASSES_TO_STOP = 2, 6
"""About how many steps a block takes for each chunk, and for the value of stopping."""


class Candidate(NamedTuple):
    """A group that a table can solve."""

    transitions: Transitions
    levels: dict[Component, list[int]]
    """How many states each component has after each number of moves."""

    @property
    def group(self) -> Group:
        return self.transitions.group

    @property
    def states(self) -> int:
        return math.prod(map(sum, self.levels.values()))

    @property
    def widest_layer(self) -> float:
        """The most states that are the same number of moves from the start."""
        return float(self.layers(self.levels).max())

    def layers(self, components: Iterable[Component]) -> np.ndarray:
        """How many joint states these have after each number of moves."""
        return functools.reduce(np.convolve, [np.array(self.levels[each], float) for each in components])


def candidates_in(network: Network, supports: Supports, fewest: int | None = None) -> list[Candidate]:
    found, fewest = [], fewest or FEWEST_DECISIONS
    for each in unordered_sets(network) if len(network.decision_set) >= fewest else ():
        if len(each.decisions) < fewest or len((group := find_group(network, supports, each)).idle) < 2:
            continue
        transitions = Transitions(network, group, supports)
        levels = {component: levels_of(transitions, [component], MOST_CHUNK_STATES) for component in group.components}
        if all(levels.values()):
            found.append(
                Candidate(transitions, {component: list(map(len, own or ())) for component, own in levels.items()})
            )
    return found


def with_groups(network: Network, candidates: Sequence[Candidate]) -> Network:
    groups = {each.group: [chunk_of(each.transitions, part) for part in _best_cut(each)] for each in candidates}
    return replace(network, groups=groups) if groups else network


def _best_cut(candidate: Candidate) -> list[list[Component]]:
    """Larger chunks make fewer blocks, and so fewer steps, but each entry takes more arithmetic."""
    states = {component: sum(levels) for component, levels in candidate.levels.items()}

    def cut(count: int) -> list[list[Component]]:
        parts: list[list[Component]] = [[] for _ in range(count)]
        for component in sorted(states, key=lambda each: -states[each]):
            min(parts, key=lambda part: math.prod(map(states.__getitem__, part))).append(component)
        return parts

    def traffic(parts: list[list[Component]]) -> float:
        chunks = list(map(candidate.layers, parts))
        if max(map(sum, chunks)) > MOST_CHUNK_STATES:
            return math.inf
        # A state has about as many moves as there are levels left.
        matrices = [np.arange(len(own) - 1, 0, -1) @ np.multiply(own[:-1], own[1:]) for own in chunks]
        arithmetic = sum([entries / sum(own) for entries, own in zip(matrices, chunks)]) / MULTIPLY_ADDS_PER_ENTRY
        passes, blocks = PASSES_TO_STOP + PASSES_PER_CHUNK * len(parts), math.prod(map(len, chunks))
        return float(candidate.states * (arithmetic + passes) + 4 * (STEP_TRAFFIC * passes * blocks + sum(matrices)))

    return min(map(cut, range(1, len(states) + 1)), key=traffic)
