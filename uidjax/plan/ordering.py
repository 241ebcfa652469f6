"""Searches for a cheap order in which to contract many tables, two at a time.

A scope is a bit mask in which each variable has as many bits as its size has fifths of a doubling, so that one
`bit_count` gives a table's size.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from uidjax.graph import greedy_order
from uidjax.plan.rates import MULTIPLY_ADDS_PER_ENTRY, STEP_TRAFFIC
from uidjax.plan.steps import Scope

BITS_PER_DOUBLING = 5
# A table past the cap will be computed in blocks, some of them repeatedly.
OVERSIZE_PENALTY = 4


@dataclass
class ContractionTree:
    """A contraction tree. The first nodes are the given tables, and the last is the root."""

    scopes: list[int]
    children: list[tuple[int, int]]
    """For each node past the given tables, its two operands. The given tables hold a placeholder."""
    leaves: int

    def copy(self) -> "ContractionTree":
        return ContractionTree(self.scopes.copy(), self.children.copy(), self.leaves)


class OrderSearch:
    """Randomised variable elimination for the outline of a tree, and annealed rotations for its detail.

    Effort is counted in trial moves and not in seconds, so the same model always gets the same plan.
    """

    def __init__(self, scopes: Sequence[Scope], summed: Scope, sizes: Sequence[int], cap: int) -> None:
        self.masks, width = {}, 0
        for variable in sorted(frozenset().union(*scopes)):
            bits = round(BITS_PER_DOUBLING * math.log2(sizes[variable]))
            self.masks[variable] = (1 << bits) - 1 << width
            width += bits
        self.tables = [sum(self.masks[variable] for variable in scope) for scope in scopes]
        self.summed = [mask for variable, mask in self.masks.items() if variable in summed]
        self.output = (1 << width) - 1 - sum(self.summed)
        entries = [2 ** min(bits / BITS_PER_DOUBLING, 900) for bits in range(width + 1)]
        self.arithmetic = [STEP_TRAFFIC + count / MULTIPLY_ADDS_PER_ENTRY for count in entries]
        # An intermediate table is written once and read once.
        self.traffic = [2 * count * (OVERSIZE_PENALTY if count > cap else 1) for count in entries]
        self.random = random.Random(0)
        self.trials = 0
        self.best = ContractionTree([], [], 0)
        self.least = math.inf
        """The cost of the best tree so far, in memory traffic."""
        self._sweeps = 3

    def improve(self) -> None:
        """One more round of search, longer than the last."""
        outlines = [self._eliminate(noise=1) for _ in range(self._sweeps // 8)]
        start = self.best.copy() if self.trials else self._eliminate(noise=0)
        for tree in [start, *sorted(outlines, key=self.cost)[:1]]:
            self._anneal(tree, self._sweeps, heat=0.1 + 0.3 * self.random.random())
            if (cost := self.cost(tree)) < self.least:
                self.least, self.best = cost, tree
        self._sweeps = min(self._sweeps * 3 // 2, 300)

    def cost(self, tree: ContractionTree) -> float:
        scopes = tree.scopes
        return sum(
            self.arithmetic[(scopes[left] | scopes[right]).bit_count()] + self.traffic[scope.bit_count()]
            for scope, (left, right) in zip(scopes[tree.leaves :], tree.children[tree.leaves :])
        )

    def _eliminate(self, noise: float) -> ContractionTree:
        """Sums out one variable at a time, first the one that makes the fewest new neighbours."""
        tree = ContractionTree(list(self.tables), [(0, 0)] * len(self.tables), len(self.tables))
        around = {mask: _union([table for table in self.tables if table & mask]) for mask in self.masks.values()}
        neighbours = {mask: [other for other in around if other & around[mask]] for mask in self.summed}
        bias = {mask: math.exp(noise * self.random.gauss(0, 0.3)) for mask in self.summed}

        def fill(mask: int) -> float:
            own = around[mask]
            new = sum([(own & ~around[other]).bit_count() for other in neighbours[mask]])
            return (new + own.bit_count()) * bias[mask]

        scores, roots, stale = {mask: fill(mask) for mask in self.summed}, list(range(tree.leaves)), set[int]()
        for chosen in greedy_order(scores, scores.__getitem__, stale):
            del scores[chosen]
            roots = self._join(tree, roots, chosen)
            clique = [other for other in neighbours[chosen] if other != chosen]
            for other in clique:
                around[other] = (around[other] | around[chosen]) & ~chosen
            for other in clique:
                if other in scores:
                    neighbours[other] = list({*neighbours[other], *clique} - {chosen})
                    scores[other] = fill(other)
                    stale.add(other)
                    self.trials += 1 + len(neighbours[other]) // 8
        self._join(tree, roots, None)
        self.trials += 8 * tree.leaves
        return tree

    def _join(self, tree: ContractionTree, roots: list[int], variable: int | None) -> list[int]:
        """Contracts the roots that have a variable, or all of them, smallest first. Returns the new roots."""
        scopes = tree.scopes
        bucket = [root for root in roots if variable is None or scopes[root] & variable]
        others = [root for root in roots if variable is not None and not scopes[root] & variable]
        outside = _union([scopes[root] for root in others]) | self.output
        while len(bucket) > 1:
            bucket.sort(key=lambda root: -scopes[root].bit_count())
            left = bucket.pop()
            right = min(bucket, key=lambda root: (scopes[root] | scopes[left]).bit_count())
            bucket.remove(right)
            scopes.append((scopes[left] | scopes[right]) & (outside | _union([scopes[root] for root in bucket])))
            tree.children.append((left, right))
            bucket.append(len(scopes) - 1)
        return others + bucket

    def _anneal(self, tree: ContractionTree, sweeps: int, heat: float) -> None:
        """Turns ((a b) c) into ((a c) b) where that is cheaper, and at first sometimes where it is not."""
        scopes, children, leaves = tree.scopes, tree.children, tree.leaves
        arithmetic, traffic, draw = self.arithmetic, self.traffic, self.random.random
        for sweep in range(sweeps):
            temperature = heat * max(0, 1 - 1.25 * (sweep + 1) / sweeps)
            for node in range(leaves, len(scopes)):
                inner, aunt = children[node]
                if inner < leaves or (aunt >= leaves and draw() < 0.5):
                    inner, aunt = aunt, inner
                    if inner < leaves:
                        continue
                stays, moves = children[inner]
                a, b, c, old = scopes[stays], scopes[moves], scopes[aunt], scopes[inner]
                before = arithmetic[(a | b).bit_count()] + traffic[old.bit_count()] + arithmetic[(old | c).bit_count()]
                with_a, with_b = (a | c) & (b | scopes[node]), (b | c) & (a | scopes[node])
                cost_a = (
                    arithmetic[(a | c).bit_count()] + traffic[with_a.bit_count()] + arithmetic[(with_a | b).bit_count()]
                )
                cost_b = (
                    arithmetic[(b | c).bit_count()] + traffic[with_b.bit_count()] + arithmetic[(with_b | a).bit_count()]
                )
                if cost_b * (1 + temperature * (draw() - 0.5)) < cost_a:
                    stays, moves, with_a, cost_a = moves, stays, with_b, cost_b
                if cost_a * draw() ** temperature <= before:
                    scopes[inner], children[inner], children[node] = with_a, (stays, aunt), (inner, moves)
        self.trials += sweeps * leaves


def _union(masks: Sequence[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union
