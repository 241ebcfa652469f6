"""Policies. Each choice in an S-DAG has one: a table, a list of cases, scores, or an exact one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from uidjax.lowering.merging import Block
from uidjax.model.cases import MISSING, Cases
from uidjax.model.groups import Group
from uidjax.model.network import Table
from uidjax.plan.sdag import Branch, SDag

MOST_ENTRIES = 2**24
"""The Q-values of larger policies would take gigabytes, and their JSON hundreds of megabytes."""


class Choice(NamedTuple):
    """A place in the S-DAG where something is chosen: an option of `decision`, a move of a group, or a branch."""

    junction: int
    branch: Branch | None = None
    decision: int | None = None

    @property
    def group(self) -> Group | None:
        return self.branch.group if self.branch else None


class Policy(Protocol):
    @property
    def context(self) -> tuple[int, ...]:
        """The variables on which the choice depends. All of them are known when it is made."""

    def best(self, states: Mapping[int, Any]) -> np.ndarray:
        """Which alternatives are best in one case. The first of them is the one that the strategy takes."""

    def covers(self, states: Mapping[int, Any]) -> bool:
        """Whether the policy was made for this case."""


class _Explicit:
    def covers(self, states: Mapping[int, Any]) -> bool:
        return True

    def is_forced(self, states: Mapping[int, Any]) -> bool:
        """Whether it is known that constraints leave only one alternative."""
        return False


@dataclass(frozen=True, eq=False)
class TablePolicy(_Explicit):
    context: tuple[int, ...]
    table: np.ndarray
    """Booleans, with an axis for each variable of the context and then one for the alternatives."""
    forced: np.ndarray | None = None

    def is_forced(self, states: Mapping[int, Any]) -> bool:
        return self.forced is not None and bool(Table(self.context, self.forced).at(states))

    def best(self, states: Mapping[int, Any]) -> np.ndarray:
        """The row for one case, or the rows for arrays of cases."""
        return self.table[tuple([states[variable] for variable in self.context])]

    @property
    def scores(self) -> list[Table]:
        return [Table(self.context, self.table)]

    @property
    def probabilities(self) -> np.ndarray:
        """1 for the alternative that is taken, and 0 for the others."""
        return (self.table.argmax(axis=-1, keepdims=True) == np.arange(self.table.shape[-1])).astype(float)


@dataclass(frozen=True, eq=False)
class CasePolicy(_Explicit):
    """A row of booleans for each case that the strategy reaches. In any other, it takes the first alternative."""

    cases: Cases
    table: np.ndarray
    forced: np.ndarray | None = None

    @property
    def context(self) -> tuple[int, ...]:
        return self.cases.variables

    def best(self, states: Mapping[int, Any]) -> np.ndarray:
        found = self.cases.find(states)
        return self.table[found] | (found == MISSING)[..., None]

    def covers(self, states: Mapping[int, Any]) -> bool:
        return bool(self.cases.find(states) != MISSING)

    def is_forced(self, states: Mapping[int, Any]) -> bool:
        return self.forced is not None and self.covers(states) and bool(self.forced[self.cases.find(states)])


@dataclass(frozen=True, eq=False)
class ScorePolicy(_Explicit):
    """Adds up a few tables for each option and takes the first best, so it stays small however much it depends on.

    The decisions of a block share their scores, which are for its joint options. On a table's axes, the block's first
    decision stands for the joint option that was taken.
    """

    decision: int
    option_count: int
    scores: Sequence[Table]
    """Whole numbers, so that they add up to the same in any order and on any device."""
    blocks: Mapping[int, Block]
    """For each decision of the strategy that is in a block, that block."""

    @property
    def block(self) -> Block:
        return self.blocks.get(self.decision) or Block((self.decision,), np.arange(self.option_count)[:, None])

    @cached_property
    def context(self) -> tuple[int, ...]:
        axes, members = {variable for table in self.scores for variable in table.axes}, self.block.decisions
        read = [member for v in axes for member in (self.blocks[v].decisions if v in self.blocks else [v])]
        return tuple(sorted({*members[: members.index(self.decision)], *read}))

    def best(self, states: Mapping[int, Any]) -> np.ndarray:
        """The states may be arrays. Only the option that is taken counts as best, since equal scores prove no tie."""
        block, position = self.block, self.block.decisions.index(self.decision)
        total = np.zeros(len(block.options))
        for table in self.scores:
            own = {v: self.blocks[v].nearest(states).argmax(-1) if v in self.blocks else states[v] for v in table.axes}
            total = total + table.at(own)
        # A block that is under way goes on with the best of the joint options that agree most with it.
        total = np.where(block.nearest({v: states[v] for v in block.decisions[:position]}), total, -np.inf)
        return block.options[total.argmax(axis=-1), position, None] == np.arange(self.option_count)


ExplicitPolicies = Mapping[Choice, TablePolicy | CasePolicy | ScorePolicy]
"""Policies whose numbers are at hand, and which answer for arrays of cases."""


def choices_of(sdag: SDag) -> Iterator[Choice]:
    """Every choice, from the start onwards."""
    for junction, branches in reversed(sdag.branches.items()):
        if len(branches) > 1:
            yield Choice(junction)
        for branch in branches:
            yield from (
                Choice(junction, branch, decision) for decision in ([None] if branch.group else branch.decisions)
            )


def score_policies(
    path: SDag, sizes: Sequence[int], scores: Mapping[int, Sequence[Table]], blocks: Sequence[Block] = ()
) -> dict[Choice, ScorePolicy]:
    """A policy for each decision on a single path, from the scores of each decision or first of a block."""
    by_member = {decision: block for block in blocks for decision in block.decisions}
    first = {decision: block.decisions[0] for decision, block in by_member.items()}
    return {
        Choice(branch.before, branch, d): ScorePolicy(d, sizes[d], scores.get(first.get(d, d), ()), by_member)
        for branch in path.forwards()
        for d in branch.decisions
    }


def tabulate(
    policies: ExplicitPolicies, sizes: Sequence[int], most_entries: float
) -> dict[Choice, TablePolicy | CasePolicy] | None:
    """The policies with tables in place of scores, unless those take more than `most_entries` in all."""
    entries = 0
    for policy in policies.values():
        if isinstance(policy, ScorePolicy):
            entries += math.prod([sizes[variable] for variable in policy.context]) * len(policy.block.options)
            if entries > most_entries:
                return None
    tables = {}
    for choice, policy in policies.items():
        if isinstance(policy, ScorePolicy):
            shape = [sizes[variable] for variable in policy.context]
            best = policy.best(dict(zip(policy.context, np.indices(shape, sparse=True))))
            policy = TablePolicy(policy.context, np.broadcast_to(best, (*shape, best.shape[-1])))
        tables[choice] = policy
    return tables
