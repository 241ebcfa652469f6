"""What a strategy is certain to earn: its exact value where that fits, and otherwise a bound on its losses."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.algebra import Relaxation
from uidjax.bounds.relaxation.bounding import upper_bound_of
from uidjax.bounds.relaxation.guide import Guide
from uidjax.bounds.scores import Scores
from uidjax.errors import TooLargeError
from uidjax.jobs import Job, search_plan
from uidjax.model.network import Table, Tables
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.stages import stages
from uidjax.strategy.evaluation import ChanceNetwork, policy_inputs
from uidjax.strategy.policy import score_policies, tabulate


def plan_compliance(
    problem: Problem, scores: Scores, options: Options, watch: Callable[[int, int], None] | None = None
) -> Job:
    """A job whose output is 0 if the strategy keeps to the constraints, and otherwise minus infinity."""
    model = problem.model
    policies = score_policies(problem.path, model.network.sizes, scores)
    chances = ChanceNetwork(replace(model.network, rewards=()), policies)
    return search_plan(
        lambda effort: (None, chances.plan(effort)), model.tables | policy_inputs(policies), options, watch
    )[1]


def cautious_scores(problem: Problem) -> Scores:
    """For each decision in turn, the cheapest option that leaves each constraint a way out whatever happens."""
    network, tables, taken = problem.model.network, problem.model.tables, dict[int, int]()
    holding: dict[int, list[int]] = {}
    for node in network.constraints:
        for variable in network.axes[node]:
            holding.setdefault(variable, []).append(node)

    def has_way_out(node: int) -> bool:
        axes, allowed = network.table(tables, node)
        left = [variable for variable in axes if variable not in taken]
        allowed = np.asarray(allowed[tuple([taken.get(variable, slice(None)) for variable in axes])])
        return bool(allowed.all(axis=tuple([at for at, v in enumerate(left) if v not in network.decision_set])).any())

    for decision in network.precedence.decisions:
        for option in np.argsort(-tables[decision], kind="stable").tolist():
            taken[decision] = option
            if all(map(has_way_out, holding.get(decision, ()))):
                break
    return {d: [Table((), np.eye(1, network.sizes[d], option)[0])] for d, option in taken.items()}


class Guarantee:
    """For scores that are small enough to be tables."""

    def __init__(self, problem: Problem, scores: Scores) -> None:
        self._problem, sizes = problem, problem.network.sizes
        policies = tabulate(score_policies(problem.path, sizes, scores), sizes, math.inf) or {}
        self._chances = ChanceNetwork(replace(problem.network, risk_tolerance=problem.risk_tolerance), policies)
        self._tables = problem.tables | policy_inputs(policies)
        self.network = self._chances.network

    def plan_exactly(self, options: Options, watch: Callable[[int, int], None] | None = None) -> Job:
        return search_plan(lambda effort: (None, self._chances.plan(effort)), self._tables, options, watch)[1]

    def run_exactly(self, job: Job) -> float:
        value = self._problem.offset + float(job.run()[0])
        return value - self._problem.rounding(abs(value) + (self._problem.risk_tolerance or 0))

    def relax(
        self, limit: WidthLimit, options: Options, checkpoint: Callable[[], None] = lambda: None
    ) -> tuple[float, bool]:
        """Minus the most that the strategy loses, and whether the limit has cost nothing."""
        network, problem = self.network, self._problem
        if problem.risk_tolerance:
            raise TooLargeError("A bound on the mean says nothing of the certain equivalent.")
        losses: Tables = {node: self._tables[source] for node, source in self._chances.sources.items()}
        losses.update({reward: -losses[reward] for reward in network.rewards})
        relaxation = Relaxation(network, stages(network), limit, Guide(network, losses), checkpoint=checkpoint)
        loss = upper_bound_of(relaxation, losses, -problem.offset, problem).evaluate(options)
        return -loss, relaxation.potentials.is_exact
