"""A strategy as a tree of the histories that it can reach, in which cases that act alike are merged."""

import math
import re
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model import Node
from uidjax.plan.sdag import Branch
from uidjax.strategy.histories import Histories, states_in
from uidjax.strategy.policy import Choice
from uidjax.strategy.walk import LABEL, Walk

REFUSAL = re.compile(r"(?i)(no|none|not|false|0|skip|don'?t)\b")
MOST_NODES = 5_000
DEEPEST = 120
"""The functions that make, print and draw a tree recurse."""


class Act(NamedTuple):
    """Take the first of `options`. The others are just as good, and so is each (decision, option) of `instead`."""

    decision: str
    options: tuple[str, ...]
    instead: tuple[tuple[str, str], ...] = ()
    then: "Tree" = None


class See(NamedTuple):
    """Look at a variable, and go on by the group that holds its state."""

    variable: str
    cases: tuple[tuple[tuple[str, ...], "Tree"], ...]
    probabilities: tuple[float, ...] = ()
    """Of each case, given that play has come this far."""
    values: tuple[float, ...] = ()
    """The expected total utility in each case, past costs included. Empty if that takes too many histories."""


class End(NamedTuple):
    """Stands for what a tree leaves out."""

    words: str


CUT, STOPPED, FORCED = End("…"), End("stop"), End("only what is forced")
Tree = Act | See | End | None


class _Part(NamedTuple):
    """A subtree without numbers, the leaves beneath it, and those beneath each of its cases as printed."""

    tree: Tree
    leaves: list[int]
    by_case: list[list[int]]


class TreeGrower:
    """One strategy's tree, down to `depth` actions. `nodes` gives each variable its words.

    With `declines`, it leaves out those (decision, option) pairs and whatever is forced. If the walk's policies are
    `is_partial`, it is cut where they have no answer.
    """

    def __init__(
        self,
        walk: Walk,
        nodes: Sequence[Node],
        depth: float = math.inf,
        declines: Container[tuple[int, int]] | None = None,
        *,
        is_partial: bool = False,
    ) -> None:
        self._walk, self._nodes, self._depth, self._declines = walk, nodes, depth, declines
        self._is_partial, self._count = is_partial, 0
        self._leaves: list[tuple[int, Histories]] = []
        self.is_cut = False
        self.forced: dict[tuple[str, str], None] = {}
        """The actions that were left out because nothing else is allowed."""
        self._whole = self._arrive(None, None, 0, 0)
        self.bare_tree = self._whole.tree

    def tree(self, *, has_values: bool = False) -> Tree:
        """Values need a walk that averages the rewards."""
        masses, means = np.array([histories.probability.sum() for _, histories in self._leaves]), None
        if has_values and self._whole.by_case:
            starts = [(junction, own.with_column(LABEL, label)) for label, (junction, own) in enumerate(self._leaves)]
            ((_, ends),) = deque(self._walk.follow(starts), maxlen=1)
            means = ends.totals[0][ends.columns[LABEL].argsort()]
        return _with_numbers(self._whole.tree, iter(self._whole.by_case), masses, means)

    def _arrive(self, histories: Histories | None, branch: Branch | None, shown: int, level: int) -> _Part:
        junction, seen = (branch.after, branch.observations) if branch else (0, self._walk.sdag.first_observations)
        histories = self._walk.advance(histories, branch)
        if not self._walk.sdag.branches[junction]:
            return self._leaf(junction, histories, None)
        inside = branch.group.results if branch and branch.group else ()
        return self._look(junction, [v for v in seen if v not in inside], histories, shown, level + 1)

    def _look(self, junction: int, unseen: Sequence[int], histories: Histories, shown: int, level: int) -> _Part:
        self._count += 1
        if self._count > MOST_NODES or level > DEEPEST:
            raise TooLargeError("The strategy is too large for a tree. Cut it at a depth.")
        unseen = [variable for variable in unseen if np.ptp(histories.columns.get(variable, 0))]
        if not unseen:
            return self._act(junction, histories, shown, level)
        node, column, groups = self._nodes[unseen[0]], histories.columns[unseen[0]], dict[Tree, list[Any]]()
        for state in states_in(column):
            part = self._look(junction, unseen[1:], histories.rows(column == state), shown, level + 1)
            groups.setdefault(part.tree, []).append((node.states[state], part))
        parts = [_merged([part for _, part in group]) for group in groups.values()]
        if len(parts) == 1:
            return parts[0]
        cases = tuple([(tuple([state for state, _ in group]), tree) for tree, group in groups.items()])
        by_case = [own for part in parts for own in (part.leaves, *part.by_case)]
        return _Part(See(node.name, cases), [leaf for part in parts for leaf in part.leaves], by_case)

    def _act(self, junction: int, histories: Histories, shown: int, level: int) -> _Part:
        policies, branches = self._walk.policies, self._walk.sdag.branches[junction]
        known = {variable: column[0] for variable, column in histories.columns.items()}
        first = Choice(junction, branches[0], None if branches[0].group else branches[0].decisions[0])
        if self._is_partial and not (first in policies and policies[first].covers(known)):
            return self._leaf(junction, histories, CUT)
        if branches[0].group:
            return self._act_in_group(first, histories, known, shown, level)
        tied = branches if len(branches) == 1 else [branches[at] for at in _best(policies[Choice(junction)], known)]
        branch, acts, following = tied[0], list[Act | End](), histories
        others = [(b.decisions[0], _best(policies[Choice(junction, b, b.decisions[0])], known)[0]) for b in tied[1:]]
        for decision in branch.decisions:
            policy = policies[Choice(junction, branch, decision)]
            best = _best(policy, known)
            # At a fork, even a forced action has a time to choose.
            is_timed = len(branches) > 1 and bool(branch.observations)
            is_forced = not is_timed and policy.is_forced(known)
            acts.append(self._action([*[(decision, option) for option in best], *([] if acts else others)], is_forced))
            known[decision], following = best[0], following.with_column(decision, best[0])
        count = sum([isinstance(act, Act) for act in acts])
        if count and shown >= self._depth:
            return self._leaf(junction, histories, CUT)
        return _after(acts, self._arrive(following, branch, shown + count, level + len(acts)))

    def _act_in_group(
        self, choice: Choice, histories: Histories, known: Mapping[int, int], shown: int, level: int
    ) -> _Part:
        legs = self._walk.legs[choice.junction]
        if moves := legs.next_moves(known, self._walk.policies[choice].best(known)):
            act = self._action([(leg.decision, option) for leg, option in moves], False)
            if isinstance(act, Act) and shown >= self._depth:
                return self._leaf(choice.junction, histories, CUT)
            histories, shown = self._walk.take(histories, legs, *moves[0]), shown + isinstance(act, Act)
            return _after([act], self._look(choice.junction, legs.group.results, histories, shown, level + 1))
        acts = []
        for leg, option in legs.declines(known):
            acts.append(self._action([(leg.decision, option)], False))
            histories = self._walk.take(histories, legs, leg, option)
        return _after(acts, self._arrive(histories, choice.branch, shown, level))

    def _action(self, moves: Sequence[tuple[int, int]], is_forced: bool) -> Act | End:
        """The first move with its ties, or the reason for leaving it out."""
        nodes, (decision, _), declines = self._nodes, moves[0], self._declines
        if declines is not None and (moves[0] in declines or is_forced):
            if moves[0] in declines or REFUSAL.match(option := nodes[decision].states[moves[0][1]]):
                return STOPPED
            self.forced[nodes[decision].name, option] = None
            return FORCED
        options = [nodes[d].states[option] for d, option in dict.fromkeys(moves) if d == decision]
        others = [move for move in dict.fromkeys(moves) if move[0] != decision and move not in (declines or ())]
        return Act(
            nodes[decision].name, tuple(options), tuple([(nodes[d].name, nodes[d].states[o]) for d, o in others])
        )

    def _leaf(self, junction: int, histories: Histories, tree: End | None) -> _Part:
        self.is_cut |= tree is CUT
        self._leaves.append((junction, histories))
        return _Part(tree, [len(self._leaves) - 1], [])


def _best(policy: Any, known: Mapping[int, int]) -> list[int]:
    return policy.best(known).nonzero()[0].tolist() or [0]


def _after(acts: Sequence[Act | End], rest: _Part) -> _Part:
    tree = rest.tree
    for act in reversed(acts):
        if isinstance(act, Act):
            tree = act._replace(then=None if tree in (STOPPED, FORCED) else tree)
        elif tree is None or tree == STOPPED:
            tree = act
    return rest._replace(tree=tree)


def _merged(parts: Sequence[_Part]) -> _Part:
    leaves = [leaf for part in parts for leaf in part.leaves]
    by_case = [[leaf for own in cases for leaf in own] for cases in zip(*[part.by_case for part in parts])]
    return _Part(parts[0].tree, leaves, by_case)


def _with_numbers(tree: Tree, by_case: Iterator[list[int]], masses: np.ndarray, means: np.ndarray | None) -> Tree:
    acts = []
    while isinstance(tree, Act):
        acts.append(tree)
        tree = tree.then
    if isinstance(tree, See):
        own = [(states, next(by_case), _with_numbers(then, by_case, masses, means)) for states, then in tree.cases]
        totals = np.array([masses[leaves].sum() for _, leaves, _ in own])
        tree = See(tree.variable, tuple([(states, then) for states, _, then in own]))
        # A long history's probability may have underflowed.
        if totals.all():
            values = [] if means is None else [masses[leaves] @ means[leaves] for _, leaves, _ in own] / totals
            tree = tree._replace(
                probabilities=tuple((totals / totals.sum()).tolist()), values=tuple(map(float, values))
            )
    for act in reversed(acts):
        tree = act._replace(then=tree)
    return tree
