"""Sets of weighted histories, with the utility that each has earned so far."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model.groups import NOT_YET
from uidjax.model.network import Table

MOST_HISTORIES = 200_000
"""Each step sorts them, which at this many takes some tens of milliseconds."""


@dataclass(frozen=True)
class Histories:
    """One row for each history that can occur, with a column of states for each variable that still matters."""

    columns: dict[int, np.ndarray]
    probability: np.ndarray
    """It may underflow to zero in a long history, which remains possible."""
    totals: tuple[np.ndarray, ...] = ()
    """The total so far, what rounding has taken from it, and its magnitude. Or only the mean of the total.

    With the second part, totals agree in whatever order they were added up, so that histories merge. The magnitude
    adds up the amounts that are not whole numbers, since those were rounded when they were written.
    """

    @staticmethod
    def join(parts: Sequence["Histories"]) -> "Histories":
        """A part that lacks a column has not drawn that variable, or has no more use for it."""
        if len(parts) == 1:
            return parts[0]
        _check_count(sum(map(len, parts)))
        columns = {
            v: np.concatenate([part.columns[v] if v in part.columns else np.full(len(part), NOT_YET) for part in parts])
            for v in dict.fromkeys([variable for part in parts for variable in part.columns])
        }
        totals = tuple(map(np.concatenate, zip(*[part.totals for part in parts])))
        return Histories(columns, np.concatenate([part.probability for part in parts]), totals)

    def __len__(self) -> int:
        return len(self.probability)

    def rows(self, index: np.ndarray) -> "Histories":
        columns = {variable: column[index] for variable, column in self.columns.items()}
        return Histories(columns, self.probability[index], tuple([part[index] for part in self.totals]))

    def with_column(self, variable: int, states: np.ndarray | int) -> "Histories":
        return replace(self, columns={**self.columns, variable: np.broadcast_to(states, len(self))})

    def draw(self, table: Table) -> "Histories":
        """Each history continued by each state that the table's last variable can take."""
        count = table.values.shape[-1]
        _check_count(len(self) * count)
        chances = np.broadcast_to(Table(table.axes[:-1], table.values).at(self.columns), (len(self), count))
        rows, states = chances.nonzero()
        longer = self.rows(rows).with_column(table.axes[-1], states)
        return replace(longer, probability=longer.probability * chances[rows, states])

    def pay(self, reward: Table) -> "Histories":
        amounts = reward.at(self.columns)
        if len(self.totals) == 1:
            return replace(self, totals=(self.totals[0] + amounts,))
        total, lost, magnitude = self.totals
        total, error = _two_sum(total, amounts)
        magnitude = magnitude + abs(amounts) * (amounts != np.rint(amounts))
        return replace(self, totals=(*_two_sum(total, lost + error), magnitude))

    def only(self, variables: Collection[int]) -> "Histories":
        """Forgets the other variables, and merges the histories that then agree. They come in order of their totals."""
        kept = {variable: column for variable, column in self.columns.items() if variable in variables}
        apart = self.totals[:2] if len(self.totals) > 1 else ()
        keys = np.array([*apart, *kept.values()]).reshape(-1, len(self))
        order = np.lexsort(keys[::-1]) if len(keys) else np.arange(len(self))
        keys = keys[:, order]
        firsts = np.flatnonzero(np.r_[True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)])
        merged = Histories(kept, self.probability, apart).rows(order[firsts])
        totals = (*merged.totals, *[np.maximum.reduceat(part[order], firsts) for part in self.totals[2:]])
        probability = np.add.reduceat(self.probability[order], firsts)
        if len(self.totals) == 1:
            sums = np.add.reduceat((self.probability * self.totals[0])[order], firsts)
            totals = (sums / np.where(probability > 0, probability, 1),)
        return Histories(merged.columns, probability, totals)


def _check_count(histories: int) -> None:
    if histories > MOST_HISTORIES:
        raise TooLargeError(f"The strategy has more than {MOST_HISTORIES:,} cases to follow.")


def states_in(column: np.ndarray) -> np.ndarray:
    """The distinct states in a column. `np.unique` would cost a small solve a tenth of its time in imports."""
    return np.bincount(column).nonzero()[0]


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knuth's error-free addition: the rounded sum, and exactly what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)
