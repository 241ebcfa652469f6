"""Where the moves of a group lead, for many states at once. A state is a row with a column for each variable."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model.cases import STATE, Cases
from uidjax.model.groups import NOT_YET, STOP, Group, Supports, awaited_within, possible_states
from uidjax.model.network import Network

MOST_REACHED = 2**21
"""The states that one strategy may reach in a group, over all that is known before it."""


class Successors(NamedTuple):
    """States, each with the row that it follows from."""

    sources: np.ndarray
    rows: np.ndarray


class Reached(NamedTuple):
    """The states that a policy reaches, with what was known before the group as further columns."""

    states: Cases
    best: np.ndarray
    """States by alternatives."""
    ends: Cases
    """The states after stopping."""

    def distinct_ends(self, group: Group) -> Cases:
        """Over the group's own variables. A lone one is listed twice, since an axis needs two states."""
        ends = Cases.of(group.variables, self.ends.columns).distinct()
        return ends.with_rows(np.tile(ends.rows, (2 if len(ends) == 1 else 1, 1)))


class Transitions:
    """Rows begin with the group's variables, and may have any others after them."""

    def __init__(self, network: Network, group: Group, supports: Supports) -> None:
        self.group, self.idle = group, dict(group.idle)
        self.column = {variable: position for position, variable in enumerate(group.variables)}
        awaited = awaited_within(network.precedence, group.decisions, group.results)
        self._awaited = {variable: [self.column[d] for d in own] for variable, own in awaited.items()}
        self._released = {d: [result for result in group.results if d in awaited[result]] for d in group.decisions}
        self._possible = {result: possible_states(network, supports, result, self.column) for result in group.results}

    def start(self) -> np.ndarray:
        return np.full((1, len(self.column)), NOT_YET, STATE)

    def is_due(self, rows: np.ndarray, variable: int) -> np.ndarray:
        """Whether a decision may be made now, or a result is seen now."""
        return (rows[:, self.column[variable]] == NOT_YET) & (rows[:, self._awaited[variable]] != NOT_YET).all(axis=1)

    def is_in_order(self, rows: np.ndarray) -> bool:
        """Whether in each state, nothing has come before what it waits for, and all that is due has been seen."""
        has_come = {v: rows[:, self.column[v]] != NOT_YET for v in self.column}
        is_early = [has_come[v] & (rows[:, own] == NOT_YET).any(axis=1) for v, own in self._awaited.items()]
        return not np.any([*is_early, *[self.is_due(rows, result) for result in self.group.results]])

    def may_stop(self, rows: np.ndarray, decisions: Iterable[int]) -> np.ndarray:
        return np.all(rows[:, [self.column[d] for d in decisions if d not in self.idle]] != NOT_YET, axis=1)

    def legal(self, rows: np.ndarray) -> np.ndarray:
        """Rows by alternatives."""
        due = {decision: self.is_due(rows, decision) for decision in self.group.decisions}
        return np.stack([self.may_stop(rows, due), *[due[decision] for decision, _ in self.group.moves]], axis=1)

    def taken(self, rows: np.ndarray, best: np.ndarray) -> np.ndarray:
        """The first of the best alternatives that is open, or at a dead end the first that is open at all."""
        legal = self.legal(rows)
        return (legal.astype(int) + (legal & best)).argmax(axis=1)

    def after(self, rows: np.ndarray, decision: int, option: int) -> Successors:
        """Each way in which a move can turn out. Where the decision is made already, nothing changes."""
        rows, sources = rows.copy(), np.arange(len(rows))
        own = rows[:, self.column[decision]]
        own[own == NOT_YET] = option
        for result in self._released[decision]:
            possible, is_due = self._possible[result], self.is_due(rows, result)
            states = possible.at({variable: rows[:, self.column[variable]] for variable in possible.axes})
            kept, seen = np.where(is_due[:, None], states, np.arange(states.shape[-1]) == 0).nonzero()
            rows, sources = rows[kept], sources[kept]
            rows[is_due[kept], self.column[result]] = seen[is_due[kept]]
        return Successors(sources, rows)

    def stopped(self, rows: np.ndarray, decisions: Iterable[int]) -> np.ndarray:
        """After declining those of the decisions that are left."""
        for decision in (decision for decision in decisions if decision in self.idle):
            _check_count(len(rows := self.after(rows, decision, self.idle[decision]).rows))
        return rows

    def open_moves(self, rows: np.ndarray, decisions: Sequence[int]) -> Iterator[tuple[int, Successors]]:
        """Each move of these decisions as an alternative, with its successors from the rows in which it is open."""
        for alternative, (decision, option) in enumerate(self.group.moves, STOP + 1):
            if decision in decisions and len(own := np.flatnonzero(self.is_due(rows, decision))):
                sources, successors = self.after(rows[own], decision, option)
                yield alternative, Successors(own[sources], successors)

    def follow(self, known: Cases, best: Callable[[Cases], np.ndarray | None]) -> Reached:
        """All that a policy can reach from each case of what is `known`, until it has no answer."""
        level = Cases.product([Cases(self.group.variables, self.start()), known])
        states, tables, ends = [level.rows[:0]], [np.zeros((0, 1 + len(self.group.moves)), bool)], [level.rows[:0]]
        while len(level) and (table := best(level)) is not None:
            states.append(level.rows)
            tables.append(table)
            taken = self.taken(level.rows, table)
            ends.append(level.rows[taken == STOP])
            moves = enumerate(self.group.moves, STOP + 1)
            successors = [self.after(level.rows[own], *move).rows for at, move in moves if (own := taken == at).any()]
            level = level.with_rows(np.concatenate([level.rows[:0], *successors]))
            _check_count(sum(map(len, states)) + len(level))
        stopped = self.stopped(np.concatenate(ends), self.group.decisions)
        return Reached(level.with_rows(np.concatenate(states)), np.concatenate(tables), level.with_rows(stopped))


def _check_count(states: int) -> None:
    if states > MOST_REACHED:
        raise TooLargeError(f"The strategy reaches more than {MOST_REACHED:,} states of its optional actions.")
