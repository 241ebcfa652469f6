"""Small utility potentials, and the operations that keep them small.

Unlike those of exact elimination, these are plain functions of their variables, with no probability potential in them.
Every operation either keeps their expected sum, or raises their sum entry by entry, by the *slack* of a maximum. So for
any strategy at all,

    expected utility = bound - expected sum of the slacks.

Moving a shift from one potential to another leaves the sum alone and changes the slacks. This is dual decomposition,
as in Sontag, Globerson and Jaakkola, "Introduction to dual decomposition for inference" (2011).
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from uidjax.bounds.relaxation.guide import Guide
from uidjax.model.network import Network, Tables
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.steps import INPUT, MAX_SUM, SUM_PRODUCT, Builder, Op, Plan, Scope, Step, by_size

MAX_DIFFERENCE = Op("subtract", "maximum")
MOST_WEIGHTS = 256
"""An average takes in variables by groups with at most this many combinations, so that its weights stay tiny."""
SHIFTED_INFLUENCE = 0.5
"""About this share of what a variable does is the same whatever the others are, and so goes into its shift."""


Shifting = Literal["matched", "free"]
"""Whether each shift is a guess that the plan computes, or an input in its place."""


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
    """A potential joins a larger one if it is at most this many times as strong."""
    relief: float = 0.3
    """How much it counts for splitting a variable off that its parents then stay out."""
    reserve: float = 0.8
    """The share of the limit's variables that averaging over hidden ones may leave in a potential."""


@dataclass(frozen=True, slots=True)
class PlainPotential:
    """One summand of the utility that is still to come."""

    step: Step
    influence: Mapping[int, float] = field(compare=False)
    """Roughly how far each variable moves the value."""

    @property
    def scope(self) -> Scope:
        return self.step.scope

    @property
    def strength(self) -> float:
        return math.hypot(*self.influence.values())


class PlainPotentials:
    """The algebra of potentials over one network. `sizes` may list further variables after the network's own."""

    def __init__(
        self, network: Network, limit: WidthLimit, guide: Guide, sizes: Sequence[int], style: Style, shifting: Shifting
    ) -> None:
        self.network = network
        self.limit = limit
        self.guide = guide
        self.style = style
        self.build = Builder(sizes)
        self.inputs: Tables = {}
        """The tables that the steps read besides the network's own."""
        self.shifts: dict[Hashable, Shift] = {}
        """By the key of the input that frees each."""
        self.maxima: list[Step] = []
        self.is_exact = True
        """Whether the limit has cost nothing so far."""
        self.is_crowded = False
        """Whether a step was turned down for its entries alone."""
        self._shifting = shifting
        self._ancestors = [0] * len(sizes)
        for child in network.random:
            for parent in network.axes[child][:-1]:
                self._ancestors[child] |= self._ancestors[parent] | 1 << parent

    def is_modest(self, variables: Collection[int]) -> bool:
        """Whether a table over these variables leaves the limit's reserve alone."""
        share, limit = self.style.reserve, self.limit
        return len(variables) <= share * limit.variables and self.build.size(variables) <= limit.entries**share

    def fits(self, variables: Collection[int], share: float = 1) -> bool:
        """Whether a step may span these variables, if it gets only a `share` of the limit's entries. Two always may."""
        count, limit = len(variables), self.limit
        if count <= 2 or count > limit.variables:
            return count <= 2
        is_small = self.build.size(variables) <= share * limit.entries
        self.is_crowded |= not is_small
        return is_small

    def table(self, variable: int) -> Step:
        return self.build.input(variable, self.network.axes[variable])

    def reward(self, node: int) -> PlainPotential:
        return PlainPotential(self.table(node), self.guide.influence(node))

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

    def total(self, potentials: Sequence[PlainPotential]) -> PlainPotential:
        if len(potentials) == 1:
            return potentials[0]
        influence: dict[int, float] = {}
        for potential in potentials:
            for variable, weight in potential.influence.items():
                influence[variable] = math.hypot(influence.get(variable, 0.0), weight)
        return PlainPotential(self.add([potential.step for potential in potentials]), influence)

    def average(self, potential: PlainPotential, variable: int) -> PlainPotential:
        """Sums a variable out by its own table. It must have no descendant that is known or in the potential."""
        influence = dict(potential.influence)
        own = influence.pop(variable)
        for parent, share in self.guide.influence(variable).items():
            influence[parent] = math.hypot(influence.get(parent, 0.0), own * share)
        return PlainPotential(
            self.build.step(SUM_PRODUCT, [potential.step, self.table(variable)], [variable]), influence
        )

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

    def guesses(self) -> Plan:
        """The guess for each free shift, given that every earlier shift takes its own."""
        made: dict[Step, Step] = {}

        def substitute(build: Builder, step: Step, operands: list[Step]) -> Step | None:
            shift = self.shifts.get(step.detail.key) if step.op is INPUT else None
            made[step] = made[shift.guess] if shift else build.copy(step, operands)
            return made[step]

        return self.build.plan(*[shift.guess for shift in self.shifts.values()]).rewrite(substitute)

    def shift(self, guess: Step, scale: float) -> Step:
        """A table that may have any values, for which `guess` is a fair choice. `scale` is the size that suits it."""
        key = ("shift", len(self.shifts))
        self.shifts[key] = Shift(guess, scale)
        if self._shifting == "matched":
            return guess
        self.inputs[key] = np.zeros(guess.size)
        return self.build.input(key, tuple(sorted(guess.scope)))

    def minus(self, step: Step, other: Step) -> Step:
        return self.build.step(MAX_DIFFERENCE, [step, other])

    def maximum(self, potential: PlainPotential, variable: int, shift: Step | None = None) -> PlainPotential:
        """The potential less a shift, maximised over a variable."""
        operands = [potential.step, shift] if shift else [potential.step]
        best = self.build.step(MAX_DIFFERENCE if shift else MAX_SUM, operands, [variable])
        self.maxima.append(best)
        return PlainPotential(best, {other: potential.influence[other] for other in best.scope})

    def slack(self, maximum: Step) -> Step:
        """How far one of the `maxima` lies above what it was taken of."""
        return self.minus(maximum, self.build.step(maximum.op, maximum.operands))

    def split(self, potential: PlainPotential, variable: int) -> tuple[PlainPotential, PlainPotential]:
        """Frees a potential of y by V(x, y) <= max_y [V(x, y) - s(y)] + s(y), and returns both parts."""
        self.is_exact = False
        others, weight = potential.scope - {variable}, potential.influence[variable]
        if self.style.peaks:
            guess = self.build.step(MAX_DIFFERENCE, [potential.step, self.mean(potential.step, others)], others)
        else:
            guess = self.mean(potential.step, frozenset([variable]))
        shift = self.shift(guess, weight)
        return self.maximum(potential, variable, shift), PlainPotential(shift, {variable: weight * SHIFTED_INFLUENCE})
