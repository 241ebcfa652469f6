"""Chooses each step's kernel and the order of its result's axes.

Tables have dozens of short axes, and moving them is the hidden cost of a step. So a result keeps the order of its
largest operand as far as it can, and ends in a long run of axes that the step leaves alone.
"""

import math
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from uidjax.engine import kernels
from uidjax.engine.kernels import LONG_RUN, Kernel, Signature
from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import COMMUTATIVE, SUM_PRODUCT, Step, by_size

Layout = tuple[int, ...]
"""A table's variables, slowest first."""

SMALL_WORK = 1024
MOST_FUSED = 8
SMALLEST_MATRIX_WORK = 64
SMALLEST_STRIDED_MATRIX = 256


class Call(NamedTuple):
    """How to compute one step."""

    kernel: Kernel
    signature: Signature
    operands: Sequence[Step]
    layout: Layout


def call_for(step: Step, layouts: dict[Step, Layout], sizes: Sequence[int], compiled: bool) -> Call:
    """The cheapest way to compute a step from operands with these layouts, in NumPy or compiled by XLA."""
    operands: Sequence[Step] = step.operands
    if step.work <= SMALL_WORK:
        label = {variable: axis for axis, variable in enumerate(step.span)}
        axis_of, layout = label.__getitem__, tuple(step.scope)
        inputs = tuple([tuple(map(axis_of, layouts[operand])) for operand in operands])
        signature = Signature(step.op, tuple(map(sizes.__getitem__, label)), inputs, tuple(map(axis_of, layout)))
        kernel = kernels.einsum if step.op is SUM_PRODUCT and not compiled else kernels.broadcast
        return Call(kernel, signature, operands, layout)
    largest = max(operands, key=by_size)
    if step.op == SUM_PRODUCT and len(operands) == 2 and _suits_matmul(step, largest, sizes, compiled):
        operands = operands if operands[0] is largest else operands[::-1]
        kernel, layout = kernels.matmul, _matmul_layout(step, *(layouts[o] for o in operands), sizes, compiled)
    else:
        if step.op.combine in COMMUTATIVE and step.op.combine != "maximum":
            operands = sorted(operands, key=by_size)
        kernel, layout = kernels.broadcast, _broadcast_layout(step, layouts)
    return Call(kernel, _merged(step, [layouts[operand] for operand in operands], layout, sizes), operands, layout)


def _suits_matmul(step: Step, large: Step, sizes: Sequence[int], compiled: bool) -> bool:
    summed = step.work // step.size
    if compiled or summed == 1 or summed > MOST_UNROLLED:
        return summed > (MOST_FUSED if compiled else MOST_UNROLLED)
    left, right = step.operands
    return step.work >= SMALLEST_MATRIX_WORK * _size(left.scope & right.scope & step.scope, sizes)


def _matmul_layout(step: Step, large: Layout, small: Layout, sizes: Sequence[int], compiled: bool) -> Layout:
    kept, shared = step.scope, set(large) & set(small)
    rows = [v for v in small if v in kept and v not in shared]
    stack = [v for v in large if v in kept and v in shared]
    runs = [(own, list(run)) for own, run in groupby(large, lambda v: v in kept and v not in shared)]
    columns = [run for own, run in runs if own]
    if not columns:
        return (*stack, *rows)
    summed = [position for position, v in enumerate(large) if v not in kept]
    in_place = summed[-1] - summed[0] < len(summed) and (runs[-1][0] or summed[-1] == len(large) - 1)
    if in_place and not compiled and _size(columns[-1], sizes) >= SMALLEST_STRIDED_MATRIX:
        return (*(v for v in large if v in kept and v not in columns[-1]), *rows, *columns[-1])
    # The copy's innermost loop is the last run of columns. A later run has a shorter stride, so it wins if it is long.
    innermost = max(reversed(columns), key=lambda run: min(_size(run, sizes), LONG_RUN))
    return (*stack, *rows, *(v for run in columns if run is not innermost for v in run), *innermost)


def _broadcast_layout(step: Step, layouts: dict[Step, Layout]) -> Layout:
    layout: list[int] = []
    for operand in sorted(step.operands, key=by_size, reverse=True):
        layout = [v for v in layouts[operand] if v in step.scope and v not in layout] + layout
    return tuple(layout)


def _merged(step: Step, inputs: Sequence[Layout], output: Layout, sizes: Sequence[int]) -> Signature:
    """A signature in which variables that are neighbours in every table that has them are one axis."""
    tables = [output, *inputs]
    following: dict[int, int | None] = {}
    preceding: dict[int, int | None] = {}
    for table in tables:
        for earlier, later in pairwise((None, *table, None)):
            if earlier is not None and following.setdefault(earlier, later) != later:
                following[earlier] = None
            if later is not None and preceding.setdefault(later, earlier) != earlier:
                preceding[later] = None
    # A cut just inside a long run lets a small operand be padded over the run alone.
    tail, run = None, 1
    for variable in reversed(output):
        if run < 4 * LONG_RUN:
            tail, run = variable, run * sizes[variable]
    axis_of: dict[int, int] = {}
    lengths: list[int] = []
    for variable in dict.fromkeys(variable for table in tables for variable in table):
        earlier = preceding[variable]
        is_cut = variable == tail and following[variable] is not None and not _runs_to_end(variable, following, output)
        if earlier is None or following[earlier] != variable or is_cut:
            axis_of[variable] = len(lengths)
            lengths.append(1)
        lengths[-1] *= sizes[variable]
    merged = [tuple([axis_of[variable] for variable in table if variable in axis_of]) for table in tables]
    return Signature(step.op, tuple(lengths), tuple(merged[1:]), merged[0])


def _runs_to_end(variable: int, following: dict[int, int | None], output: Layout) -> bool:
    return all(following[earlier] == later for earlier, later in pairwise(output[output.index(variable) :]))


def _size(variables: Collection[int], sizes: Sequence[int]) -> int:
    return math.prod([sizes[variable] for variable in variables])
