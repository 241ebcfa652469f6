"""The course of events within a group of optional actions, whose order differs from one history to the next."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from uidjax.graph import reachable
from uidjax.model.cases import Cases
from uidjax.model.groups import NOT_YET, STOP
from uidjax.model.transitions import Transitions
from uidjax.plan.sdag import Branch
from uidjax.strategy.course import Course, Event


class Leg(NamedTuple):
    """One decision of a group, after those of its own component that are in the set `made`."""

    decision: int
    made: int


class Legs:
    """What several components need happens in the `opening`, and what waits for several of them in the `closing`."""

    def __init__(self, course: Course, branch: Branch) -> None:
        assert branch.group is not None
        self.group = group = branch.group
        self._course, precedence = course, course.network.precedence
        self._transitions = Transitions(course.network, group, {})
        self._bits = {decision: 1 << precedence.position(decision) for decision in group.decisions}
        self._component = {decision: each for each in group.components for decision in each.decisions}
        own = [self._events(group.before, each.decisions) for each in group.components]
        counts = Counter([event for events in own for event in events])
        self.opening = sorted([event for event, count in counts.items() if count > 1])
        self.closing = [event for event in course.events(branch, branch.observations) if event not in counts]
        self._known: dict[Leg, list[Event]] = {}

    def junction_after(self, leg: Leg) -> int:
        """The decisions that are sure to be made by then."""
        return leg.made | self._bits[leg.decision]

    def events(self, leg: Leg) -> list[Event]:
        if leg not in self._known:
            self._known[leg] = [each for each in self._events(leg.made, (leg.decision,)) if each not in self.opening]
        return self._known[leg]

    def all_legs(self) -> list[Leg]:
        waits = self._course.network.precedence.waits

        def legs(decision: int, made: int) -> list[Leg]:
            own = [d for d in self._component[decision].decisions if not made & self._bits[d]]
            return [Leg(d, made) for d in own if waits[d] | made == made]

        first = [leg for each in self.group.components for leg in legs(each.decisions[0], self.group.before)]
        return sorted(reachable(first, lambda leg: legs(leg.decision, self.junction_after(leg))))

    def turns(self, columns: Mapping[int, np.ndarray], best: np.ndarray) -> Iterator[tuple[np.ndarray, Leg, int]]:
        """Sorts the histories that have a decision left by their next leg and option. Stopping declines one by one."""
        group, decisions = self.group, self.group.decisions
        rows = Cases.of(group.variables, columns).rows
        taken, is_left = self._transitions.taken(rows, best), rows[:, : len(decisions)] == NOT_YET
        moves = np.array([(0, 0), *[(decisions.index(decision), option) for decision, option in group.moves]])[taken]
        position = np.where(taken == STOP, is_left.argmax(axis=1), moves[:, 0])
        option = np.where(
            taken == STOP, np.take([dict(group.idle).get(d, 0) for d in decisions], position), moves[:, 1]
        )
        is_linked = np.array([[other in self._component[d].decisions for other in decisions] for d in decisions])
        (active,) = is_left.any(axis=1).nonzero()
        keys = np.column_stack([position, option, is_linked[position] & ~is_left])[active]
        kinds = (cases := Cases(tuple(range(keys.shape[1])), keys)).distinct()
        found = kinds.find(cases.columns) if len(active) else active
        for kind, (at, chosen, *is_made) in enumerate(kinds.rows.tolist()):
            made = sum([self._bits[decision] for decision, flag in zip(decisions, is_made) if flag])
            yield active[found == kind], Leg(decisions[at], group.before | made), chosen

    def declines(self, states: Mapping[int, int]) -> Iterator[tuple[Leg, int]]:
        """The legs by which one history stops, each with its option."""
        group, made = self.group, {decision for decision in self.group.decisions if states[decision] != NOT_YET}
        for decision, option in sorted(group.idle):
            if decision not in made:
                own = sum([self._bits[other] for other in self._component[decision].decisions if other in made])
                yield Leg(decision, group.before | own), option
                made.add(decision)

    def next_moves(self, states: Mapping[int, int], best: np.ndarray) -> list[tuple[Leg, int]]:
        """For one history, the move that is taken and those that tie with it. None if it stops."""
        rows = Cases.of(self.group.variables, states).rows
        if (taken := self._transitions.taken(rows, best)[0]) == STOP:
            return []
        tied = [self.group.moves[at - 1] for at in (taken, *best.nonzero()[0]) if at != STOP]
        made = {d: sum([self._bits[o] for o in self._component[d].decisions if states[o] != NOT_YET]) for d, _ in tied}
        return [(Leg(decision, self.group.before | made[decision]), option) for decision, option in tied]

    def _events(self, made: int, decisions: tuple[int, ...]) -> list[Event]:
        waits, after = self._course.network.precedence.waits, made | sum(map(self._bits.__getitem__, decisions))
        results = self._component[decisions[0]].results
        seen = [result for result in results if waits[result] | after == after and waits[result] | made != made]
        return self._course.events(Branch(made, after, decisions, ()), seen)
