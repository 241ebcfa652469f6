"""Exact jobs for a lowered diagram: for its MEU, for a slice of its Q-values, and for the MEU's magnitude."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from uidjax.errors import ModelError
from uidjax.expected import Expected
from uidjax.graph import reachable
from uidjax.jobs import Job, search_plan
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model import Diagram
from uidjax.model.network import Network, Tables, network_of, tables_of
from uidjax.options import Options
from uidjax.plan.contraction import Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.precision import magnitude_plan
from uidjax.plan.slicing import Region, copy_slices
from uidjax.plan.steps import INPUT, Builder, Plan, Scope, Step, table_for


def plan_meu(
    diagram: Diagram, options: Options, watch: Callable[[int, int], None] | None = None
) -> tuple[Elimination, Job]:
    """A job whose first output is the MEU, and the elimination from which the strategy is read."""
    network, tables = with_shortcuts(network_of(diagram), tables_of(diagram))

    def make(effort: Effort) -> tuple[Elimination, Plan]:
        elimination = Elimination(network, effort)
        return elimination, elimination.plan(keep_first=True)

    return search_plan(make, tables, options, watch, (diagram.structure, network.rewards, *network.reveals.items()))


def slice_job(job: Job, states: Mapping[int, int], ready: Mapping[Step, Any]) -> Job:
    """A job for the outputs at the given states.

    `ready` holds steps that are computed already, each with its variables as axes in increasing order.
    """
    if not states and not ready:
        return job
    plan, tables = job.plan, job.tables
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
    return Job(build.plan(*[made[output] for output in outputs]), slices, job.options)


def expected_meu(diagram: Diagram, options: Options, meu: Any = None) -> Expected:
    """The MEU, which is computed unless it is given."""

    # Planning again, on the rare occasion, is cheaper than keeping the plans of a whole analysis alive.
    def measure() -> Any:
        elimination, job = plan_meu(diagram, options)
        return measure_magnitude(job, elimination.network)

    rewards = [-node.table if node.kind == "decision" else node.table for node in diagram if not node.is_random]
    return Expected(run_to_value(plan_meu(diagram, options)[1])[0] if meu is None else meu, rewards, measure)


def measure_magnitude(job: Job, network: Network) -> Any:
    return Job(magnitude_plan(job.plan, set(network.rewards)), job.tables, job.options).run()[0]


def run_to_value(job: Job) -> list[Any]:
    """The outputs of a job whose first is an expected utility."""
    results = job.run()
    check_finite(results[0], job.options)
    return results


def check_finite(values: Any, options: Options) -> None:
    if not np.isfinite(values).all():
        raise ModelError(f"The utilities add up to more than {options.dtype} can hold. Use a larger unit.")
