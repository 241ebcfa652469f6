"""Reads a table in any order of its axes, without a transpose.

Tables have dozens of short axes, and the GPU compiler stalls on a transpose of more than about ten. A gather by the
sum of two short index vectors does the same job at rank 3. Since the vectors are data, steps that differ only in the
order of their axes also share one compiled kernel.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from uidjax.engine.indices import offsets_of

Strides = Mapping[int, int]
"""For each of a table's variables, the distance between its states."""
Runs = tuple[tuple[int, int], ...]
"""A walk through a table, as the length and the stride of each loop, outermost first."""

SHORTEST_WINDOW = 8
"""Neighbouring entries are fetched together if there are at least this many."""
FEWEST_INNER = 256
"""The inner index vector is at least this long, so that the innermost loop is."""


def dense_strides(layout: Sequence[int], sizes: Sequence[int]) -> dict[int, int]:
    strides, stride = {}, 1
    for variable in reversed(layout):
        strides[variable] = stride
        stride *= sizes[variable]
    return strides


def slowest_first(variables: Iterable[int], strides: Strides) -> list[int]:
    return sorted(variables, key=strides.__getitem__, reverse=True)


def runs_over(variables: Iterable[int], strides: Strides, sizes: Sequence[int]) -> Runs:
    """The walk over these variables in this order. The table is repeated along any that it lacks."""
    runs: list[tuple[int, int]] = []
    for variable in variables:
        length, stride = sizes[variable], strides.get(variable, 0)
        if runs and runs[-1][1] == length * stride:
            length *= runs.pop()[0]
        runs.append((length, stride))
    return tuple(runs)


offsets = functools.lru_cache(maxsize=2**12)(offsets_of)


def index_type(entries: int) -> Any:
    return np.int32 if entries < 2**31 else np.int64


def read(array: jax.Array, start: Any, runs: Runs) -> jax.Array:
    """The flat entries of a walk that begins at `start`, which may be traced."""
    window, kind = 1, index_type(array.size)
    if runs and runs[-1][1] == 1 and (len(runs) == 1 or runs[-1][0] >= SHORTEST_WINDOW):
        window, runs = runs[-1][0], runs[:-1]
    is_known = isinstance(start, int)
    start = start if is_known else lax.convert_element_type(start, kind)
    if not runs:
        if is_known:
            return lax.slice(array, (start,), (start + window,))
        return lax.dynamic_slice(array, (start,), (window,), allow_negative_indices=False)
    runs = tuple([part for run in runs for part in _shortened(*run)])
    lengths = [length for length, _ in runs]
    enough = max(FEWEST_INNER // window, math.isqrt(math.prod(lengths)))
    cut = max([at for at in range(len(runs)) if math.prod(lengths[at:]) >= enough], default=0)
    outer, inner = offsets(runs[:cut]).astype(kind), offsets(runs[cut:]).astype(kind)
    if is_known and not cut:
        return take(array, (inner + start)[:, None], window).reshape(-1)
    shape = (len(outer), len(inner), 1)
    moved = outer + start if is_known else lax.add(outer, start)
    positions = lax.add(lax.broadcast_in_dim(moved, shape, (0,)), lax.broadcast_in_dim(inner, shape, (1,)))
    return take(array, positions, window).reshape(-1)


def _shortened(length: int, stride: int) -> Runs:
    """A long loop as several short ones, or its index vector would be a constant as large as the table."""
    factors = range(FEWEST_INNER, 1, -1) if length > FEWEST_INNER**2 // 16 else ()
    inner = next((factor for factor in factors if length % factor == 0), 0)
    return (*_shortened(length // inner, stride * inner), (inner, stride)) if inner else ((length, stride),)


def take(array: jax.Array, positions: Any, window: int = 1) -> jax.Array:
    """The `window` entries from each position on. The positions have a last axis of length 1."""
    kept, collapsed = ((), (0,)) if window == 1 else ((positions.ndim - 1,), ())
    axes = lax.GatherDimensionNumbers(kept, collapsed, (0,))
    return lax.gather(array, positions, axes, (window,), mode="promise_in_bounds")


def apart(function: Any, *operands: Any) -> Any:
    """Calls a function where XLA can fuse nothing into it or out of it, which a barrier does not ensure."""
    is_true = lax.optimization_barrier(np.True_)
    return lax.cond(is_true, function, lambda *arrays: lax.full_like(function(*arrays), 0), *operands)
