"""A quicker way to permute many short axes."""

import functools
import math

import numpy as np

from uidjax.engine.indices import offsets_of

LONG_RUN = 16
SMALLEST_GATHERED = 2**14
LARGEST_CHUNK = 2**13


def permuted(table: np.ndarray, order: list[int]) -> np.ndarray:
    """`table.transpose(order)`, copied where the view would be slow to go through.

    NumPy's innermost loop is the last axis, and with two or three entries in it the loop is all overhead. Gathering
    one chunk after another with the same list of offsets is several times quicker.
    """
    view = table.transpose(order)
    if table.size < SMALLEST_GATHERED or view.shape[-1] >= LONG_RUN or view.flags.c_contiguous:
        return view
    starts, rows, offsets = _gather_plan(view.shape, tuple([stride // table.itemsize for stride in view.strides]))
    source, result = table.reshape(-1), np.empty((len(rows), len(offsets)), table.dtype)
    for start, row in zip(starts, rows):
        source[start:].take(offsets, out=result[row], mode="wrap")
    return result.reshape(view.shape)


@functools.lru_cache(maxsize=256)
def _gather_plan(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[list[int], list[int], np.ndarray]:
    """Where each chunk starts in the source, its row in the result, and the offsets within any chunk."""
    split = next(axis for axis in range(len(shape)) if math.prod(shape[axis:]) <= LARGEST_CHUNK)
    if split and math.prod(shape[split:]) * 8 < LARGEST_CHUNK:
        split -= 1
    starts = offsets_of(zip(shape[:split], strides[:split]))
    # Chunks that share cache lines of the source go one after the other.
    rows = starts.argsort()
    return starts[rows].tolist(), rows.tolist(), offsets_of(zip(shape[split:], strides[split:]))
