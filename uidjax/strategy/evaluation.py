"""Policy evaluation: the plan for a given strategy's expected utility, in which policies are probability tables."""

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.jobs import Job, search_plan
from uidjax.model.network import Network, Tables
from uidjax.model.partial_order import PartialOrder
from uidjax.options import Options
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.cost import work_of
from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.sdag import Branch, SDag
from uidjax.plan.steps import INPUT, MAX_SUM, SUM_PRODUCT, Builder, Plan, Step
from uidjax.strategy.policy import Choice, ExplicitPolicies, ScorePolicy, TablePolicy


def plan_evaluation(network: Network, tables: Tables, sdag: SDag, policies: ExplicitPolicies, options: Options) -> Job:
    """A job for the strategy's expected utility. Besides the network's tables, it reads the `policy_inputs`.

    Elimination backwards through the S-DAG conditions on all that is known. That suits policies which read it all. If
    the order is fixed, the strategy is also a Bayesian network, which can be far narrower when they read little.
    """
    tables, jobs = tables | policy_inputs(policies), []
    if not any(isinstance(policy, ScorePolicy) and policy.blocks for policy in policies.values()):
        with contextlib.suppress(TooLargeError) if sdag.is_path else contextlib.nullcontext():
            jobs.append(search_plan(lambda e: (None, _Weighted(network, e, sdag, policies).plan()), tables, options)[1])
    if sdag.is_path and not (jobs and jobs[0].is_small):
        with contextlib.suppress(TooLargeError) if jobs else contextlib.nullcontext():
            jobs.append(search_plan(lambda e: (None, ChanceNetwork(network, policies).plan(e)), tables, options)[1])
    return min(jobs, key=lambda job: work_of(job.plan).traffic) if len(jobs) > 1 else jobs[0]


def policy_inputs(policies: ExplicitPolicies, probabilities: Mapping[Choice, Any] | None = None) -> Tables:
    """The policies' numbers by the keys that an evaluation reads. `probabilities` replace those of table policies."""
    inputs: Tables = {}
    for choice, policy in policies.items():
        if isinstance(policy, TablePolicy):
            table = probabilities[choice] if probabilities else policy.probabilities
            if choice.decision is None:
                inputs.update({(choice, index): table[..., index] for index in range(table.shape[-1])})
            else:
                inputs[choice] = table
        elif policy.block.decisions[0] == policy.decision:
            inputs.update({(choice, index): score.values for index, score in enumerate(policy.scores)})
        if isinstance(policy, ScorePolicy) and policy.decision in policy.blocks:
            column = policy.block.options[:, policy.block.decisions.index(policy.decision)]
            inputs[choice] = np.eye(policy.option_count)[column]
    return inputs


class ChanceNetwork:
    """A strategy with a fixed order as a network without decisions, in which each is a random variable.

    The joint option of a block is one more, and its members follow from it.
    """

    def __init__(self, network: Network, policies: ExplicitPolicies) -> None:
        self.sources: dict[int, Hashable] = {}
        """For each node, its number in the original network, or the choice that it is or whose block it is."""
        sizes, axes, drawn = dict(enumerate(network.sizes)), dict[int, tuple[int, ...]](), set[int]()
        self._scored: dict[int, tuple[Choice, list[tuple[int, ...]]]] = {}

        def add(node: int, own: Sequence[int], source: Hashable) -> None:
            for variable in network.random_ancestors([v for v in own if 0 <= v != node], drawn):
                axes[variable], self.sources[variable] = network.axes[variable], variable
                drawn.add(variable)
            axes[node], self.sources[node] = tuple([variable for variable in own if sizes[variable] > 1]), source

        for choice, policy in policies.items():
            assert choice.decision is not None
            decision, context = choice.decision, policy.context
            if isinstance(policy, ScorePolicy):
                first = policy.block.decisions[0]
                joint = ~first if first in policy.blocks else first
                if first == decision:
                    scopes = [tuple([~v if v in policy.blocks else v for v in score.axes]) for score in policy.scores]
                    sizes[joint], self._scored[joint] = len(policy.block.options), (choice, scopes)
                    add(joint, [*sorted({variable for scope in scopes for variable in scope}), joint], choice)
                context = (joint,)
            if decision not in axes:
                add(decision, [*context, decision], choice)
        # A cost's table has its decision's number, so rewards get numbers of their own.
        rewards = {len(network.sizes) + reward: reward for reward in network.rewards}
        for node, reward in rewards.items():
            sizes[node] = 1
            add(node, network.axes[reward], reward)

        # Each node gets the lowest number that keeps parents first, so that the stages stay in order.
        depths: dict[int, int] = {}
        for node, own in axes.items():
            depths[node] = max([rewards.get(node, max(node, ~node)), *[depths[v] for v in own if v != node]])
        self._numbers = numbers = {node: index for index, node in enumerate(sorted(axes, key=depths.__getitem__))}
        self.sources = {numbers[node]: source for node, source in self.sources.items()}
        self.network = Network(
            names=("",) * len(numbers),
            sizes=tuple([sizes[node] for node in numbers]),
            axes=tuple([tuple([numbers[variable] for variable in axes[node]]) for node in numbers]),
            random=tuple([index for node, index in numbers.items() if sizes[node] > 1]),
            rewards=tuple([numbers[node] for node in rewards]),
            precedence=PartialOrder.empty(len(numbers)),
        )

    def plan(self, effort: Effort) -> Plan:
        """For the expected utility, from the original network's tables and the policies' inputs."""
        scored = {self._numbers[node]: own for node, own in self._scored.items()}

        def substitute(build: Builder, step: Step, operands: list[Step]) -> Step | None:
            if step.op is not INPUT or (node := step.detail.key) not in self.sources:
                return None
            if node not in scored:
                return build.input(self.sources[node], step.detail.axes)
            choice, scopes = scored[node]
            return _take_best(build, choice, [[self._numbers[v] for v in scope] for scope in scopes], node)

        return Elimination(self.network, effort).plan().rewrite(substitute)


class _Weighted(Elimination):
    """Elimination with a policy's probabilities in place of each maximum."""

    def __init__(self, network: Network, effort: Effort, sdag: SDag, policies: ExplicitPolicies) -> None:
        self._policies = policies
        super().__init__(network, effort, sdag)

    def next_decision(self, potentials: Sequence[UtilityPotential], left: Sequence[int]) -> int:
        # A policy may read the decisions before it.
        return left[-1]

    def decide(
        self, bucket: Sequence[UtilityPotential], decision: int, branch: Branch, information: InformationState
    ) -> UtilityPotential:
        choice, value = Choice(branch.before, branch, decision), self.potentials.best(bucket, [], information)
        if isinstance(policy := self._policies[choice], ScorePolicy):
            weights = _take_best(self.build, choice, [score.axes for score in policy.scores], decision)
        else:
            weights = self.build.input(choice, (*policy.context, decision))
        return value._replace(step=self.build.step(SUM_PRODUCT, [value.step, weights], [decision]))

    def choose(self, values: Sequence[UtilityPotential], information: InformationState) -> UtilityPotential:
        choice = Choice(information.made)
        weights = [self.build.input((choice, index), self._policies[choice].context) for index in range(len(values))]
        steps = [self.build.step(SUM_PRODUCT, [value.step, weight]) for value, weight in zip(values, weights)]
        return UtilityPotential(self.fold(MAX_SUM, steps), values[0].weighting)


def _take_best(build: Builder, choice: Choice, scopes: Sequence[Sequence[int]], variable: int) -> Step:
    """A score policy's table as steps, so that it is made block by block however large it is."""
    scores = [build.input((choice, index), (*scope, variable)) for index, scope in enumerate(scopes)]
    if not scores:
        return build.indicator(variable, 0)
    return build.argmax(Contractor(build, Effort()).fold(MAX_SUM, scores), [variable])
