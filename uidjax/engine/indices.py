"""Index arithmetic that both back ends need."""

from collections.abc import Iterable

import numpy as np


def offsets_of(runs: Iterable[tuple[int, int]]) -> np.ndarray:
    """The position of each entry of a walk, from the length and the stride of each loop, outermost first.

    >>> offsets_of([(3, 1), (2, 3)]).tolist()
    [0, 3, 1, 4, 2, 5]
    """
    positions = np.zeros(1, np.intp)
    for length, stride in reversed(list(runs)):
        positions = (stride * np.arange(length)[:, None] + positions).ravel()
    return positions


def equal_shares(count: int, parts: int) -> list[range]:
    return [range(part * count // parts, (part + 1) * count // parts) for part in range(parts)]
