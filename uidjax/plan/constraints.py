"""Constraints in a plan: a second kind of potential, which says where a forbidden combination is possible.

It goes through the same backward pass as the utilities, with "or" and "and" for sums and products, on tables that only
say which probabilities are above zero. So no risk is too small to count, and no penalty has to be chosen.
"""

from collections.abc import Hashable, Sequence

from uidjax.model.network import Network
from uidjax.plan.contraction import Contractor
from uidjax.plan.potentials import Potentials, Select, UtilityPotential
from uidjax.plan.steps import INPUT, MAX_PRODUCT, Builder, Op, Plan, Semiring, Step


class Violation(UtilityPotential):
    """Above zero in the cases from which every strategy may break a constraint."""


class Possibilities(Potentials):
    """The operations on violations."""

    def __init__(self, network: Network, contractor: Contractor, select: Select) -> None:
        # A maximum in place of each sum can neither overflow nor underflow.
        super().__init__(network, Contractor(Semiring(contractor.build, MAX_PRODUCT), contractor.effort), select)

    def input(self, key: Hashable, axes: tuple[int, ...]) -> Step:
        table, zero = self.build.input(key, axes), self.build.constant(0.0)
        return self.select(self.build.pair("equal" if key in self.network.constraints else "greater", table, zero))


def by_kind(potentials: Sequence[UtilityPotential]) -> tuple[list[UtilityPotential], list[UtilityPotential]]:
    """The utility potentials, and the violations."""
    violations: list[UtilityPotential] = [each for each in potentials if isinstance(each, Violation)]
    return [each for each in potentials if not isinstance(each, Violation)], violations


def dead_end(build: Builder, violations: Sequence[Step], decisions: Sequence[int] = ()) -> Step:
    """1 where none of the alternatives is allowed: each table is one, and so is each option of the decisions."""
    zero = build.constant(0.0)
    allowed = [build.pair("equal", violation, zero) for violation in dict.fromkeys(violations)]
    return build.pair("equal", build.step(Op("maximum", "maximum"), allowed, decisions), zero)


def with_penalties(plan: Plan, constraints: Sequence[int], penalty: float) -> Plan:
    """A plan that reads constraints as if they were rewards, made to pay `penalty` for each that is broken."""

    def charge(build: Builder, step: Step, operands: list[Step]) -> Step | None:
        if step.op is not INPUT or step.detail.key not in constraints:
            return None
        return build.pair("clear", build.constant(-penalty), build.copy(step, ()))

    return plan.rewrite(charge) if constraints else plan
