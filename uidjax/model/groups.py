"""Optional actions: unordered decisions that may be taken or left.

An option is *idle* if nothing is learnt by it. Where no other decision waits, it can be put off until the end. A best
strategy then only picks its next action or stops, and its state is what each action has shown, or "not yet".
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uidjax.graph import bits, reachable
from uidjax.model.network import Network, Table
from uidjax.model.partial_order import PartialOrder, split_into_stages

NOT_YET = -1
"""The state of a decision that is not made, or of a result that is not seen."""
STOP = 0
"""Among a group's alternatives, declining all that is left. Its moves follow."""

Supports = Mapping[int, np.ndarray]
"""Tables, by variable, whose zeros may be relied on."""


class Component(NamedTuple):
    """Decisions that an order or a joint result ties together, and their results. Most have one of each."""

    decisions: tuple[int, ...]
    results: tuple[int, ...]


@dataclass(frozen=True)
class Group:
    """Decisions that come after those of `before` and before all others, and what can be seen between them."""

    before: int
    after: int
    components: tuple[Component, ...]
    idle: tuple[tuple[int, int], ...]
    """The decisions that have an idle option, each with that option."""
    moves: tuple[tuple[int, int], ...]
    """Each decision with each of its options, except idle ones that can be put off. Actions come first."""

    @cached_property
    def decisions(self) -> tuple[int, ...]:
        return tuple(sorted([decision for component in self.components for decision in component.decisions]))

    @cached_property
    def results(self) -> tuple[int, ...]:
        return tuple(sorted([result for component in self.components for result in component.results]))

    @cached_property
    def variables(self) -> tuple[int, ...]:
        """The columns of a state."""
        return (*self.decisions, *self.results)


class Unordered(NamedTuple):
    """Decisions whose order can matter, and what can be seen between them."""

    before: int
    after: int
    decisions: list[int]
    results: list[int]


def unordered_sets(network: Network) -> Iterator[Unordered]:
    """A decision that shows nothing belongs to none, since it loses nothing by coming after the set."""
    precedence = network.precedence
    decisions, waits = precedence.decisions, precedence.waits
    if all(waits[decision].bit_length() == bit for bit, decision in enumerate(decisions)):
        return
    released: dict[int, list[int]] = {}
    for variable in waits.keys() - decisions:
        released.setdefault(waits[variable].bit_length() - 1, []).append(variable)

    def within(before: int, members: int) -> Iterator[Unordered]:
        for stage in split_into_stages(precedence, members):
            after, informing = before | stage, 0
            seen = [v for bit in bits(stage) for v in released.get(bit, ()) if waits[v] & stage != stage]
            for variable in (seen := [variable for variable in seen if waits[variable] | after == after]):
                informing |= waits[variable] & stage
            if informing == stage:
                results = sorted([variable for variable in seen if network.sizes[variable] > 1])
                yield Unordered(before, after, [decisions[bit] for bit in bits(stage)], results)
            elif informing:
                yield from within(before, informing)
            before = after

    earlier = 0
    for part in precedence.parts:
        yield from within(earlier, part)
        earlier |= part


def find_group(network: Network, supports: Supports, unordered: Unordered) -> Group:
    precedence, awaited, (before, after, decisions, results) = network.precedence, 0, unordered
    idle = {decision: own[-1] for decision, own in _idle_options(network, supports, decisions, results).items()}
    for decision in decisions:
        awaited |= precedence.waits[decision]
    moves = [(d, option) for d in decisions for option in range(network.sizes[d]) if option != idle.get(d)]
    moves += [(d, option) for d, option in idle.items() if awaited >> precedence.position(d) & 1]
    return Group(before, after, components_of(precedence, decisions, results), tuple(idle.items()), tuple(moves))


def idle_actions(network: Network, supports: Supports) -> dict[int, list[int]]:
    """Each optional action with its idle options."""
    found = [_idle_options(network, supports, each.decisions, each.results) for each in unordered_sets(network)]
    return {decision: options for each in found for decision, options in each.items()}


def independent_actions(network: Network, supports: Supports) -> dict[int, list[int]]:
    """In a diagram of several parts, the optional actions that no decision waits for, with their idle options."""
    precedence, parts = network.precedence, [part for part in network.precedence.parts if part]
    if len(parts) < 2:
        return {}
    last = [precedence.decisions[bit] for part in parts for bit in precedence.latest(part)]
    return _idle_options(network, supports, last, [v for v in network.random if v in precedence.waits])


def _idle_options(
    network: Network, supports: Supports, decisions: Sequence[int], results: Sequence[int]
) -> dict[int, list[int]]:
    """The options after which each result that a decision releases is certain, where others are not like that."""
    precedence, released = network.precedence, dict[int, list[int]]()
    for result in results:
        for bit in precedence.latest(precedence.waits[result]):
            released.setdefault(precedence.decisions[bit], []).append(result)

    def is_idle(decision: int, option: int) -> bool:
        known = {decision: option}
        for result in released[decision]:
            possible = possible_states(network, supports, result, known).at(known)
            if possible.sum() != 1:
                return False
            known[result] = int(possible.argmax())
        return True

    # A result that can be certain has a zero.
    likely = [
        d for d in decisions if d in released and all(r in supports and not supports[r].all() for r in released[d])
    ]
    idle = {d: [option for option in range(network.sizes[d]) if is_idle(d, option)] for d in likely}
    return {decision: own for decision, own in idle.items() if 0 < len(own) < network.sizes[decision]}


def possible_states(network: Network, supports: Supports, variable: int, given: Iterable[int]) -> Table:
    """For those of the `given` variables that are parents, which states the variable can take, as a last axis."""
    if variable not in supports:
        return Table((), np.ones(network.sizes[variable], bool))
    parents, known = network.axes[variable][:-1], set(given)
    others = tuple([axis for axis, parent in enumerate(parents) if parent not in known])
    possible = np.any(supports[variable].reshape(network.shape(network.axes[variable])), axis=others)
    return Table(tuple([parent for parent in parents if parent in known]), np.asarray(possible))


def components_of(precedence: PartialOrder, decisions: Sequence[int], results: Sequence[int]) -> tuple[Component, ...]:
    neighbours = awaited_within(precedence, decisions, results)
    for variable, awaited in [(variable, list(own)) for variable, own in neighbours.items()]:
        for decision in awaited:
            neighbours[decision].append(variable)
    found = dict.fromkeys(frozenset(reachable([decision], neighbours.__getitem__)) for decision in decisions)
    return tuple([Component(tuple(sorted(own - {*results})), tuple(sorted(own & {*results}))) for own in found])


def awaited_within(precedence: PartialOrder, decisions: Sequence[int], results: Sequence[int]) -> dict[int, list[int]]:
    """For each of these variables, those of the decisions that it waits for."""
    positions = {decision: precedence.position(decision) for decision in decisions}
    return {v: [d for d in decisions if precedence.waits[v] >> positions[d] & 1] for v in (*decisions, *results)}
