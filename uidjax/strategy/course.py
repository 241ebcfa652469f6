"""The course of events under a strategy: when each variable is drawn and each reward is paid.

A variable is drawn as late as it can be: when it is seen by a policy that reads it, or when something needs it.
"""

from collections.abc import Container, Iterable, Sequence

from uidjax.graph import reachable
from uidjax.model.network import Network
from uidjax.plan.sdag import Branch
from uidjax.strategy.policy import ExplicitPolicies

Event = tuple[int, bool]
"""A node, and whether it is a reward to pay. If not, it is a random variable to draw."""


class Course:
    def __init__(self, network: Network, policies: ExplicitPolicies, rewards: Sequence[int] = ()) -> None:
        self.network = network
        self._readers: dict[int, list[int]] = {}
        """The junctions at which each variable is in a context."""
        for choice, policy in policies.items():
            for variable in policy.context:
                self._readers.setdefault(variable, []).append(choice.group.after if choice.group else choice.junction)
        precedence = network.precedence
        wanted = {v: [precedence.waits[v]] for v in self._readers.keys() - network.decision_set}
        self._due = network.file_by_last_decision(rewards, network.needs)
        for needed, reward in {each for filed in self._due.values() for each in filed}:
            for variable in network.axes[reward]:
                wanted.setdefault(variable, []).append(needed)
        self._paid_at = {reward: [needed] for filed in self._due.values() for needed, reward in filed}
        self._drawn_at = network.soonest(wanted)
        """For each variable, the least sets of decisions after which it has been drawn."""
        self._users: dict[int, list[tuple[int, list[int]]]] = {}
        """The events that read each variable, and when they happen."""
        for variable in network.random:
            for parent in network.axes[variable][:-1] if self._drawn_at[variable] else ():
                self._users.setdefault(parent, []).append((variable, self._drawn_at[variable]))
        for reward in rewards:
            for variable in network.axes[reward]:
                self._users.setdefault(variable, []).append((reward, self._paid_at[reward]))

    def events(self, branch: Branch | None, seen: Iterable[int]) -> list[Event]:
        """What happens after a branch's decisions, or with None at the start."""
        network, made = self.network, branch.after if branch else 0

        def undrawn(variables: Iterable[int]) -> list[int]:
            random = [v for v in variables if v not in drawn and v not in network.decision_set]
            return [v for v in random if not _has_come(self._drawn_at[v], branch.before)] if branch else random

        filed = [each for last in (branch.decisions if branch else [None]) for each in self._due.get(last, ())]
        targets = {(reward, True) for needed, reward in filed if needed | made == made}
        targets.update((variable, False) for variable in seen if variable in self._readers)
        events, drawn = [], set[int]()
        for node, is_paid in sorted(targets):
            needed = reachable(undrawn(network.axes[node] if is_paid else [node]), lambda v: undrawn(network.axes[v]))
            drawn |= needed
            events += [(variable, False) for variable in sorted(needed)] + [(node, True)] * is_paid
        return events

    def is_needed(self, variable: int, junction: int, pending: Container[int] = ()) -> bool:
        """Whether a policy from this junction on reads the variable, or an event that is still to come or `pending`."""
        if any(reader | junction == reader for reader in reversed(self._readers.get(variable, ()))):
            return True
        users = reversed(self._users.get(variable, ()))
        return any(node in pending or not _has_come(moments, junction) for node, moments in users)


def _has_come(moments: Iterable[int], made: int) -> bool:
    return any(needed | made == made for needed in moments)
