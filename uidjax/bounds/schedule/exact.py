"""Exact planning that gives up as soon as it is plain that the plan will not do."""

import math
from collections.abc import Callable

from uidjax.bounds.schedule.deadline import Deadline
from uidjax.errors import TooLargeError
from uidjax.jobs import Job, refuse_long_plan
from uidjax.model.network import Network
from uidjax.options import Options
from uidjax.plan import rates
from uidjax.plan.steps import INPUT


def watch_planning(
    network: Network, options: Options, planned_by: Deadline, done_by: Deadline
) -> Callable[[int, int], None]:
    """A watch for `uidjax.jobs.search_plan`."""
    own_tables = [math.prod(network.shape(axes)) for axes in network.axes]
    most_entries = min((done_by.left + 1) * rates.FASTEST, max([widest_entries(network, options), *own_tables]))

    def watch(entries: int, steps: int) -> None:
        planned_by.check()
        refuse_long_plan(options, steps)
        if entries > most_entries:
            raise TooLargeError("An exact answer is wider than the limits allow.")

    return watch


def check_exact(job: Job, deadline: Deadline) -> None:
    """Refuses a job with a step that is wider than the i-bound, or that is predicted to end too late."""
    for step in job.plan.steps if job.options.ibound else ():
        is_own = any(each.op is INPUT and each.scope == step.cluster for each in (step, *step.operands))
        if len(step.cluster) > (job.options.ibound or math.inf) + 1 and not is_own:
            raise TooLargeError("An exact answer is wider than the i-bound.")
    job.check()
    if not job.is_small and job.seconds > deadline.left:
        raise TooLargeError("An exact answer would take too long.")


def widest_entries(network: Network, options: Options) -> float:
    """The most entries that a cluster within the i-bound can have."""
    if options.ibound is None:
        return math.inf
    return math.prod(map(float, sorted(network.sizes, reverse=True)[: options.ibound + 1]))
