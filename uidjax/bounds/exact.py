"""Exact elimination that gives up early, as soon as it is plain that it will not fit."""

import time

from uidjax.bounds.problem import Limits, check_time
from uidjax.collector import collector_paused
from uidjax.engine.runner import Runner
from uidjax.errors import TooLargeError
from uidjax.model.network import Network, Tables
from uidjax.plan.contraction import Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.knowledge import Knowledge
from uidjax.plan.rates import XLA_GPU
from uidjax.plan.scheduling import Schedule
from uidjax.plan.steps import INPUT, Plan, Step
from uidjax.plan.terms import Term, Terms


@collector_paused()
def planned(
    network: Network, tables: Tables, limits: Limits, planning_deadline: float, deadline: float
) -> tuple[Elimination, Plan, Schedule | None, Runner]:
    """An exact plan that is narrow enough and predicted to end by the deadline, or a `TooLargeError`."""
    largest = (deadline + 1 - time.monotonic()) / XLA_GPU.move

    class Watched(Terms):
        def expectation(self, term: Term, knowledge: Knowledge) -> Term:
            check_time(planning_deadline)
            result = super().expectation(term, knowledge)
            if result.step.work > largest or not _is_narrow(result.step, limits.ibound):
                raise TooLargeError("An exact answer needs too large a table.")
            return result

    def make(effort: Effort) -> tuple[Elimination, Plan]:
        elimination = Elimination(network, effort, Watched(network, effort))
        plan = elimination.plan(keep_first=True)
        if not all(_is_narrow(step, limits.ibound) for step in plan.steps):
            raise TooLargeError("An exact answer is wider than the i-bound.")
        return elimination, plan

    elimination, plan, schedule = limits.runner(deadline).searched(make, tables)
    # Later questions about the strategy build further steps, at their leisure.
    planning_deadline, largest, runner = float("inf"), float("inf"), limits.runner(deadline)
    limits = Limits(None, limits.memory)
    return elimination, plan, schedule and runner.checked(schedule, tables), runner


def _is_narrow(step: Step, ibound: int | None) -> bool:
    if ibound is None or len(step.span) <= ibound + 1 or step.op is INPUT:
        return True
    return any(operand.op is INPUT and operand.scope == step.span for operand in step.operands)
