"""Reverse-mode differentiation from plan to plan.

A gradient that is itself a plan runs at once on the kernels that exist, and within the same memory limit. XLA would
need a minute to compile the gradient of a few thousand steps.
"""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from uidjax.collector import collector_paused
from uidjax.model.network import Tables
from uidjax.plan.steps import INPUT, MAX_SUM, SUM_PRODUCT, Builder, Op, Plan, Step


@collector_paused()
def gradient_plan(plan: Plan, free: Sequence[Hashable]) -> tuple[Plan, Tables]:
    """The plan with the gradient of its last output, a scalar, as one more output for each of the `free` inputs.

    The last output must depend on each of them. The constant tables that come with the plan are further inputs.
    Options that tie for a maximum share its gradient equally.
    """
    adjoint = _Adjoint(plan, set(free))
    gradients = adjoint.gradients()
    return adjoint.build.plan(*adjoint.outputs, *[gradients[key] for key in free]), adjoint.constants


class _Adjoint:
    def __init__(self, plan: Plan, free: Collection[Hashable]) -> None:
        self.build = Builder(plan.sizes)
        self.constants: Tables = {}
        self.varying: dict[Step, None] = {}
        """The steps that depend on a free input, in running order."""
        copies: dict[Step, Step] = {}
        for step in plan.steps:
            if step.op is INPUT:
                copies[step] = self.build.input(*step.detail)
                if step.detail.key in free:
                    self.varying[copies[step]] = None
            else:
                copies[step] = self._copy(step, [copies[operand] for operand in step.operands])
        self.outputs = [copies[output] for output in plan.outputs]

    def gradients(self) -> dict[Hashable, Step]:
        """The last output's gradient with respect to each free input."""
        arriving: dict[Step, list[Step]] = {self.outputs[-1]: [self._constant(1.0)]}
        found = {}
        for step in reversed(self.varying):
            if step not in arriving:
                continue
            gradient = self.build.step(MAX_SUM, arriving.pop(step))
            if step.op is INPUT:
                found[step.detail.key] = gradient
            for position, operand in enumerate(step.operands):
                if operand in self.varying:
                    factors = [gradient, *self._slope(step, position)]
                    missing = step.span.difference(*[factor.scope for factor in factors])
                    factors += [self._constant(1.0, variable) for variable in missing]
                    part = self.build.step(SUM_PRODUCT, factors, step.span - operand.scope)
                    arriving.setdefault(operand, []).append(part)
        return found

    def _copy(self, step: Step, operands: list[Step]) -> Step:
        """Splits a step that varies into combining and eliminating, unless its slopes need no table in between."""
        drop = step.span - step.scope
        if not any(operand in self.varying for operand in operands):
            return self.build.step(step.op, operands, drop)
        if step.op != SUM_PRODUCT:
            operands = [self.build.step(step.op, operands)]
            self.varying[operands[0]] = None
        copy = self.build.step(step.op, operands, drop)
        self.varying[copy] = None
        return copy

    def _slope(self, step: Step, position: int) -> list[Step]:
        """Tables whose product is the derivative of a step with respect to one operand, entry by entry."""
        operands, operand = step.operands, step.operands[position]
        match step.op.eliminate if len(operands) == 1 else step.op.combine:
            case "add":
                return []
            case "multiply":
                return [*operands[:position], *operands[position + 1 :]]
            case "subtract":
                return [self._constant(-1.0)] if position else []
            case "divide":
                top = [step, self._constant(-1.0)] if position else []
                return [*top, self._pair("divide", self._constant(1.0), operands[1])]
            case "maximum":
                wins = [self._pair("equal", rival, step) for rival in operands]
                ties = self.build.step(Op("add", "add"), wins, step.span - step.scope)
                return [self._pair("divide", wins[position], ties)]
            case "logaddexp":
                return [self._pair("exp_difference", operand, step)]
            case "exp_difference":
                return [step, self._constant(-1.0)] if position else [step]
            case "log_plus" if not position:
                is_kept = self._pair("equal", operand, self._pair("maximum", operand, self._constant(0.0)))
                return [is_kept, self._pair("exp_difference", operands[1], step)]
            case "log_plus":
                return []
        raise NotImplementedError(f"No derivative is known for {step.op}.")

    def _pair(self, name: str, first: Step, second: Step) -> Step:
        return self.build.step(Op(name, "add"), (first, second))

    def _constant(self, value: float, *axes: int) -> Step:
        key = ("adjoint", value, axes)
        if key not in self.constants:
            self.constants[key] = np.full([self.build.sizes[variable] for variable in axes], value)
        return self.build.input(key, axes)
