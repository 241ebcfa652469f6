"""Small value tables, and the operations that keep them small.

A piece is a plain function of its variables, with no probability mass in it. Every operation either keeps the expected
sum of the pieces or raises the sum entry by entry, by a *slack* that it records. So for any strategy at all,

    expected utility = bound - expected sum of the slacks.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from uidjax.bounds.guide import Guide
from uidjax.model.network import Network, Tables
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Builder, Op, Scope, Step, by_size

MAX_DIFFERENCE = Op("subtract", "maximum")
MOST_WEIGHTS = 256
"""An average takes in variables by groups with at most this many combinations."""
KNOBS = {}
X = KNOBS.get


@dataclass(frozen=True)
class Budget:
    """The most that one step may span. Two variables are always allowed, and so is one table of the model's own."""

    variables: float = math.inf
    entries: float = math.inf


Shifting = Literal["matched", "free", "both"]
"""Whether each shift is a guess that the plan computes, an input in its place, or the sum of the two."""


class Style(NamedTuple):
    """Rules of thumb for what to give up. Each is valid, and which loses least differs from model to model."""

    nesting: float = 0.5
    """A piece joins a larger one if it is at most this many times as strong."""


class Piece(NamedTuple):
    """One summand of the utility that is still to come."""

    step: Step
    pulls: Mapping[int, float]
    """Roughly how far each variable moves the value."""
    sources: Mapping[int, int]
    """For a variable that came in as a parent, the child through which it pulls hardest."""

    @property
    def scope(self) -> Scope:
        return self.step.scope

    @property
    def strength(self) -> float:
        return math.hypot(*self.pulls.values())


class Pieces:
    """The algebra of pieces over one network. `sizes` may list further variables after the network's own."""

    def __init__(
        self, network: Network, budget: Budget, guide: Guide, sizes: Sequence[int], style: Style, shifting: Shifting
    ) -> None:
        self.network = network
        self.budget = budget
        self.guide = guide
        self.style = style
        self.build = Builder(sizes)
        self.inputs: Tables = {}
        """The tables that the steps read besides the network's own."""
        self.shifts: dict[Hashable, Step] = {}
        """The first guess at each shift, by the key of the input that frees it."""
        self.slacks: list[tuple[Step, Step]] = []
        """For each maximum, its step and the one that it was taken of."""
        self.is_exact = True
        """Whether the budget has cost nothing so far."""
        self.is_crowded = False
        """Whether a step was turned down for its entries alone."""
        self._shifting = shifting
        self._ancestors = [0] * len(sizes)
        for child in network.random:
            for parent in network.axes[child][:-1]:
                self._ancestors[child] |= self._ancestors[parent] | 1 << parent

    def fits(self, variables: Collection[int], share: float = 1) -> bool:
        count, budget = len(variables), self.budget
        if share < 1:
            return count <= share * budget.variables and self.build.size(variables) <= budget.entries**share
        if count <= 2 or count > budget.variables:
            return count <= 2
        is_small = self.build.size(variables) <= budget.entries
        self.is_crowded |= not is_small
        return is_small

    def table(self, variable: int) -> Step:
        return self.build.input(variable, self.network.axes[variable])

    def reward(self, node: int) -> Piece:
        return Piece(self.table(node), self.guide.pulls(node), {})

    def constant(self, value: float) -> Step:
        self.inputs["constant", value] = np.array(value)
        return self.build.input(("constant", value), ())

    def ancestors(self, variables: Iterable[int]) -> int:
        """The causal ancestors of any of these variables, one bit for each."""
        union = 0
        for variable in variables:
            union |= self._ancestors[variable]
        return union

    def add(self, steps: Sequence[Step]) -> Step:
        """Small tables go first, so that a large one is passed over once."""
        *small, large = sorted(steps, key=by_size)
        while len(small) > 1:
            small = [self.build.step(MAX_SUM, small[:8]), *small[8:]]
        return self.build.step(MAX_SUM, [*small, large])

    def total(self, pieces: Sequence[Piece]) -> Piece:
        if len(pieces) == 1:
            return pieces[0]
        pulls: dict[int, float] = {}
        sources: dict[int, int] = {}
        for piece in pieces:
            for variable, pull in piece.pulls.items():
                known = pulls.get(variable, 0.0)
                if variable in piece.sources and (pull > known or variable not in sources):
                    sources[variable] = piece.sources[variable]
                pulls[variable] = math.hypot(known, pull)
        return Piece(self.add([piece.step for piece in pieces]), pulls, sources)

    def averaged(self, piece: Piece, variable: int) -> Piece:
        """Sums a variable out by its own table. It must have no descendant that is known or in the piece."""
        step = self.build.step(SUM_PRODUCT, [piece.step, self.table(variable)], [variable])
        pulls, sources = dict(piece.pulls), dict(piece.sources)
        own = pulls.pop(variable)
        for parent, share in self.guide.pulls(variable).items():
            known = pulls.get(parent, 0.0)
            if own * share >= known:
                sources[parent] = variable
            pulls[parent] = math.hypot(known, own * share)
        sources.pop(variable, None)
        return Piece(step, pulls, sources)

    def mean(self, step: Step, kept: Scope) -> Step:
        """A rough average over the variables that are not kept, which serves as a first guess at a shift."""
        left = sorted(step.scope - kept)
        while left:
            group = [left.pop()]
            while left and self.build.size([*group, left[-1]]) <= MOST_WEIGHTS:
                group.append(left.pop())
            key = ("weights", *group)
            if key not in self.inputs:
                self.inputs[key] = self.guide.joint(group)
            step = self.build.step(SUM_PRODUCT, [step, self.build.input(key, tuple(group))], group)
        return step

    def shift(self, guess: Step, scale: float) -> Step:
        """A table that may have any values, for which `guess` is a fair choice. `scale` is the size that suits it."""
        key = ("shift", len(self.shifts))
        self.shifts[key] = guess
        if self._shifting == "matched":
            return guess
        self.inputs[key], self.inputs["unit", key] = np.zeros(guess.size), np.array(scale or 1.0)
        factors = [self.build.input(key, tuple(sorted(guess.scope))), self.build.input(("unit", key), ())]
        free = self.build.step(SUM_PRODUCT, factors)
        return free if self._shifting == "free" else self.build.step(MAX_SUM, [guess, free])

    def minus(self, step: Step, other: Step) -> Step:
        return self.build.step(MAX_DIFFERENCE, [step, other])

    def maximum(self, step: Step, variables: Collection[int]) -> Step:
        best = self.build.step(MAX_SUM, [step], variables)
        self.slacks.append((best, step))
        return best

    def split(self, piece: Piece, variable: int) -> tuple[Piece, Piece]:
        """Frees a piece of y by V(x, y) <= max_y [V(x, y) - s(y, c)] + s(y, c), and returns both parts.

        The context c holds the other parents of the child through which y acts, as its effect depends on them.
        """
        self.is_exact = False
        kept = frozenset([variable])
        if variable in piece.sources and X("CTX", 0):
            family = piece.scope.intersection(self.network.axes[piece.sources[variable]])
            for other in sorted(family - kept, key=lambda v: -piece.pulls[v]):
                if len(kept) + 1 < len(piece.scope) and self.fits(kept | {other}, X("CSHARE", 0.7)):
                    kept |= {other}
        pull = piece.pulls[variable]
        shift = self.shift(self.mean(piece.step, kept), pull)
        rest = self.maximum(self.minus(piece.step, shift), [variable])
        sources = {v: piece.sources[variable] for v in kept} if len(kept) > 1 else {}
        return self.restricted(piece, rest), Piece(shift, dict.fromkeys(kept, pull * X("SP", 0.5)), sources)

    def restricted(self, piece: Piece, step: Step) -> Piece:
        """A step over some of a piece's variables, which are taken to pull as before."""
        scope = step.scope
        return Piece(step, {v: piece.pulls[v] for v in scope}, {v: s for v, s in piece.sources.items() if v in scope})
