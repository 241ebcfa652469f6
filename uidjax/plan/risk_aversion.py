"""Exponential utility. Each potential is a certain equivalent, so potentials still add up and maxima stay maxima.

Only the expectation changes. With the risk tolerance R it is -R log E exp(-y / R), which is taken in logarithms, so no
total is too large for it. Potentials that share anything unknown must be averaged together, since their risks interact.
"""

from collections.abc import Sequence

from uidjax.graph import reachable
from uidjax.model.network import Network
from uidjax.plan.contraction import Contractor
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import NOTHING, Potentials, Select, UtilityPotential
from uidjax.plan.steps import LOG_SUM, MAX_SUM, SUM_PRODUCT, Semiring, Step


class CertainEquivalents(Potentials):
    """Its potentials are conditional on what is known, and have no weighting. `plain` is the usual algebra."""

    def __init__(self, network: Network, contractor: Contractor, select: Select) -> None:
        super().__init__(network, contractor, select)
        self.plain = Potentials(network, contractor, select)
        self._in_logs = Contractor(Semiring(self.build, LOG_SUM), contractor.effort)
        self._tolerance, self._zero = self.build.constant(-(network.risk_tolerance or 0)), self.build.constant(0.0)

    def expectations(
        self, potentials: Sequence[UtilityPotential], information: InformationState
    ) -> list[UtilityPotential]:
        found, tied = [], dict[int, list[Step]]()
        for each in potentials:
            if unknown := [variable for variable in each.step.scope if not information.knows(variable)]:
                tied.setdefault(min(unknown), []).append(each.step)
            else:
                found.append(each)
        for steps in self._interacting(list(tied.values()), information):
            unknown = [variable for step in steps for variable in step.scope if not information.knows(variable)]
            owners, summed = information.requisite(unknown, NOTHING)
            logs = [self.build.pair("log_floored", self.table(owner), self._zero) for owner in sorted(owners)]
            scaled = [self.build.pair("divide", step, self._tolerance) for step in self._distinct(steps)]
            ratio = [self._in_logs.contract(factors, summed) for factors in ([*logs, *scaled], logs)]
            found.append(UtilityPotential(self._amount(self.build.pair("subtract", *ratio))))
        return found

    def roll_up(self, potentials: Sequence[UtilityPotential], information: InformationState) -> list[UtilityPotential]:
        return list(potentials)

    def as_utility(self, potentials: Sequence[UtilityPotential]) -> UtilityPotential:
        """-exp(-y / R) for the sum of potentials over known variables."""
        total = self.contractor.fold(MAX_SUM, [each.step for each in potentials] or [self._zero])
        loss = self.build.pair("exp_difference", self.build.pair("divide", total, self._tolerance), self._zero)
        return UtilityPotential(self.build.pair("multiply", loss, self.build.constant(-1.0)))

    def from_utility(self, utility: UtilityPotential, information: InformationState) -> UtilityPotential:
        factors = [self.build.constant(-1.0), *self.plain.probabilities(utility.weighting, information)]
        loss = self.build.pair("divide", utility.step, self.contractor.fold(SUM_PRODUCT, factors))
        # A case that cannot occur has the loss 0, and gets 1 in its place.
        return UtilityPotential(self._amount(self.build.pair("log_floored", loss, self.build.constant(1.0))))

    def _amount(self, logarithm: Step) -> Step:
        return self.build.pair("multiply", logarithm, self._tolerance)

    def _distinct(self, steps: Sequence[Step]) -> list[Step]:
        """A contraction takes each table once, so equal ones are added first."""
        alike: dict[frozenset[int], list[Step]] = {}
        for step in steps:
            alike.setdefault(step.scope, []).append(step)
        return [self.contractor.fold(MAX_SUM, own) for own in alike.values()]

    def _interacting(self, lists: Sequence[list[Step]], information: InformationState) -> list[list[Step]]:
        """Joins the lists of steps whose unknown variables are not independent given what is known."""
        axes, links = self.network.axes, dict[int, set[int]]()
        unknown = [{v for step in steps for v in step.scope if not information.knows(v)} for steps in lists]
        owners, summed = information.requisite(set().union(*unknown), NOTHING)
        for scope in (*unknown, *[summed.intersection(axes[owner]) for owner in owners]):
            for variable in scope:
                links.setdefault(variable, set()).add(min(scope))
                links.setdefault(min(scope), set()).add(variable)
        parts, roots = dict[int, list[Step]](), dict[int, int]()
        for steps, own in zip(lists, unknown):
            if (first := min(own)) not in roots:
                roots.update(dict.fromkeys(reachable([first], links.__getitem__), first))
            parts.setdefault(roots[first], []).extend(steps)
        return list(parts.values())


def joining_times(network: Network) -> list[int]:
    """For each variable, the decisions after which a reward on it joins the backward pass.

    A reward that stays unknown changes the attitude to later risks, so it joins after all of its part's decisions.
    """
    waits, parts, part_of = network.precedence.waits, network.precedence.parts, network.precedence.part_of
    return [own if v in waits or v >= len(part_of) else parts[part_of[v]] for v, own in enumerate(network.needs)]
