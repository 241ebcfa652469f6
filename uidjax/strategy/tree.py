"""A strategy as a tree of the histories that it can reach, in which cases that act alike are merged."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.plan.sdag import Branch
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.policy import Choice, Policy
from uidjax.strategy.walk import Walk

MOST_NODES = 5_000
DEEPEST = 120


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


def strategy_tree(walk: Walk) -> Tree:
    """The whole strategy in the order of events."""
    nodes, count = walk.diagram.sorted_nodes, 0

    def arrive(junction: int, observations: Sequence[int], histories: Histories, drawn: set[int], depth: int) -> Tree:
        if not walk.sdag.branches[junction]:
            return None
        drawn = set(drawn)
        histories = walk.seeing(histories, observations, drawn, junction)
        return look(junction, [v for v in observations if v in walk.watched], histories, drawn, depth + 1)

    def look(junction: int, unseen: list[int], histories: Histories, drawn: set[int], depth: int) -> Tree:
        nonlocal count
        count += 1
        if count > MOST_NODES or depth > DEEPEST:
            raise TooLargeError("The strategy is too large for a tree.")
        if not unseen:
            return act(junction, histories, drawn, depth)
        node, column = nodes[unseen[0]], histories.columns[unseen[0]]
        cases = [
            (node.states[state], look(junction, unseen[1:], histories.rows(column == state), drawn, depth + 1))
            for state in states_in(column)
        ]
        return split(node.name, cases)

    def act(junction: int, histories: Histories, drawn: set[int], depth: int) -> Tree:
        known = {variable: column[0] for variable, column in histories.columns.items()}
        branches = walk.sdag.branches[junction]
        if len(branches) > 1:
            branches = [branches[index] for index in walk.policies[Choice(junction)].at(known).nonzero()[0]]
        branch, acts = branches[0], []
        for decision in branch.decisions:
            best = walk.policies[Choice(junction, branch, decision)].at(known).nonzero()[0]
            known[decision], histories = best[0], histories.with_column(decision, best[0])
            acts.append(Act(nodes[decision].name, tuple(nodes[decision].states[option] for option in best)))
        acts[0] = acts[0]._replace(instead=tuple(nodes[v].name for v in _other_beginnings(branches)))
        tree = arrive(branch.after, branch.observations, histories, drawn, depth + len(acts))
        for each in reversed(acts):
            tree = each._replace(then=tree)
        return tree

    return arrive(0, walk.sdag.first_observations, Histories.start(), set(), 0)


def policy_tree(walk: Walk, choice: Choice, cases: Histories) -> Tree:
    """One policy on the cases that occur, asking first about the variable that settles most."""
    nodes, policy = walk.diagram.sorted_nodes, walk.policies[choice]
    rows, labels = np.unique(_rows_of(policy, cases), axis=0, return_inverse=True)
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


def _rows_of(policy: Policy, cases: Histories) -> np.ndarray:
    return np.broadcast_to(policy.at(cases.columns), (len(cases), policy.best.shape[-1]))


def _other_beginnings(tied: Sequence[Branch]) -> list[int]:
    return [first for first in dict.fromkeys(branch.decisions[0] for branch in tied) if first != tied[0].decisions[0]]


def _disorder(states: np.ndarray, labels: np.ndarray) -> float:
    """The entropy of the labels given the states, times their number."""
    pairs = np.unique(states * (labels.max() + 1) + labels, return_counts=True)[1]
    groups = np.unique(states, return_counts=True)[1]
    return float(groups @ np.log(groups) - pairs @ np.log(pairs))
