"""Finds a strategy's next move after a history."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from uidjax.errors import InfeasibleError, ModelError, listing
from uidjax.graph import reachable
from uidjax.lowering.evidence import states_of
from uidjax.lowering.model import views_in
from uidjax.model.groups import NOT_YET, STOP, possible_states
from uidjax.model.network import Table
from uidjax.plan.sdag import Branch
from uidjax.strategy.policy import Choice

if TYPE_CHECKING:
    from uidjax.strategy.strategy import Strategy

Moves = list[tuple[int, int]]
"""Decisions, each with an option."""


class Question:
    """A history in a strategy's own variables, with what can be told from it."""

    def __init__(self, strategy: "Strategy", history: Mapping[str, str]) -> None:
        self._strategy, self._network = strategy, strategy.network
        variables, precedence = self._network.variables, self._network.precedence
        self.states = {variables[name]: state for name, state in states_of(strategy.diagram, history).items()}
        self._made = sum(1 << bit for bit, decision in enumerate(precedence.decisions) if decision in self.states)
        views = {
            variables[view]: variables[name] for view, name in views_in(strategy.diagram, strategy.origins).items()
        }
        self._infer(views)
        self._check_constraints()
        self.findings = {self._network.names[v]: strategy.nodes[v].states[state] for v, state in self.states.items()}
        """The history as evidence, with the views that it settles."""
        for view, shown in views.items():
            if shown in self.states and self.states.get(view) == self.states[shown] and not self._is_due(shown):
                del self.states[shown]
        self.is_in_order = all(map(self._is_due, self.states))

    @property
    def has_observations(self) -> bool:
        return bool(self.states.keys() - self._network.decision_set)

    @property
    def looks_possible(self) -> bool:
        """Whether each variable's own table allows its state. That is quick, and policies may not depend on it."""
        return all(self._possible(v)[state] for v, state in self.states.items() if v not in self._network.decision_set)

    def moves(self) -> Moves | None:
        """The best moves, which are none at the end. None if the history has left the strategy's order."""
        idle, precedence = self._strategy.deferrable, self._network.precedence
        first = moves = self._in_order()
        # Parts follow one another, so a decline gives way to any action in a later one.
        while moves and moves[0][1] in idle.get(decision := moves[0][0], ()):
            if all(precedence.part_of[d] <= precedence.part_of[decision] for d in idle if d not in self.states):
                return first
            self.states[decision], self._made = moves[0][1], self._made | 1 << precedence.position(decision)
            moves = self._in_order()
        return moves or first

    def _in_order(self) -> Moves | None:
        junction, sdag = 0, self._strategy.sdag
        while passed := [branch for branch in sdag.branches[junction] if branch.after | self._made == self._made]:
            junction = passed[0].after
        if not (branches := sdag.branches[junction]):
            return []
        moves = self._in_group(branches[0]) if branches[0].group else self._along_best_branches(junction)
        return list(dict.fromkeys(moves)) or None

    def _along_best_branches(self, junction: int) -> Moves:
        branches, states = self._strategy.sdag.branches[junction], self.states
        if has_fork := len(branches) > 1:
            branches = [branches[index] for index in self._best(Choice(junction), states)]
        count, moves = (self._made ^ junction).bit_count(), Moves()
        for branch in branches:
            begun = branch.decisions[:count]
            if count < len(branch.decisions) and all(decision in states for decision in begun):
                # The step policy chose this branch expecting its best options.
                if has_fork and any(states[d] not in self._best(Choice(junction, branch, d), states) for d in begun):
                    continue
                decision = branch.decisions[count]
                moves += [(decision, option) for option in self._best(Choice(junction, branch, decision), states)]
        return moves

    def _in_group(self, branch: Branch) -> Moves:
        """An early decline leaves the table of states. If stopping is best without it, then it still is."""
        group, waits, position = branch.group, self._network.precedence.waits, self._network.precedence.position
        assert group is not None
        if self._made | group.after != group.after:
            return []
        idle = {decision: option for decision, option in group.idle if self.states.get(decision, option) == option}
        early = [d for d in idle if d in self.states and (d, idle[d]) not in group.moves]
        made = self._made - sum([1 << position(decision) for decision in early])
        waiting = [d for d in group.decisions if not made >> position(d) & 1]
        waiting += [result for result in group.results if waits[result] | made != made]
        best = self._best(Choice(branch.before, branch), self.states, dict.fromkeys(waiting, NOT_YET))
        if best[:1] == [STOP]:
            decline = next((decision, idle[decision]) for decision in group.decisions if decision not in self.states)
            return [decline, *[group.moves[alternative - 1] for alternative in best[1:] if not early]]
        return [] if early else [group.moves[alternative - 1] for alternative in best]

    def _best(self, choice: Choice, states: Mapping[int, int], waiting: Mapping[int, int] | None = None) -> list[int]:
        """The best alternatives, or none if the policy does not have this case."""
        policy, nodes = self._strategy.policies[choice], self._strategy.nodes
        self._infer(policy.context)
        states = {**states, **(waiting or {})}
        if missing := dict.fromkeys([nodes[variable].name for variable in policy.context if variable not in states]):
            raise ModelError(f"The next move depends on {listing(missing)}. Add what was seen to the history.")
        if not policy.covers(states):
            return []
        if not (best := policy.best(states).nonzero()[0].tolist()):
            raise InfeasibleError("After this history, every way to go on risks breaking a constraint.")
        return best

    def _is_due(self, variable: int) -> bool:
        return self._network.precedence.waits.get(variable, -1) | self._made == self._made

    def _infer(self, variables: Iterable[int]) -> None:
        """Adds those that have been seen and can only be in one state, such as a declined test's result."""

        def missing(variables: Iterable[int]) -> list[int]:
            own = [v for v in variables if v not in self.states and v not in self._network.decision_set]
            return list(filter(self._is_due, own))

        for variable in sorted(reachable(missing(variables), lambda v: missing(self._network.axes[v]))):
            if (possible := self._possible(variable)).sum() == 1:
                self.states[variable] = int(possible.argmax())

    def _possible(self, variable: int) -> np.ndarray:
        supports = {variable: self._strategy.nodes[variable].table} if self._network.sizes[variable] > 1 else {}
        return possible_states(self._network, supports, variable, self.states).at(self.states)

    def _check_constraints(self) -> None:
        for node in self._network.constraints:
            axes, own = self._network.axes[node], self._strategy.nodes[node]
            if self.states.keys() >= {*axes} and not Table(axes, own.table.reshape(self._network.shape(axes))).at(
                self.states
            ):
                raise InfeasibleError(f"The history breaks the constraint {own.name!r}.")
