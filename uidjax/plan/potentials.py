"""Utility potentials, and their expectations given what is known.

Nothing is ever divided. A utility potential holds E[U | e] P(e): its conditional expectation times the probability
potential of the evidence e that it depends on. So a later expectation only has to multiply in the probability tables
that are still missing, and zeros need no care.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from uidjax.graph import nest, reachable
from uidjax.model.network import Network
from uidjax.plan.contraction import Contractor
from uidjax.plan.information import InformationState
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Scope, Step

NOTHING: Scope = frozenset()
MANY_POTENTIALS = 48
"""Past this many, an expectation for each by itself costs more than rolling them up."""
STRIDE = 4
"""How many potentials join the roll at a time. One by one would take more steps, each of them tiny."""
LARGEST_FRONTIER = 2**14
"""A roll is given up at tables larger than this, where a good contraction order matters more."""
Select = Callable[[Step], Step]
"""From a table to the form in which a plan uses it."""


class UtilityPotential(NamedTuple):
    """One summand of the utility that is still to come."""

    step: Step
    weighting: Scope = NOTHING
    """The variables whose tables make up the probability potential by which it is weighted."""


class Potentials:
    """The operations on the utility potentials of one network."""

    def __init__(self, network: Network, contractor: Contractor, select: Select = lambda table: table) -> None:
        self.select = select
        self.network = network
        self.build = contractor.build
        self.contractor = contractor
        self._tables: dict[int, Step] = {}
        self._probabilities: dict[Hashable, list[Step]] = {}

    def input(self, key: Hashable, axes: tuple[int, ...]) -> Step:
        return self.select(self.build.input(key, axes))

    def table(self, variable: int) -> Step:
        if variable not in self._tables:
            self._tables[variable] = self.input(variable, self.network.axes[variable])
        return self._tables[variable]

    def expectations(
        self, potentials: Sequence[UtilityPotential], information: InformationState
    ) -> list[UtilityPotential]:
        """Potentials with the same sum as these on average, over known variables only."""
        if len(potentials) > MANY_POTENTIALS:
            potentials = self.roll_up(potentials, information)
        return [self._expectation(potential, information) for potential in self._add_nested(potentials)]

    def probabilities(self, weighting: Scope, information: InformationState) -> list[Step]:
        """The probability potential of these variables' evidence, as one factor for each independent group."""
        if (key := (weighting, information.made, information.known_count)) not in self._probabilities:
            factors, left = [], {variable for variable in weighting if not information.knows(variable)}
            while left:
                owners, summed = information.requisite([min(left)], NOTHING)
                factors.append(self.contractor.contract(self._factors(owners, summed), summed))
                left -= summed
            self._probabilities[key] = factors
        return self._probabilities[key]

    def weigh_alike(
        self, potentials: Iterable[UtilityPotential], weighting: Scope, information: InformationState
    ) -> list[Step]:
        """Tables that add up to the potentials, all with the same weighting so that they can be compared."""
        groups: dict[Scope, list[Step]] = {}
        for potential in potentials:
            groups.setdefault(potential.weighting, []).append(potential.step)
        steps = groups.pop(weighting, [])
        for own, group in groups.items():
            total = self.contractor.fold(MAX_SUM, group)
            steps.append(self.contractor.fold(SUM_PRODUCT, [total, *self.probabilities(weighting - own, information)]))
        return steps

    def best(
        self, potentials: Sequence[UtilityPotential], decisions: Collection[int], information: InformationState
    ) -> UtilityPotential:
        """The sum of potentials over known variables, maximised over these decisions."""
        weighting = joint_weighting(potentials)
        steps = self.weigh_alike(potentials, weighting, information)
        return UtilityPotential(self.contractor.fold(MAX_SUM, steps, decisions), weighting)

    def roll_up(self, potentials: Sequence[UtilityPotential], information: InformationState) -> list[UtilityPotential]:
        """Rolls the rewards of a long chain into a few potentials, from its end backwards, as Horner's rule does.

        An expectation of each reward by itself would walk the whole chain each time.
        """
        kept = [each for each in potentials if each.weighting]
        waiting = sorted((each for each in potentials if not each.weighting), key=_latest_variable)
        rolled: Sequence[UtilityPotential] = []
        while waiting:
            batch = [*rolled, *waiting[-STRIDE:]]
            del waiting[-STRIDE:]
            last = _latest_variable(waiting[-1]) if waiting else min(map(_latest_variable, batch))
            moved = [self._back_to(last, each, information) for each in batch]
            kept += [each for each, result in zip(batch, moved) if result is None]
            rolled = self._add_nested([result for result in moved if result is not None])
            if len(rolled) > MANY_POTENTIALS:
                kept += rolled
                rolled = []
        return [*kept, *rolled]

    def _expectation(self, potential: UtilityPotential, information: InformationState) -> UtilityPotential:
        step, weighting = potential
        unknown = [variable for variable in step.scope if not information.knows(variable)]
        if not unknown:
            return potential
        owners, summed = information.requisite(unknown, weighting)
        factors, reveals = [step, *self._factors(owners, summed)], self.network.reveals
        factors += [self.input(("gate", v), (reveals[v], v)) for v in unknown if v in reveals and v in weighting]
        weighting = frozenset(filter(information.is_non_barren, weighting | owners))
        return UtilityPotential(self.contractor.contract(factors, summed), weighting)

    def _add_nested(self, potentials: Sequence[UtilityPotential]) -> Sequence[UtilityPotential]:
        """Adds each potential to one that has all its variables, so that one expectation serves both."""
        if len(potentials) < 2:
            return potentials
        ordered = [(each.step.scope, each) for each in sorted(potentials, key=lambda each: -each.step.size)]
        return [
            UtilityPotential(self.contractor.fold(MAX_SUM, [each.step for each in group]), group[0].weighting)
            for group in nest(ordered, _is_weighted_alike)
        ]

    def _back_to(
        self, last: int, potential: UtilityPotential, information: InformationState
    ) -> UtilityPotential | None:
        """Averages out the barren variables after `last`, unless that leaves a large table."""

        def is_summed(variable: int) -> bool:
            return variable > last and not information.knows(variable) and not information.is_non_barren(variable)

        met = reachable(potential.step.scope, lambda v: self.network.axes[v] if is_summed(v) else ())
        summed = set(filter(is_summed, met))
        if self.build.size(met - summed) > max(LARGEST_FRONTIER, potential.step.size):
            return None
        return UtilityPotential(self.contractor.contract([potential.step, *self._factors(summed, summed)], summed))

    def _factors(self, owners: Iterable[int], summed: Collection[int]) -> list[Step]:
        reveals = self.network.reveals
        return [self._likelihood(v) if v in reveals and v not in summed else self.table(v) for v in sorted(owners)]

    def _likelihood(self, result: int) -> Step:
        test = self.network.reveals[result]
        return self.input(("likelihood", result), tuple([v for v in self.network.axes[result] if v != test]))


def joint_weighting(potentials: Iterable[UtilityPotential]) -> Scope:
    """The variables of the least probability potential that covers every one's own."""
    return NOTHING.union(*[potential.weighting for potential in potentials])


def _is_weighted_alike(a: UtilityPotential, b: UtilityPotential) -> bool:
    # Potentials of different ages can be weighted by the same tables while only the older still holds some evidence.
    return a.weighting == b.weighting and a.weighting & a.step.scope == b.weighting & b.step.scope


def _latest_variable(potential: UtilityPotential) -> int:
    return max(potential.step.scope, default=-1)
