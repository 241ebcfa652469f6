"""Exact elimination that gives up as soon as it is plain that it will not fit."""

import dataclasses
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from uidjax.bounds.limits import GRACE_SECONDS, Limits, check_time
from uidjax.collector import collector_paused
from uidjax.engine.runner import HOUR, Runner
from uidjax.errors import TooLargeError
from uidjax.jobs import Job
from uidjax.model.network import Network, Tables
from uidjax.plan.contraction import Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.scheduling import Schedule
from uidjax.plan.steps import INPUT, Plan, Step

MOST_ENTRIES_PER_SECOND = 1e12
"""More than any device manages."""


@dataclasses.dataclass
class _Watch:
    deadline: float = math.inf
    most_work: float = math.inf
    ibound: float = math.inf

    def check(self, step: Step) -> None:
        is_wide = len(step.cluster) > self.ibound + 1
        if is_wide and not any(each.op is INPUT and each.scope == step.cluster for each in (step, *step.operands)):
            raise TooLargeError("An exact answer is wider than the i-bound.")
        if step.work > self.most_work:
            raise TooLargeError("An exact answer would take too long.")

    def progress(self, share: float) -> None:
        if share < 1:
            check_time(self.deadline)


@contextmanager
def planned(
    network: Network, tables: Tables, limits: Limits, planning_deadline: float, deadline: float
) -> Iterator[tuple[Elimination, Plan, Schedule | None, Runner]]:
    """An exact plan that is narrow enough and predicted to end by the deadline, or a `TooLargeError`.

    Within the context, the runner gives up at the deadline. Afterwards, questions to the strategy may take their time.
    """
    seconds = deadline - time.monotonic()
    watch = _Watch(planning_deadline, (seconds + 1) * MOST_ENTRIES_PER_SECOND, limits.ibound or math.inf)

    def make(effort: Effort) -> tuple[Elimination, Plan]:
        elimination = Elimination(network, dataclasses.replace(effort, watch=lambda *_: check_time(watch.deadline)))
        plan = elimination.plan(keep_first=True)
        for step in plan.steps:
            watch.check(step)
        return elimination, plan

    with collector_paused():
        elimination, plan, schedule = limits.runner(deadline).searched(make, tables)
    if schedule:
        Job(plan, tables, limits.runner(deadline)).check()
    watch.deadline = deadline + GRACE_SECONDS
    runner = Runner(memory=limits.memory, max_seconds=max(HOUR, seconds), progress=watch.progress)
    yield elimination, plan, schedule, runner
    watch.deadline = watch.most_work = watch.ibound = math.inf
