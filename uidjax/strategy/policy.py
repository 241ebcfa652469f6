"""Policies, and what a source of them must offer."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from uidjax.model.network import Network
from uidjax.plan.sdag import Branch, SDag


class Choice(NamedTuple):
    """A place in the S-DAG where something is chosen: an option of `decision`, or with None the branch to take."""

    junction: int
    branch: Branch | None = None
    decision: int | None = None


class Policy(NamedTuple):
    """Which alternatives are best in each case. The first of them is the one that the strategy takes."""

    context: tuple[int, ...]
    best: np.ndarray
    """Booleans, with an axis for each variable of the context and then one for the alternatives."""

    def at(self, states: Mapping[int, Any]) -> np.ndarray:
        """The row for one case, or the rows for arrays of cases."""
        return self.best[tuple([states[variable] for variable in self.context])]


class Policies(Protocol):
    """Where a strategy gets its policies."""

    network: Network
    sdag: SDag

    def context(self, choice: Choice) -> tuple[int, ...]:
        """The variables on which a choice depends. All of them are known when it is made."""

    def best_at(self, choice: Choice, states: Mapping[int, int]) -> np.ndarray:
        """Which alternatives are best in one case, however large the whole policy is."""

    def whole(self, most_entries: int, most_seconds: float) -> Mapping[Choice, Policy]:
        """Every policy, or a `TooLargeError` if they are too large or too slow to compute."""


def choices_of(sdag: SDag) -> Iterator[Choice]:
    """Every choice, from the start onwards."""
    for junction, branches in reversed(sdag.branches.items()):
        if len(branches) > 1:
            yield Choice(junction)
        for branch in branches:
            yield from (Choice(junction, branch, decision) for decision in branch.decisions)


def ties_for_best(values: np.ndarray) -> np.ndarray:
    """Marks the values along the last axis that equal the largest, to within rounding.

    >>> ties_for_best(np.array([0.1 + 0.2, 0.3, 0.2])).tolist()
    [True, True, False]
    """
    top = values.max(axis=-1, keepdims=True)
    return values >= top - 16 * np.finfo(values.dtype).eps * abs(top)
