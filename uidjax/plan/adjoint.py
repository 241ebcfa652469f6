"""Reverse-mode differentiation from plan to plan.

A gradient that is itself a plan runs at once on the kernels that exist, and within the same memory limit. XLA would
need a minute to compile the gradient of a few thousand steps.
"""

from collections.abc import Container, Hashable

from uidjax.collector import collector_paused
from uidjax.plan.steps import INPUT, MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Builder, Input, Plan, Step, cluster_of


@collector_paused()
def gradient_plan(plan: Plan, free: Container[Hashable]) -> tuple[Plan, list[Input]]:
    """A plan for the first output, a scalar, and then its gradient for each `free` input that it depends on.

    Those inputs are returned too. As under `jax.grad`, the first of the options that tie for a maximum gets it all.
    """
    build, varying = Builder(plan.sizes), dict[Step, None]()

    def copy(build: Builder, step: Step, operands: list[Step]) -> Step:
        """Splits a step that varies into combining and eliminating, unless its slopes need no table in between."""
        if step.op is INPUT:
            is_varying = step.detail.key in free
        else:
            is_varying = step.op.combine != "equal" and any(operand in varying for operand in operands)
            if is_varying and step.op != SUM_PRODUCT:
                operands = [build.step(step.op, operands)]
                varying[operands[0]] = None
        made = build.copy(step, operands)
        if is_varying:
            varying[made] = None
        return made

    value = plan.rewrite(copy, build).outputs[0]
    arriving, found = {value: [build.constant(1.0)]}, {}
    for step in reversed(varying):
        if step not in arriving:
            continue
        gradient = build.step(MAX_SUM, arriving.pop(step))
        if step.op is INPUT:
            found[step.detail] = gradient
        for position, operand in enumerate(step.operands):
            if operand in varying:
                factors = [gradient, *_slope(build, step, position)]
                factors += [build.vector(v, [1.0] * build.sizes[v]) for v in step.cluster - cluster_of(factors)]
                arriving.setdefault(operand, []).append(build.step(SUM_PRODUCT, factors, step.cluster - operand.scope))
    return build.plan(value, *found.values()), list(found)


def _slope(build: Builder, step: Step, position: int) -> list[Step]:
    """Tables whose product is the derivative of a step with respect to one operand, entry by entry."""
    operands, operand, pair, constant = step.operands, step.operands[position], build.pair, build.constant
    match step.op.eliminate if len(operands) == 1 else step.op.combine, position:
        case ("add", _) | ("subtract", 0) | ("log_plus", 1):
            return []
        case "multiply", _:
            return [*operands[:position], *operands[position + 1 :]]
        case "subtract", 1:
            return [constant(-1.0)]
        case "divide", _:
            return [*([step, constant(-1.0)] if position else []), pair("divide", constant(1.0), operands[1])]
        case "maximum", _ if len(operands) == 1:
            return [build.argmax(operand, step.eliminated)]
        case "maximum", _:
            wins = [pair("equal", rival, step) for rival in operands[: position + 1]]
            is_first = [pair("equal", build.step(MAX_OF_BRANCHES, wins[:-1]), constant(0.0))] if position else []
            return [wins[-1], *is_first]
        case "logaddexp", _:
            return [pair("exp_difference", operand, step)]
        case "exp_difference", _:
            return [step, constant(-1.0)] if position else [step]
        case "log_plus", 0:
            is_kept = pair("equal", operand, pair("maximum", operand, constant(0.0)))
            return [is_kept, pair("exp_difference", operands[1], step)]
        case "log_floored", 0:
            return [pair("log_slope", operand, operands[1])]
    raise NotImplementedError(f"No derivative is known for {step.op}.")
