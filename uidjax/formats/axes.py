"""Moves a table from one order of axes to another."""

from collections.abc import Mapping, Sequence

import numpy as np

AxisSizes = Mapping[str, int]


def shape_of(axes: Sequence[str], sizes: AxisSizes) -> tuple[int, ...]:
    """The sizes of the axes that vary. Those of one state are left out, since NumPy allows few axes."""
    return tuple(sizes[axis] for axis in axes if sizes[axis] != 1)


def aligned(numbers: np.ndarray, given: Sequence[str], wanted: Sequence[str], sizes: AxisSizes) -> np.ndarray:
    """Numbers that run over the `given` axes, slowest first, in a shape that broadcasts over the `wanted` ones.

    >>> aligned(np.arange(6), "ba", "acb", {"a": 2, "b": 3, "c": 4}).tolist()
    [[[0, 2, 4]], [[1, 3, 5]]]
    """
    given, wanted = ([axis for axis in axes if sizes[axis] != 1] for axes in (given, wanted))
    moved = numbers.reshape(shape_of(given, sizes)).transpose([given.index(axis) for axis in wanted if axis in given])
    return moved.reshape([sizes[axis] if axis in given else 1 for axis in wanted])


def flattened(table: np.ndarray, axes: Sequence[str], sizes: AxisSizes) -> np.ndarray:
    """Every entry of an aligned table, last axis fastest."""
    return np.broadcast_to(table, shape_of(axes, sizes)).reshape(-1)
