"""The second stage: an order within each layer in which few arcs cross."""

import random
from bisect import bisect_right, insort
from itertools import pairwise

from uidjax.pictures.layout.ranking import Layers

SWEEPS = 8
MOST_STARTS = 60
# Starts times links. Counted, not timed, so that a graph always gets the same drawing.
EFFORT = 4_000


def untangled(layers: Layers) -> tuple[Layers, int]:
    """The best order found from the given one and from shuffles of it, and its number of crossings."""
    links = sum(map(len, layers.later))
    shuffler = random.Random(0)
    order = _Order(layers, layers.rows)
    best, least = layers.rows, order.disorder()
    for start in range(min(MOST_STARTS, EFFORT // (links + 1) + 1)):
        if start:
            order = _Order(layers, [shuffler.sample(row, len(row)) for row in layers.rows])
        for sweep in range(SWEEPS):
            order.sort_by_neighbours(is_forwards=(start + sweep) % 2 == 0)
            order.swap_adjacent(swap_ties=sweep % 4 >= 2)
            if (disorder := order.disorder()) < least:
                best, least = [list(row) for row in order.rows], disorder
    return Layers(best, layers.chains), least[0]


class _Order:
    def __init__(self, layers: Layers, rows: list[list[int]]) -> None:
        self.earlier, self.later = layers.earlier, layers.later
        self.rows = [list(row) for row in rows]
        self.place = {vertex: place for row in rows for place, vertex in enumerate(row)}

    def disorder(self) -> tuple[int, int]:
        """The number of crossings and, to settle ties, how far the links slant when the rows are centred."""
        crossings = slant = 0
        for row, following in pairwise(self.rows):
            ends: list[int] = []
            for vertex in row:
                for end in self._places(self.later[vertex]):
                    crossings += len(ends) - bisect_right(ends, end)
                    slant += (2 * (end - self.place[vertex]) + len(row) - len(following)) ** 2
                    insort(ends, end)
        return crossings, slant

    def sort_by_neighbours(self, is_forwards: bool) -> None:
        """Sorts each row by the mean place of its neighbours in the row just sorted. A vertex with none stays put."""
        neighbours = self.earlier if is_forwards else self.later
        for row in self.rows if is_forwards else reversed(self.rows):
            means = {v: sum(self._places(neighbours[v])) / len(neighbours[v]) for v in row if neighbours[v]}
            moving = iter(sorted(means, key=means.__getitem__))
            row[:] = [next(moving) if vertex in means else vertex for vertex in row]
            self.place.update((vertex, place) for place, vertex in enumerate(row))

    def swap_adjacent(self, swap_ties: bool) -> None:
        """Swaps neighbours in a row where that removes crossings. Swapping at ties too leads out of local minima."""
        for row in self.rows:
            ends = {vertex: (self._places(self.earlier[vertex]), self._places(self.later[vertex])) for vertex in row}
            for place in [*range(len(row) - 1), *reversed(range(len(row) - 2))]:
                first, second = row[place : place + 2]
                signs = [
                    (one > other) - (one < other)
                    for ones, others in zip(ends[first], ends[second])
                    for one in ones
                    for other in others
                ]
                if sum(signs) > 0 or (swap_ties and sum(signs) == 0 and any(signs)):
                    row[place : place + 2] = second, first
                    self.place[first], self.place[second] = place + 1, place

    def _places(self, vertices: list[int]) -> list[int]:
        return sorted([self.place[vertex] for vertex in vertices])
