"""Lays a strategy, by name, over a model that may have other numbers, more evidence or more utilities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, TypeAlias

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats import read_json_object
from uidjax.lowering import Evidence, Model, lower
from uidjax.lowering.merging import Block
from uidjax.model import Diagram
from uidjax.model.cases import Cases
from uidjax.model.groups import NOT_YET, Group, components_of
from uidjax.model.network import Table
from uidjax.model.revelation import SHOWN_BY
from uidjax.model.transitions import Transitions
from uidjax.options import Options
from uidjax.plan.sdag import Branch, Releases, SDag
from uidjax.strategy.documents import Detached, read_strategy
from uidjax.strategy.policy import CasePolicy, Choice, ExplicitPolicies, ScorePolicy, TablePolicy, score_policies
from uidjax.strategy.strategy import Strategy, solve_from

AnyStrategy: TypeAlias = Strategy | Mapping[str, Any]
"""A strategy, or its JSON form."""


def load_strategy(
    source: str | PathLike[str] | AnyStrategy, diagram: Diagram, *, evidence: Evidence = None
) -> Strategy:
    """A strategy from a JSON file or from `to_dict()`, for a diagram that it fits.

    After a history that leaves its order of decisions, it answers with the best move from there on.
    """
    options, given = Options(), read_json_object(source) if isinstance(source, str | PathLike) else source
    model = lower(diagram, options, evidence)
    return Strategy.of(model, *attach_strategy(given, model), options, partial(solve_from, options))


def attach_strategy(strategy: AnyStrategy, model: Model) -> tuple[SDag, ExplicitPolicies]:
    """The S-DAG and the policies for the model's own variables, less the decisions that its evidence has made."""
    if isinstance(strategy, Strategy):
        given = Detached(strategy.diagram.sorted_nodes, strategy.sdag, strategy.explicit_policies())
    else:
        given = read_strategy(strategy)
    attachment = _Attachment(given, model)
    sdag, choices = attachment.branches()
    policies: ExplicitPolicies = attachment.scores(sdag) or {
        new: attachment.policy(old) for new, old in choices.items()
    }
    bits, waits = attachment.bits, model.network.precedence.waits
    for (junction, branch, decision), policy in policies.items():
        earlier = branch.decisions[: branch.decisions.index(decision)] if branch and decision is not None else ()
        if branch and (group := branch.group):
            earlier = group.variables
            _check_group(model, sdag, group, policy)
        for variable in policy.context:
            if bits.get(variable, waits.get(variable, -1)) | junction != junction and variable not in earlier:
                raise _misfit(f"it reads {model.network.names[variable]!r} before that is known")
    return sdag, policies


class _Attachment:
    def __init__(self, given: Detached, model: Model) -> None:
        self._given, self._model, self._network = given, model, model.network
        self.bits = {decision: 1 << bit for bit, decision in enumerate(model.network.precedence.decisions)}

    def branches(self) -> tuple[SDag, dict[Choice, Choice]]:
        """The S-DAG from where the evidence has left off, and for each of its choices the strategy's own."""
        given, releases = self._given.sdag.branches, Releases(self._network.precedence)
        start = 0
        while done := [branch for branch in given[start] if not self._pending(branch.decisions)]:
            start = done[0].after
        made, found, choices = {start: 0}, dict[int, list[Branch]](), {}
        for junction in filter(made.__contains__, reversed(given)):
            if (before := made[junction]) in found:
                raise _misfit("its order of decisions does not pass through the evidence")
            found[before] = []
            if len(given[junction]) > 1:
                choices[Choice(before)] = Choice(junction)
            for old in given[junction]:
                pending = self._pending(old.decisions)
                decisions = tuple(sorted(pending.values()) if old.group else pending.values())
                new = releases.branch(before, self._after(before, decisions), decisions)
                if old.group:
                    new = new._replace(group=self._group(Choice(junction, old), new))
                    choices[Choice(before, new)] = Choice(junction, old)
                else:
                    choices.update({Choice(before, new, pending[d]): Choice(junction, old, d) for d in pending})
                found[before].append(new)
                if made.setdefault(old.after, new.after) != new.after:
                    raise _misfit("its branches do not meet")
            if not found[before] and (missing := [d for d, bit in self.bits.items() if not before & bit]):
                raise _misfit(f"it never decides {listing(self._network.names[decision] for decision in missing)}")
        return SDag(self._network.names, releases.first, dict(reversed(found.items()))), choices

    def policy(self, old: Choice) -> TablePolicy | CasePolicy:
        policy = self._given.policies[old]
        context = tuple(map(self._variable, policy.context))
        if not isinstance(policy, CasePolicy):
            assert isinstance(policy, TablePolicy)
            return replace(policy, context=context)
        policy = replace(policy, cases=Cases(context, policy.cases.rows))
        if not old.group:
            return policy
        kept = [True, *[self._variable(decision) in self.bits for decision, _ in old.group.moves]]
        return replace(policy, table=policy.table[:, kept])

    def _group(self, old: Choice, branch: Branch) -> Group:
        """The group with the moves that the evidence has left."""
        assert old.group is not None
        read = set(map(self._variable, self._given.policies[old].context))
        results = [variable for variable in branch.observations if variable in read]
        components = components_of(self._network.precedence, branch.decisions, results)
        idle, moves = (
            tuple([(own, option) for decision, option in pairs if (own := self._variable(decision)) in self.bits])
            for pairs in (old.group.idle, old.group.moves)
        )
        return Group(branch.before, branch.after, components, idle, moves)

    def scores(self, path: SDag) -> dict[Choice, ScorePolicy]:
        """Nothing if the policies are tables. A block keeps the joint options that agree most with the evidence."""
        given = [policy for policy in self._given.policies.values() if isinstance(policy, ScorePolicy)]
        rows, stands_for, blocks, scores = dict[int, Any](), dict[int, int](), [], {}
        for policy in (policy for policy in given if policy.block.decisions[0] == policy.decision):
            first, pending = policy.decision, self._pending(policy.block.decisions)
            if first in policy.blocks:
                made = {member: self._state(member) for member in policy.block.decisions if member not in pending}
                nearest = np.flatnonzero(policy.block.nearest(made))
                rows[first] = nearest if pending else nearest[0]
                if pending:
                    columns = [policy.block.decisions.index(member) for member in pending]
                    blocks.append(Block(tuple(pending.values()), policy.block.options[nearest][:, columns]))
            stands_for[first] = next(iter(pending.values()), self._variable(first))
            if pending:
                tables = []
                for axes, values in policy.scores:
                    for axis, variable in reversed(list(enumerate((*axes, first)))):
                        values = values.take(rows[variable], axis) if variable in rows else values
                    kept = [v for v in axes if v not in rows or np.ndim(rows[v])]
                    tables.append(Table(tuple([stands_for.get(v, self._variable(v)) for v in kept]), values))
                scores[stands_for[first]] = tables
        return score_policies(path, self._network.sizes, scores, blocks) if given else {}

    def _after(self, made: int, decisions: Iterable[int]) -> int:
        before = made
        for decision in decisions:
            if self._network.precedence.waits[decision] | made != made or made & self.bits[decision]:
                raise _misfit(f"it decides {self._network.names[decision]!r} out of turn")
            made |= self.bits[decision]
        if made == before:
            raise _misfit("its order of decisions does not pass through the evidence")
        return made

    def _pending(self, decisions: Iterable[int]) -> dict[int, int]:
        """The model's variable for each of these decisions of the strategy that is still to be made."""
        return {decision: own for decision in decisions if (own := self._variable(decision)) in self.bits}

    def _state(self, decision: int) -> int:
        return int(self._model.diagram[self._given.nodes[decision].name].table.argmax())

    def _variable(self, variable: int) -> int:
        node, diagram = self._given.nodes[variable], self._model.diagram
        if node.name not in diagram and SHOWN_BY in node.name:
            shown, _, revealer = node.name.partition(SHOWN_BY)
            raise ModelError(f"The strategy does not fit the diagram: it needs {revealer!r} to reveal {shown!r}.")
        if node.name not in diagram or node.states != diagram[node.name].states:
            raise _misfit(f"the diagram has no node {node.name!r} with the states {listing(node.states)}")
        return self._network.variables[node.name]


def _check_group(model: Model, sdag: SDag, group: Group, policy: Any) -> None:
    """A group must be passed as a whole, and its policy must keep to the model's order."""
    is_bypassed = any(at | group.before != group.before and at & group.after != group.after for at in sdag.branches)
    if is_bypassed or len(sdag.branches[group.before]) > 1 or not set(group.variables) <= set(policy.context):
        raise _misfit("its optional actions are not one group here")
    columns, transitions = policy.cases.columns, Transitions(model.network, group, {})
    rows = Cases.of(group.variables, columns).rows
    is_here = np.ones(len(rows), bool)
    for name, state in model.evidence.items():
        if (variable := model.network.variables[name]) in columns:
            is_here &= columns[variable] == model.diagram[name].index(str(state))
    if not (is_here & (rows == NOT_YET).all(axis=1)).any():
        raise _misfit("its order of decisions does not pass through the evidence")
    if not transitions.is_in_order(rows[is_here]):
        raise _misfit("it takes an optional action, or sees a result, out of turn")


def _misfit(reason: str) -> ModelError:
    return ModelError(f"The strategy does not fit the diagram: {reason}. Solve with the same order and evidence.")
