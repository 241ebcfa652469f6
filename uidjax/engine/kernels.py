"""The arithmetic of a step, written once against an array namespace `xp`: `host` for NumPy, or `xla` for JAX.

Tables travel flat. A signature gives them their axes, so steps that differ only in their variables' names share one
compiled kernel.
"""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from uidjax.engine.operations import BINARY, REDUCTION, Array
from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import Op

Axes = tuple[int, ...]
Kernel = Callable[..., Array]

LONG_RUN = 48
"""An innermost loop over fewer entries than this is mostly overhead."""


class Signature(NamedTuple):
    """A step in einsum's terms: the length of each numbered axis, and the axes of the operands and the result."""

    op: Op
    lengths: tuple[int, ...]
    inputs: tuple[Axes, ...]
    output: Axes


def einsum(xp: Any, signature: Signature, *tables: Array) -> Array:
    """A small sum of products in one call."""
    _, lengths, inputs, output = signature
    operands: list[Any] = []
    for table, axes in zip(tables, inputs):
        operands += table.reshape(tuple(map(lengths.__getitem__, axes))), axes
    return xp.einsum(*operands, output).ravel()


def matmul(xp: Any, signature: Signature, small: Array, large: Array) -> Array:
    """A sum of products of two tables, as a stack of matrix products.

    The result ends in rows that only `small` has and then columns that only `large` has. All its other axes are
    stacked, which lets NumPy read `large` where it lies.
    """
    left, right = _matrices(signature)
    return xp.matmul(left.of(xp, small), right.of(xp, large)).ravel()


def broadcast(xp: Any, signature: Signature, *tables: Array, most_unrolled: int = MOST_UNROLLED) -> Array:
    """Any step: aligns the operands, combines them and eliminates. XLA fuses all of it into one loop."""
    views, indices, states = _alignment(signature, most_unrolled)
    combine, eliminate = BINARY[signature.op.combine], BINARY[signature.op.eliminate]
    aligned = [view.of(xp, table) for view, table in zip(views, tables)]
    total: Array = None
    for index in indices:
        part = aligned[0][index[0]]
        for position in range(1, len(aligned)):
            part = combine(xp, part, aligned[position][index[position]])
        total = part if total is None else eliminate(xp, total, part)
    if states > most_unrolled:
        return REDUCTION[signature.op.eliminate](xp, total.reshape(states, -1))
    return total.ravel()


def compact(xp: Any, signature: Signature, *tables: Array) -> Array:
    """`broadcast` in few operations. Unrolled, a small step and its gradient take XLA many times longer to compile."""
    return broadcast(xp, signature, *tables, most_unrolled=1 if signature.op.eliminate == "add" else 4)


class _View(NamedTuple):
    """How to bring a flat table into the shape that a kernel works on."""

    shape: list[int]
    order: list[int]
    lone: int
    """The length of the first axes, once in order, that nothing else has. They are summed."""
    grouped: list[int]
    padded: list[int] | None = None

    def of(self, xp: Any, table: Array) -> Array:
        table = xp.permuted(table.reshape(self.shape), self.order)
        if self.lone > 1:
            table = table.reshape(self.lone, -1).sum(axis=0)
        if self.padded:
            return xp.broadcast_to(table.reshape(self.grouped), self.padded).ravel().reshape(self.padded)
        return table.reshape(self.grouped)


@functools.lru_cache(maxsize=2**14)
def _matrices(signature: Signature) -> tuple[_View, _View]:
    _, lengths, (small, large), output = signature
    stack = list(output)
    columns, rows = _pop_until(stack, small), _pop_until(stack, large)
    summed = [axis for axis in large if axis in small and axis not in output]

    def view(axes: Axes, down: list[int], across: list[int]) -> _View:
        order = [axes.index(axis) for axis in (*stack, *down, *across) if axis in axes]
        shape, lone = [lengths[axis] for axis in axes], [at for at in range(len(axes)) if at not in order]
        grouped = [lengths[axis] if axis in axes else 1 for axis in stack]
        grouped += math.prod(map(lengths.__getitem__, down)), math.prod(map(lengths.__getitem__, across))
        return _View(shape, lone + order, math.prod(map(shape.__getitem__, lone)), grouped)

    return view(small, rows, summed), view(large, summed, columns)


@functools.lru_cache(maxsize=2**14)
def _alignment(signature: Signature, most_unrolled: int) -> tuple[list[_View], list[Sequence[Axes]], int]:
    """Each operand's view, with the eliminated axes first; its index in each unrolled pass; and their states."""
    _, lengths, inputs, output = signature
    eliminated = [axis for axis in range(len(lengths)) if axis not in output]
    every, shape = (*eliminated, *output), [lengths[axis] for axis in output]
    states = math.prod(lengths) // math.prod(shape)
    unrolled = eliminated if states <= most_unrolled else []
    views, indices = [], []
    for axes in inputs:
        grouped = [lengths[axis] if axis in axes else 1 for axis in every]
        order = [axes.index(axis) for axis in every if axis in axes]
        views.append(_View([lengths[axis] for axis in axes], order, 1, grouped, _padded(grouped, shape)))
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
