"""The strategy that a user holds: ask it what to do, print it or export it, all by name."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from uidjax.display import Drawable
from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.model import Diagram
from uidjax.model.evidence import states_of
from uidjax.plan.sdag import Branch
from uidjax.strategy import text
from uidjax.strategy.export import exported
from uidjax.strategy.policy import Choice, Policies, choices_of
from uidjax.strategy.tree import Act, Tree, policy_tree, strategy_tree
from uidjax.strategy.walk import Walk

MOST_ENTRIES = 2**24
PRINTED_ENTRIES = 2**20
PRINTED_SECONDS = 2.0
PRINTED_LINES = 60
SUMMARISED_DECISIONS = 20

History = Mapping[str, str]


class Move(NamedTuple):
    """What to do next. `ties` holds the other (decision, option) pairs that are known to be as good."""

    decision: str
    option: str
    ties: tuple[tuple[str, str], ...] = ()


class Strategy(Drawable):
    """A step policy at each fork of the S-DAG, and a decision policy for each decision along each branch.

    >>> import uidjax
    >>> strategy = uidjax.solve(uidjax.example("oil-wildcatter")).strategy
    >>> strategy.next()
    Move(decision='Test', option='yes', ties=())
    """

    def __init__(
        self, diagram: Diagram, policies: Policies, evidence: History, resume: Callable[[History], "Strategy"]
    ) -> None:
        self.diagram = diagram
        """The diagram with the evidence taken into its tables."""
        self.policies = policies
        self._evidence = evidence
        self._resume = resume
        self._network = policies.network

    def next(self, history: History | None = None) -> Move | None:
        """The best move given what has been seen and done, or None once every decision is made.

        The history maps node names to states. It may leave out observations that do not matter, and it need not
        follow the strategy: after a departure, the answer is the best from there on.
        """
        history = self._beyond_evidence(history or {})
        states = {self._network.variables[name]: state for name, state in states_of(self.diagram, history).items()}
        precedence = self._network.precedence
        made = sum(1 << bit for bit, decision in enumerate(precedence.decisions) if decision in states)
        is_in_order = all(precedence.waits.get(variable, -1) | made == made for variable in states)
        if is_in_order:
            self._check_possible(states)
            junction = 0
            while passed := [b for b in self.policies.sdag.branches[junction] if b.after | made == made]:
                junction = passed[0].after
            if not self.policies.sdag.branches[junction]:
                return None
            if move := self._move_from(junction, made, states):
                return move
        return self._resume(history).next()

    def tree(self) -> Tree:
        """The histories that the strategy can reach, as nested `See` and `Act` tuples."""
        return strategy_tree(self._walk(MOST_ENTRIES, math.inf))

    def rules(self) -> str:
        """Each policy as if-then rules over the cases that the strategy can reach."""
        return "\n".join(self._rule_lines(self._walk(MOST_ENTRIES, math.inf)))

    def to_dict(self) -> dict[str, Any]:
        """Every policy as a table, ready for `json.dump`."""
        return exported(self.diagram, self.policies.sdag, self.policies.whole(MOST_ENTRIES, math.inf))

    def __str__(self) -> str:
        """A tree if that is short, or else rules, or else a summary."""
        if not self._network.precedence.decisions:
            return "There is no decision to make."
        if len(self._network.precedence.decisions) > PRINTED_LINES:
            return "\n".join(self._summary_lines())
        for form in (lambda walk: text.tree_lines(strategy_tree(walk)), self._rule_lines):
            try:
                lines = list(islice(form(self._walk(PRINTED_ENTRIES, PRINTED_SECONDS)), PRINTED_LINES + 1))
            except TooLargeError:
                continue
            if len(lines) <= PRINTED_LINES:
                return "\n".join(lines)
        return "\n".join(self._summary_lines())

    def __repr__(self) -> str:
        return f"<Strategy for {len(self._network.precedence.decisions)} decisions>"

    def _beyond_evidence(self, history: History) -> History:
        for name in history.keys() & self._evidence.keys():
            if str(history[name]) != str(self._evidence[name]):
                raise ModelError(
                    f"The history has {name} = {history[name]}, but the evidence was {self._evidence[name]}."
                )
        return {name: state for name, state in history.items() if name not in self._evidence}

    def _check_possible(self, states: Mapping[int, int]) -> None:
        network, nodes = self._network, self.diagram.sorted_nodes
        for variable in states.keys() - network.decision_set:
            axes = network.axes[variable]
            table = nodes[variable].table.reshape([network.sizes[axis] for axis in axes])
            if not table[tuple([states.get(axis, slice(None)) for axis in axes])].any():
                findings = [
                    f"{nodes[axis].name} = {nodes[axis].states[states[axis]]}" for axis in axes if axis in states
                ]
                raise ModelError(f"The history {listing(findings)} is impossible: its probability is zero.")

    def _move_from(self, junction: int, made: int, states: Mapping[int, int]) -> Move | None:
        """The next move along the best branch, or None if the history has left it."""
        branches = self.policies.sdag.branches[junction]
        has_fork = len(branches) > 1
        if has_fork:
            branches = [branches[index] for index in self._best(Choice(junction), states)]
        count = (made ^ junction).bit_count()
        moves: list[tuple[str, str]] = []
        for branch in branches:
            begun = branch.decisions[:count]
            if count < len(branch.decisions) and all(decision in states for decision in begun):
                # The step policy chose this branch expecting its best options.
                if has_fork and any(states[d] not in self._best(Choice(junction, branch, d), states) for d in begun):
                    continue
                moves += self._moves(branch, branch.decisions[count], states)
        moves = list(dict.fromkeys(moves))
        return Move(*moves[0], tuple(moves[1:])) if moves else None

    def _moves(self, branch: Branch, decision: int, states: Mapping[int, int]) -> list[tuple[str, str]]:
        node = self.diagram.sorted_nodes[decision]
        return [(node.name, node.states[i]) for i in self._best(Choice(branch.before, branch, decision), states)]

    def _best(self, choice: Choice, states: Mapping[int, int]) -> np.ndarray:
        names = self._network.names
        if missing := [names[variable] for variable in self.policies.context(choice) if variable not in states]:
            raise ModelError(f"The next move depends on {listing(missing)}. Add what was seen to the history.")
        return self.policies.best_at(choice, states).nonzero()[0]

    def _walk(self, most_entries: int, most_seconds: float) -> Walk:
        return Walk(self.diagram, self._network, self.policies.sdag, self.policies.whole(most_entries, most_seconds))

    def _rule_lines(self, walk: Walk) -> Iterator[str]:
        precedence, names = self._network.precedence, self._network.names
        is_ordered, heading = walk.sdag.path_count == 1, None
        for choice, cases in walk.cases():
            if not is_ordered and heading != choice.junction:
                heading = choice.junction
                made = [names[decision] for bit, decision in enumerate(precedence.decisions) if heading >> bit & 1]
                yield text.plain(f"After {', '.join(made)}:") if made else "At the start:"
            yield from (
                ("" if is_ordered else "    ") + line for line in text.rule_lines(policy_tree(walk, choice, cases))
            )

    def _summary_lines(self) -> Iterator[str]:
        network, sdag = self._network, self.policies.sdag
        yield "The strategy is too large to print. Ask it about one history, or export it."
        try:
            first = self.next()
        except (ModelError, TooLargeError):
            first = None
        if first:
            options = (first.option, *(option for decision, option in first.ties if decision == first.decision))
            yield "First: " + text.action(Act(first.decision, options))
        shown: set[int] = set()
        for choice in choices_of(sdag):
            if choice.decision is None or choice.decision in shown:
                continue
            if len(shown) == SUMMARISED_DECISIONS:
                yield f"... and {len(network.precedence.decisions) - len(shown):,} more decisions."
                return
            shown.add(choice.decision)
            context = self.policies.context(choice)
            cases = math.prod(network.sizes[variable] for variable in context)
            on = f"{listing((network.names[v] for v in context), most=5)} ({cases:,} cases)" if context else "nothing"
            when = "" if sdag.path_count == 1 else ", at its earliest,"
            yield text.plain(f"{network.names[choice.decision]}{when} depends on {on}.")
