"""The strategy that a user holds: ask it what to do, print it or export it, all by name."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from uidjax.display import Drawable
from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.graph import bits
from uidjax.jobs import Job
from uidjax.lowering import Evidence, Model, lower
from uidjax.lowering.evidence import check_possible, states_of
from uidjax.model import Diagram, Node
from uidjax.model.network import Network, tables_of
from uidjax.options import HOUR, Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.sdag import Branch, SDag
from uidjax.plan.steps import Step
from uidjax.planning import plan_meu
from uidjax.strategy import text
from uidjax.strategy.exact import ExactPolicies
from uidjax.strategy.policy import Choice, ExplicitPolicies, choices_of
from uidjax.strategy.tree import Act, Tree, policy_tree, strategy_tree
from uidjax.strategy.walk import Walk

MOST_ENTRIES = 2**24
"""The Q-values of larger policies would take gigabytes, and their JSON hundreds of megabytes."""
PRINTED_ENTRIES = 2**20
PRINTED_SECONDS = 2.0
PRINTED_LINES = 60
SUMMARISED_DECISIONS = 20

History = Mapping[str, str]
Resume = Callable[[Diagram, Evidence], "Strategy"]
"""Finds a strategy for a diagram from a history on. It must survive pickling."""


class Move(NamedTuple):
    """What to do next. `ties` holds the other (decision, option) pairs that are known to be as good."""

    decision: str
    option: str
    ties: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Strategy(Drawable):
    """A step policy at each fork of the S-DAG, and a decision policy for each decision along each branch.

    >>> import uidjax
    >>> strategy = uidjax.solve(uidjax.example("oil-wildcatter")).strategy
    >>> strategy.next()
    Move(decision='Test', option='yes', ties=())
    """

    diagram: Diagram
    """The lowered diagram, with the evidence taken into its tables."""
    network: Network
    sdag: SDag
    policies: ExactPolicies | ExplicitPolicies
    options: Options
    resume: Resume
    evidence: History
    origins: Mapping[str, str]

    @staticmethod
    def of(model: Model, sdag: SDag, policies: ExplicitPolicies, options: Options, resume: Resume) -> "Strategy":
        return Strategy(model.diagram, model.network, sdag, policies, options, resume, model.evidence, model.origins)

    def next(self, history: History | None = None) -> Move | None:
        """The best move given what has been seen and done, or None once every decision is made.

        The history maps node names to states. It may leave out observations that do not matter, and it need not
        follow the strategy: after a departure, the answer is the best from there on.
        """
        history = self._beyond_evidence(history or {})
        states = {self.network.variables[name]: state for name, state in states_of(self.diagram, history).items()}
        precedence = self.network.precedence
        made = sum(1 << bit for bit, decision in enumerate(precedence.decisions) if decision in states)
        is_in_order = all(precedence.waits.get(variable, -1) | made == made for variable in states)
        if is_in_order:
            if not all(self._has_chance(variable, states) for variable in states.keys() - self.network.decision_set):
                check_possible(self.diagram, history, self.options)
            junction = 0
            while passed := [b for b in self.sdag.branches[junction] if b.after | made == made]:
                junction = passed[0].after
            if not self.sdag.branches[junction]:
                return None
            if move := self._move_from(junction, made, states):
                # All Q-values of an impossible history are zero, which looks like a tie.
                if move.ties and states.keys() - self.network.decision_set:
                    with contextlib.suppress(TooLargeError):
                        check_possible(self.diagram, history, self.options)
                return move
        return self.resume(self.diagram, history).next()

    def tree(self) -> Tree:
        """The histories that the strategy can reach, as nested `See` and `Act` tuples."""
        return strategy_tree(self._walk(), self._nodes)

    def rules(self) -> str:
        """Each policy as if-then rules over the cases that the strategy can reach."""
        return "\n".join(self._rule_lines(self._walk()))

    def to_dict(self) -> dict[str, Any]:
        """Every policy as a table, ready for `json.dump`, or `scores_dict()` if scores make tables too large."""
        from uidjax.strategy.documents import write_strategy

        return write_strategy(self.diagram.sorted_nodes, self.sdag, self.explicit_policies())

    def scores_dict(self) -> dict[str, Any]:
        """The scores of a strategy that has one order of decisions, ready for `json.dump`."""
        from uidjax.strategy.documents import write_scores

        return write_scores(self.diagram.sorted_nodes, self.sdag, self.explicit_policies())

    def explicit_policies(self, most_entries: int = MOST_ENTRIES, most_seconds: float = math.inf) -> ExplicitPolicies:
        """The policies with all their numbers. Exact ones are refused if they are too large or slow to compute."""
        policies = self.policies
        return policies.tabulate(most_entries, most_seconds) if isinstance(policies, ExactPolicies) else policies

    def __str__(self) -> str:
        """A tree if that is short, or else rules, or else a summary."""
        if not self.network.precedence.decisions:
            return "There is no decision to make."
        if len(self.network.precedence.decisions) > PRINTED_LINES:
            return "\n".join(self._summary_lines())
        for form in (lambda walk: text.tree_lines(strategy_tree(walk, self._nodes)), self._rule_lines):
            try:
                lines = list(islice(form(self._walk(PRINTED_ENTRIES, PRINTED_SECONDS)), PRINTED_LINES + 1))
            except TooLargeError:
                continue
            if len(lines) <= PRINTED_LINES:
                return "\n".join(lines)
        return "\n".join(self._summary_lines())

    def __repr__(self) -> str:
        return f"<Strategy for {len(self.network.precedence.decisions)} decisions>"

    def _beyond_evidence(self, history: History) -> History:
        for name in history.keys() & self.evidence.keys():
            if str(history[name]) != str(self.evidence[name]):
                raise ModelError(
                    f"The history has {name} = {history[name]}, but the evidence was {self.evidence[name]}."
                )
        return {name: state for name, state in history.items() if name not in self.evidence}

    @cached_property
    def _nodes(self) -> list[Node]:
        """The nodes as the user knows them."""
        nodes = self.diagram.sorted_nodes
        return [replace(node, name=self.origins[node.name]) if node.name in self.origins else node for node in nodes]

    def _has_chance(self, variable: int, states: Mapping[int, int]) -> bool:
        """Whether the variable's own table allows its state. That is quick, and policies may not depend on it."""
        axes = self.network.axes[variable]
        table = self.diagram.sorted_nodes[variable].table.reshape(self.network.shape(axes))
        return bool(table[tuple([states.get(axis, slice(None)) for axis in axes])].any())

    def _move_from(self, junction: int, made: int, states: Mapping[int, int]) -> Move | None:
        """The next move along the best branch, or None if the history has left it."""
        branches = self.sdag.branches[junction]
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
        node = self._nodes[decision]
        return [(node.name, node.states[i]) for i in self._best(Choice(branch.before, branch, decision), states)]

    def _best(self, choice: Choice, states: Mapping[int, int]) -> np.ndarray:
        names = self.network.names
        if missing := [names[variable] for variable in self.policies[choice].context if variable not in states]:
            raise ModelError(f"The next move depends on {listing(missing)}. Add what was seen to the history.")
        return self.policies[choice].best(states).nonzero()[0]

    def _walk(self, most_entries: int = MOST_ENTRIES, most_seconds: float = math.inf) -> Walk:
        return Walk(
            self.network, tables_of(self.diagram), self.sdag, self.explicit_policies(most_entries, most_seconds)
        )

    def _rule_lines(self, walk: Walk) -> Iterator[str]:
        decisions, is_ordered, heading = self.network.precedence.decisions, self.sdag.is_path, None
        for choice, histories in walk.follow():
            if choice is None:
                return
            if not is_ordered and heading != choice.junction:
                heading = choice.junction
                made = [self._nodes[decisions[bit]].name for bit in bits(heading)]
                yield text.plain(f"After {', '.join(made)}:") if made else "At the start:"
            lines = text.rule_lines(policy_tree(walk, self._nodes, choice, histories))
            yield from (("" if is_ordered else "    ") + line for line in lines)

    def _summary_lines(self) -> Iterator[str]:
        network, sdag = self.network, self.sdag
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
            context = self.policies[choice].context
            cases = math.prod(network.sizes[variable] for variable in context)
            on = f"{listing((network.names[v] for v in context), most=5)} ({cases:,} cases)" if context else "nothing"
            when = "" if sdag.is_path else ", at its earliest,"
            yield text.plain(f"{self._nodes[choice.decision].name}{when} depends on {on}.")


def solve_from(options: Options, diagram: Diagram, history: Evidence) -> Strategy:
    """The best strategy from a history on. Each of its policies is computed when it is first asked for."""
    model = lower(diagram, options, history)
    return exact_strategy(model, *plan_meu(model.diagram, options), {})


def exact_strategy(model: Model, elimination: Elimination, job: Job, ready: Mapping[Step, np.ndarray]) -> Strategy:
    # Questions may take their time, whatever deadline the solving had.
    options = job.options.replace(progress=None, max_seconds=max(HOUR, job.options.time_limit))
    policies = ExactPolicies(model.diagram, options, elimination, job.tables, ready)
    network, sdag, resume = elimination.network, elimination.sdag, partial(solve_from, options)
    return Strategy(model.diagram, network, sdag, policies, options, resume, model.evidence, model.origins)
