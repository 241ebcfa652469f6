"""The plan for the value of a given strategy: elimination, with a policy's weights in place of each maximum."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.model import Diagram
from uidjax.model.network import Network
from uidjax.plan.contraction import Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.sdag import Branch, SDag
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Step
from uidjax.strategy.export import FORMAT

if TYPE_CHECKING:
    from uidjax.strategy import Strategy

AnyStrategy: TypeAlias = "Strategy | Mapping[str, Any]"
"""A strategy, or its JSON form."""
Place = tuple[int, tuple[int, ...], int | None]
"""A junction, the decisions of a branch from it, and one of them. With no decision it is the choice of the branch."""


class Rule(NamedTuple):
    context: tuple[int, ...]
    table: np.ndarray
    """Probabilities, with an axis for each variable of the context and then one for the alternatives."""


class Route:
    """A strategy, laid by name over a diagram that may have other numbers, more evidence or more utilities."""

    def __init__(self, diagram: Diagram, network: Network, strategy: AnyStrategy) -> None:
        self.network = network
        self.rules: dict[Place, Rule] = {}
        self._diagram = diagram
        self._bits = {network.names[decision]: 1 << bit for bit, decision in enumerate(network.precedence.decisions)}
        exported = strategy.to_dict() if hasattr(strategy, "to_dict") else strategy
        if not isinstance(exported, Mapping) or exported.get("format") != FORMAT:
            raise ModelError(
                "A strategy must be one that uidjax returned or saved. To give your own rules, use a policy."
            )
        try:
            self._states = exported["states"]
            self.sdag = SDag(network.names, (), self._branches(exported["junctions"]))
        except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
            if isinstance(error, ModelError):
                raise
            raise ModelError(f"The strategy is damaged ({error!r}). Save it again with `uidjax solve`.") from None

    @property
    def shape(self) -> Hashable:
        """Routes of the same shape over one network share a plan."""
        return tuple((place, rule.context) for place, rule in self.rules.items())

    def label(self, place: Place) -> str:
        """Words for a place. Where there is only one order, they are the decision's name."""
        (junction, decisions, decision), names = place, self.network.names
        if decision is not None and self.sdag.path_count == 1:
            return names[decision]
        made = ", ".join(name for name, bit in self._bits.items() if junction & bit)
        what = "next" if decision is None else names[decision]
        others = ", ".join(names[other] for other in decisions if other != decision)
        return what + (f" with {others}" if others else "") + (f" after {made}" if made else " at the start")

    def inputs(self, tables: Mapping[Place, Any] | None = None) -> dict[Any, Any]:
        """What the plan reads of the route's own policies, or of others in their place."""
        tables = {place: rule.table for place, rule in self.rules.items()} if tables is None else tables
        inputs: dict[Any, Any] = {place: table for place, table in tables.items() if place[2] is not None}
        for place in tables.keys() - inputs.keys():
            inputs.update({(place, index): tables[place][..., index] for index in range(tables[place].shape[-1])})
        return inputs

    def _branches(self, junctions: Sequence[Mapping[str, Any]]) -> dict[int, list[Branch]]:
        start = 0
        while done := [b for b in junctions[start]["branches"] if not self._pending(b) and b["then"] > start]:
            start = done[0]["then"]
        made, found = {start: 0}, dict[int, list[Branch]]()
        for index, junction in enumerate(junctions):
            if index not in made:
                continue
            before = made[index]
            if before in found:
                raise _misfit("its order of decisions does not pass through the evidence")
            found[before] = [self._branch(before, branch) for branch in junction["branches"]]
            for branch, given in zip(found[before], junction["branches"]):
                if made.setdefault(given["then"], branch.after) != branch.after or given["then"] <= index:
                    raise _misfit("its branches do not meet")
            if len(found[before]) > 1:
                self.rules[before, (), None] = self._rule(junction["step"], before, (), len(found[before]))
            if not found[before] and (missing := [name for name, bit in self._bits.items() if not before & bit]):
                raise _misfit(f"it never decides {listing(missing)}")
        return dict(reversed(found.items()))

    def _pending(self, branch: Mapping[str, Any]) -> list[Mapping[str, Any]]:
        for policy in branch["decisions"]:
            self._check_states(policy["name"])
        return [policy for policy in branch["decisions"] if policy["name"] in self._bits]

    def _branch(self, before: int, given: Mapping[str, Any]) -> Branch:
        network, policies, made = self.network, self._pending(given), before
        if not policies:
            raise _misfit("its order of decisions does not pass through the evidence")
        decisions = tuple(network.variables[policy["name"]] for policy in policies)
        for position, (decision, policy) in enumerate(zip(decisions, policies)):
            if network.precedence.waits[decision] | made != made or made & self._bits[policy["name"]]:
                raise _misfit(f"it decides {policy['name']!r} out of turn")
            rule = self._rule(policy, before, decisions[:position], network.sizes[decision])
            self.rules[before, decisions, decision] = rule
            made |= self._bits[policy["name"]]
        return Branch(before, made, decisions, ())

    def _rule(self, policy: Mapping[str, Any], junction: int, earlier: Collection[int], count: int) -> Rule:
        network = self.network
        for name in policy["context"]:
            self._check_states(name)
            waits = self._bits.get(name, network.precedence.waits.get(network.variables[name], -1))
            if waits | junction != junction and network.variables[name] not in earlier:
                raise _misfit(f"it reads {name!r} before that is known")
        context = tuple(network.variables[name] for name in policy["context"])
        choice = np.reshape(policy["choice"], [network.sizes[variable] for variable in context])
        return Rule(context, np.eye(count)[choice])

    def _check_states(self, name: str) -> None:
        if name not in self._diagram or tuple(self._states[name]) != self._diagram[name].states:
            raise _misfit(f"the diagram has no node {name!r} with the states {listing(self._states[name])}")


class Following(Elimination):
    """The steps that lead to a route's expected utility. They only multiply and add."""

    def __init__(self, route: Route, effort: Effort | None = None) -> None:
        self.route = route
        super().__init__(route.network, effort, sdag=route.sdag)

    def next_decision(self, terms: Sequence[UtilityPotential], left: Sequence[int]) -> int:
        # A policy may read the decisions before it.
        return left[-1]

    def decide(
        self, bucket: Sequence[UtilityPotential], decision: int, branch: Branch, information: InformationState
    ) -> UtilityPotential:
        value, place = self.potentials.best(bucket, [], information), (information.made, branch.decisions, decision)
        policy = self.build.input(place, (*self.route.rules[place].context, decision))
        return value._replace(step=self._weighted(value.step, policy, [decision]))

    def choose(self, rivals: Sequence[UtilityPotential], information: InformationState) -> UtilityPotential:
        place: Place = (information.made, (), None)
        context = self.route.rules[place].context
        steps = [self._weighted(rival.step, self.build.input((place, i), context)) for i, rival in enumerate(rivals)]
        return UtilityPotential(self.fold(MAX_SUM, steps), rivals[0].weighting)

    def _weighted(self, value: Step, policy: Step, summed: Iterable[int] = ()) -> Step:
        return self.build.step(SUM_PRODUCT, [value, policy], summed)


def _misfit(reason: str) -> ModelError:
    return ModelError(f"The strategy does not fit the diagram: {reason}. Solve with the same order and evidence.")
