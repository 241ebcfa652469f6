"""Sets of weighted histories, followed forwards: the way to learn which cases a strategy can reach."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.model.network import Network

MOST_HISTORIES = 200_000


@dataclass(frozen=True)
class Histories:
    """One row for each history that can occur, with a column of states for each variable that still matters."""

    columns: dict[int, np.ndarray]
    probability: np.ndarray
    """It may underflow to zero in a long history, which remains possible."""

    @staticmethod
    def start() -> "Histories":
        return Histories({}, np.ones(1))

    @staticmethod
    def joined(parts: Sequence["Histories"]) -> "Histories":
        columns = {
            variable: np.concatenate([part.columns[variable] for part in parts]) for variable in parts[0].columns
        }
        return Histories(columns, np.concatenate([part.probability for part in parts]))

    def __len__(self) -> int:
        return len(self.probability)

    def rows(self, index: np.ndarray) -> "Histories":
        return Histories(
            {variable: column[index] for variable, column in self.columns.items()}, self.probability[index]
        )

    def with_column(self, variable: int, states: np.ndarray | int) -> "Histories":
        return Histories({**self.columns, variable: np.broadcast_to(states, len(self))}, self.probability)

    def drawn(self, variable: int, diagram: Diagram, network: Network) -> "Histories":
        """Each history continued by each state that the variable can take. Its parents must have columns."""
        axes = network.axes[variable]
        if len(self) * network.sizes[variable] > MOST_HISTORIES:
            raise TooLargeError(f"The strategy has more than {MOST_HISTORIES:,} cases to follow.")
        table = diagram.sorted_nodes[variable].table.reshape([network.sizes[axis] for axis in axes])
        chances = table[tuple([self.columns[parent] for parent in axes[:-1]])]
        chances = np.broadcast_to(chances, (len(self), network.sizes[variable]))
        rows, states = chances.nonzero()
        longer = self.rows(rows).with_column(variable, states)
        return Histories(longer.columns, longer.probability * chances[rows, states])

    def only(self, variables: Collection[int]) -> "Histories":
        """Forgets the other variables, and merges the histories that then agree."""
        kept = [variable for variable in self.columns if variable in variables]
        if not kept:
            return Histories({}, self.probability.sum(keepdims=True))
        table = np.array([self.columns[variable] for variable in kept])
        order = np.lexsort(table[::-1])
        table = table[:, order]
        firsts = np.flatnonzero(np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)])
        return Histories(dict(zip(kept, table[:, firsts])), np.add.reduceat(self.probability[order], firsts))


def states_in(column: np.ndarray) -> np.ndarray:
    """The distinct states in a column. `np.unique` would cost a small solve a tenth of its time in imports."""
    return np.bincount(column).nonzero()[0]


def random_ancestors(network: Network, variables: Iterable[int]) -> set[int]:
    """The random variables among these and among their causal ancestors."""
    found = {variable for variable in variables if variable not in network.decision_set}
    stack = list(found)
    while stack:
        for parent in network.axes[stack.pop()]:
            if parent not in found and parent not in network.decision_set:
                found.add(parent)
                stack.append(parent)
    return found
