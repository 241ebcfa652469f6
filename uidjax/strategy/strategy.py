"""The strategy that a user holds: ask it what to do, print it or export it, all by name."""

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from uidjax.display import Drawable
from uidjax.errors import ModelError, TooLargeError
from uidjax.jobs import Job
from uidjax.lowering import Evidence, Model, lower
from uidjax.lowering.evidence import check_possible
from uidjax.model import Diagram, Node
from uidjax.model.groups import independent_actions
from uidjax.model.network import Network, tables_of
from uidjax.options import HOUR, Options, check_count
from uidjax.plan.elimination import Elimination
from uidjax.plan.sdag import SDag
from uidjax.plan.steps import Step
from uidjax.planning import plan_meu
from uidjax.strategy.advice import PRINTED_LINES, Adviser
from uidjax.strategy.asking import Question
from uidjax.strategy.exact import ExactPolicies
from uidjax.strategy.policy import MOST_ENTRIES, ExplicitPolicies
from uidjax.strategy.tree import Tree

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
        question = Question(self, self._beyond_evidence(history or {}))
        if question.is_in_order:
            if not question.looks_possible:
                check_possible(self.diagram, question.findings, self.options)
            if (moves := question.moves()) is not None:
                # All Q-values of an impossible history are zero, which looks like a tie.
                if len(moves) > 1 and question.has_observations:
                    with contextlib.suppress(TooLargeError):
                        check_possible(self.diagram, question.findings, self.options)
                named = [(self.nodes[decision].name, self.nodes[decision].states[option]) for decision, option in moves]
                return Move(*named[0], tuple(named[1:])) if moves else None
        resumed = self.resume(self.diagram, question.findings)
        return replace(resumed, origins={**self.origins, **resumed.origins}).next()

    def tree(self, depth: int | None = None) -> Tree:
        """Every move in the histories that the strategy can reach, as nested `See` and `Act` tuples."""
        return Adviser(self).tree(_checked(depth), is_complete=True)

    def advice(self, depth: int | None = None) -> Tree:
        """The tree without what is declined or forced, as it is printed and drawn. `depth` counts actions."""
        return Adviser(self).tree(_checked(depth))

    def text(self, depth: int | None = None) -> str:
        """The advice down to a depth. Without one: all of it if that is short, or else rules, or its first moves."""
        if not self.network.precedence.decisions:
            return "There is no decision to make."
        lines = Adviser(self, PRINTED_LINES).lines() if depth is None else Adviser(self).lines(_checked(depth))
        return "\n".join(lines)

    def rules(self) -> str:
        """Each policy as if-then rules over the cases that the strategy can reach."""
        return "\n".join(Adviser(self).rules())

    def to_dict(self) -> dict[str, Any]:
        """Every policy as a table or a list of cases, ready for `json.dump`. Large scores give `scores_dict()`."""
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
        return self.text()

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
    def deferrable(self) -> dict[int, list[int]]:
        """The declines that may wait for other parts of the diagram. Only an exact strategy is the same after that."""
        is_exact = isinstance(self.policies, ExactPolicies) and len(self.network.precedence.parts) > 1
        return independent_actions(self.network, tables_of(self.diagram)) if is_exact else {}

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes as the user knows them."""
        nodes = self.diagram.sorted_nodes
        return [replace(node, name=self.origins[node.name]) if node.name in self.origins else node for node in nodes]


def _checked(depth: int | None) -> float:
    if depth is not None:
        check_count("The depth", depth)
    return depth or math.inf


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
