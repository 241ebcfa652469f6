"""Solves many variants of a diagram, which differ only in their numbers, with one plan."""

from collections.abc import Callable, Hashable, Mapping, Set
from typing import Any

import numpy as np

from uidjax.analysis.changes import Changes, tables_under, variant_of, weighted_tables
from uidjax.analysis.common import best_strategy
from uidjax.engine.operations import is_possible
from uidjax.expected import Expected, ordinary_size
from uidjax.jobs import Job, search_plan
from uidjax.lowering import Evidence, Model, lower
from uidjax.lowering.infinities import finite_part
from uidjax.lowering.optional import candidates_in
from uidjax.lowering.zero_rows import fill_zero_rows
from uidjax.model import Diagram
from uidjax.model.network import Network, Tables
from uidjax.model.weighing import Weights
from uidjax.options import Options
from uidjax.plan.batching import add_batch_axis
from uidjax.plan.elimination import Elimination
from uidjax.plan.placement import ONE_CORE, rough_seconds
from uidjax.plan.precision import magnitude_plan
from uidjax.plan.steps import Builder, Plan
from uidjax.planning import check_finite, with_best_groups
from uidjax.strategy import Strategy
from uidjax.strategy.evaluation import plan_evaluation, policy_inputs
from uidjax.strategy.policy import CasePolicy

MANY = 100
"""With this many variants, work counts for more than planning, so even two optional actions make a table of states."""

Batched = Callable[[Tables], np.ndarray]


class Variants:
    """Whatever the `changes` leave alone is the diagram's own."""

    def __init__(self, diagram: Diagram, changes: Changes, count: int, options: Options) -> None:
        self.diagram, self.changes, self.count = diagram, changes, count
        self.options = options.replace(fewest_grouped=2) if count >= MANY else options
        model = lower(diagram, options)
        self._unweighted, self.weights = tables_under(diagram, changes)
        self.tables = weighted_tables(diagram, self._unweighted, self.weights)
        """Those that differ and those of all rewards, in plain numbers."""
        finite = _finite_parts(self.tables)
        self._filled = fill_zero_rows(model.source, finite, options)
        self._own = own = finite | self._filled
        # A plan may rely on the zeros of this diagram, since they are zeros in every variant.
        drawn = [model.diagram[name] for name in _varying(own) if diagram[name].is_random]
        self._diagram = model.diagram.with_tables({n.name: (n.table.ravel() + own[n.name].mean(0)) / 2 for n in drawn})
        self.seconds = 0.0
        """About how long one run of each plan so far takes, by prediction."""
        self._functions: dict[Hashable, tuple[Plan, Batched]] = {}

    def values(
        self,
        evidence: Evidence,
        strategy: Strategy | None = None,
        *,
        policy: Mapping[str, Any] | None = None,
        weights: Weights | None = None,
    ) -> Expected:
        """Each variant's MEU around any imposed policy, or the value in it of a strategy for the same evidence.

        It is minus infinity where the constraints are not met, and means nothing where the evidence is impossible.
        """
        model, own = lower(self._diagram, self.options, evidence, policy), self._own
        if weights:
            own = _finite_parts(weighted_tables(self.diagram, self._unweighted, weights)) | self._filled
        policies = strategy.explicit_policies() if strategy else {}
        tables = {**model.source_tables, **own, **policy_inputs(policies)}
        shapes = [(choice, each if isinstance(each, CasePolicy) else each.context) for choice, each in policies.items()]
        # Which nodes are in the evidence shapes the plan. Their states matter only to the zeros of groups.
        fewest = self.options.fewest_grouped
        has_groups = strategy.sdag.groups if strategy else candidates_in(model.network, model.tables, fewest)
        findings = frozenset(model.evidence.items() if has_groups else model.evidence)
        varying = _varying(own)
        if (key := (findings, varying, repr(policy), bool(strategy), *shapes)) not in self._functions:
            if strategy:
                job = plan_evaluation(model.network, model.tables, strategy.sdag, policies, self.options)
            else:
                job = meu_job(model, self.options, self._largest_tables(model, own))
            self._functions[key] = job.plan, self._batch(model, job.plan, tables, varying)
        plan, function = self._functions[key]
        check_finite(values := function(tables), self.options, may_be_forbidden=bool(model.network.constraints))
        rewards = [-own[n.name] if n.kind == "decision" else own[n.name] for n in self.diagram if n.is_reward]
        if tolerance := self.diagram.risk_tolerance:
            size = np.full(
                self.count, tolerance + ordinary_size([np.max(abs(each), keepdims=True) for each in rewards])
            )
            return Expected(values, [*rewards, np.array([-tolerance, tolerance])], lambda: size)

        def measure() -> np.ndarray:
            return self._batch(model, magnitude_plan(plan, set(model.network.rewards)), tables, varying)(tables)

        return Expected(values, rewards, measure)

    def best_in(self, index: int, evidence: Evidence) -> Strategy:
        return best_strategy(variant_of(self.diagram, self.changes, index), self.options, evidence)

    def log_evidence(self, evidence: Evidence) -> np.ndarray:
        """For each variant, the logarithm of the evidence's probability."""
        model = lower(self._diagram, self.options, evidence)
        tables = {**model.source_tables, **self._own}
        logs = self._batch(model, Builder([]).plan(), tables, _varying(self._own))(tables)
        return np.where(is_possible(logs), logs, -np.inf)

    def _largest_tables(self, model: Model, own: Changes) -> Tables:
        """Under a risk tolerance, the plan depends on how much is at stake."""
        if not self.diagram.risk_tolerance:
            return model.tables
        largest = sum([abs(own[node.name]).max() for node in self.diagram if node.is_reward])
        first = model.network.rewards[:1]
        return model.tables | {reward: np.full_like(model.tables[reward], largest) for reward in first}

    def _batch(self, model: Model, plan: Plan, tables: Tables, varying: Set[str]) -> Batched:
        """The first output of a plan composed with the model, for each variant."""
        plan, count = model.compose(plan), self.count
        plan = Builder(plan.sizes).plan(plan.outputs[0])
        job = Job(add_batch_axis(plan, varying, count), tables, self.options)
        self.seconds += sum(rough_seconds(job.plan, ONE_CORE))
        return lambda tables: np.broadcast_to(job.run({**tables, **{k: tables[k].T for k in varying}})[0], count)


def _finite_parts(tables: Changes) -> dict[str, np.ndarray]:
    return {name: finite_part(table) for name, table in tables.items()}


def _varying(tables: Changes) -> frozenset[str]:
    return frozenset([name for name, table in tables.items() if table.ndim == 2])


def meu_job(model: Model, options: Options, tables: Tables) -> Job:
    """A job for the MEU that takes no shortcut through the model's numbers, except for the zeros of its groups."""

    def plan(network: Network) -> tuple[None, Job]:
        return search_plan(lambda effort: (None, Elimination(network, effort).plan()), tables, options)

    return with_best_groups(model.network, tables, model.tables, options, plan)[1]
