"""Exact jobs for a lowered diagram: for its MEU, for a slice of its Q-values, and for the MEU's magnitude."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from uidjax.errors import InfeasibleError, ModelError, TooLargeError, listing
from uidjax.expected import Expected, ordinary_size
from uidjax.graph import reachable
from uidjax.jobs import Job, Made, search_plan
from uidjax.lowering import Model
from uidjax.lowering.determinism import with_shortcuts
from uidjax.lowering.optional import candidates_in, with_groups
from uidjax.model import Diagram
from uidjax.model.groups import Supports
from uidjax.model.network import Network, Tables, network_of, tables_of
from uidjax.options import Options
from uidjax.plan.contraction import Effort
from uidjax.plan.cost import work_of
from uidjax.plan.elimination import Elimination
from uidjax.plan.precision import magnitude_plan
from uidjax.plan.rates import STEP_TRAFFIC
from uidjax.plan.sdag import MOST_BRANCHES
from uidjax.plan.slicing import Region, copy_slices
from uidjax.plan.steps import INPUT, Builder, Plan, Scope, Step, table_for
from uidjax.units import format_bytes

LAYERS_ALIVE = 1.15
"""A table of states needs its widest layer at once, and a part of the next."""
MOST_TOLERANCES = {"float64": 300, "float32": 30}
"""A table of states holds utilities and not their logarithms, so larger totals could leave the range of floats."""
FEW_BRANCHES = 2**10
"""Conditioning on an S-DAG can do with far less memory than a table, but ends in time only if it is this small."""
BRANCH_TRAFFIC = 20 * STEP_TRAFFIC
"""To plan and start the steps of one branch of an S-DAG."""


def plan_meu(
    diagram: Diagram, options: Options, watch: Callable[[int, int], None] | None = None
) -> tuple[Elimination, Job]:
    """A job whose first output is the MEU, and the elimination from which the strategy is read."""
    network, tables = with_shortcuts(network_of(diagram), tables_of(diagram))
    if network.constraints and options.dtype == "float32":
        # Any risk at all breaks a constraint, so none may be rounded to zero.
        least = float(np.finfo(np.float32).tiny)
        tables |= {v: np.where(tables[v] > 0, np.maximum(tables[v], least), 0) for v in network.random}

    def plan(network: Network) -> tuple[Elimination, Job]:
        def make(effort: Effort) -> tuple[Elimination, Plan]:
            elimination = Elimination(network, effort)
            return elimination, elimination.plan(keep_first=True)

        structure = (diagram.structure, network.rewards, *network.reveals.items(), *network.groups)
        return search_plan(make, tables, options, watch, structure)

    return with_best_groups(network, tables, tables, options, plan)


def with_best_groups(
    network: Network, tables: Tables, supports: Supports, options: Options, plan: Callable[[Network], tuple[Made, Job]]
) -> tuple[Made, Job]:
    """Plans optional actions as tables of states, unless the S-DAG does better.

    It can where results have no bearing on each other, or where memory is very short.
    """
    if not options.state_tables or not (candidates := candidates_in(network, supports, options.fewest_grouped)):
        return plan(network)
    stakes = sum([float(abs(tables[reward]).max()) for reward in network.rewards])
    if network.risk_tolerance and stakes > MOST_TOLERANCES[options.dtype] * network.risk_tolerance:
        return plan(network)
    largest = max(candidates, key=lambda each: each.states)
    branches = sum([len(each.levels) << len(each.levels) - 1 for each in candidates])
    overhead = BRANCH_TRAFFIC * branches if branches <= MOST_BRANCHES else math.inf
    if largest.widest_layer * LAYERS_ALIVE * options.itemsize > options.memory_limit():
        if branches <= FEW_BRANCHES or largest.states * len(largest.levels) > overhead:
            return plan(network)
        raise TooLargeError(
            f"The {len(largest.group.decisions)} unordered decisions have {largest.states:.2g} states, which do not "
            f"fit in {format_bytes(options.memory_limit())}. Raise --memory, or order some of them with --order."
        )
    made, job = plan(with_groups(network, candidates))
    traffic = work_of(job.plan).traffic
    if branches <= FEW_BRANCHES and not _fits(job):
        traffic = math.inf
    with contextlib.suppress(TooLargeError):
        if traffic > overhead and _fits((other := plan(network))[1]):
            is_better = work_of(other[1].plan).traffic + overhead < traffic or not _fits(job)
            return other if is_better else (made, job)
    return made, job


def _fits(job: Job) -> bool:
    try:
        job.check()
    except TooLargeError:
        return False
    return True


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
    """The MEU, which is computed unless it is given. It is minus infinity if no strategy meets the constraints."""

    # Planning again, on the rare occasion, is cheaper than keeping the plans of a whole analysis alive.
    def measure() -> Any:
        elimination, job = plan_meu(diagram, options)
        return measure_magnitude(job, elimination.network)

    rewards = [-node.table if node.kind == "decision" else node.table for node in diagram if node.is_reward]
    rewards += [np.array([-diagram.risk_tolerance, diagram.risk_tolerance])] if diagram.risk_tolerance else []
    if meu is None:
        elimination, job = plan_meu(diagram, options)
        meu = run_to_value(job, elimination.network)[0]
    return Expected(meu, rewards, measure)


def measure_magnitude(job: Job, network: Network) -> Any:
    if network.risk_tolerance:
        return risk_magnitude(network, job.tables)
    return Job(magnitude_plan(job.plan, set(network.rewards)), job.tables, job.options).run()[0]


def risk_magnitude(network: Network, tables: Tables) -> float:
    """A certain equivalent is a logarithm times the tolerance, so its rounding error grows with that too."""
    return (network.risk_tolerance or 0) + ordinary_size([tables[reward] for reward in network.rewards])


def run_to_value(job: Job, network: Network) -> list[Any]:
    """The outputs of a job whose first is an expected utility in this network."""
    results = job.run()
    check_finite(results[0], job.options, may_be_forbidden=bool(network.constraints))
    return results


def check_finite(values: Any, options: Options, *, may_be_forbidden: bool = False) -> None:
    if not (np.isfinite(values) | (may_be_forbidden & (values == -math.inf))).all():
        raise ModelError(f"The utilities add up to more than {options.dtype} can hold. Use a larger unit.")


def broken_constraints(model: Model, is_broken: Callable[[Tables], bool]) -> str:
    """The names of a least set of constraints that cannot all be met. `is_broken` takes tables that lift the others."""
    lifted, names = Tables(), list[str]()
    for node in model.network.constraints:
        if is_broken(without := {**lifted, node: np.ones_like(model.tables[node])}):
            lifted = without
        else:
            names.append(model.origins.get(name := model.network.names[node], name))
    return f"the constraint {names[0]!r}" if len(names) == 1 else f"the constraints {listing(names)} together"


def refuse_infeasible(model: Model, job: Job) -> NoReturn:
    """For a job whose MEU has come out as minus infinity."""
    check_finite(
        job.run(job.tables | {n: np.ones_like(job.tables[n]) for n in model.network.constraints})[0], job.options
    )
    culprits = broken_constraints(model, lambda lifted: job.run(job.tables | lifted)[0] == -math.inf)
    given = ", given the evidence" if model.evidence else ""
    raise InfeasibleError(f"No strategy can be sure to meet {culprits}{given}. Allow more, or add an option.")
