"""Plans for one slice of a table, which is all that a question about one history, or one block of a loop, needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from uidjax.graph import reachable
from uidjax.model.network import Tables
from uidjax.plan.steps import INPUT, Builder, Plan, Scope, Step, by_number, table_for

Region = dict[Step, set[Scope]]
"""Steps, with the sets of variables that are fixed in them along one path or another."""


def copy_slices(
    build: Builder, region: Region, leaf: Callable[[Step, Scope], Step | None]
) -> dict[tuple[Step, Scope], Step]:
    """A step for each slice in the region. `leaf` gives those that are read from outside and not computed."""
    made: dict[tuple[Step, Scope], Step] = {}
    for step in sorted(region, key=by_number):
        for fixed in sorted(region[step], key=sorted):
            made[step, fixed] = leaf(step, fixed) or build.copy(step, [made[o, fixed & o.scope] for o in step.operands])
    return made


def slice_plan(plan: Plan, states: Mapping[int, int], tables: Tables, ready: Mapping[Step, Any]) -> tuple[Plan, Tables]:
    """A plan for the outputs at the given states, and the tables that it reads.

    `ready` holds steps that are computed already, each with its variables as axes in increasing order.
    """
    if not states and not ready:
        return plan, tables
    outputs = [(output, output.scope.intersection(states)) for output in plan.outputs]
    build, region, slices = Builder(plan.sizes), Region(), Tables()

    def operands(sliced: tuple[Step, Scope]) -> Sequence[tuple[Step, Scope]]:
        # A variable is fixed only while it stays in scope: further down, the same one may be summed over.
        return [] if sliced[0] in ready else [(operand, sliced[1] & operand.scope) for operand in sliced[0].operands]

    def leaf(step: Step, fixed: Scope) -> Step | None:
        if step in ready:
            table, axes = ready[step], sorted(step.scope)
        elif step.op is INPUT:
            table, axes = table_for(step.detail.key, tables), step.detail.axes
        else:
            return None
        index = tuple([states[variable] if variable in fixed else slice(None) for variable in axes])
        slices[step, fixed] = np.reshape(table, [plan.sizes[variable] for variable in axes])[index]
        return build.input((step, fixed), tuple([variable for variable in axes if variable not in fixed]))

    for step, fixed in reachable(outputs, operands):
        region.setdefault(step, set()).add(fixed)
    made = copy_slices(build, region, leaf)
    return build.plan(*[made[output] for output in outputs]), slices
