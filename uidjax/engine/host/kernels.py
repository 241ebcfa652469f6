"""The arithmetic of a step in NumPy. Tables travel flat, and a signature gives them their axes."""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from uidjax.engine.host.permuting import permuted
from uidjax.engine.operations import BINARY, REDUCTION, Array
from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import Op

Axes = tuple[int, ...]
HostKernel = Callable[..., Array]

LONG_RUN = 48
"""An innermost loop over fewer entries than this is mostly overhead."""


class Signature(NamedTuple):
    """A step in einsum's terms: the length of each numbered axis, and the axes of the operands and the result."""

    op: Op
    lengths: tuple[int, ...]
    inputs: tuple[Axes, ...]
    output: Axes


def einsum(signature: Signature, *tables: Array) -> Array:
    """A small sum of products in one call."""
    _, lengths, inputs, output = signature
    operands: list[Any] = []
    for table, axes in zip(tables, inputs):
        operands += table.reshape(tuple(map(lengths.__getitem__, axes))), axes
    return np.einsum(*operands, output).ravel()


def matmul(signature: Signature, small: Array, large: Array) -> Array:
    """A sum of products of two tables, as a stack of matrix products.

    The result ends in rows that only `small` has and then columns that only `large` has. All its other axes are
    stacked, which lets NumPy read `large` where it lies.
    """
    left, right = _matrices(signature)
    return np.matmul(left.of(small), right.of(large)).ravel()


def broadcast(signature: Signature, *tables: Array) -> Array:
    """Any step: aligns the operands, combines them and eliminates."""
    views, indices, states = _alignment(signature)
    combine, eliminate = BINARY[signature.op.combine], BINARY[signature.op.eliminate]
    aligned = [view.of(table) for view, table in zip(views, tables)]
    total: Array = None
    for index in indices:
        part = aligned[0][index[0]]
        for position in range(1, len(aligned)):
            part = combine(np, part, aligned[position][index[position]])
        total = part if total is None else eliminate(np, total, part)
    if states > MOST_UNROLLED:
        return REDUCTION[signature.op.eliminate](np, total.reshape(states, -1))
    return total.ravel()


class _Regrouping(NamedTuple):
    """How to bring a flat table into the shape that a kernel works on."""

    shape: list[int]
    order: list[int]
    lone: int
    """The length of the first axes, once in order, that nothing else has. They are summed."""
    grouped: list[int]
    padded: list[int] | None = None

    def of(self, table: Array) -> Array:
        table = permuted(table.reshape(self.shape), self.order)
        if self.lone > 1:
            table = table.reshape(self.lone, -1).sum(axis=0)
        if self.padded:
            return np.broadcast_to(table.reshape(self.grouped), self.padded).ravel().reshape(self.padded)
        return table.reshape(self.grouped)


@functools.lru_cache(maxsize=2**14)
def _matrices(signature: Signature) -> tuple[_Regrouping, _Regrouping]:
    _, lengths, (small, large), output = signature
    stack = list(output)
    columns, rows = _pop_until(stack, small), _pop_until(stack, large)
    summed = [axis for axis in large if axis in small and axis not in output]

    def view(axes: Axes, down: list[int], across: list[int]) -> _Regrouping:
        order = [axes.index(axis) for axis in (*stack, *down, *across) if axis in axes]
        shape, lone = [lengths[axis] for axis in axes], [at for at in range(len(axes)) if at not in order]
        grouped = [lengths[axis] if axis in axes else 1 for axis in stack]
        grouped += math.prod(map(lengths.__getitem__, down)), math.prod(map(lengths.__getitem__, across))
        return _Regrouping(shape, lone + order, math.prod(map(shape.__getitem__, lone)), grouped)

    return view(small, rows, summed), view(large, summed, columns)


@functools.lru_cache(maxsize=2**14)
def _alignment(signature: Signature) -> tuple[list[_Regrouping], list[Sequence[Axes]], int]:
    """Each operand's view, with the eliminated axes first; its index in each unrolled pass; and their states."""
    _, lengths, inputs, output = signature
    eliminated = [axis for axis in range(len(lengths)) if axis not in output]
    every, shape = (*eliminated, *output), [lengths[axis] for axis in output]
    states = math.prod(lengths) // math.prod(shape)
    unrolled = eliminated if states <= MOST_UNROLLED else []
    views, indices = [], []
    for axes in inputs:
        grouped = [lengths[axis] if axis in axes else 1 for axis in every]
        order = [axes.index(axis) for axis in every if axis in axes]
        views.append(_Regrouping([lengths[axis] for axis in axes], order, 1, grouped, _padded(grouped, shape)))
        indices.append(product(*[range(lengths[axis]) if axis in axes else [0] * lengths[axis] for axis in unrolled]))
    return views, list(zip(*indices)), states


def _padded(own: list[int], result: list[int]) -> list[int] | None:
    """The shape of a small table repeated along the result's last axes, which makes the innermost loop long."""
    entries = math.prod(result)
    if entries < LONG_RUN**2 or result[-1] >= LONG_RUN:
        return None
    count = next(count for count in range(1, len(result) + 1) if math.prod(result[-count:]) >= LONG_RUN)
    padded = own[:-count] + result[-count:]
    return padded if 4 * math.prod(padded) <= entries else None


def _pop_until(stack: list[int], foreign: Axes) -> list[int]:
    popped: list[int] = []
    while stack and stack[-1] not in foreign:
        popped.insert(0, stack.pop())
    return popped
