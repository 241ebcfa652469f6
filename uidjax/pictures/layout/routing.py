"""The last stage: each arc is pulled as straight as the nodes and the other arcs allow, and its bends are rounded."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

CLEARANCE = 6.0
WIDEST_BEND = 48.0
# The end of an arc stays straight under its arrowhead.
STRAIGHT_END = 8.0


class Outlines(NamedTuple):
    """The nodes, each the unit ball of a norm, stretched to its half-width and half-height."""

    centres: np.ndarray
    halves: np.ndarray
    norms: np.ndarray

    def block(self, start: np.ndarray, end: np.ndarray, ends: Sequence[int]) -> bool:
        """Whether a segment comes too near to any node but those at the ends of its arc."""
        reach = self.halves + CLEARANCE
        is_near = (abs(self.centres - (start + end) / 2) < reach + abs(end - start) / 2).all(axis=1)
        is_near[list(ends)] = False
        if not is_near.any():
            return False
        x, y = ((start - self.centres[is_near]) / reach[is_near]).T
        dx, dy = ((end - start) / reach[is_near]).T
        # Along a line, each of the three norms is least on an axis, on a diagonal or at the foot of the perpendicular.
        offsets = np.array([x, y, x + y, x - y, x * dx + y * dy])
        rates = np.array([dx, dy, dx + dy, dx - dy, dx * dx + dy * dy])
        along = np.clip(-offsets / np.where(rates == 0, 1, rates), 0, 1)
        u, v, norms = abs(x + along * dx), abs(y + along * dy), self.norms[is_near]
        return bool((np.where(norms == 1, u + v, np.where(norms == 2, np.hypot(u, v), np.maximum(u, v))) < 1).any())

    def rim(self, node: int, towards: np.ndarray) -> np.ndarray:
        """Where the line from a node's centre to a point crosses its outline."""
        direction = towards - self.centres[node]
        return self.centres[node] + direction / np.linalg.norm(direction / self.halves[node], self.norms[node])


def routes(lanes: Sequence[np.ndarray], chains: Sequence[Sequence[int]], outlines: Outlines) -> list[np.ndarray]:
    """A smooth curve for each polyline."""
    lines = list(lanes)
    ends = [(chain[0], chain[-1]) for chain in chains]
    segments = [_segments(line) for line in lines]
    # Short arcs go first: once they are straight, the long ones beside them have room.
    for arc in sorted(range(len(lines)), key=lambda arc: len(lines[arc])):
        others = np.hstack([np.zeros((4, 0)), *segments[:arc], *segments[arc + 1 :]])
        lines[arc] = _taut(lines[arc], ends[arc], outlines, others)
        segments[arc] = _segments(lines[arc])
    return [_rounded(line, own, outlines) for line, own in zip(lines, ends)]


def _taut(line: np.ndarray, ends: Sequence[int], outlines: Outlines, others: np.ndarray) -> np.ndarray:
    """Cuts every corner, the longest cuts first, where the cut meets no node and crosses no more arcs."""
    before = np.cumsum([0, *(_crossings(start, end, others) for start, end in pairwise(line))])
    kept = [0]
    while (here := kept[-1]) < len(line) - 1:
        there = len(line) - 1
        while there > here + 1 and (
            outlines.block(line[here], line[there], ends)
            or _crossings(line[here], line[there], others) > before[there] - before[here]
        ):
            there -= max(1, (there - here) // 4)
        kept.append(there)
    return line[kept]


def _rounded(line: np.ndarray, ends: Sequence[int], outlines: Outlines) -> np.ndarray:
    points = np.array([outlines.rim(ends[0], line[1]), *line[1:-1], outlines.rim(ends[1], line[-2])])
    legs = np.diff(points, axis=0)
    lengths = np.linalg.norm(legs, axis=1)
    directions, room = legs / lengths[:, None], lengths / 2
    room[[0, -1]] = np.maximum(0, lengths[[0, -1]] - STRAIGHT_END)
    curve = [points[0]]
    for leg, corner in enumerate(points[1:-1]):
        back = -directions[leg] * min(room[leg], WIDEST_BEND)
        forth = directions[leg + 1] * min(room[leg + 1], WIDEST_BEND)
        while np.hypot(*(forth - back)) > CLEARANCE and outlines.block(corner + back / 2, corner + forth / 2, ends):
            back, forth = back * 0.7, forth * 0.7
        curve += [(curve[-1] + corner + back) / 2, corner + back, corner, corner + forth]
    return np.array([*curve, (curve[-1] + points[-1]) / 2, points[-1]])


def _segments(line: np.ndarray) -> np.ndarray:
    return np.vstack([line[:-1].T, line[1:].T])


def _crossings(start: np.ndarray, end: np.ndarray, segments: np.ndarray) -> int:
    """How many segments cross this one. To share an end is not to cross."""
    (ax, ay), (bx, by), (px, py, qx, qy) = start, end, segments
    straddle = ((bx - ax) * (py - ay) - (by - ay) * (px - ax)) * ((bx - ax) * (qy - ay) - (by - ay) * (qx - ax)) < 0
    px, py, qx, qy = segments[:, straddle]
    sides = ((qx - px) * (ay - py) - (qy - py) * (ax - px)) * ((qx - px) * (by - py) - (qy - py) * (bx - px))
    return int(np.count_nonzero(sides < 0))
