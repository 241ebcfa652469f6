"""Two rewrites for the rare cases in which floating point cannot be taken at its word."""

from collections.abc import Container, Hashable

from uidjax.plan.steps import (
    COMPARISONS,
    INPUT,
    MAX_OF_BRANCHES,
    MAX_PRODUCT,
    MAX_SUM,
    SUM_PRODUCT,
    Builder,
    Op,
    Plan,
    Step,
)


def extend_range(plan: Plan) -> Plan:
    """The plan in numbers whose exponent has no limit, so that no history is too unlikely to compare options in.

    It runs some twenty times as long, and needs `Options.is_extended`.
    """

    def extend(build: Builder, step: Step, operands: list[Step]) -> Step:
        if step.op is INPUT:
            return build.step(Op("extended", "extended_add"), [build.copy(step, ())] * 2)
        return build.step(Op(*[f"extended_{name}" for name in step.op]), operands, step.eliminated)

    return plan.rewrite(extend)


def magnitude_plan(plan: Plan, rewards: Container[Hashable]) -> Plan:
    """For each output, an expectation of a sum of `rewards`, the expectation of the sum of their absolute values.

    The rounding error of the output is proportional to that. Only the options that are taken count, so a penalty that
    the best strategy avoids adds nothing.
    """
    build, magnitudes = Builder(plan.sizes), dict[Step, Step]()

    def copy(build: Builder, step: Step, operands: list[Step]) -> Step:
        own = [magnitudes.get(operand, operand) for operand in operands]
        # What is forbidden is never paid.
        op = step.op._replace(combine="clear") if step.op.combine == "forbid" else step.op
        if step.op is INPUT and step.detail.key in rewards:
            made = build.copy(step, ())
            magnitudes[made] = build.pair("maximum", made, build.pair("multiply", made, build.constant(-1.0)))
        elif step.op.combine in COMPARISONS or (own == operands and step.op.combine != "forbid"):
            made = build.copy(step, operands)
        elif step.op == MAX_OF_BRANCHES and not step.eliminated:
            made = build.copy(step, operands)
            winners = [build.pair("multiply", build.pair("equal", o, made), m) for o, m in zip(operands, own)]
            magnitudes[made] = build.step(MAX_OF_BRANCHES, winners)
        elif step.op != SUM_PRODUCT and step.eliminated:
            total = build.step(step.op, operands)
            made = build.step(MAX_SUM, [total], step.eliminated)
            wins = build.pair("equal", total, made)
            magnitudes[made] = build.step(MAX_PRODUCT, [wins, build.step(op, own)], step.eliminated)
        else:
            made = build.copy(step, operands)
            magnitudes[made] = build.step(op, own, step.eliminated)
        return made

    return build.plan(*[magnitudes.get(output, output) for output in plan.rewrite(copy, build).outputs])
