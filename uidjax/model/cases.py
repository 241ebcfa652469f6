"""Lists of cases, for the few combinations of many variables that matter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

STATE = np.int32
MISSING = -1


@dataclass(frozen=True, eq=False)
class Cases:
    """A row for each case, with a column for each variable.

    >>> Cases((4, 7), np.array([[0, 1], [1, 1]])).find({4: np.array([1, 1]), 7: np.array([0, 1])}).tolist()
    [-1, 1]
    """

    variables: tuple[int, ...]
    rows: np.ndarray

    @staticmethod
    def of(variables: Sequence[int], states: Mapping[int, Any]) -> "Cases":
        """From a state, or a column of them, for each variable."""
        columns = np.broadcast_arrays(np.zeros(1, STATE), *[states[variable] for variable in variables])
        return Cases(tuple(variables), np.stack(columns, axis=1, dtype=STATE)[:, 1:])

    @staticmethod
    def all_of(variable: int, size: int) -> "Cases":
        return Cases((variable,), np.arange(size, dtype=STATE)[:, None])

    @staticmethod
    def product(factors: Sequence["Cases"]) -> "Cases":
        """Each case of each with each of the others', the last fastest."""
        positions = np.indices([1, *map(len, factors)]).reshape(len(factors) + 1, -1)[1:]
        parts = [np.zeros((positions.shape[1], 0), STATE), *[each.rows[own] for each, own in zip(factors, positions)]]
        return Cases(tuple([variable for each in factors for variable in each.variables]), np.hstack(parts))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> dict[int, np.ndarray]:
        return dict(zip(self.variables, self.rows.T))

    def with_rows(self, rows: np.ndarray) -> "Cases":
        return Cases(self.variables, rows)

    def distinct(self) -> "Cases":
        return self.with_rows(self.rows[np.unique(_keys(self.rows), return_index=True)[1]])

    def find(self, states: Mapping[int, Any]) -> np.ndarray:
        """The row for one case, or the rows for columns of them. It is `MISSING` for a case that is not listed."""
        (keys, order), wanted = self._sorted, _keys(Cases.of(self.variables, states).rows)
        positions = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = np.where(keys[positions] == wanted, order[positions], MISSING)
        return found if any(np.ndim(states[variable]) for variable in self.variables) else found[0]

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(keys := _keys(self.rows), kind="stable")
        return keys[order], order


def _keys(rows: np.ndarray) -> np.ndarray:
    """Each row as one string of bytes, since its number could need more than 64 bits."""
    padded = np.ones((len(rows), rows.shape[1] + 1), STATE)
    padded[:, :-1] = rows
    return padded.view(f"S{padded.shape[1] * padded.itemsize}").ravel()
