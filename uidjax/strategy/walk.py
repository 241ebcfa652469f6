"""The exact walker: follows every history of a strategy through the S-DAG, forgetting each variable when it can."""

from collections.abc import Iterator, Sequence

import numpy as np

from uidjax.model.network import Network, Tables
from uidjax.plan.sdag import Branch, SDag
from uidjax.strategy.course import Course
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.policy import Choice, ExplicitPolicies


class Walk:
    """With `rewards`, the histories also add those up."""

    def __init__(
        self, network: Network, tables: Tables, sdag: SDag, policies: ExplicitPolicies, rewards: Sequence[int] = ()
    ) -> None:
        self.network, self.sdag, self.policies = network, sdag, policies
        self._tables = tables
        self._course = Course(network, policies, rewards)

    def advance(self, histories: Histories | None, branch: Branch | None) -> Histories:
        """Continues the histories from a branch's decisions to its end, or without any, to the first junction."""
        histories, junction = histories or Histories({}, np.ones(1)), branch.after if branch else 0
        events = self._course.events(branch, branch.observations if branch else self.sdag.first_observations)
        pending = {node for node, _ in events}
        for node, is_paid in events:
            table = self.network.table(self._tables, node)
            histories = histories.pay(table) if is_paid else histories.draw(table)
            pending.discard(node)
            needed = [variable for variable in histories.columns if self._course.is_needed(variable, junction, pending)]
            if len(needed) < len(histories.columns):
                histories = histories.only(needed)
        return histories

    def follow(self) -> Iterator[tuple[Choice | None, Histories]]:
        """Each choice that the strategy can reach with the histories in which it does, and last None with them all."""
        arrivals = {0: [self.advance(None, None)]}
        for junction, branches in reversed(self.sdag.branches.items()):
            if not (parts := arrivals.pop(junction, None)):
                continue
            needed = {variable for variable in parts[0].columns if self._course.is_needed(variable, junction)}
            parts = [part if needed == part.columns.keys() else part.only(needed) for part in parts]
            histories = Histories.join(parts).only(needed) if len(parts) > 1 else parts[0]
            if not branches:
                yield None, histories.only(())
                return
            taken = np.zeros(len(histories), int)
            if len(branches) > 1:
                yield Choice(junction), histories
                taken += self.policies[Choice(junction)].best(histories.columns).argmax(axis=-1)
            for index in states_in(taken):
                branch, following = branches[index], histories.rows(taken == index)
                for decision in branch.decisions:
                    yield (choice := Choice(junction, branch, decision)), following
                    best = self.policies[choice].best(following.columns)
                    following = following.with_column(decision, best.argmax(axis=-1))
                arrivals.setdefault(branch.after, []).append(self.advance(following, branch))
