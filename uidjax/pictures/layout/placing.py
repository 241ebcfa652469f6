"""The third stage: coordinates that keep the order within each layer and make the arcs straight."""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from uidjax.pictures.layout.ranking import Layers

NODE_GAP, ARC_GAP = 18.0, 14.0
# Room beside each layer for an arrowhead.
APRON = 12.0
NARROWEST_GAP, WIDEST_GAP = 16.0, 130.0
SWEEPS = 40
# Holds parts that no arc connects near one another.
PULL_TO_MIDDLE = 1e-3


class Placement(NamedTuple):
    centres: np.ndarray
    lanes: list[np.ndarray]
    """For each arc, a polyline between its nodes' centres that touches no other node."""
    extent: np.ndarray

    def transposed(self) -> "Placement":
        return Placement(self.centres[:, ::-1], [lane[:, ::-1] for lane in self.lanes], self.extent[::-1])


def placed(layers: Layers, sizes: np.ndarray) -> Placement:
    """Puts the layers side by side as columns."""
    count = len(sizes)
    widths, heights = np.pad(sizes, [(0, len(layers.later) - count), (0, 0)]).T.tolist()
    y = _levels(layers, heights, count)
    left, right, edge = {}, {}, 0.0
    for row in layers.rows:
        width = max(widths[vertex] for vertex in row) + 2 * APRON
        for vertex in row:
            left[vertex], right[vertex] = edge, edge + width
        # Steep arcs need a wider gap to be told apart.
        rise = max((abs(y[vertex] - y[other]) for vertex in row for other in layers.later[vertex]), default=0)
        edge += width + min(max(NARROWEST_GAP, rise / 4), WIDEST_GAP)
    centres = np.array([((left[node] + right[node]) / 2, y[node]) for node in range(count)])

    def port(node: int, neighbour: int, neighbours: list[int]) -> float:
        """The arcs of one node fan out over its height, so that their arrowheads stay apart."""
        place = sorted(neighbours, key=y.__getitem__).index(neighbour)
        return y[node] + heights[node] * ((place + 0.5) / len(neighbours) - 0.5)

    lanes = []
    for chain in layers.chains:
        tail, *passed, head = chain
        leaving = right[tail], port(tail, chain[1], layers.later[tail])
        arriving = left[head], port(head, chain[-2], layers.earlier[head])
        waypoints = [(side[vertex], y[vertex]) for vertex in passed for side in (left, right)]
        lanes.append(np.array([centres[tail], leaving, *waypoints, arriving, centres[head]]))
    return Placement(centres, lanes, np.ptp(np.vstack([centres - sizes / 2, centres + sizes / 2, *lanes]), axis=0))


def _levels(layers: Layers, heights: list[float], count: int) -> list[float]:
    """Moves one row at a time as near to its neighbours as its order allows."""
    y = [0.0] * len(heights)
    stacks = []
    for row in layers.rows:
        steps = [(heights[a] + heights[b]) / 2 + (NODE_GAP if max(a, b) < count else ARC_GAP) for a, b in pairwise(row)]
        stacks.append((row, [0.0, *accumulate(steps)]))
    for sweep in range(SWEEPS):
        for row, offsets in stacks if sweep % 2 else reversed(stacks):
            wishes = []
            for vertex, offset in zip(row, offsets):
                moment, total = 0.0, PULL_TO_MIDDLE
                for other in layers.earlier[vertex] + layers.later[vertex]:
                    # A bend in a long arc shows most. Late sweeps favour the arcs that are nearly level.
                    weight = 2.0 ** ((vertex >= count) + (other >= count))
                    if sweep > SWEEPS // 2:
                        weight /= 1 + abs(y[vertex] - y[other]) / 40
                    moment, total = moment + weight * y[other], total + weight
                wishes.append((moment / total - offset, total))
            for vertex, offset, level in zip(row, offsets, _non_decreasing(wishes)):
                y[vertex] = level + offset
    return y


def _non_decreasing(wishes: list[tuple[float, float]]) -> list[float]:
    """The nearest non-decreasing sequence to values with weights, by pooling adjacent violators.

    >>> _non_decreasing([(1.0, 1), (6.0, 1), (3.0, 2)])
    [1.0, 4.0, 4.0]
    """
    pools: list[tuple[float, float, int]] = []
    for value, weight in wishes:
        size = 1
        while pools and pools[-1][0] > value:
            other, other_weight, other_size = pools.pop()
            value = (value * weight + other * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((value, weight, size))
    return [value for value, _, size in pools for _ in range(size)]
