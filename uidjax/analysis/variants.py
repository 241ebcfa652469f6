"""Solves many variants of a diagram, which differ only in their numbers, with one plan."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial

import numpy as np

from uidjax.engine.operations import is_possible
from uidjax.expected import Expected
from uidjax.jobs import Job, search_plan
from uidjax.lowering import Evidence, Model, lower
from uidjax.lowering.infinities import finite_part
from uidjax.lowering.optional import candidates_in
from uidjax.lowering.zero_rows import fill_zero_rows
from uidjax.model import Diagram
from uidjax.model.network import Network, Tables
from uidjax.options import Options
from uidjax.plan.batching import add_batch_axis
from uidjax.plan.elimination import Elimination
from uidjax.plan.precision import magnitude_plan
from uidjax.plan.steps import Builder, Plan
from uidjax.planning import check_finite, with_best_groups
from uidjax.strategy import Strategy
from uidjax.strategy.evaluation import plan_evaluation, policy_inputs
from uidjax.strategy.policy import CasePolicy

Batched = Callable[[Tables], np.ndarray]


class Variants:
    """`changes` holds flat tables by name, with one row for each variant. The other tables are the diagram's own."""

    def __init__(self, diagram: Diagram, changes: Mapping[str, np.ndarray], count: int, options: Options) -> None:
        self._options, self._count = options, count
        model = lower(diagram, self._options)
        changes = {name: finite_part(table) for name, table in changes.items()}
        self._changes = {**changes, **fill_zero_rows(model.source, changes, self._options)}
        self._varying = {name for name, table in self._changes.items() if table.ndim == 2}
        # A plan may rely on the zeros of this diagram, since they are zeros in every variant.
        drawn = [model.diagram[name] for name in self._varying if diagram[name].is_random]
        self._diagram = model.diagram.with_tables(
            {n.name: (n.table.ravel() + self._changes[n.name].mean(0)) / 2 for n in drawn}
        )
        rewards = {node: self._changes.get(node.name, node.table) for node in model.source if node.is_reward}
        self._rewards = [-table if node.kind == "decision" else table for node, table in rewards.items()]
        self._functions: dict[Hashable, tuple[Plan, Batched]] = {}

    def values(self, evidence: Evidence, strategy: Strategy | None = None) -> Expected:
        """Each variant's MEU, or the value in it of a strategy that was found under the same evidence.

        It is minus infinity where the constraints are not met, and means nothing where the evidence is impossible.
        """
        model = lower(self._diagram, self._options, evidence)
        policies = strategy.explicit_policies() if strategy else {}
        tables = {**model.source_tables, **self._changes, **policy_inputs(policies)}
        shapes = [(choice, own if isinstance(own, CasePolicy) else own.context) for choice, own in policies.items()]
        # Which nodes are in the evidence shapes the plan. Their states matter only to the zeros of groups.
        has_groups = strategy.sdag.groups if strategy else candidates_in(model.network, model.tables)
        key = (frozenset(model.evidence.items() if has_groups else model.evidence), bool(strategy), *shapes)
        if key not in self._functions:
            if strategy:
                job = plan_evaluation(model.network, model.tables, strategy.sdag, policies, self._options)
            else:
                _, job = with_best_groups(model.network, model.tables, self._options, partial(self._plan, model.tables))
            self._functions[key] = job.plan, self._batch(model, job.plan, tables)
        plan, function = self._functions[key]
        check_finite(values := function(tables), self._options, may_be_forbidden=bool(model.network.constraints))

        def measure() -> np.ndarray:
            return self._batch(model, magnitude_plan(plan, set(model.network.rewards)), tables)(tables)

        return Expected(values, self._rewards, measure)

    def log_evidence(self, evidence: Evidence) -> np.ndarray:
        """For each variant, the logarithm of the evidence's probability."""
        model = lower(self._diagram, self._options, evidence)
        tables = {**model.source_tables, **self._changes}
        logs = self._batch(model, Builder([]).plan(), tables)(tables)
        return np.where(is_possible(logs), logs, -np.inf)

    def _plan(self, tables: Tables, network: Network) -> tuple[None, Job]:
        return search_plan(lambda effort: (None, Elimination(network, effort).plan()), tables, self._options)

    def _batch(self, model: Model, plan: Plan, tables: Tables) -> Batched:
        """The first output of a plan composed with the model, for each variant."""
        plan, count, varying = model.compose(plan), self._count, self._varying
        plan = Builder(plan.sizes).plan(plan.outputs[0])
        job = Job(add_batch_axis(plan, varying, count), tables, self._options)
        return lambda tables: np.broadcast_to(job.run({**tables, **{k: tables[k].T for k in varying}})[0], count)
