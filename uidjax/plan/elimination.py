"""Variable elimination over the S-DAG (section 6 of the UID paper), as an algebra for the backward pass."""

from collections.abc import Sequence
from functools import cached_property

from uidjax.model.groups import Group
from uidjax.model.network import Network
from uidjax.plan.backward import backward_pass
from uidjax.plan.constraints import Possibilities, Violation, by_kind, dead_end
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import MANY_POTENTIALS, Potentials, UtilityPotential, joint_weighting
from uidjax.plan.risk_aversion import CertainEquivalents, joining_times
from uidjax.plan.sdag import Branch, SDag, build_sdag
from uidjax.plan.state_table import StateTable
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Builder, Op, Plan, Step, cluster_of
from uidjax.plan.stopping import added_by_chunk, at_stopping, value_of_stopping, with_state_axes

MOST_KEPT_ENTRIES = 2**12
"""The tables that settle the first decision come with the MEU if they are no larger, which no limit will notice."""
KEPT_DIVISOR = 64
"""Or if they are no more than this part of a table of states."""
STEPS_PER_BRANCH = 3
"""An expectation, a maximum and a sum, which tells before planning whether the plan itself could fit."""

QValue = tuple[UtilityPotential, Step | None]
"""With the table that is above zero where the alternative is forbidden, if it may be."""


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
        self._extended, sizes, self.state_tables = with_state_axes(network)
        algebra = CertainEquivalents if network.risk_tolerance else Potentials
        self.potentials = potentials or algebra(
            self._extended, Contractor(Builder(sizes), effort or Effort()), self.select
        )
        self.build, self.fold = self.potentials.build, self.potentials.contractor.fold
        self.sdag = sdag or build_sdag(network.names, network.precedence, network.groups)
        self.q_values: dict[Branch, list[UtilityPotential]] = {}
        """For each branch, the potentials that its decisions influence, given what is known before them."""
        self._branch_values: dict[int, list[QValue]] = {}
        """For each junction with a choice of branches, the part of each one's value in which they differ."""
        self._patience = MANY_POTENTIALS
        self._start = InformationState(self._extended, 0, blind=True)
        self._values: list[UtilityPotential] = []
        self.potentials.contractor.effort.watch(1, STEPS_PER_BRANCH * sum(map(len, self.sdag.branches.values())))
        needs = joining_times(self._extended) if network.risk_tolerance else self._extended.needs
        rest = backward_pass(self._extended, self.sdag, self, needs)
        values, violations = by_kind([*self._expectations(rest, self._start), *self._values])
        self.violation = self.fold(MAX_SUM, [each.step for each in violations]) if violations else None
        """Above zero if no strategy meets the constraints. The total is then minus infinity."""
        total = self.fold(MAX_SUM, [each.step for each in values]) if values else self.build.constant(0.0)
        self.total = self._forbid(total, self.violation)

    def plan(self, *, keep_first: bool = False) -> Plan:
        """A plan whose first output is the MEU. `keep_first` adds the tables that settle the first moves."""
        return self.build.plan(self.total, *(self._first_steps() if keep_first else []))

    def select(self, table: Step) -> Step:
        """A table as the plan reads it: over the states of a group, in place of the group's variables."""
        for state_table in self.state_tables.values():
            table = state_table.select(self.build, table)
        return table

    @cached_property
    def possibilities(self) -> Possibilities:
        return Possibilities(self._extended, self.potentials.contractor, self.select)

    def reward(self, node: int) -> UtilityPotential:
        if self.network.constraints and node in self.network.constraints:
            return Violation(self.possibilities.table(node))
        return UtilityPotential(self.potentials.table(node))

    def expect(
        self, potentials: list[UtilityPotential], branch: Branch, information: InformationState
    ) -> list[UtilityPotential]:
        if branch.group:
            return self._through_group(potentials, branch.group, information)
        q_values = self.q_values[branch] = self._expectations(potentials, information)
        return q_values

    def maximise(
        self, potentials: list[UtilityPotential], branch: Branch, information: InformationState, first: int = 0
    ) -> list[UtilityPotential]:
        """Eliminates the branch's decisions from position `first` on. Nothing is seen between them."""
        left = [] if branch.group else list(branch.decisions[first:])
        while left:
            decision = self.next_decision(potentials, left) if len(left) > 1 else left[0]
            left.remove(decision)
            if bucket := [each for each in potentials if decision in each.step.scope]:
                potentials, forbidden = [each for each in potentials if decision not in each.step.scope], None
                bucket, violations = self._by_kind(bucket)
                if violations:
                    joint = self.possibilities.best(violations, [], information)
                    remaining, forbidden = self.avoid_options(joint.step, decision, branch)
                    potentials.append(Violation(remaining, joint.weighting))
                potentials += [self.decide(bucket, decision, branch, information, forbidden)] if bucket else []
        return potentials

    def merge(self, branches: list[list[UtilityPotential]], information: InformationState) -> list[UtilityPotential]:
        rewards, violations = zip(*map(self._by_kind, branches))
        values = self._totals(self.potentials, rewards, information)
        joints = self._totals(self.possibilities, violations, information) if any(violations) else []
        nothing = [UtilityPotential(self.build.constant(0.0))] * len(branches) if not values else []
        strict: list[Step | None] = [joint.step for joint in joints] or [None] * len(branches)
        self._branch_values[information.made] = list(zip(values or nothing, strict))
        merged, forbidden = list[UtilityPotential](), strict
        if joints:
            remaining, forbidden = self.avoid_branches([joint.step for joint in joints], information)
            merged.append(Violation(remaining, joints[0].weighting))
        return merged + ([self.choose(values, information, forbidden)] if values else [])

    def carry(self, potentials: list[UtilityPotential], information: InformationState) -> list[UtilityPotential]:
        precedence, junction = self.network.precedence, information.made
        part = precedence.parts[precedence.part_of[self.sdag.branches[junction][0].decisions[0]]]
        # Under a risk tolerance, the part's potentials must still meet its rewards that wait for no decision.
        if not junction & part and not self.network.risk_tolerance:
            # A part of the diagram starts here, and nothing before it bears on it.
            self._values += self._expectations(potentials, self._start)
            return []
        if len(potentials) > self._patience:
            rewards, violations = self._by_kind(potentials)
            potentials = self.potentials.roll_up(rewards, information)
            potentials += [Violation(*each) for each in self.possibilities.roll_up(violations, information)]
            self._patience = max(MANY_POTENTIALS, 2 * len(potentials))
        return potentials

    def values_of(
        self, junction: int, branch: Branch | None, decision: int | None, *, is_weighted: bool = True
    ) -> list[UtilityPotential]:
        """A choice's Q-values: a potential for each branch, or one over the decision. None if nothing is at stake.

        They are minus infinity for what is forbidden.
        """
        information = InformationState(self._extended, junction)
        if branch is None or decision is None:
            found = self._branch_values.get(junction, [])
        else:
            potentials = self.maximise(self.q_values[branch], branch, information, branch.decisions.index(decision) + 1)
            rewards, violations = self._by_kind([each for each in potentials if decision in each.step.scope])
            joint = self.possibilities.best(violations, [], information).step if violations else None
            nothing = [UtilityPotential(self.build.constant(0.0))]
            found = [(self.potentials.best(rewards or nothing, [], information), joint)] if rewards or joint else []

        def unweighted(value: UtilityPotential) -> Step:
            probabilities = self.potentials.probabilities(value.weighting, information)
            return self.build.pair(
                "divide", value.step, self.fold(SUM_PRODUCT, [self.build.constant(1.0), *probabilities])
            )

        return [
            value._replace(step=self._forbid(value.step if is_weighted else unweighted(value), forbidden))
            for value, forbidden in found
        ]

    def next_decision(self, potentials: Sequence[UtilityPotential], left: Sequence[int]) -> int:
        """The decision to eliminate first: the one with the smallest table."""
        steps = [each.step for each in potentials]
        return min(left, key=lambda decision: self.build.size(cluster_of(s for s in steps if decision in s.scope)))

    def decide(
        self,
        bucket: Sequence[UtilityPotential],
        decision: int,
        branch: Branch,
        information: InformationState,
        forbidden: Step | None,
    ) -> UtilityPotential:
        """The value of the potentials that hold a decision, once it is made."""
        if forbidden is None:
            return self.potentials.best(bucket, [decision], information)
        total, weighting = self.potentials.best(bucket, [], information)
        return UtilityPotential(self.build.step(Op("forbid", "maximum"), [total, forbidden], [decision]), weighting)

    def choose(
        self, values: Sequence[UtilityPotential], information: InformationState, forbidden: Sequence[Step | None]
    ) -> UtilityPotential:
        """The best of the branches' values, which are weighted alike."""
        steps = list(dict.fromkeys([self._forbid(value.step, own) for value, own in zip(values, forbidden)]))
        return UtilityPotential(self.fold(MAX_OF_BRANCHES, steps), values[0].weighting)

    def avoid_options(self, violation: Step, decision: int, branch: Branch) -> tuple[Step, Step | None]:
        """The violation that remains once a decision is made, and the options to leave out.

        At a dead end none is left out, so that values stay finite. An earlier choice keeps away from it.
        """
        remaining = dead_end(self.build, [violation], [decision])
        return remaining, self.build.pair("clear", violation, remaining)

    def avoid_branches(
        self, violations: Sequence[Step], information: InformationState
    ) -> tuple[Step, list[Step | None]]:
        remaining = dead_end(self.build, violations)
        return remaining, [self.build.pair("clear", violation, remaining) for violation in violations]

    def play(self, table: StateTable, stopping: Step, violation: Step | None) -> tuple[Step, Step | None]:
        """The value and the violation at the start of a group, from those after stopping in each state."""
        return table.solve(self.potentials.contractor, stopping, violation)

    def _through_group(
        self, potentials: list[UtilityPotential], group: Group, information: InformationState
    ) -> list[UtilityPotential]:
        table, (rewards, violations) = self.state_tables[group], self._by_kind(potentials)
        algebra, found = self.potentials, []
        if isinstance(algebra, CertainEquivalents):
            # A sum over outcomes is one of utilities, so the table holds those.
            rewards = algebra.expectations(added_by_chunk(algebra, rewards, table), at_stopping(self._extended, group))
            found = [each for each in rewards if each.step.scope.isdisjoint(table.whole)]
            rewards, algebra = [algebra.as_utility([each for each in rewards if each not in found])], algebra.plain
        stopping = value_of_stopping(algebra, rewards, table)
        joint = value_of_stopping(self.possibilities, violations, table) if violations else None
        value, violation = self.play(table, stopping.step, joint and joint.step)
        found.append(UtilityPotential(value, frozenset(filter(information.is_non_barren, stopping.weighting))))
        if isinstance(self.potentials, CertainEquivalents):
            found[-1] = self.potentials.from_utility(found[-1], information)
            found = self.potentials.expectations(found, information)
        if joint and violation:
            found.append(Violation(violation, frozenset(filter(information.is_non_barren, joint.weighting))))
        return found

    def _by_kind(self, potentials: list[UtilityPotential]) -> tuple[list[UtilityPotential], list[UtilityPotential]]:
        return by_kind(potentials) if self.network.constraints else (potentials, [])

    def _expectations(
        self, potentials: list[UtilityPotential], information: InformationState
    ) -> list[UtilityPotential]:
        rewards, violations = self._by_kind(potentials)
        found = self.potentials.expectations(rewards, information)
        if violations:
            found += [Violation(*each) for each in self.possibilities.expectations(violations, information)]
        return found

    def _totals(
        self, algebra: Potentials, branches: Sequence[list[UtilityPotential]], information: InformationState
    ) -> list[UtilityPotential]:
        """One potential for each branch, all weighted alike."""
        # A maximum over a potential that still held a hidden variable would see that variable.
        branches = [algebra.expectations(each, information) for each in branches] if any(branches) else []
        weighting = joint_weighting([potential for each in branches for potential in each])
        return [
            UtilityPotential(self.fold(MAX_SUM, algebra.weigh_alike(each, weighting, information)), weighting)
            for each in branches
        ]

    def _forbid(self, value: Step, violation: Step | None) -> Step:
        return self.build.pair("forbid", value, violation) if violation else value

    def _first_steps(self) -> list[Step]:
        """For a group, the blocks of as many first moves as are small together."""
        branches, most = self.sdag.branches[0], MOST_KEPT_ENTRIES
        if branches and (group := branches[0].group):
            blocks = self.state_tables[group].blocks
            lists = [[s for at in blocks if sum(at) <= moves for s in blocks[at]] for moves in range(6, 0, -1)]
            most = max(most, sum([block.best.size for block in blocks.values()]) // KEPT_DIVISOR)
        elif self.network.constraints:
            places = [(0, None, None), *[(0, branch, decision) for branch in branches for decision in branch.decisions]]
            lists = [[each.step for place in places for each in self.values_of(*place)]]
        else:
            potentials = [each for branch in branches for each in self.q_values[branch]]
            lists = [[each.step for each in (*potentials, *[value for value, _ in self._branch_values.get(0, [])])]]
        return next((steps for steps in lists if sum([step.size for step in steps]) <= most), [])
