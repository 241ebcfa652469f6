"""Reverse-mode differentiation from plan to plan.

A gradient that is itself a plan runs on every back end and within any memory limit, and can be differentiated again.
Of the options that tie for a maximum, one gets it all.
"""

import dataclasses
from collections.abc import Container, Hashable, Mapping

from uidjax.collector import collector_paused
from uidjax.plan.rates import TINY_WORK
from uidjax.plan.steps import (
    COMPARISONS,
    INPUT,
    LOOP,
    MAX_OF_BRANCHES,
    MAX_SUM,
    RESULT,
    SUM_PRODUCT,
    Builder,
    Constant,
    Input,
    Loop,
    Op,
    Plan,
    Step,
    cluster_of,
)

UNIT = Constant((1.0,))


@collector_paused()
def pullback(
    plan: Plan, free: Container[Hashable], cotangents: Mapping[int, Input], *, with_values: bool = False
) -> tuple[Plan, list[Input]]:
    """A plan for the vector-Jacobian product, with one output for each `free` input that it depends on.

    Those inputs are returned too. `cotangents` has the input that weighs each output, by the output's position.
    `with_values` puts the plan's own outputs first.
    """
    build, varying = Builder(plan.sizes), dict[Step, None]()

    def copy(build: Builder, step: Step, operands: list[Step]) -> Step:
        if step.op is INPUT:
            is_varying = step.detail.key in free
        else:
            is_varying = step.op.combine not in COMPARISONS and any(operand in varying for operand in operands)
        steps = _opened(build, step, operands) if is_varying else [build.copy(step, operands)]
        varying.update(dict.fromkeys(steps if is_varying else ()))
        return steps[-1]

    values = plan.rewrite(copy, build).outputs
    arriving, at_loops, found = dict[Step, list[Step]](), dict[Step, dict[int, Step]](), {}

    def arrive(step: Step, part: Step) -> None:
        parts = arriving.setdefault(step, [])
        # Large parts are added at once, to free them. Small ones wait, since a long chain of sums is slow on a tape.
        parts.append(build.pair("add", parts.pop(), part) if parts and part.size > TINY_WORK else part)

    for position, cotangent in cotangents.items():
        arrive(values[position], build.input(*cotangent))
    for step in reversed(varying):
        gradient = build.step(MAX_SUM, arriving.pop(step)) if step in arriving else None
        if step.op is LOOP:
            own = at_loops.pop(step, {}) | ({0: gradient} if gradient else {})
            for operand, part in _back_through_loop(build, step, own, varying):
                arrive(operand, part)
        elif gradient is None:
            continue
        elif step.op is INPUT:
            found[step.detail] = gradient
        elif step.op is RESULT:
            at_loops.setdefault(step.operands[0], {})[step.detail] = gradient
        else:
            for position, operand in enumerate(step.operands):
                if operand in varying:
                    factors = [gradient, *_slope(build, step, position)]
                    missing = step.cluster - cluster_of(factors)
                    factors += [build.vector(variable, [1.0] * build.sizes[variable]) for variable in missing]
                    arrive(operand, build.step(SUM_PRODUCT, factors, step.cluster - operand.scope))
    return build.plan(*(values if with_values else ()), *found.values()), list(found)


def gradient_plan(plan: Plan, free: Container[Hashable]) -> tuple[Plan, list[Input]]:
    """A plan for the first output, a scalar, and then its gradient for the inputs that are returned with it."""
    first = Builder(plan.sizes).plan(plan.outputs[0])
    return pullback(first, free, {0: Input(UNIT, ())}, with_values=True)


def _opened(build: Builder, step: Step, operands: list[Step]) -> list[Step]:
    """A copy of a step, as combining and then eliminating if its slopes need the table in between."""
    if step.op is LOOP and step.detail.eliminate != "add" and (reduced := set(step.detail.cutset) - step.scope):
        loop = dataclasses.replace(step.detail, eliminate="add")
        stacked = build.special(LOOP, tuple(operands), step.scope | reduced, loop)
        return [stacked, build.step(Op(step.detail.eliminate, step.detail.eliminate), [stacked], reduced)]
    if step.detail is not None or step.op == SUM_PRODUCT:
        return [build.copy(step, operands)]
    combined = build.step(step.op, operands)
    return [combined, build.copy(step, [combined])]


def _back_through_loop(
    build: Builder, step: Step, gradients: Mapping[int, Step], varying: Container[Step]
) -> list[tuple[Step, Step]]:
    """Operands with their gradients, from one loop that computes each block again and then goes back through it.

    So a gradient keeps no more of a loop's tables than its value does.
    """
    loop, operands, cotangents = step.detail, list(step.operands), {}
    for position, gradient in gradients.items():
        inner = loop.body.outputs[position].scope
        cotangents[position] = Input((len(operands), tuple(sorted(gradient.scope - inner))), tuple(sorted(inner)))
        operands.append(gradient)
    body, sources = pullback(loop.body, {key for key in _slices(loop.body) if operands[key[0]] in varying}, cotangents)
    if not sources:
        return []
    read, targets = {position for position, _ in _slices(body)}, [operands[key[0]] for key, _ in sources]  # type: ignore[index]
    operands = [operand if position in read else build.input(UNIT, ()) for position, operand in enumerate(operands)]
    backward = Loop(body, loop.cutset, "add", loop.blocks, tuple([target.scope for target in targets[1:]]))
    first = build.special(LOOP, tuple(operands), targets[0].scope, backward)
    further = [build.special(RESULT, (first,), scope, position) for position, scope in enumerate(backward.further, 1)]
    return list(zip(targets, [first, *further]))


def _slices(body: Plan) -> list[tuple[int, tuple[int, ...]]]:
    return [step.detail.key for step in body.given_steps]


def _slope(build: Builder, step: Step, position: int) -> list[Step]:
    """Tables whose product is the derivative of a step with respect to one operand, entry by entry."""
    operands, operand, pair, constant = step.operands, step.operands[position], build.pair, build.constant
    match step.op.eliminate if len(operands) == 1 else step.op.combine, position:
        case ("add", _) | ("subtract", 0) | ("log_plus", 1) | ("if_possible", 0):
            return []
        case "if_possible", 1:
            return [constant(0.0)]
        case "forbid" | "clear", 0:
            return [pair("equal", operands[1], constant(0.0))]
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
        case "log_slope", 0:
            return [step, step, constant(-1.0)]
    raise NotImplementedError(f"No derivative is known for {step.op}.")
