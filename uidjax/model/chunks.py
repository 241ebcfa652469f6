"""The axes of a table of states. Each is a *chunk*: the joint states of a few of the group's components."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from uidjax.model.cases import Cases
from uidjax.model.groups import Component
from uidjax.model.transitions import Transitions


class Level(NamedTuple):
    """The states of a chunk after a given number of moves. Tables are bytes of 0 and 1, in C order."""

    size: int
    cannot_stop: bytes = b""
    moves: int = 0
    successors: bytes = b""
    """Moves by states by states of the next level. A state with fewer moves than others repeats one."""


@dataclass(frozen=True, eq=False)
class Chunk:
    ends: Cases
    """For each state, how things stand after stopping there."""
    states: Cases
    """Level by level."""
    levels: tuple[Level, ...] = ()

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate([level.size for level in self.levels])]

    def selection(self, variables: Sequence[int], sizes: Sequence[int]) -> bytes:
        """States by these variables: 1 where stopping leaves them so."""
        shape, columns = [sizes[variable] for variable in variables], self.ends.columns
        positions = np.ravel_multi_index([columns[variable] for variable in variables], shape)
        return np.equal.outer(positions, np.arange(math.prod(shape))).tobytes()

    def locate(self, states: Mapping[int, Any]) -> tuple[np.ndarray, np.ndarray]:
        """The level of each state, and its position there."""
        found = self.states.find(states)
        levels = np.searchsorted(self.starts, found, "right") - 1
        return levels, found - np.take(self.starts, levels)


def levels_of(transitions: Transitions, components: Sequence[Component], most_states: float) -> list[Cases] | None:
    """The joint states of some components after each number of moves, unless they are too many."""
    decisions = [decision for component in components for decision in component.decisions]
    levels = [Cases(transitions.group.variables, transitions.start())]
    while successors := [each.rows for _, each in transitions.open_moves(levels[-1].rows, decisions)]:
        levels.append(levels[0].with_rows(np.concatenate(successors)).distinct())
        if sum(map(len, levels)) > most_states:
            return None
    return levels


def chunk_of(transitions: Transitions, components: Sequence[Component]) -> Chunk:
    decisions = sorted([decision for component in components for decision in component.decisions])
    own = [*decisions, *[result for component in components for result in component.results]]
    lists, levels = levels_of(transitions, components, math.inf) or [], []
    for cases, following in pairwise(lists):
        moves = [each for _, each in transitions.open_moves(cases.rows, decisions)]
        table = np.zeros((len(moves), len(cases), len(following)), bool)
        for move, (sources, rows) in enumerate(moves):
            table[move, sources, following.find(following.with_rows(rows).columns)] = True
        is_open = table.any(axis=2)
        ranks = np.minimum(np.arange(is_open.sum(axis=0).max())[:, None], is_open.sum(axis=0) - 1)
        packed = table[np.take_along_axis(np.argsort(~is_open, axis=0, kind="stable"), ranks, 0), np.arange(len(cases))]
        cannot_stop = ~transitions.may_stop(cases.rows, decisions)
        levels.append(Level(len(cases), cannot_stop.tobytes() * bool(cannot_stop.any()), len(packed), packed.tobytes()))
    states = lists[0].with_rows(np.concatenate([cases.rows for cases in lists]))
    ends, may_stop = np.maximum(states.rows, 0), transitions.may_stop(states.rows, decisions)
    ends[may_stop] = transitions.stopped(states.rows[may_stop], decisions)
    # The end of a state that cannot stop is never read. Any real one will do.
    ends[~may_stop] = ends[-1]
    levels.append(Level(len(lists[-1])))
    return Chunk(Cases.of(own, states.with_rows(ends).columns), Cases.of(own, states.columns), tuple(levels))
