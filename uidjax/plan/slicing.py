"""Steps for slices of tables, which are all that one block of a loop, or a question about one history, needs."""

from collections.abc import Callable

from uidjax.plan.steps import Builder, Scope, Step, by_number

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
