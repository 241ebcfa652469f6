"""Policy evaluation: the plan for a given strategy's expected utility, in which policies are probability tables."""

import contextlib
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.jobs import Job, search_plan
from uidjax.model.cases import MISSING, Cases
from uidjax.model.chunks import Chunk
from uidjax.model.groups import Group, Supports
from uidjax.model.network import Network, Tables
from uidjax.model.partial_order import PartialOrder
from uidjax.model.transitions import Transitions
from uidjax.options import Options
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.cost import work_of
from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.sdag import Branch, SDag
from uidjax.plan.state_table import StateTable
from uidjax.plan.steps import INPUT, MAX_SUM, SUM_PRODUCT, Builder, Constant, Plan, Step
from uidjax.strategy.policy import MOST_ENTRIES, Choice, ExplicitPolicies, Policy, ScorePolicy, TablePolicy


def plan_evaluation(
    network: Network,
    tables: Tables,
    sdag: SDag,
    policies: ExplicitPolicies,
    options: Options,
    supports: Supports | None = None,
) -> Job:
    """A job for the strategy's expected utility. Besides the network's tables, it reads the `policy_inputs`.

    Elimination backwards through the S-DAG conditions on all that is known. That suits policies which read it all. If
    the order is fixed, the strategy is also a Bayesian network, which can be far narrower when they read little.

    A group of optional actions is evaluated at the ends that the strategy can reach. Those follow from the zeros of
    `supports`, which by default are the tables.
    """
    tables, jobs, is_ordered = tables | policy_inputs(policies), [], sdag.is_path and not sdag.groups
    if not any(isinstance(policy, ScorePolicy) and policy.blocks for policy in policies.values()):
        ends = _Outcomes(network, tables if supports is None else supports, policies)
        with contextlib.suppress(TooLargeError) if is_ordered else contextlib.nullcontext():
            jobs.append(search_plan(lambda e: (None, _Weighted(ends, e, sdag, policies).plan()), tables, options)[1])
    if is_ordered and not (jobs and jobs[0].is_small):
        with contextlib.suppress(TooLargeError) if jobs else contextlib.nullcontext():
            jobs.append(search_plan(lambda e: (None, ChanceNetwork(network, policies).plan(e)), tables, options)[1])
    return min(jobs, key=lambda job: work_of(job.plan).traffic) if len(jobs) > 1 else jobs[0]


def plan_violation(network: Network, tables: Tables, sdag: SDag, policies: ExplicitPolicies, options: Options) -> Job:
    """A job whose output is minus infinity if the strategy may break a constraint, and otherwise 0."""
    return plan_evaluation(replace(network, rewards=()), tables, sdag, policies, options)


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
        elif isinstance(policy, ScorePolicy) and policy.block.decisions[0] == policy.decision:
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
        rewards = {len(network.sizes) + reward: reward for reward in (*network.rewards, *network.constraints)}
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
            rewards=tuple([numbers[len(network.sizes) + reward] for reward in network.rewards]),
            precedence=PartialOrder.empty(len(numbers)),
            constraints=tuple([numbers[len(network.sizes) + node] for node in network.constraints]),
            risk_tolerance=network.risk_tolerance,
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


class _Outcomes:
    """The states in which a strategy can leave each of its groups. `network` has them as that group's only chunk."""

    def __init__(self, network: Network, supports: Supports, policies: ExplicitPolicies) -> None:
        self._sizes, self._chunks = network.sizes, dict[Group, list[Chunk]]()
        self.reached: dict[Group, tuple[list[int], Cases]] = {}
        """For each group, what its policy knows before it, and the ends that follow each case of that."""
        for choice, policy in policies.items():
            if group := choice.group:
                known = [variable for variable in policy.context if variable not in group.variables]
                grid = Cases.product([cases for _, cases in self.factors(known)]).distinct()
                reached = Transitions(network, group, supports).follow(grid, partial(_best_in, policy))
                self._chunks[group] = [Chunk(ends := reached.distinct_ends(group), ends)]
                self.reached[group] = known, reached.ends
        self.network = replace(network, groups=self._chunks)

    def factors(self, variables: Sequence[int]) -> list[tuple[Group | int, Cases]]:
        """The axes of a table over these variables, with their cases. Those of a group share the axis of its ends."""
        owners = {variable: group for group in self._chunks for variable in group.variables}
        axes = dict.fromkeys([owners.get(variable, variable) for variable in variables])
        found = [
            (a, self._chunks[a][0].ends if isinstance(a, Group) else Cases.all_of(a, self._sizes[a])) for a in axes
        ]
        if math.prod([len(cases) for _, cases in found]) > MOST_ENTRIES:
            raise TooLargeError(f"One of the strategy's policies has more than {MOST_ENTRIES:,} cases.")
        return found


class _Weighted(Elimination):
    """Elimination with a policy's probabilities in place of each maximum."""

    def __init__(self, ends: _Outcomes, effort: Effort, sdag: SDag, policies: ExplicitPolicies) -> None:
        self._policies, self._ends = policies, ends
        # A policy that was made for other evidence or arcs may read what is now in another part of the diagram.
        super().__init__(replace(ends.network, precedence=ends.network.precedence.as_one_part()), effort, sdag)

    def next_decision(self, potentials: Sequence[UtilityPotential], left: Sequence[int]) -> int:
        # A policy may read the decisions before it.
        return left[-1]

    def decide(
        self,
        bucket: Sequence[UtilityPotential],
        decision: int,
        branch: Branch,
        information: InformationState,
        forbidden: Step | None,
    ) -> UtilityPotential:
        value, weights = self.potentials.best(bucket, [], information), self._options(decision, branch)
        return value._replace(step=self.build.step(SUM_PRODUCT, [value.step, weights], [decision]))

    def choose(
        self, values: Sequence[UtilityPotential], information: InformationState, forbidden: Sequence[Step | None]
    ) -> UtilityPotential:
        return values[0]._replace(step=self._mixed([value.step for value in values], information))

    def avoid_options(self, violation: Step, decision: int, branch: Branch) -> tuple[Step, Step | None]:
        risked = self.build.step(SUM_PRODUCT, [violation, self._options(decision, branch)], [decision])
        return self._is_positive(risked), None

    def avoid_branches(
        self, violations: Sequence[Step], information: InformationState
    ) -> tuple[Step, list[Step | None]]:
        return self._is_positive(self._mixed(violations, information)), [None] * len(violations)

    def play(self, table: StateTable, stopping: Step, violation: Step | None) -> tuple[Step, Step | None]:
        known, reached = self._ends.reached[table.group]
        factors = [self._tabulated([*known, *table.group.variables], lambda cases: reached.find(cases) != MISSING)]
        if len(table.chunks[0].ends.distinct()) == 1:
            factors.append(self.build.indicator(table.whole[0], 0))
        value, *risked = [
            self.fold(SUM_PRODUCT, [each, *factors], table.whole) for each in (stopping, violation) if each
        ]
        return value, self._is_positive(risked[0]) if risked else None

    def _options(self, decision: int, branch: Branch) -> Step:
        choice = Choice(branch.before, branch, decision)
        if isinstance(policy := self._policies[choice], ScorePolicy):
            return _take_best(self.build, choice, [score.axes for score in policy.scores], decision)
        if isinstance(policy, TablePolicy):
            return self.potentials.input(choice, (*policy.context, decision))
        return self._tabulated([*policy.context, decision], lambda own: policy.best(own).argmax(-1) == own[decision])

    def _mixed(self, steps: Sequence[Step], information: InformationState) -> Step:
        """One table for each branch, weighted by the step policy."""
        policy = self._policies[choice := Choice(information.made)]

        def weight(index: int) -> Step:
            if isinstance(policy, TablePolicy):
                return self.potentials.input((choice, index), policy.context)
            return self._tabulated(policy.context, lambda cases: policy.best(cases).argmax(-1) == index)

        return self.fold(MAX_SUM, [self.build.step(SUM_PRODUCT, [step, weight(at)]) for at, step in enumerate(steps)])

    def _tabulated(self, variables: Sequence[int], is_true: Callable[[Mapping[int, np.ndarray]], np.ndarray]) -> Step:
        factors = self._ends.factors(variables)
        grid = Cases.product([cases for _, cases in factors])
        entries = np.broadcast_to(is_true(grid.columns), len(grid))
        axes = [self.state_tables[axis].whole[0] if isinstance(axis, Group) else axis for axis, _ in factors]
        return self.build.input(Constant(entries.tobytes()), tuple([a for a in axes if self.build.sizes[a] > 1]))

    def _is_positive(self, step: Step) -> Step:
        return self.build.pair("greater", step, self.build.constant(0.0))


def _best_in(policy: Policy, cases: Cases) -> np.ndarray:
    return policy.best(cases.columns)


def _take_best(build: Builder, choice: Choice, scopes: Sequence[Sequence[int]], variable: int) -> Step:
    """A score policy's table as steps, so that it is made block by block however large it is."""
    scores = [build.input((choice, index), (*scope, variable)) for index, scope in enumerate(scopes)]
    if not scores:
        return build.indicator(variable, 0)
    return build.argmax(Contractor(build, Effort()).fold(MAX_SUM, scores), [variable])
