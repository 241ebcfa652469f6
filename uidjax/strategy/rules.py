"""One policy as a small tree of questions, from which if-then rules are printed."""

from collections.abc import Sequence

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model import Node
from uidjax.model.groups import NOT_YET
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.policy import CasePolicy, Choice
from uidjax.strategy.tree import MOST_NODES, Act, See, Tree
from uidjax.strategy.walk import Walk


def policy_tree(walk: Walk, nodes: Sequence[Node], choice: Choice, histories: Histories) -> Tree:
    """One policy on the cases that occur, asking first about the variable that settles most."""
    policy = walk.policies[choice]
    if choice.group and isinstance(policy, CasePolicy):
        cases = Histories(policy.cases.columns, np.ones(len(policy.cases)))
    else:
        cases = histories.only(policy.context)
    best = policy.best(cases.columns)
    rows, labels = np.unique(np.broadcast_to(best, (len(cases), best.shape[-1])), axis=0, return_inverse=True)
    count = 0

    def leaf(best: list[int]) -> Act:
        if choice.group:
            words = ["stop", *[f"{nodes[d].name} = {nodes[d].states[option]}" for d, option in choice.group.moves]]
        elif choice.decision is None:
            words = [", ".join(nodes[d].name for d in each.decisions) for each in walk.sdag.branches[choice.junction]]
        else:
            return Act(nodes[choice.decision].name, tuple([nodes[choice.decision].states[option] for option in best]))
        return Act("next", tuple([words[alternative] for alternative in best]))

    def grow(index: np.ndarray) -> Tree:
        nonlocal count
        count += 1
        if count > MOST_NODES:
            raise TooLargeError("The policy is too large for rules.")
        if (labels[index] == labels[index[0]]).all():
            return leaf(rows[labels[index[0]]].nonzero()[0].tolist() or [0])
        columns = {v: column - NOT_YET for v in policy.context if np.ptp(column := cases.columns[v][index])}
        variable = min(columns, key=lambda v: _disorder(columns[v], labels[index]))
        words, groups = ["still open", *nodes[variable].states], dict[Tree, list[str]]()
        for state in states_in(columns[variable]):
            groups.setdefault(grow(index[columns[variable] == state]), []).append(words[state])
        cases_seen = tuple([(tuple(states), subtree) for subtree, states in groups.items()])
        return See(nodes[variable].name, cases_seen) if len(groups) > 1 else next(iter(groups))

    return grow(np.arange(len(cases)))


def _disorder(states: np.ndarray, labels: np.ndarray) -> float:
    """The entropy of the labels given the states, times their number."""
    pairs = np.unique(states * (labels.max() + 1) + labels, return_counts=True)[1]
    groups = np.unique(states, return_counts=True)[1]
    return float(groups @ np.log(groups) - pairs @ np.log(pairs))
