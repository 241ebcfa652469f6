"""Reads policies from the Q-values among the steps that led to an MEU.

After a group of optional actions, a policy depends on the state in which the group has stopped. It is read only for the
states that the strategy reaches, and a variable of the plan then stands for their list.
"""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from uidjax.engine.extended import to_floats
from uidjax.errors import TooLargeError
from uidjax.expected import most_cancelled
from uidjax.jobs import Job
from uidjax.model.cases import MISSING, Cases
from uidjax.model.groups import Group, awaited_within, idle_actions
from uidjax.model.network import Table, Tables
from uidjax.model.transitions import Transitions
from uidjax.options import Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.precision import extend_range, magnitude_plan
from uidjax.plan.state_table import Levels
from uidjax.plan.steps import Plan, Scope, Step, cluster_of
from uidjax.planning import risk_magnitude, slice_job
from uidjax.strategy.group_values import BlockTables, blocks_for, q_values
from uidjax.strategy.policy import CasePolicy, Choice, TablePolicy, choices_of

TIE = 16
"""Q-values tie if they differ by at most this many units in the last place of their magnitude."""

Ends = Mapping[Group, Cases]
"""For each group, the states in which the strategy can leave it."""


class PolicyReader:
    """`ready` holds the steps that are computed already."""

    def __init__(self, elimination: Elimination, tables: Tables, ready: Mapping[Step, Any]) -> None:
        self.elimination, self._tables, self._ready = elimination, tables, ready
        self._state_tables = elimination.state_tables
        self._chunks = {
            axis: (group, chunk)
            for group, table in self._state_tables.items()
            for axis, chunk in zip(table.whole, table.chunks)
        }
        self._q_values: dict[Choice, list[UtilityPotential]] = {}
        self._least: dict[int, float] = {}

    def context(self, choice: Choice) -> tuple[int, ...]:
        real = [self._chunks[v][1].ends.variables if v in self._chunks else (v,) for v in self._axes(choice)]
        return tuple(sorted(set(choice.group.variables if choice.group else ()).union(*real)))

    def covers(self, choice: Choice, states: Mapping[int, int]) -> bool:
        """Whether the tables of states have this case. They lack impossible ones, and declines that came early."""
        lists = [chunk.states for chunk in self._state_tables[choice.group].chunks] if choice.group else []
        lists += [self._chunks[axis][1].ends for axis in self._axes(choice) if axis in self._chunks]
        return all(cases.find(states) != MISSING for cases in lists)

    def best_in(self, choice: Choice, states: Mapping[int, int], options: Options) -> np.ndarray:
        """The best alternatives in one case, from one slice of the Q-values."""
        case = {
            v: int(self._chunks[v][1].ends.find(states)) if v in self._chunks else states[v] for v in self._axes(choice)
        }
        if not (group := choice.group):
            return self._compute([choice], case, {}, options)[choice].table
        blocks = self._blocks(group, blocks_for(self._state_tables[group], states), case, {}, options)
        best = self._best_moves(group, blocks, Cases.of(group.variables, states), options)
        assert best is not None
        return best[0]

    def first_policies(self, options: Options) -> dict[Choice, TablePolicy | CasePolicy]:
        """Those that the ready steps settle."""
        first = [choice for choice in choices_of(self.elimination.sdag) if not choice.junction]
        if not (group := first[0].group):
            return dict(self._compute(first, {}, {}, options))
        levels = [at for at, block in self._state_tables[group].blocks.items() if self._ready.keys() >= {*block}]
        return {first[0]: self._follow(first[0], levels, {}, options)[0]}

    def all_policies(self, most_entries: int, options: Options) -> dict[Choice, TablePolicy | CasePolicy]:
        choices, ends, entries = list(choices_of(self.elimination.sdag)), dict[Group, Cases](), 0
        found: dict[Choice, TablePolicy | CasePolicy] = {}
        for choice in choices:
            sizes = [
                len(ends[self._chunks[v][0]]) if v in self._chunks else self._sizes[v] for v in self._listed(choice)
            ]
            if (entries := entries + math.prod(sizes) * self._count(choice)) > most_entries:
                raise TooLargeError(f"The strategy's policies have more than {most_entries:,} entries.")
            if group := choice.group:
                found[choice], ends[group] = self._follow(choice, list(self._state_tables[group].blocks), ends, options)
        for choice, policy in self._compute([each for each in choices if not each.group], {}, ends, options).items():
            found[choice] = policy
            if not self._chunks.keys().isdisjoint(policy.context):
                grid = self._grid(choice, ends)
                forced = None if policy.forced is None else Table(policy.context, policy.forced).at(grid.columns)
                found[choice] = CasePolicy(self._real(grid), policy.best(grid.columns), forced)
        return {choice: found[choice] for choice in choices}

    @property
    def _sizes(self) -> Sequence[int]:
        return self.elimination.build.sizes

    @cached_property
    def _cancelled(self) -> float:
        return most_cancelled([self._tables[reward] for reward in self.elimination.network.rewards])

    @cached_property
    def _risk_magnitude(self) -> float:
        return risk_magnitude(network, self._tables) if (network := self.elimination.network).risk_tolerance else 0

    @cached_property
    def _idle(self) -> dict[int, list[int]]:
        return idle_actions(self.elimination.network, self._tables)

    @cached_property
    def _awaited(self) -> set[int]:
        """The optional actions that another one waits for."""
        precedence = self.elimination.network.precedence
        return {earlier for own in awaited_within(precedence, list(self._idle), ()).values() for earlier in own}

    @cached_property
    def _transitions(self) -> dict[Group, Transitions]:
        return {group: Transitions(self.elimination.network, group, self._tables) for group in self._state_tables}

    def _values(self, choice: Choice) -> list[UtilityPotential]:
        if choice not in self._q_values:
            self._q_values[choice] = self.elimination.values_of(*choice)
        return self._q_values[choice]

    def _declinable(self, choice: Choice) -> dict[int, list[Choice]]:
        """At a fork, the choices along each branch that has an optional action, by its position."""
        branches = [] if choice.branch else self.elimination.sdag.branches[choice.junction]
        own = [(at, branch) for at, branch in enumerate(branches) if not self._idle.keys().isdisjoint(branch.decisions)]
        return {at: [Choice(choice.junction, branch, decision) for decision in branch.decisions] for at, branch in own}

    def _axes(self, choice: Choice) -> list[int]:
        """The variables of the plan that are known before a choice, and on which it depends."""
        if choice.group:
            table = self._state_tables[choice.group]
            return sorted(table.blocks[(0,) * len(table.chunks)].best.scope)
        known = cluster_of([each.step for each in self._values(choice)]) - {choice.decision}
        for along in self._declinable(choice).values():
            known |= cluster_of([v.step for c in along for v in self._values(c)]) - {c.decision for c in along}
        return sorted(known)

    def _listed(self, choice: Choice) -> list[int]:
        """`_axes`, with each earlier group as the one variable that lists its ends."""
        tables = self._state_tables
        return sorted({tables[self._chunks[v][0]].whole[0] if v in self._chunks else v for v in self._axes(choice)})

    def _grid(self, choice: Choice, ends: Ends) -> Cases:
        """Every case of what a choice knows. The variable that lists a group's ends is beside that group's own."""
        factors = []
        for variable in self._listed(choice):
            if variable in self._chunks:
                own = ends[self._chunks[variable][0]]
                factors.append(Cases.of((variable, *own.variables), {variable: np.arange(len(own)), **own.columns}))
            else:
                factors.append(Cases.all_of(variable, self._sizes[variable]))
        return Cases.product(factors)

    def _real(self, cases: Cases) -> Cases:
        return Cases.of([variable for variable in cases.variables if variable not in self._chunks], cases.columns)

    def _count(self, choice: Choice) -> int:
        if choice.group:
            return 1 + len(choice.group.moves)
        if choice.decision is None:
            return len(self.elimination.sdag.branches[choice.junction])
        return self._sizes[choice.decision]

    def _plan(self, steps: Sequence[Step], ends: Ends) -> tuple[Plan, Mapping[Step, Any]]:
        """A plan for the steps at the groups' ends, and those of its steps that are ready."""
        plan, ready = self.elimination.build.plan(*steps), self._ready
        for group, cases in ends.items():
            if not cluster_of(plan.outputs).isdisjoint((table := self._state_tables[group]).whole):
                plan, ready = (
                    table.at_states(plan, [chunk.ends.find(cases.columns).tolist() for chunk in table.chunks]),
                    {},
                )
        return plan, ready

    def _blocks(
        self, group: Group, levels: Sequence[Levels], case: Mapping[int, int], ends: Ends, options: Options
    ) -> BlockTables:
        plan, ready = self._plan([step for at in levels for step in self._state_tables[group].blocks[at]], ends)
        results = slice_job(Job(plan, self._tables, options), case, ready).run()
        tables = [Table(tuple(sorted(step.scope.difference(case))), own) for step, own in zip(plan.outputs, results)]
        return dict(zip(levels, zip(tables[::2], tables[1::2])))

    def _best_moves(self, group: Group, blocks: BlockTables, states: Cases, options: Options) -> np.ndarray | None:
        values = q_values(self._state_tables[group], self._transitions[group], blocks, states)
        return None if values is None else _ties_for_best(values, TIE * np.finfo(options.dtype).eps * _size(values))

    def _follow(
        self, choice: Choice, levels: Sequence[Levels], ends: Ends, options: Options
    ) -> tuple[CasePolicy, Cases]:
        """A group's policy in the states that it reaches within these blocks, and its ends."""
        group = choice.group
        assert group is not None
        best = partial(self._best_moves, group, self._blocks(group, levels, {}, ends, options), options=options)
        reached = self._transitions[group].follow(self._grid(choice, ends), best)
        return CasePolicy(self._real(reached.states), reached.best), reached.distinct_ends(group)

    @np.errstate(invalid="ignore")
    def _compute(
        self, choices: Sequence[Choice], case: Mapping[int, int], ends: Ends, options: Options
    ) -> dict[Choice, TablePolicy]:
        """The policies at the states of `case`, and for all states of their other variables."""
        policies, rewards, float_type = {}, set(self.elimination.network.rewards), np.finfo(options.dtype)
        forks = {choice: own for choice in choices if (own := self._declinable(choice))}
        choices = list(
            dict.fromkeys([*choices, *[c for own in forks.values() for along in own.values() for c in along]])
        )

        def run(choices: Sequence[Choice], *rewrites: Callable[[Plan], Plan]) -> list[Table]:
            plan, ready = self._plan([each.step for choice in choices for each in self._values(choice)], ends)
            scopes, sizes = [output.scope.difference(case) for output in plan.outputs], plan.sizes
            for rewrite in rewrites:
                plan, ready = rewrite(plan), {}
            own = options.replace(is_extended=True, engine="numpy") if extend_range in rewrites else options
            results = zip(scopes, slice_job(Job(plan, self._tables, own), case, ready).run())
            return [self._arrange(choice, results, sizes) for choice in choices]

        # A Q-value is weighted by its history's probability. Below this, the product may have lost its digits.
        faint, tie = math.sqrt(float_type.tiny), TIE * float_type.eps
        cancelling, unlikely = {}, []
        for choice, (context, values) in zip(choices, run(choices)):
            top = values.max(axis=-1, keepdims=True)
            gaps, size = top - values, abs(top) + self._risk_magnitude
            forced = (values > -np.inf).sum(axis=-1) == 1 if self.elimination.network.constraints else None
            policies[choice] = TablePolicy(context, ties := gaps <= tie * size, forced)
            if (size < faint).any() and self._least_log_probability(choice) < math.log(faint):
                unlikely.append(choice)
            elif not self._risk_magnitude and (ties != (gaps <= tie * (size + 2 * self._cancelled))).any():
                cancelling[choice] = values
        measure = partial(magnitude_plan, rewards=rewards)
        for choice, (_, magnitudes) in zip(cancelling, run(list(cancelling), measure)):
            policies[choice] = replace(policies[choice], table=_ties_for_best(cancelling[choice], tie * magnitudes))
        for choice, *both in zip(unlikely, run(unlikely, extend_range), run(unlikely, measure, extend_range)):
            values, magnitudes = np.split(
                to_floats(np.concatenate([each.values for each in both], axis=-1)), 2, axis=-1
            )
            policies[choice] = replace(
                policies[choice], table=_ties_for_best(values, TIE * np.finfo(float).eps * magnitudes)
            )
        for fork, own in forks.items():
            branches = {at: {c.decision or 0: policies[c] for c in along} for at, along in own.items()}
            policies[fork] = _acting_first(policies[fork], branches, self._idle, self._awaited)
        return policies

    def _arrange(self, choice: Choice, results: Iterator[tuple[Scope, np.ndarray]], sizes: Sequence[int]) -> Table:
        """Takes a choice's Q-values from the results, with the alternatives as the last axis."""
        own = [next(results) for _ in self._values(choice)]
        if not own:
            return Table((), np.zeros(self._count(choice)))
        context = tuple(sorted(frozenset().union(*[scope for scope, _ in own]) - {choice.decision}))
        if choice.decision is not None:
            return Table(context, np.moveaxis(own[0][1], sorted(own[0][0]).index(choice.decision), -1))
        spread = [values.reshape([sizes[v] if v in scope else 1 for v in context]) for scope, values in own]
        return Table(context, np.stack(np.broadcast_arrays(*spread), axis=-1))

    def _least_log_probability(self, choice: Choice) -> float:
        """No case that can occur is less likely than this."""
        weighting = {variable for each in self._values(choice)[:1] for variable in each.weighting}
        for variable in weighting - self._least.keys():
            table = self._tables[variable]
            self._least[variable] = math.log(table.min(where=table > 0, initial=1))
        return sum([self._least[variable] for variable in weighting])


def _size(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), abs(values), 0)


@np.errstate(invalid="ignore")
def _ties_for_best(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Marks the values along the last axis that equal the largest, to within their own error or its."""
    best = values.argmax(axis=-1, keepdims=True)
    return np.take_along_axis(values, best, -1) - values <= np.maximum(errors, np.take_along_axis(errors, best, -1))


def _acting_first(
    fork: TablePolicy,
    branches: Mapping[int, Mapping[int, TablePolicy]],
    idle: Mapping[int, Sequence[int]],
    awaited: Container[int],
) -> TablePolicy:
    """Of the best branches, keeps those that act, or else those that decline what another action waits for."""
    sizes = dict(zip(fork.context, fork.table.shape))
    for along in branches.values():
        sizes.update({v: n for own in along.values() for v, n in zip(own.context, own.table.shape) if v not in along})
    context = tuple(sorted(sizes))
    shape = [sizes[variable] for variable in context]
    grid = dict(zip(context, np.indices(shape, sparse=True)))
    best = np.broadcast_to(fork.best(grid), (*shape, fork.table.shape[-1]))
    urgency = np.where(best, 2, -1)
    for position, along in branches.items():
        states, own = dict(grid), urgency[..., position]
        for decision, policy in along.items():
            states[decision] = policy.best(states).argmax(axis=-1)
            np.minimum(
                own, np.where(np.isin(states[decision], idle.get(decision, ())), decision in awaited, 2), out=own
            )
    return TablePolicy(context, best & (urgency == urgency.max(axis=-1, keepdims=True)))
