"""Checkpointing: computes tables again where they are next needed, in place of holding them until then.

A gradient reads the forward pass's tables in reverse. So that pass is cut into stretches, only the tables that lead
from one stretch to another are held, and the backward pass makes each stretch again when it gets there
(Griewank, 1992). The copies equal their originals, so any later `Plan.rewrite` would undo this.
"""

import itertools
from collections.abc import Sequence

from uidjax.graph import reachable
from uidjax.plan.steps import INPUT, Plan, Step, by_number

NEGLIGIBLE_ENTRIES = 2**22
"""Less than JAX itself takes, and not worth a second forward pass."""
SMALLEST_RECOMPUTED = 2**8
"""A smaller table takes less room than the step that would make it again."""


def with_checkpoints(plan: Plan) -> Plan:
    """The plan with stretches computed twice, if that at least halves the entries that are alive at once."""
    alive = _alive(plan)
    if (peak := max(alive, default=0)) <= NEGLIGIBLE_ENTRIES:
        return plan
    forward = plan.steps[: alive.index(peak) + 1]
    choices = [(held := _checkpoints(plan, forward, peak >> power), 2 * (peak >> power)) for power in (3, 5, 7)]
    held, stretch = min(choices, key=lambda choice: sum([step.size for step in choice[0]]) + choice[1])
    if 2 * (sum([step.size for step in held]) + stretch) > peak:
        return plan
    return _recomputing(plan, forward, {step for step in forward if step.op is not INPUT and step not in held})


def _alive(plan: Plan) -> list[int]:
    """The entries that are held after each step."""
    changes = {step: 0 if step.op is INPUT else step.size for step in plan.steps}
    for step, reader in plan.last_readers.items():
        changes[reader] -= 0 if step.op is INPUT else step.size
    return list(itertools.accumulate(changes.values()))


def _checkpoints(plan: Plan, forward: Sequence[Step], entries: int) -> set[Step]:
    """What must be held if each stretch makes this many entries. A loop recomputes its own blocks."""
    made = [step for step in forward if step.op is not INPUT]
    stretch = {step: total // entries for step, total in zip(made, itertools.accumulate([s.size for s in made]))}
    held = {
        operand for step in made for operand in step.operands if stretch.get(operand, stretch[step]) != stretch[step]
    }
    held.update([step for step in made if step.detail is not None or step.size < SMALLEST_RECOMPUTED])
    return held.union(stretch.keys() & set(plan.outputs))


def _recomputing(plan: Plan, forward: Sequence[Step], dropped: set[Step]) -> Plan:
    steps, again, later = list(forward), dict[Step, Step](), dict[Step, Step]()
    # A copy may round differently. A maximum must equal one of its operands, so it is taken again over the copies.
    maxima = {step for step in forward if _is_maximum(step)}

    def repeated(step: Step) -> list[Step]:
        is_compared = step.op.combine == "equal" or _is_maximum(step)
        return [each for each in step.operands if each in dropped or (is_compared and each in maxima)]

    def copy(step: Step) -> Step:
        own = repeated(step)
        operands = tuple([again[each] if each in own else later.get(each, each) for each in step.operands])
        number = plan.steps[-1].number + len(steps)
        steps.append(Step(number, step.op, operands, step.scope, step.cluster, step.size, step.work, step.detail))
        return steps[-1]

    def missing(step: Step) -> list[Step]:
        return [each for each in repeated(step) if each not in again]

    for step in plan.steps[len(forward) :]:
        for earlier in sorted(reachable(missing(step), missing), key=by_number):
            again[earlier] = copy(earlier)
        later[step] = copy(step)
    outputs = tuple([later.get(output, output) for output in plan.outputs])
    needed = reachable(outputs, lambda step: step.operands)
    return Plan(tuple([step for step in steps if step in needed]), outputs, plan.sizes)


def _is_maximum(step: Step) -> bool:
    return step.op.combine == "maximum" or (len(step.operands) == 1 and step.op.eliminate == "maximum")
