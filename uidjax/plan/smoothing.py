"""The plan for a smooth MEU, in which each maximum is T log(sum(exp(value / T)))."""

from collections.abc import Sequence

from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.sdag import Branch
from uidjax.plan.steps import SUM_PRODUCT, Op, Step

TEMPERATURE = ("temperature",)
"""The key of the input that holds T."""

SOFT_MAXIMUM = Op("logaddexp", "logaddexp")


class Smoothing(Elimination):
    """The probability potential is divided out before each maximum, so that T is in units of utility."""

    def decide(
        self,
        bucket: Sequence[UtilityPotential],
        decision: int,
        branch: Branch,
        information: InformationState,
        forbidden: Step | None,
    ) -> UtilityPotential:
        return self._soften([self.potentials.best(bucket, [], information)], [forbidden], [decision], information)

    def choose(
        self, values: Sequence[UtilityPotential], information: InformationState, forbidden: Sequence[Step | None]
    ) -> UtilityPotential:
        return self._soften(values, forbidden, [], information)

    def _soften(
        self,
        values: Sequence[UtilityPotential],
        forbidden: Sequence[Step | None],
        decisions: list[int],
        information: InformationState,
    ) -> UtilityPotential:
        build, weighting = self.build, values[0].weighting
        probabilities = self.potentials.probabilities(weighting, information)
        unit = self.fold(SUM_PRODUCT, [build.input(TEMPERATURE, ()), *probabilities])
        scaled = [self._forbid(build.pair("divide", value.step, unit), own) for value, own in zip(values, forbidden)]
        soft = self.fold(SOFT_MAXIMUM, scaled, decisions)
        return UtilityPotential(build.step(SUM_PRODUCT, [soft, unit]), weighting)
