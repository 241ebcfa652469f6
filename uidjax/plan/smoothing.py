"""The plan for a smooth MEU, in which each maximum is T log(sum(exp(value / T)))."""

from collections.abc import Sequence

from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.sdag import Branch
from uidjax.plan.steps import SUM_PRODUCT, Op

TEMPERATURE = ("temperature",)
"""The key of the input that holds T."""

SOFT_MAXIMUM = Op("logaddexp", "logaddexp")


class Smoothing(Elimination):
    """The probability potential is divided out before each maximum, so that T is in units of utility."""

    def decide(
        self, bucket: Sequence[UtilityPotential], decision: int, branch: Branch, information: InformationState
    ) -> UtilityPotential:
        return self._soften([self.potentials.best(bucket, [], information)], [decision], information)

    def choose(self, values: Sequence[UtilityPotential], information: InformationState) -> UtilityPotential:
        return self._soften(values, [], information)

    def _soften(
        self, values: Sequence[UtilityPotential], decisions: list[int], information: InformationState
    ) -> UtilityPotential:
        build, weighting = self.build, values[0].weighting
        probabilities = self.potentials.probabilities(weighting, information)
        unit = self.fold(SUM_PRODUCT, [build.input(TEMPERATURE, ()), *probabilities])
        soft = self.fold(SOFT_MAXIMUM, [build.pair("divide", value.step, unit) for value in values], decisions)
        return UtilityPotential(build.step(SUM_PRODUCT, [soft, unit]), weighting)
