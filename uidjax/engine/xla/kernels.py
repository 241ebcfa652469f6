"""A large step on XLA. Its variables are grouped by which operands have them, so no array has more than four axes."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from uidjax.engine.operations import BINARY, REDUCTION
from uidjax.engine.xla.views import Runs, Strides, runs_over, slowest_first
from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import SUM_PRODUCT, Op, Step

MOST_FUSED = 2
"""A sum of up to this many products is quicker in the loop that gathers them than as a matrix product."""
SMALLEST_MATRIX_WORK = 256
"""Less than this for each matrix of a stack is mostly the overhead of a call."""


class Kernel(NamedTuple):
    """How to compute a step: the walk through each operand, the shape that gives, and what to do with the two."""

    step: Step
    walks: tuple[Runs, ...]
    shapes: tuple[tuple[int, ...], ...]
    product: tuple[int, int, int] | None
    """For a matrix product: the summed axis of each operand, and which operand gives the columns."""
    layout: tuple[int, ...]


def kernel_for(step: Step, strides: Sequence[Strides], sizes: Sequence[int]) -> Kernel:
    """`strides` are those of the step's one or two operands."""
    at = int(step.operands[-1].size > step.operands[0].size)
    large, small = strides[at], strides[at - 1] if len(strides) > 1 else {}
    ordered = [*slowest_first(small.keys() - large.keys(), small), *slowest_first(large, large)]
    summed, kept = [v for v in ordered if v not in step.scope], [v for v in ordered if v in step.scope]
    rows, columns = [v for v in kept if v not in large], [v for v in kept if v not in small]
    stack = [v for v in kept if v in large and v in small]

    def size(variables: Sequence[int]) -> int:
        return math.prod([sizes[variable] for variable in variables])

    def kernel(groups: Sequence[Sequence[list[int]]], layout: list[int], product: tuple | None = None) -> Kernel:
        walks = [runs_over([v for group in own for v in group], each, sizes) for own, each in zip(groups, strides)]
        return Kernel(step, tuple(walks), tuple([tuple(map(size, own)) for own in groups]), product, tuple(layout))

    is_product = step.op == SUM_PRODUCT and all(v in small and v in large for v in summed)
    states, matrix_work = size(summed), step.work // size(stack)
    if is_product and (states > MOST_UNROLLED or (states > MOST_FUSED and matrix_work >= SMALLEST_MATRIX_WORK)):
        # The longer side of each matrix goes last, where a gather has its innermost loop.
        own = [columns if position == at else rows for position in range(2)]
        axes = [2 if states >= size(side) else 1 for side in own]
        groups = [[stack, side, summed] if axis == 2 else [stack, summed, side] for side, axis in zip(own, axes)]
        return kernel(groups, [*stack, *rows, *columns], (*axes, at))
    # Where the large operand has every variable of the result, it can be read in its own order.
    result = sorted([stack, rows, columns], key=size) if rows else [kept]
    groups = [[[] if own.keys().isdisjoint(group) else group for group in (summed, *result)] for own in strides]
    return kernel(groups, [variable for group in result for variable in group])


def run_kernel(kernel: Kernel, walked: Sequence[jax.Array]) -> jax.Array:
    """The flat result, from the flat entries of each walk."""
    return _compute(kernel.step.op, kernel.shapes, kernel.product, *walked)


@functools.partial(jax.jit, static_argnums=(0, 1, 2), inline=True)
def _compute(op: Op, shapes: tuple[tuple[int, ...], ...], product: tuple | None, *walked: jax.Array) -> jax.Array:
    tables = [table.reshape(shape) for table, shape in zip(walked, shapes)]
    if product:
        *axes, at = product
        summed = (axes[1 - at],), (axes[at],)
        # Without the highest precision, a GPU rounds float32 products to ten bits.
        return lax.dot_general(tables[1 - at], tables[at], (summed, ((0,), (0,))), "highest").reshape(-1)

    def combined(parts: Sequence[jax.Array]) -> jax.Array:
        return BINARY[op.combine](jnp, *parts) if len(parts) > 1 else parts[0]

    states = max([shape[0] for shape in shapes])
    if states > MOST_UNROLLED:
        return REDUCTION[op.eliminate](jnp, combined(tables)).reshape(-1)
    slices = [[lax.index_in_dim(table, state % len(table), 0, False) for table in tables] for state in range(states)]
    return functools.reduce(functools.partial(BINARY[op.eliminate], jnp), map(combined, slices)).reshape(-1)
