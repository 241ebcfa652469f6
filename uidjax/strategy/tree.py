"""A strategy as a tree of the histories that it can reach, in which cases that act alike are merged."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model import Node
from uidjax.plan.sdag import Branch
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.policy import Choice
from uidjax.strategy.walk import Walk

MOST_NODES = 5_000
DEEPEST = 120
"""The functions that make, print and draw a tree recurse."""


class Act(NamedTuple):
    """Take the first of `options`. The others, and beginning with one of `instead`, are just as good."""

    decision: str
    options: tuple[str, ...]
    instead: tuple[str, ...] = ()
    then: "Tree" = None


class See(NamedTuple):
    """Look at a variable, and go on by the group that holds its state."""

    variable: str
    cases: tuple[tuple[tuple[str, ...], "Tree"], ...]


Tree = Act | See | None


def split(variable: str, cases: Iterable[tuple[str, Tree]]) -> Tree:
    """A look at a variable, with equal subtrees merged. A look that changes nothing is left out."""
    groups: dict[Tree, list[str]] = {}
    for state, subtree in cases:
        groups.setdefault(subtree, []).append(state)
    if len(groups) == 1:
        return next(iter(groups))
    return See(variable, tuple((tuple(states), subtree) for subtree, states in groups.items()))


def strategy_tree(walk: Walk, nodes: Sequence[Node]) -> Tree:
    """The whole strategy in the order of events. `nodes` gives each variable its words."""
    count = 0

    def arrive(histories: Histories | None, branch: Branch | None, depth: int) -> Tree:
        junction, seen = (branch.after, branch.observations) if branch else (0, walk.sdag.first_observations)
        if not walk.sdag.branches[junction]:
            return None
        histories = walk.advance(histories, branch)
        return look(junction, [variable for variable in seen if variable in histories.columns], histories, depth + 1)

    def look(junction: int, unseen: list[int], histories: Histories, depth: int) -> Tree:
        nonlocal count
        count += 1
        if count > MOST_NODES or depth > DEEPEST:
            raise TooLargeError("The strategy is too large for a tree.")
        if not unseen:
            return act(junction, histories, depth)
        node, column = nodes[unseen[0]], histories.columns[unseen[0]]
        cases = [
            (node.states[state], look(junction, unseen[1:], histories.rows(column == state), depth + 1))
            for state in states_in(column)
        ]
        return split(node.name, cases)

    def act(junction: int, histories: Histories, depth: int) -> Tree:
        known = {variable: column[0] for variable, column in histories.columns.items()}
        branches = walk.sdag.branches[junction]
        if len(branches) > 1:
            branches = [branches[index] for index in walk.policies[Choice(junction)].best(known).nonzero()[0]]
        branch, acts = branches[0], []
        for decision in branch.decisions:
            best = walk.policies[Choice(junction, branch, decision)].best(known).nonzero()[0]
            known[decision], histories = best[0], histories.with_column(decision, best[0])
            acts.append(Act(nodes[decision].name, tuple(nodes[decision].states[option] for option in best)))
        acts[0] = acts[0]._replace(instead=tuple(nodes[v].name for v in _other_beginnings(branches)))
        tree = arrive(histories, branch, depth + len(acts))
        for each in reversed(acts):
            tree = each._replace(then=tree)
        return tree

    return arrive(None, None, 0)


def policy_tree(walk: Walk, nodes: Sequence[Node], choice: Choice, histories: Histories) -> Tree:
    """One policy on the cases that occur, asking first about the variable that settles most."""
    policy = walk.policies[choice]
    cases = histories.only(policy.context)
    best = policy.best(cases.columns)
    rows, labels = np.unique(np.broadcast_to(best, (len(cases), best.shape[-1])), axis=0, return_inverse=True)
    count = 0

    def leaf(best: np.ndarray) -> Act:
        if choice.decision is None:
            branches = [walk.sdag.branches[choice.junction][index] for index in best.nonzero()[0]]
            return Act("next", tuple(", ".join(nodes[d].name for d in branch.decisions) for branch in branches))
        node = nodes[choice.decision]
        return Act(node.name, tuple(node.states[option] for option in best.nonzero()[0]))

    def grow(index: np.ndarray) -> Tree:
        nonlocal count
        count += 1
        if count > MOST_NODES:
            raise TooLargeError("The policy is too large for rules.")
        if (labels[index] == labels[index[0]]).all():
            return leaf(rows[labels[index[0]]])
        columns = {v: column for v in policy.context if np.ptp(column := cases.columns[v][index])}
        variable = min(columns, key=lambda v: _disorder(columns[v], labels[index]))
        node, column = nodes[variable], columns[variable]
        return split(node.name, [(node.states[state], grow(index[column == state])) for state in states_in(column)])

    return grow(np.arange(len(cases)))


def _other_beginnings(tied: Sequence[Branch]) -> list[int]:
    return [first for first in dict.fromkeys(branch.decisions[0] for branch in tied) if first != tied[0].decisions[0]]


def _disorder(states: np.ndarray, labels: np.ndarray) -> float:
    """The entropy of the labels given the states, times their number."""
    pairs = np.unique(states * (labels.max() + 1) + labels, return_counts=True)[1]
    groups = np.unique(states, return_counts=True)[1]
    return float(groups @ np.log(groups) - pairs @ np.log(pairs))
