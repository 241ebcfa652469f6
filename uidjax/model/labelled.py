"""pandas objects as tables. They are aligned by their labels, never taken by position."""

import sys
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.model.node import Node


def align_labels(table: Any, axes: Sequence[Node], name: str) -> Any:
    """The table of node `name`, with each Series or DataFrame in it made an array over the last of the `axes`."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return table
    if isinstance(table, pandas.DataFrame) and (keys := [axis.name for axis in axes if axis.name in table.columns]):
        # A row for each case, with the parents' states in columns of their own.
        table = table.set_index(keys) if len(keys) < len(table.columns) else table
    if isinstance(table, pandas.Series | pandas.DataFrame):
        return _align(table, axes, name, pandas.RangeIndex)
    if isinstance(table, list | tuple) and len(axes) > 1 and table and not np.isscalar(table[0]):
        return [align_labels(part, axes[1:], name) for part in table]
    return table


def _align(table: Any, axes: Sequence[Node], name: str, unlabelled: Any) -> np.ndarray:
    values = table.to_numpy()
    if len(table.axes) != len(axes) and all(isinstance(index, unlabelled) for index in table.axes):
        return values
    # A level with one label that no axis needs, such as the heading of a single column, says nothing.
    levels = [
        (side, index.get_level_values(at)) for side, index in enumerate(table.axes) for at in range(index.nlevels)
    ]
    if len(levels) > len(axes):
        levels = [(side, level) for side, level in levels if level.nunique() > 1]
    if len(levels) != len(axes):
        raise ModelError(
            f"Node {name!r} has a pandas table with {len(levels)} levels of labels, and needs one for each of "
            f"{listing(axis.name for axis in axes)}. To take the numbers by position, pass .to_numpy()."
        )
    positions = []
    for axis, (side, level) in zip(axes, _match(levels, axes)):
        if isinstance(level, unlabelled) and len(level) == len(axis.states) and not _labels(level) <= set(axis.states):
            states = np.arange(len(level))
        else:
            states = _states(level, axis, name)
        positions.append(states.reshape([-1 if at == side else 1 for at in range(values.ndim)]))
    shape = tuple(len(axis.states) for axis in axes)
    cells = np.broadcast_to(np.ravel_multi_index(tuple(positions), shape), values.shape).ravel()
    counts = np.bincount(cells, minlength=np.prod(shape, dtype=int))
    if (counts != 1).any():
        cell = int((counts != 1).argmax())
        case = ", ".join(f"{axis.name} = {axis.states[at]}" for axis, at in zip(axes, np.unravel_index(cell, shape)))
        raise ModelError(f"Node {name!r} has {counts[cell]} entries for {case} in its pandas table. It needs one.")
    return values.ravel()[cells.argsort()].reshape(shape)


def _match(levels: Sequence[tuple[int, Any]], axes: Sequence[Node]) -> list[tuple[int, Any]]:
    """The level for each axis: the one with its name, or else one with its states, or else the next."""
    names, labels = [level.name for _, level in levels], [_labels(level) for _, level in levels]
    matched: dict[int, int] = {}
    for fits in (
        lambda at, axis: names[at] == axes[axis].name,
        lambda at, axis: labels[at] == set(axes[axis].states) and at == axis,
        lambda at, axis: labels[at] == set(axes[axis].states),
        lambda at, axis: True,
    ):
        for axis, at in product(range(len(axes)), repeat=2):
            if axis not in matched and at not in matched.values() and fits(at, axis):
                matched[axis] = at
    return [levels[matched[axis]] for axis in range(len(axes))]


def _labels(level: Any) -> set[str]:
    return set(map(str, level.unique()))


def _states(level: Any, axis: Node, name: str) -> np.ndarray:
    for label in sorted(_labels(level).difference(axis.states)):
        hint = suggest(label, axis.states, f"Its states are {listing(axis.states)}.")
        raise ModelError(
            f"Node {name!r} has the label {label!r} in its table, which is no state of {axis.name!r}. {hint}"
        )
    position = {state: at for at, state in enumerate(axis.states)}
    return np.array([position[str(label)] for label in level], int)
