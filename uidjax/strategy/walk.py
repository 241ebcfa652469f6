"""The exact walker: follows every history of a strategy through the S-DAG, forgetting each variable when it can."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from uidjax.model.groups import NOT_YET
from uidjax.model.network import Network, Tables
from uidjax.plan.sdag import Branch, SDag
from uidjax.strategy.course import Course, Event
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.legs import Leg, Legs
from uidjax.strategy.policy import Choice, ExplicitPolicies

LABEL = -1
"""A column that is no variable, and is never forgotten."""


class Walk:
    """With `rewards`, the histories also add those up. If `is_averaged`, only the mean total is kept."""

    def __init__(
        self,
        network: Network,
        tables: Tables,
        sdag: SDag,
        policies: ExplicitPolicies,
        rewards: Sequence[int] = (),
        *,
        is_averaged: bool = False,
    ) -> None:
        self.network, self.sdag, self.policies = network, sdag, policies
        self._tables = tables
        self._course = Course(network, policies, rewards)
        self._start = Histories({}, np.ones(1), (np.zeros(1),) * (1 if is_averaged else 3 * bool(rewards)))
        self.legs = {branch.before: Legs(self._course, branch) for branch in sdag.forwards() if branch.group}
        """For each junction at which a group begins."""

    def advance(self, histories: Histories | None, branch: Branch | None) -> Histories:
        """Continues the histories from a branch's decisions to its end, or without any, to the first junction."""
        junction = branch.after if branch else 0
        if branch and branch.group:
            events = self.legs[branch.before].closing
        else:
            events = self._course.events(branch, branch.observations if branch else self.sdag.first_observations)
        histories = self._happen(histories or self._start, events, junction)
        if legs := self.legs.get(junction):
            waiting = {variable: np.full(len(histories), NOT_YET) for variable in legs.group.variables}
            histories = self._happen(replace(histories, columns=histories.columns | waiting), legs.opening, junction)
        return histories

    def take(self, histories: Histories, legs: Legs, leg: Leg, option: int) -> Histories:
        """Continues the histories by one decision of a group."""
        return self._happen(histories.with_column(leg.decision, option), legs.events(leg), legs.junction_after(leg))

    def follow(self, starts: Iterable[tuple[int, Histories]] = ()) -> Iterator[tuple[Choice | None, Histories]]:
        """Each choice that the strategy can reach with the histories in which it does, and last None with them all.

        `starts` are histories at their junctions, from which to go on in place of the beginning.
        """
        arrivals: dict[int, list[Histories]] = {}
        for junction, histories in list(starts) or [(0, self.advance(None, None))]:
            arrivals.setdefault(junction, []).append(histories)
        for junction, branches in reversed(self.sdag.branches.items()):
            if not (parts := arrivals.pop(junction, None)):
                continue
            histories = self._forget(Histories.join(parts), junction, is_merging=len(parts) > 1)
            if not branches:
                yield None, histories.only([LABEL])
                return
            if branches[0].group:
                yield (choice := Choice(junction, branches[0])), histories
                histories = self._through_group(histories, choice)
            taken = np.zeros(len(histories), int)
            if len(branches) > 1:
                yield Choice(junction), histories
                taken += self.policies[Choice(junction)].best(histories.columns).argmax(axis=-1)
            for index in states_in(taken):
                branch, following = branches[index], histories.rows(taken == index)
                for decision in () if branch.group else branch.decisions:
                    yield (choice := Choice(junction, branch, decision)), following
                    best = self.policies[choice].best(following.columns)
                    following = following.with_column(decision, best.argmax(axis=-1))
                arrivals.setdefault(branch.after, []).append(self.advance(following, branch))

    def _through_group(self, histories: Histories, choice: Choice) -> Histories:
        legs, policy = self.legs[choice.junction], self.policies[choice]
        while turns := list(legs.turns(histories.columns, policy.best(histories.columns))):
            done = np.delete(np.arange(len(histories)), np.concatenate([rows for rows, _, _ in turns]))
            parts = [self.take(histories.rows(rows), legs, leg, option) for rows, leg, option in turns]
            histories = Histories.join([*parts, histories.rows(done)] if len(done) else parts)
        return histories

    def _happen(self, histories: Histories, events: Sequence[Event], junction: int) -> Histories:
        pending = {node for node, _ in events}
        for node, is_paid in events:
            table = self.network.table(self._tables, node)
            histories = histories.pay(table) if is_paid else histories.draw(table)
            pending.discard(node)
            histories = self._forget(histories, junction, pending)
        return histories

    def _forget(
        self, histories: Histories, junction: int, pending: Container[int] = (), *, is_merging: bool = False
    ) -> Histories:
        needed = [v for v in histories.columns if v == LABEL or self._course.is_needed(v, junction, pending)]
        return histories.only(needed) if is_merging or len(needed) < len(histories.columns) else histories
