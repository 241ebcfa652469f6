"""The normalised relaxation: a plan of small steps whose value is at least the MEU.

It is a backward pass over a list of small potentials. A random variable leaves a potential by its own table, so no
probability is ever inflated. A hidden variable is averaged together with its evidence where that fits, and is
otherwise treated as seen. With a limit that is wide enough, nothing is lost.
"""

from collections.abc import Callable, Sequence

from uidjax.bounds.relaxation.averaging import add_nested, average_due, condition_on_known
from uidjax.bounds.relaxation.guide import Guide
from uidjax.bounds.relaxation.maximising import add_in_groups, maximise_groups
from uidjax.bounds.relaxation.potentials import PlainPotential, PlainPotentials, Shifting, Style
from uidjax.collector import collector_paused
from uidjax.model.network import Network, Tables
from uidjax.plan import stages
from uidjax.plan.backward import backward_pass
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import STRIDE
from uidjax.plan.sdag import Branch, SDag, build_sdag
from uidjax.plan.steps import SUM_PRODUCT, Plan

MOST_SEARCHED_DECISIONS = 12
"""The S-DAG of more unordered decisions than this takes seconds to build, let alone to plan over."""
PLAIN = Style()
MANY_POTENTIALS = 64
"""Up to this many are averaged together at the end. More join a few at a time, as in exact elimination."""
MOST_ROLLED = 40
"""More potentials than this are added up in groups, which loses a little and saves most of the steps."""


def relaxed_plan(network: Network, ibound: int) -> tuple[Plan, Tables]:
    """A plan for an upper bound on the MEU for any tables whose rows sum to 1, and the further inputs that it reads."""
    sdag = stages.stages(network)
    if 0 < stages.unordered_size(network.precedence, sdag) <= MOST_SEARCHED_DECISIONS:
        sdag = build_sdag(network.names, network.precedence)
    relaxation = Relaxation(network, sdag, WidthLimit.of(ibound), Guide(network))
    return relaxation.plan(), relaxation.potentials.inputs


class Relaxation:
    """Bounds the best value of the strategies that follow `sdag`: an S-DAG, or a path of `uidjax.plan.stages`.

    `checkpoint` is called often while planning, and may raise to end it.
    """

    @collector_paused()
    def __init__(
        self,
        network: Network,
        sdag: SDag,
        limit: WidthLimit,
        guide: Guide,
        style: Style = PLAIN,
        shifting: Shifting = "matched",
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        self.network = network
        self.sdag = sdag
        self._checkpoint = checkpoint
        # The choice among n branches is one more variable, with n states.
        forks = range(max(map(len, sdag.branches.values())) + 1)
        self.potentials = PlainPotentials(network, limit, guide, (*network.sizes, *forks), style, shifting)
        self.build = self.potentials.build
        self.q_values: dict[int, list[PlainPotential]] = {}
        """For each decision, the potentials by which to choose. They hold no variable that it or a later one causes."""
        values = self._roll_up(backward_pass(network, sdag, self, network.causes))
        self.total = self.potentials.add([self.build.constant(0.0), *[value.step for value in values]])

    def plan(self) -> Plan:
        return self.build.plan(self.total)

    def reward(self, node: int) -> PlainPotential:
        return self.potentials.reward(node)

    def expect(
        self, potentials: list[PlainPotential], branch: Branch, information: InformationState
    ) -> list[PlainPotential]:
        own, network, (is_unordered, chosen) = branch.after ^ branch.before, self.network, self._seen_early(branch)

        def is_due(variable: int) -> bool:
            if variable in network.decision_set or variable in chosen:
                return False
            return bool(network.causes[variable] & own) or not (is_unordered or information.is_non_barren(variable))

        return average_due(self.potentials, potentials, is_due, self._checkpoint)

    def maximise(
        self, potentials: list[PlainPotential], branch: Branch, information: InformationState
    ) -> list[PlainPotential]:
        algebra, (is_unordered, chosen) = self.potentials, self._seen_early(branch)
        for variable in [*sorted(chosen, reverse=True), *reversed(branch.decisions)]:
            self._checkpoint()
            groups = add_in_groups(algebra, [each for each in potentials if variable in each.scope])
            if not is_unordered:
                groups = add_in_groups(algebra, [condition_on_known(algebra, each, information) for each in groups])
            self.q_values[variable] = groups
            potentials = [each for each in potentials if variable not in each.scope]
            potentials += maximise_groups(algebra, groups, variable)
        return potentials

    def merge(self, branches: list[list[PlainPotential]], information: InformationState) -> list[PlainPotential]:
        """The choice of a branch is one more decision."""
        algebra, fork, values = self.potentials, len(self.network.sizes) + len(branches), []
        for index, potentials in enumerate(branches):
            waiting = [condition_on_known(algebra, each, information) for each in potentials]
            while waiting:
                potential = waiting.pop()
                if algebra.fits(potential.scope | {fork}):
                    step = self.build.step(SUM_PRODUCT, [potential.step, self.build.indicator(fork, index)])
                    values.append(PlainPotential(step, {**potential.influence, fork: potential.strength}))
                else:
                    waiting += algebra.split(potential, min(potential.scope, key=potential.influence.__getitem__))
        return maximise_groups(algebra, add_in_groups(algebra, values), fork)

    def carry(self, potentials: list[PlainPotential], information: InformationState) -> list[PlainPotential]:
        return potentials

    def _seen_early(self, branch: Branch) -> tuple[bool, set[int]]:
        """Whether a branch is an unordered stage, and what it causes and might show early: as good as chosen."""
        network, own = self.network, branch.after ^ branch.before
        early = stages.seen_early(network.precedence, branch) if self.sdag.is_path else []
        return bool(early), {variable for variable in network.random_ancestors(early) if network.causes[variable] & own}

    def _roll_up(self, potentials: Sequence[PlainPotential]) -> list[PlainPotential]:
        """Averages over everything. Many potentials share the work, each joining when the others come back to it."""
        waiting, rolled = sorted(potentials, key=_latest_variable), list[PlainPotential]()
        while waiting:
            count = len(waiting) if len(waiting) <= MANY_POTENTIALS else STRIDE
            rolled += waiting[-count:]
            del waiting[-count:]
            if waiting and len(rolled) > MOST_ROLLED:
                rolled = add_in_groups(self.potentials, rolled)
            last = _latest_variable(waiting[-1]) if waiting else -1
            rolled = average_due(self.potentials, rolled, last.__lt__, self._checkpoint)
        return add_nested(self.potentials, rolled)


def _latest_variable(potential: PlainPotential) -> int:
    return max(potential.scope, default=-1)
