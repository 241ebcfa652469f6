"""The plan for a smooth MEU, in which each maximum is T log(sum(exp(value / T)))."""

from collections.abc import Sequence

from uidjax.plan.elimination import Elimination
from uidjax.plan.knowledge import Knowledge
from uidjax.plan.steps import SUM_PRODUCT, Op, Scope, Step
from uidjax.plan.terms import Term

TEMPERATURE = "temperature"
"""The key of the input that holds T."""

QUOTIENT = Op("divide", "add")
SOFT_MAXIMUM = Op("logaddexp", "logaddexp")


class Smoothing(Elimination):
    """A term is a value times the mass of its evidence. The mass is divided out, so that T is in units of utility."""

    def decide(self, bucket: Sequence[Term], decision: int, among: Sequence[int], knowledge: Knowledge) -> Term:
        value = self.terms.best(bucket, [], knowledge)
        return self._softened([value.step], [decision], value.absorbed, knowledge)

    def choose(self, rivals: Sequence[Term], knowledge: Knowledge) -> Term:
        return self._softened([rival.step for rival in rivals], [], rivals[0].absorbed, knowledge)

    def _softened(self, values: Sequence[Step], decisions: list[int], absorbed: Scope, knowledge: Knowledge) -> Term:
        build, fold = self.terms.build, self.terms.contractor.fold
        unit = fold(SUM_PRODUCT, [build.input(TEMPERATURE, ()), *self.terms.masses(absorbed, knowledge)])
        soft = fold(SOFT_MAXIMUM, [build.step(QUOTIENT, [value, unit]) for value in values], decisions)
        return Term(build.step(SUM_PRODUCT, [soft, unit]), absorbed)
