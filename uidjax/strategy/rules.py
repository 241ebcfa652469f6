"""One policy as if-then rules."""

from collections.abc import Iterator, Sequence

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model import Node
from uidjax.model.groups import NOT_YET, STOP, Group
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.policy import CasePolicy, Choice
from uidjax.strategy.text import action, condition
from uidjax.strategy.tree import MOST_NODES, Act, See, Tree
from uidjax.strategy.walk import Walk


def policy_tree(walk: Walk, nodes: Sequence[Node], choice: Choice, histories: Histories) -> Tree:
    """One policy on the cases that occur, asking first about the variable that settles most."""
    policy = walk.policies[choice]
    cases = histories.only(policy.context)
    best = policy.best(cases.columns)
    rows, labels = np.unique(np.broadcast_to(best, (len(cases), best.shape[-1])), axis=0, return_inverse=True)
    count, known = 0, dict[int, np.ndarray]()
    # The views of one node read as one. Each has its state, or else the last one, which is "not seen".
    for variable in policy.context:
        first = next((other for other in known if _is_alike(nodes[other], nodes[variable])), variable)
        known[first] = np.minimum(known.get(first, own := cases.columns[variable]), own)

    def leaf(best: list[int]) -> Act:
        if choice.decision is not None:
            return Act(nodes[choice.decision].name, tuple([nodes[choice.decision].states[option] for option in best]))
        branches = [walk.sdag.branches[choice.junction][index] for index in best]
        return Act("next", tuple([", ".join(nodes[d].name for d in branch.decisions) for branch in branches]))

    def grow(index: np.ndarray) -> Tree:
        nonlocal count
        count += 1
        if count > MOST_NODES:
            raise TooLargeError("The policy is too large for rules.")
        if (labels[index] == labels[index[0]]).all():
            return leaf(rows[labels[index[0]]].nonzero()[0].tolist() or [0])
        columns = {v: column for v, whole in known.items() if np.ptp(column := whole[index])}
        columns = columns or {v: column for v in policy.context if np.ptp(column := cases.columns[v][index])}
        variable = min(columns, key=lambda v: _disorder(columns[v], labels[index]))
        words, groups = nodes[variable].states, dict[Tree, list[str]]()
        for state in states_in(columns[variable]):
            groups.setdefault(grow(index[columns[variable] == state]), []).append(words[state])
        cases_seen = tuple([(tuple(states), subtree) for subtree, states in groups.items()])
        return See(nodes[variable].name, cases_seen) if len(groups) > 1 else next(iter(groups))

    return grow(np.arange(len(cases)))


def group_rules(nodes: Sequence[Node], group: Group, policy: CasePolicy) -> Iterator[str]:
    """A rule for each state that the strategy reaches, which names all that is done and seen by then."""
    for row, best in zip(policy.cases.rows.tolist(), policy.table):
        known = sorted((variable, state) for variable, state in zip(policy.context, row) if state != NOT_YET)
        tied = [group.moves[at] for at in best[1:].nonzero()[0]]
        moves = [(nodes[decision].name, nodes[decision].states[option]) for decision, option in tied]
        advice = "stop" if best[STOP] or not moves else action(Act(moves[0][0], moves[0][1:], tuple(moves[1:])))
        seen = " and ".join(
            condition(nodes[variable].name, [nodes[variable].states[state]]) for variable, state in known
        )
        yield f"if {seen}, and no more: {advice}" if seen else f"at first: {advice}"


def _is_alike(one: Node, other: Node) -> bool:
    return (one.name, one.states) == (other.name, other.states)


def _disorder(states: np.ndarray, labels: np.ndarray) -> float:
    """The entropy of the labels given the states, times their number."""
    pairs = np.unique(states * (labels.max() + 1) + labels, return_counts=True)[1]
    groups = np.unique(states, return_counts=True)[1]
    return float(groups @ np.log(groups) - pairs @ np.log(pairs))
