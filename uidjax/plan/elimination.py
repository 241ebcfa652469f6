"""Variable elimination over the S-DAG (section 6 of the UID paper), as an algebra for the backward pass."""

from collections.abc import Sequence

from uidjax.model.network import Network
from uidjax.plan.backward import backward_pass
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import MANY_POTENTIALS, Potentials, UtilityPotential, joint_weighting
from uidjax.plan.sdag import Branch, SDag, build_sdag
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, Builder, Plan, cluster_of

MOST_KEPT_ENTRIES = 2**12
"""The tables that settle the first decision come with the MEU if they are no larger, which no limit will notice."""
STEPS_PER_BRANCH = 3
"""An expectation, a maximum and a sum, which tells before planning whether the plan itself could fit."""


class Elimination:
    """The steps that lead to a network's MEU, and those from which its strategy is read.

    Rewards stay separate potentials for as long as they can, and each is touched only by decisions that influence it.
    """

    def __init__(
        self,
        network: Network,
        effort: Effort | None = None,
        sdag: SDag | None = None,
        potentials: Potentials | None = None,
    ) -> None:
        self.network = network
        self.potentials = potentials or Potentials(network, Contractor(Builder(network.sizes), effort or Effort()))
        self.build, self.fold = self.potentials.build, self.potentials.contractor.fold
        self.sdag = sdag or build_sdag(network.names, network.precedence)
        self.q_values: dict[Branch, list[UtilityPotential]] = {}
        """For each branch, the potentials that its decisions influence, given what is known before them."""
        self.branch_values: dict[int, list[UtilityPotential]] = {}
        """For each junction with a choice of branches, the part of each one's value in which they differ."""
        self._patience = MANY_POTENTIALS
        self._start = InformationState(network, 0, blind=True)
        self._values: list[UtilityPotential] = []
        self.potentials.contractor.effort.watch(1, STEPS_PER_BRANCH * sum(map(len, self.sdag.branches.values())))
        rest = backward_pass(network, self.sdag, self, network.needs)
        values = [each.step for each in (*self.potentials.expectations(rest, self._start), *self._values)]
        self.total = self.fold(MAX_SUM, values) if values else self.build.constant(0.0)

    def plan(self, *, keep_first: bool = False) -> Plan:
        """A plan whose first output is the MEU. `keep_first` adds the tables that settle the first decision."""
        first = [each.step for branch in self.sdag.branches[0] for each in self.q_values[branch]]
        first += [each.step for each in self.branch_values.get(0, [])]
        is_small = sum([step.size for step in first]) <= MOST_KEPT_ENTRIES
        return self.build.plan(self.total, *(first if keep_first and is_small else []))

    def reward(self, node: int) -> UtilityPotential:
        return UtilityPotential(self.potentials.table(node))

    def expect(
        self, potentials: list[UtilityPotential], branch: Branch, information: InformationState
    ) -> list[UtilityPotential]:
        q_values = self.q_values[branch] = self.potentials.expectations(potentials, information)
        return q_values

    def maximise(
        self, potentials: list[UtilityPotential], branch: Branch, information: InformationState, first: int = 0
    ) -> list[UtilityPotential]:
        """Eliminates the branch's decisions from position `first` on. Nothing is seen between them."""
        left = list(branch.decisions[first:])
        while left:
            decision = self.next_decision(potentials, left) if len(left) > 1 else left[0]
            left.remove(decision)
            if bucket := [each for each in potentials if decision in each.step.scope]:
                potentials = [each for each in potentials if decision not in each.step.scope]
                potentials.append(self.decide(bucket, decision, branch, information))
        return potentials

    def merge(self, branches: list[list[UtilityPotential]], information: InformationState) -> list[UtilityPotential]:
        # A maximum over a potential that still held a hidden variable would see that variable.
        branches = [self.potentials.expectations(each, information) for each in branches]
        weighting = joint_weighting([potential for each in branches for potential in each])
        values = self.branch_values[information.made] = [
            UtilityPotential(self.fold(MAX_SUM, self.potentials.weigh_alike(each, weighting, information)), weighting)
            for each in branches
        ]
        return [self.choose(values, information)]

    def carry(self, potentials: list[UtilityPotential], information: InformationState) -> list[UtilityPotential]:
        precedence, junction = self.network.precedence, information.made
        if not junction & precedence.parts[precedence.part_of[self.sdag.branches[junction][0].decisions[0]]]:
            # A part of the diagram starts here, and nothing before it bears on it.
            self._values += self.potentials.expectations(potentials, self._start)
            return []
        if len(potentials) > self._patience:
            potentials = self.potentials.roll_up(potentials, information)
            self._patience = max(MANY_POTENTIALS, 2 * len(potentials))
        return potentials

    def values_of(self, junction: int, branch: Branch | None, decision: int | None) -> list[UtilityPotential]:
        """A choice's Q-values: a potential for each branch, or one over the decision. None if nothing is at stake."""
        if branch is None or decision is None:
            return self.branch_values.get(junction, [])
        information, later = InformationState(self.network, junction), branch.decisions.index(decision) + 1
        potentials = self.maximise(self.q_values[branch], branch, information, later)
        bucket = [each for each in potentials if decision in each.step.scope]
        return [self.potentials.best(bucket, [], information)] if bucket else []

    def next_decision(self, potentials: Sequence[UtilityPotential], left: Sequence[int]) -> int:
        """The decision to eliminate first: the one with the smallest table."""
        steps = [each.step for each in potentials]
        return min(left, key=lambda decision: self.build.size(cluster_of(s for s in steps if decision in s.scope)))

    def decide(
        self, bucket: Sequence[UtilityPotential], decision: int, branch: Branch, information: InformationState
    ) -> UtilityPotential:
        """The value of the potentials that hold a decision, once it is made."""
        return self.potentials.best(bucket, [decision], information)

    def choose(self, values: Sequence[UtilityPotential], information: InformationState) -> UtilityPotential:
        """The best of the branches' values, which are weighted alike."""
        steps = list(dict.fromkeys(value.step for value in values))
        return UtilityPotential(self.fold(MAX_OF_BRANCHES, steps), values[0].weighting)
