"""The arithmetic of a step, written once against an array namespace `xp`: `host` for NumPy, or `xla` for JAX.

Tables travel flat. A signature gives them their axes, so steps that differ only in their variables' names share one
compiled kernel.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from uidjax.engine.operations import BINARY, REDUCTION, Array
from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import Op

Axes = tuple[int, ...]

LONG_RUN = 48
"""An innermost loop over fewer entries than this is mostly overhead."""


class Signature(NamedTuple):
    """A step in einsum's terms: the length of each numbered axis, and the axes of the operands and the result."""

    op: Op
    lengths: tuple[int, ...]
    inputs: tuple[Axes, ...]
    output: Axes


Kernel = Callable[..., Array]


def einsum(xp: Any, signature: Signature, *tables: Array) -> Array:
    """A small sum of products in one call."""
    _, lengths, inputs, output = signature
    operands: list[Any] = []
    for table, axes in zip(tables, inputs):
        operands += table.reshape([lengths[axis] for axis in axes]), axes
    return xp.einsum(*operands, output).ravel()


def matmul(xp: Any, signature: Signature, large: Array, small: Array) -> Array:
    """A sum of products of two tables, as a stack of matrix products.

    The result ends in rows that only `small` has and then columns that only `large` has. All its other axes are
    stacked, which lets NumPy read `large` where it lies.
    """
    _, lengths, (of_large, of_small), output = signature
    stack = list(output)
    columns = _pop_while(stack, lambda axis: axis not in of_small)
    rows = _pop_while(stack, lambda axis: axis not in of_large)
    summed = [axis for axis in of_large if axis in of_small and axis not in output]
    stacked = [[axis] for axis in stack]
    left = _grouped(xp, small, of_small, [*stacked, rows, summed], lengths)
    return xp.matmul(left, _grouped(xp, large, of_large, [*stacked, summed, columns], lengths)).ravel()


def broadcast(xp: Any, signature: Signature, *tables: Array) -> Array:
    """Any step: aligns the operands, combines them and eliminates. XLA fuses all of it into one loop."""
    op, lengths, inputs, output = signature
    eliminated = [axis for axis in range(len(lengths)) if axis not in output]
    shape = [lengths[axis] for axis in output]
    combine, eliminate = BINARY[op.combine], BINARY[op.eliminate]
    groups = [[axis] for axis in (*eliminated, *output)]
    aligned = [_padded(xp, _grouped(xp, table, axes, groups, lengths), shape) for table, axes in zip(tables, inputs)]

    def combined(operands: Sequence[Array]) -> Array:
        result = operands[0]
        for operand in operands[1:]:
            result = combine(xp, result, operand)
        return result

    states = math.prod([lengths[axis] for axis in eliminated])
    if states > MOST_UNROLLED:
        return REDUCTION[op.eliminate](xp, combined(aligned).reshape(states, -1))
    total = None
    for state in product(*[range(lengths[axis]) for axis in eliminated]):
        part = combined([table[tuple([i if n > 1 else 0 for i, n in zip(state, table.shape)])] for table in aligned])
        total = part if total is None else eliminate(xp, total, part)
    return xp.ravel(total)


def _grouped(xp: Any, table: Array, axes: Axes, groups: Sequence[Sequence[int]], lengths: Sequence[int]) -> Array:
    """The table with one axis for each group of axes, of length 1 where it lacks them. Other axes are summed."""
    order = [axes.index(axis) for group in groups for axis in group if axis in axes]
    table = table.reshape([lengths[axis] for axis in axes])
    if len(order) < len(axes):
        lone = [position for position in range(len(axes)) if position not in order]
        table = xp.permuted(table, lone + order).reshape(math.prod([table.shape[p] for p in lone]), -1).sum(axis=0)
    else:
        table = xp.permuted(table, order)
    return table.reshape([math.prod([lengths[axis] for axis in group if axis in axes]) for group in groups])


def _padded(xp: Any, table: Array, shape: Sequence[int]) -> Array:
    """Repeats a small table along the result's last axes, so that the innermost loop is long."""
    entries = math.prod(shape)
    if entries < LONG_RUN**2 or shape[-1] >= LONG_RUN:
        return table
    count = next(count for count in range(1, len(shape) + 1) if math.prod(shape[-count:]) >= LONG_RUN)
    padded = (*table.shape[:-count], *shape[-count:])
    if 4 * math.prod(padded) > entries:
        return table
    return xp.broadcast_to(table, padded).ravel().reshape(padded)


def _pop_while(stack: list[int], belongs: Callable[[int], bool]) -> list[int]:
    popped: list[int] = []
    while stack and belongs(stack[-1]):
        popped.insert(0, stack.pop())
    return popped
