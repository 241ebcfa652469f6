"""Rewrites a plan so that no step has more than two operands, which is all that XLA's kernels take."""

import dataclasses
from collections import deque

from uidjax.plan.rates import MOST_UNROLLED
from uidjax.plan.steps import INPUT, LOOP, RESULT, SUM_PRODUCT, Builder, Plan, Step, by_size, cluster_of

FEW_ENTRIES = 2**8
"""A result this small leaves a tape's lanes idle, so a long sum that leads to it is taken in stages."""
LARGEST_STAGED = 2**17


def in_pairs(plan: Plan, bodies: dict[Plan, Plan] | None = None) -> Plan:
    done = {} if bodies is None else bodies

    def split(build: Builder, step: Step, operands: list[Step]) -> Step | None:
        if step.op is LOOP:
            if (body := step.detail.body) not in done:
                done[body] = in_pairs(body, done)
            return build.special(LOOP, tuple(operands), step.scope, dataclasses.replace(step.detail, body=done[body]))
        if step.op is INPUT or step.op is RESULT or (len(operands) <= 2 and step.work == step.size):
            return None
        if len(operands) > 2:
            operands = _last_pair(build, step, operands)
        if step.op == SUM_PRODUCT and len(operands) == 2 and step.work > LARGEST_STAGED:
            # A matrix product has no place for a variable that only one of its factors sums over.
            lone = step.eliminated - (operands[0].scope & operands[1].scope)
            operands = [build.step(SUM_PRODUCT, [operand], lone) for operand in operands]
        return _staged(build, step, operands)

    return plan.rewrite(split)


def _last_pair(build: Builder, step: Step, operands: list[Step]) -> list[Step]:
    """Small tables are paired level by level, and the largest joins last, so that it is passed over once."""
    *small, large = sorted(operands, key=by_size)
    queue = deque(small)
    while len(queue) > 1:
        pair = queue.popleft(), queue.popleft()
        drop = step.eliminated - cluster_of([large, *queue]) if step.op == SUM_PRODUCT else ()
        queue.append(build.step(step.op, pair, drop))
    return [queue[0], large]


def _staged(build: Builder, step: Step, operands: list[Step]) -> Step:
    left = sorted(step.eliminated & cluster_of(operands))
    while step.size < FEW_ENTRIES and step.work <= LARGEST_STAGED and build.size(left) > MOST_UNROLLED:
        stage = [left.pop()]
        while left and build.size([*stage, left[-1]]) <= MOST_UNROLLED // 2:
            stage.append(left.pop())
        operands = [build.step(step.op, operands, stage)]
    return build.step(step.op, operands, left)
