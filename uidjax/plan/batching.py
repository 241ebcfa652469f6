"""What `jax.vmap` does, from plan to plan: it needs no compiling, and runs within any memory limit."""

from collections.abc import Container, Hashable

from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Builder, Plan, Step


def add_batch_axis(plan: Plan, varying: Container[Hashable], count: int) -> Plan:
    """The plan for `count` variants at once, which the `varying` inputs have as a further, last axis."""
    build, batch = Builder([*plan.sizes, count]), (len(plan.sizes),) if count > 1 else ()
    contractor = Contractor(build, Effort(trials=0))

    def widen(build: Builder, step: Step, operands: list[Step]) -> Step | None:
        if step.op is INPUT:
            return build.input(step.detail.key, step.detail.axes + batch) if step.detail.key in varying else None
        # A step over many operands suits tiny tables. With a batch they are no longer tiny, so it is split again.
        if step.op == SUM_PRODUCT and len(set(operands)) == len(operands):
            return contractor.contract(operands, step.eliminated)
        return contractor.fold(step.op, operands, step.eliminated)

    return plan.rewrite(widen, build)
