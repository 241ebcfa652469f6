"""Chooses each step's kernel and the order of its result's axes.

Tables have dozens of short axes, and moving them is the hidden cost of a step. So a result keeps the order of its
largest operand as far as it can, and ends in a long run of axes that the step leaves alone.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from uidjax.engine.host import kernels
from uidjax.engine.host.kernels import LONG_RUN, Axes, HostKernel, Signature
from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import SUM_PRODUCT, Step, by_size

Layout = tuple[int, ...]
"""A table's variables, slowest first."""

LARGEST_EINSUM = 2**12
SMALLEST_MERGED = 2**16
"""Below this much work, NumPy is done before any care over its loops would pay."""
SMALLEST_MATRIX_WORK = 64
SMALLEST_STRIDED_MATRIX = 256


class Call(NamedTuple):
    """How to compute one step."""

    kernel: HostKernel
    signature: Signature
    operands: Sequence[Step]
    layout: Layout


def call_for(step: Step, layouts: Mapping[Step, Layout], sizes: Sequence[int]) -> Call:
    """The cheapest way to compute a step from operands with these layouts."""
    operands: Sequence[Step] = step.operands
    if step.op.combine in ("add", "multiply"):
        operands = sorted(operands, key=by_size)
    # Axes are numbered as they appear, so that steps of the same shape are worked out once.
    axis_of: dict[int, int] = {}
    number = axis_of.setdefault
    inputs = [tuple([number(v, len(axis_of)) for v in layouts[operand]]) for operand in reversed(operands)]
    variables, scope = list(axis_of), step.scope
    kept = tuple([axis for variable, axis in axis_of.items() if variable in scope])
    plain = Signature(step.op, tuple(map(sizes.__getitem__, variables)), tuple(inputs[::-1]), kept)
    if step.work <= LARGEST_EINSUM and step.op is SUM_PRODUCT:
        return Call(kernels.einsum, plain, operands, tuple(map(variables.__getitem__, kept)))
    kernel, signature, output = _tuned(plain)
    return Call(kernel, signature, operands, tuple(map(variables.__getitem__, output)))


@functools.lru_cache(maxsize=2**14)
def _tuned(plain: Signature) -> tuple[HostKernel, Signature, Axes]:
    """The kernel, its signature, and the order of the result in the plain signature's axes."""
    op, lengths, inputs, _ = plain
    work = math.prod(lengths)
    kernel: HostKernel
    if op == SUM_PRODUCT and len(inputs) == 2 and _suits_matmul(plain, work):
        kernel, output = kernels.matmul, _matmul_layout(plain)
    else:
        kernel, output = kernels.broadcast, _broadcast_layout(plain)
    signature = Signature(op, lengths, inputs, output)
    return kernel, _merged(signature) if work >= SMALLEST_MERGED else signature, output


def _suits_matmul(plain: Signature, work: int) -> bool:
    _, lengths, (small, large), kept = plain
    summed = work // _size(kept, lengths)
    if summed == 1 or summed > MOST_UNROLLED:
        return summed > MOST_UNROLLED
    return work >= SMALLEST_MATRIX_WORK * _size(set(small).intersection(large, kept), lengths)


def _matmul_layout(plain: Signature) -> Axes:
    _, lengths, (small, large), output = plain
    kept = set(output)
    own = kept.difference(small)
    rows = [axis for axis in small if axis in kept and axis not in large]
    stack = [axis for axis in large if axis in kept and axis not in own]
    runs = [list(run) for is_own, run in groupby(large, own.__contains__) if is_own]
    if not runs:
        return (*stack, *rows)
    if _size(runs[-1], lengths) >= SMALLEST_STRIDED_MATRIX:
        summed = [axis for axis in large if axis not in kept]
        # The axes of `large` are numbered in order, so this says that its matrices can be read where they lie.
        if summed and summed[-1] - summed[0] < len(summed) and large[-1] in (runs[-1][-1], summed[-1]):
            return (*[axis for axis in large if axis in kept and axis not in runs[-1]], *rows, *runs[-1])
    # The copy's innermost loop is the last run of columns. A later run has a shorter stride, so it wins if it is long.
    innermost = max(reversed(runs), key=lambda run: min(_size(run, lengths), LONG_RUN))
    return (*stack, *rows, *[axis for run in runs if run is not innermost for axis in run], *innermost)


def _broadcast_layout(plain: Signature) -> Axes:
    layout, left = list[int](), set(plain.output)
    for axes in sorted(plain.inputs, key=lambda axes: _size(axes, plain.lengths))[::-1]:
        layout = [axis for axis in axes if axis in left] + layout
        left.difference_update(axes)
    return tuple(layout)


def _merged(signature: Signature) -> Signature:
    """The same step, with axes that are neighbours in every table that has them made one."""
    op, lengths, inputs, output = signature
    tables = [output, *inputs]
    after, before = [set[int]() for _ in lengths], [set[int]() for _ in lengths]
    for table in tables:
        for earlier, later in pairwise((-1, *table, -1)):
            if earlier >= 0:
                after[earlier].add(later)
            if later >= 0:
                before[later].add(earlier)
    joined = {
        later
        for table in tables
        for earlier, later in pairwise(table)
        if len(after[earlier]) == 1 == len(before[later])
    }
    # A cut just inside a long run lets a small operand be padded over a short tail alone.
    start = max([at for at in range(len(output)) if _size(output[at:], lengths) >= 4 * LONG_RUN], default=0)
    if not joined.issuperset(output[start + 1 :]):
        joined.discard(output[start])
    new_axis: dict[int, int] = {}
    new_lengths: list[int] = []
    for axis in dict.fromkeys([axis for table in tables for axis in table]):
        if axis not in joined:
            new_axis[axis] = len(new_lengths)
            new_lengths.append(1)
        new_lengths[-1] *= lengths[axis]
    merged = [tuple([new_axis[axis] for axis in table if axis in new_axis]) for table in tables]
    return Signature(op, tuple(new_lengths), tuple(merged[1:]), merged[0])


def _size(axes: Iterable[int], lengths: Sequence[int]) -> int:
    return math.prod(map(lengths.__getitem__, axes))
