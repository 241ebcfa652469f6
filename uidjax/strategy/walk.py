"""Follows a strategy's histories through the S-DAG, drawing each variable late and forgetting it early."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from uidjax.model import Diagram
from uidjax.model.network import Network
from uidjax.plan.sdag import SDag
from uidjax.strategy.histories import Histories, random_ancestors, states_in
from uidjax.strategy.policy import Choice, Policy


class Walk:
    """The variables that a strategy's choices depend on, and how to draw them at each junction."""

    def __init__(self, diagram: Diagram, network: Network, sdag: SDag, policies: Mapping[Choice, Policy]) -> None:
        self.diagram = diagram
        self.network = network
        self.sdag = sdag
        self.policies = policies
        self.watched = {variable for policy in policies.values() for variable in policy.context}
        self._relevant = random_ancestors(network, self.watched)

        self._readers: dict[int, list[int]] = {}
        """The junctions at which each variable is in a context."""
        for choice, policy in policies.items():
            for variable in policy.context:
                self._readers.setdefault(variable, []).append(choice.junction)

    def seeing(self, histories: Histories, observations: Collection[int], drawn: set[int], junction: int) -> Histories:
        """Continues the histories up to the observations that matter. `drawn` gains the variables that this takes."""
        stack, missing = [variable for variable in observations if variable in self.watched], set()
        while stack:
            if (variable := stack.pop()) in self._relevant and variable not in drawn and variable not in missing:
                missing.add(variable)
                stack += self.network.axes[variable]
        for variable in sorted(missing):
            histories = histories.drawn(variable, self.diagram, self.network)
            drawn.add(variable)
            needed = {v for v in histories.columns if v in observations or self._is_needed(v, drawn, junction)}
            if len(needed) < len(histories.columns):
                histories = histories.only(needed)
        return histories

    def cases(self) -> Iterator[tuple[Choice, Histories]]:
        """Each choice that the strategy can reach, with the states of its context in which it does."""
        drawn: set[int] = set()
        arrivals = {0: ([self.seeing(Histories.start(), self.sdag.first_observations, drawn, 0)], drawn)}
        for junction, branches in reversed(self.sdag.branches.items()):
            if junction not in arrivals or not branches:
                continue
            parts, drawn = arrivals.pop(junction)
            needed = {variable for variable in parts[0].columns if self._is_needed(variable, drawn, junction)}
            histories = Histories.joined([part.only(needed) for part in parts]).only(needed)
            taken = np.zeros(len(histories), int)
            if len(branches) > 1:
                policy = self.policies[Choice(junction)]
                yield Choice(junction), histories.only(policy.context)
                taken += policy.at(histories.columns).argmax(axis=-1)
            for index in states_in(taken):
                branch, following = branches[index], histories.rows(taken == index)
                for decision in branch.decisions:
                    policy = self.policies[choice := Choice(junction, branch, decision)]
                    yield choice, following.only(policy.context)
                    following = following.with_column(decision, policy.at(following.columns).argmax(axis=-1))
                drawn_after = drawn if len(branches) == 1 else set(drawn)
                following = self.seeing(following, branch.observations, drawn_after, branch.after)
                arrivals.setdefault(branch.after, ([], drawn_after))[0].append(following)

    def _is_needed(self, variable: int, drawn: set[int], junction: int) -> bool:
        if any(reader | junction == reader for reader in reversed(self._readers.get(variable, ()))):
            return True
        return any(child in self._relevant and child not in drawn for child in self.network.children[variable])
