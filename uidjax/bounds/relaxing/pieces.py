"""Small value tables, and the operations that keep them small.

A piece is a plain function of its variables, with no probability mass in it. Every operation either keeps the expected
sum of the pieces or raises the sum entry by entry, by the *slack* of a maximum. So for any strategy at all,

    expected utility = bound - expected sum of the slacks.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from uidjax.bounds.relaxing.guide import Guide
from uidjax.model.network import Network, Tables
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Builder, Op, Scope, Step, by_size

MAX_DIFFERENCE = Op("subtract", "maximum")
MOST_WEIGHTS = 256
"""An average takes in variables by groups with at most this many combinations."""
SHIFTED_PULL = 0.5
"""About this share of what a variable does is the same whatever the others are, and so goes into its shift."""


@dataclass(frozen=True)
class Budget:
    """The most that one step may span. Two variables are always allowed, and so is one table of the model's own."""

    variables: float = math.inf
    entries: float = math.inf


Shifting = Literal["matched", "free", "both"]
"""Whether each shift is a guess that the plan computes, an input in its place, or the sum of the two."""


class Shift(NamedTuple):
    guess: Step
    scale: float


class Style(NamedTuple):
    """Rules of thumb for what to give up. Each is valid, and which loses least differs from model to model."""

    peaks: bool = False
    """Whether a split's shift starts from the most that a state can add, which suits rare states, or from its mean."""
    trades: bool = True
    """Whether the groups of a maximum also shift over the other variables that they share."""
    nesting: float = 0.5
    """A piece joins a larger one if it is at most this many times as strong."""
    relief: float = 0.3
    """How much it counts for splitting a variable off that its parents then stay out."""
    reserve: float = 0.8
    """The share of the budget's variables that averaging over hidden ones may leave in a piece."""


class Piece(NamedTuple):
    """One summand of the utility that is still to come."""

    step: Step
    pulls: Mapping[int, float]
    """Roughly how far each variable moves the value."""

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
        self.shifts: dict[Hashable, Shift] = {}
        """By the key of the input that frees each."""
        self.maxima: list[Step] = []
        self.is_exact = True
        """Whether the budget has cost nothing so far."""
        self.is_crowded = False
        """Whether a step was turned down for its entries alone."""
        self._shifting = shifting
        self._ancestors = [0] * len(sizes)
        for child in network.random:
            for parent in network.axes[child][:-1]:
                self._ancestors[child] |= self._ancestors[parent] | 1 << parent

    def is_modest(self, variables: Collection[int]) -> bool:
        """Whether a table over these variables leaves the budget's reserve alone."""
        share, budget = self.style.reserve, self.budget
        return len(variables) <= share * budget.variables and self.build.size(variables) <= budget.entries**share

    def fits(self, variables: Collection[int], share: float = 1) -> bool:
        """Whether a step may span these variables, if it gets only a `share` of the budget's entries."""
        count, budget = len(variables), self.budget
        if count <= 2 or count > budget.variables:
            return count <= 2
        is_small = self.build.size(variables) <= share * budget.entries
        self.is_crowded |= not is_small
        return is_small

    def table(self, variable: int) -> Step:
        return self.build.input(variable, self.network.axes[variable])

    def reward(self, node: int) -> Piece:
        return Piece(self.table(node), self.guide.pulls(node))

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
        for piece in pieces:
            for variable, pull in piece.pulls.items():
                pulls[variable] = math.hypot(pulls.get(variable, 0.0), pull)
        return Piece(self.add([piece.step for piece in pieces]), pulls)

    def averaged(self, piece: Piece, variable: int) -> Piece:
        """Sums a variable out by its own table. It must have no descendant that is known or in the piece."""
        pulls = dict(piece.pulls)
        own = pulls.pop(variable)
        for parent, share in self.guide.pulls(variable).items():
            pulls[parent] = math.hypot(pulls.get(parent, 0.0), own * share)
        return Piece(self.build.step(SUM_PRODUCT, [piece.step, self.table(variable)], [variable]), pulls)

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

    def guesses(self) -> list[Step]:
        """The guess for each free shift, given that every earlier shift takes its own."""
        guesses, made = [shift.guess for shift in self.shifts.values()], dict[Step, Step]()
        for step in self.build.plan(*guesses).steps:
            if step.operands:
                made[step] = self.build.step(step.op, [made[each] for each in step.operands], step.span - step.scope)
            else:
                made[step] = made[self.shifts[step.detail.key].guess] if step.detail.key in self.shifts else step
        return [made[guess] for guess in guesses]

    def shift(self, guess: Step, scale: float) -> Step:
        """A table that may have any values, for which `guess` is a fair choice. `scale` is the size that suits it."""
        key = ("shift", len(self.shifts))
        self.shifts[key] = Shift(guess, scale)
        if self._shifting == "matched":
            return guess
        self.inputs[key] = np.zeros(guess.size)
        free = self.build.input(key, tuple(sorted(guess.scope)))
        return free if self._shifting == "free" else self.build.step(MAX_SUM, [guess, free])

    def minus(self, step: Step, other: Step) -> Step:
        return self.build.step(MAX_DIFFERENCE, [step, other])

    def maximum(self, piece: Piece, variable: int, shift: Step | None = None) -> Piece:
        """The piece less a shift, maximised over a variable."""
        operands = [piece.step, shift] if shift else [piece.step]
        best = self.build.step(MAX_DIFFERENCE if shift else MAX_SUM, operands, [variable])
        self.maxima.append(best)
        return Piece(best, {other: piece.pulls[other] for other in best.scope})

    def slack(self, maximum: Step) -> Step:
        """How far one of the `maxima` lies above what it was taken of."""
        return self.minus(maximum, self.build.step(maximum.op, maximum.operands))

    def split(self, piece: Piece, variable: int) -> tuple[Piece, Piece]:
        """Frees a piece of y by V(x, y) <= max_y [V(x, y) - s(y)] + s(y), and returns both parts."""
        self.is_exact = False
        others, pull = piece.scope - {variable}, piece.pulls[variable]
        if self.style.peaks:
            guess = self.build.step(MAX_DIFFERENCE, [piece.step, self.mean(piece.step, others)], others)
        else:
            guess = self.mean(piece.step, frozenset([variable]))
        shift = self.shift(guess, pull)
        return self.maximum(piece, variable, shift), Piece(shift, {variable: pull * SHIFTED_PULL})
