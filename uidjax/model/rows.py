"""Rows of probabilities, which are renormalised only where rounding explains their sum."""

from collections.abc import Callable

import numpy as np

from uidjax.errors import ModelError

MOST_ROUNDING = 0.02
"""Nobody means 0.5 as 0.4 to 0.6, so the slack of short numbers is capped."""
SINGLE_PRECISION = 2.0**-23
MOST_PLACES = 7
"""Later places are within single precision."""


def renormalise(rows: np.ndarray, name: str, describe: Callable[[int], str]) -> np.ndarray:
    """Rows that sum to 1, or are all zero. `describe` gives the words for a row of node `name` that is neither.

    >>> renormalise(np.array([[33.0, 33, 33]]), "Die", str).round(4).tolist()
    [[0.3333, 0.3333, 0.3333]]
    """
    if rows.min() < 0:
        where = describe(int(rows.argmin()) // rows.shape[1])
        raise ModelError(f"Node {name!r} has the negative probability {rows.min():g} in {where}.")
    sums = np.einsum("rs->r", rows)
    # Rows that are right to rounding keep their bits, so that saving and loading changes nothing.
    is_off = (abs(sums - 1) > 1e-14) & (sums > 0)
    if not is_off.any():
        return rows
    wholes = np.where(sums > 10, 100.0, 1.0)
    excess = abs(sums / wholes - 1) - SINGLE_PRECISION * (rows.shape[1] + 2)
    (suspects,) = np.nonzero(is_off & (excess > 0))
    wrong = suspects[excess[suspects] > _written_rounding(rows[suspects], wholes[suspects, None])]
    if len(wrong):
        raise ModelError(
            f"Node {name!r} has probabilities that sum to {sums[wrong[0]]:.8g} in {describe(int(wrong[0]))}, which "
            "rounding does not explain. Each row must sum to 1, or to 100 in per cent. "
            "The node's own states are the last axis."
        )
    return rows / np.where(is_off, sums, 1)[:, None]


def _written_rounding(rows: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    """For each row, one unit in the last written place of each entry, as a share of the whole."""
    units = np.zeros_like(rows)
    for places in reversed(range(MOST_PLACES + 1)):
        with np.errstate(over="ignore"):
            units[abs(rows.round(places) - rows) <= SINGLE_PRECISION * rows] = 10.0**-places
    units[(rows == 0) | (rows == wholes)] = 0
    return np.minimum(MOST_ROUNDING, (units / wholes).sum(axis=1))
