"""Plans for one slice of a table, which is all that a question about one history needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from uidjax.model.network import Tables
from uidjax.plan.steps import INPUT, Builder, Plan, Scope, Step, by_number


def sliced(
    outputs: Sequence[Step], states: Mapping[int, int], sizes: Sequence[int], tables: Tables, ready: Mapping[Step, Any]
) -> tuple[Plan, Tables]:
    """A plan for the outputs at the given states, and the tables that it reads.

    `ready` holds steps that are computed already, each with its variables as axes in increasing order.
    """
    fixed = frozenset(states)
    met: dict[Step, set[Scope]] = {}
    stack = [(output, output.scope & fixed) for output in outputs]
    while stack:
        step, own = stack.pop()
        if own not in met.setdefault(step, set()):
            met[step].add(own)
            # A variable is fixed only while it stays in scope: further down, the same one may be summed over.
            stack += [(operand, own & operand.scope) for operand in step.operands if step not in ready]

    build, made, slices = Builder(sizes), dict[tuple[Step, Scope], Step](), Tables()
    for step in sorted(met, key=by_number):
        for own in sorted(met[step], key=sorted):
            if step in ready or step.op is INPUT:
                table, axes = (
                    (ready[step], sorted(step.scope)) if step in ready else (tables[step.detail.key], step.detail.axes)
                )
                index = tuple([states[variable] if variable in own else slice(None) for variable in axes])
                slices[step, own] = table.reshape([sizes[variable] for variable in axes])[index]
                made[step, own] = build.input((step, own), tuple([v for v in axes if v not in own]))
            else:
                operands = [made[operand, own & operand.scope] for operand in step.operands]
                made[step, own] = build.step(step.op, operands, step.span - step.scope)
    return build.plan(*[made[output, output.scope & fixed] for output in outputs]), slices
