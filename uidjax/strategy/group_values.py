"""Reads the best moves of a group of optional actions from the blocks of its table of states."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from uidjax.model.cases import Cases
from uidjax.model.groups import STOP
from uidjax.model.network import Table
from uidjax.model.transitions import Transitions
from uidjax.plan.state_table import Levels, StateTable

BlockTables = Mapping[Levels, tuple[Table, Table]]
"""The value of stopping and the best value, for some of the blocks."""


def blocks_for(table: StateTable, states: Mapping[int, int]) -> list[Levels]:
    """The blocks that settle the move from one state."""
    levels = tuple([int(chunk.locate(states)[0]) for chunk in table.chunks])
    return [levels, *[following for _, following in table.following(levels)]]


def q_values(table: StateTable, transitions: Transitions, blocks: BlockTables, states: Cases) -> np.ndarray | None:
    """States by alternatives, or None if a block is missing. What is not open is worth minus infinity."""
    moves = list(transitions.open_moves(states.rows, table.group.decisions))
    successors = states.with_rows(np.concatenate([states.rows[:0], *[each.rows for _, each in moves]]))
    try:
        stopping = _look_up(table, states, lambda levels: blocks[levels][0])
        following = _look_up(table, successors, lambda levels: blocks[levels][1])
    except KeyError:
        return None
    values = np.full((len(states), 1 + len(table.group.moves)), -np.inf)
    values[:, STOP] = stopping
    for (alternative, (sources, _)), own in zip(moves, _split(following, [len(each.rows) for _, each in moves])):
        values[sources, alternative] = np.bincount(sources, own)[sources]
    return values


def _look_up(table: StateTable, states: Cases, block_at: Callable[[Levels], Table]) -> np.ndarray:
    columns, values = states.columns, np.empty(len(states))
    levels, positions = zip(*[chunk.locate(columns) for chunk in table.chunks])
    shape = [len(chunk.levels) for chunk in table.chunks]
    keys = np.ravel_multi_index(levels, shape)
    for key in np.flatnonzero(np.bincount(keys)):
        own, at = np.flatnonzero(keys == key), tuple(map(int, np.unravel_index(key, shape)))
        inside = {axis: index for axes, level, index in zip(table.level_axes, at, positions) for axis in axes[level]}
        block, known = block_at(at), columns | inside
        values[own] = block.at({variable: known[variable][own] for variable in block.axes})
    return values


def _split(values: np.ndarray, lengths: Iterable[int]) -> list[np.ndarray]:
    return np.split(values, np.cumsum(list(lengths), dtype=int))
