"""Merges a block of decisions into one, where all but a few of its joint options are provably dominated.

A rule such as "act at most once" is often written as a deterministic counter with a large penalty. Decisions that are
maximised in separate groups cannot keep to such a rule, while one decision with the surviving options does by itself.
"""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uidjax.expected import most_cancelled
from uidjax.model.network import Network, Tables
from uidjax.plan.sdag import SDag
from uidjax.plan.stages import seen_early

MOST_OPTIONS = 256
"""The width of the beam. With more joint options, tables over the block would be larger than those it replaces."""
LARGEST_TABLE = 2**22
"""Merging is given up where it would make a table of more entries than this: 32MB."""

Columns = tuple[int, ...]


class Block(NamedTuple):
    """Decisions that now are one, which has the variable of the first. The others are left with a single option."""

    decisions: tuple[int, ...]
    options: np.ndarray
    """A row for each joint option, with a column for each decision."""

    def nearest(self, states: Mapping[int, Any]) -> np.ndarray:
        """Which joint options agree most with those of the decisions that have `states`, which may be arrays."""
        distances = np.zeros(len(self.options), int)
        for member, column in zip(self.decisions, self.options.T):
            if member in states:
                distances = distances + (np.asarray(states[member])[..., None] != column)
        return distances == distances.min(axis=-1, keepdims=True)


class _Candidates(NamedTuple):
    """The most promising joint options, judged by the block's own rewards."""

    states: np.ndarray
    """A row for each, with a column for each decision and then for each variable that the decisions settle."""
    ceilings: np.ndarray
    floor: float
    """What the safest of them is sure to earn."""
    best_discarded: float


def merge_blocks(network: Network, tables: Tables, stages: SDag) -> tuple[Network, Tables, list[Block]]:
    """A network with the same MEU and the same numbering, in which some blocks are merged.

    A joint option is dropped if the most that can follow it is less than the least that the safest options earn.
    """
    branches = stages.forwards()
    if all(len(branch.decisions) == 1 for branch in branches):
        return network, tables, []
    position = {decision: index for index, branch in enumerate(branches) for decision in branch.decisions}
    own_rewards: list[list[int]] = [[] for _ in branches]
    for reward in network.rewards:
        causes = [network.causes[variable] for variable in network.axes[reward]]
        if bits := [bit for each in causes for bit in network.precedence.latest(each)]:
            own_rewards[max(position[network.precedence.decisions[bit]] for bit in bits)].append(reward)

    original, tables, blocks = network, dict(tables), []
    repeated: dict[Hashable, _Candidates | None] = {}
    later_spread = 0.0
    for branch, rewards in zip(reversed(branches), reversed(own_rewards)):
        decisions = [decision for decision in branch.decisions if network.sizes[decision] > 1]
        found = None
        if len(decisions) > 1 and not seen_early(network.precedence, branch):
            inside = [*decisions, *_settled_by(original, tables, decisions)]
            found = _find_candidates(network, tables, inside, len(decisions), rewards, repeated)
        if found is None:
            later_spread += sum([float(np.ptp(tables[reward])) for reward in rewards])
            continue
        threshold = found.floor - later_spread
        threshold -= 1e-9 * (abs(found.floor) + later_spread + most_cancelled([tables[r] for r in rewards]))
        states = found.states[found.ceilings >= threshold]
        later_spread += max(found.ceilings.max(), found.best_discarded) - found.floor
        is_worthwhile = 2 * len(states) <= np.prod([float(network.sizes[decision]) for decision in decisions])
        if found.best_discarded < threshold and is_worthwhile and (merged := _merge(network, tables, inside, states)):
            network, tables = merged
            blocks.append(Block(tuple(decisions), states[:, : len(decisions)]))
    return network, tables, blocks


def _settled_by(network: Network, tables: Tables, decisions: Sequence[int]) -> list[int]:
    """The hidden variables that are functions of these decisions alone, parents first."""
    inside, stack = set(decisions), list(decisions)
    while stack:
        for child in network.children[stack.pop()]:
            is_candidate = child not in inside and child not in network.precedence.waits
            if is_candidate and inside.issuperset(network.axes[child][:-1]) and np.isin(tables[child], (0, 1)).all():
                inside.add(child)
                stack.append(child)
    return sorted(inside.difference(decisions))


def _find_candidates(
    network: Network,
    tables: Tables,
    inside: Sequence[int],
    count: int,
    rewards: Sequence[int],
    repeated: dict[Hashable, _Candidates | None],
) -> _Candidates | None:
    """Numbers the block's variables from 0, so that the stages of a process share one search."""
    column = {variable: index for index, variable in enumerate(inside)}
    rules = {
        tuple([column[v] for v in network.axes[child]]): network.table(tables, child).values for child in inside[count:]
    }
    highs: dict[Columns, np.ndarray] = {}
    lows: dict[Columns, np.ndarray] = {}
    for reward in rewards:
        axes, table = network.axes[reward], network.table(tables, reward).values
        own = tuple([column[variable] for variable in axes if variable in column])
        outside = tuple([axis for axis, variable in enumerate(axes) if variable not in column])
        highs[own], lows[own] = highs.get(own, 0) + table.max(outside), lows.get(own, 0) + table.min(outside)
    sizes = tuple([network.sizes[variable] for variable in inside])
    key = (sizes, count, *[(axes, table.tobytes()) for each in (rules, highs, lows) for axes, table in each.items()])
    if key not in repeated:
        largest = max([table.size for table in (*rules.values(), *highs.values())], default=1)
        fits = largest * max(sizes) * MOST_OPTIONS <= LARGEST_TABLE
        repeated[key] = _beam_search(sizes, count, rules, highs, lows) if fits else None
    return repeated[key]


def _beam_search(
    sizes: Sequence[int],
    count: int,
    rules: Mapping[Columns, np.ndarray],
    highs: Mapping[Columns, np.ndarray],
    lows: Mapping[Columns, np.ndarray],
) -> _Candidates:
    """Settles one decision after another, tracking the states that each variable can still take."""
    possible = [np.ones((size, 1), bool) for size in sizes]

    def allowed(axes: Columns) -> np.ndarray:
        mask = np.ones((1, possible[0].shape[1]), bool)
        for axis in axes:
            mask = (mask[:, None] & possible[axis]).reshape(-1, mask.shape[1])
        return mask

    def most(terms: Mapping[Columns, np.ndarray]) -> np.ndarray:
        total = np.zeros(possible[0].shape[1])
        for axes, table in terms.items():
            total += np.where(allowed(axes), table.reshape(-1, 1), -np.inf).max(axis=0)
        return total

    best_discarded = -np.inf
    for decision in range(count):
        partials = possible[0].shape[1]
        possible = [mask.repeat(sizes[decision], axis=1) for mask in possible]
        possible[decision] = np.tile(np.eye(sizes[decision], dtype=bool), partials)
        for axes, table in rules.items():
            possible[axes[-1]] = (table.reshape(-1, sizes[axes[-1]]).T > 0) @ allowed(axes[:-1])
        ceilings = most(highs)
        kept, discarded = np.split(np.argsort(-ceilings, kind="stable"), [MOST_OPTIONS])
        best_discarded = max(best_discarded, ceilings[discarded].max(initial=-np.inf))
        possible = [mask[:, np.sort(kept)] for mask in possible]
    floor = -most({axes: -table for axes, table in lows.items()}).min()
    return _Candidates(np.array([mask.argmax(axis=0) for mask in possible]).T, most(highs), floor, best_discarded)


def _merge(
    network: Network, tables: Tables, inside: Sequence[int], states: np.ndarray
) -> tuple[Network, Tables] | None:
    """Puts one axis of joint options in place of the block's variables, unless a table would grow too large."""
    column = {variable: states[:, index] for index, variable in enumerate(inside)}
    random = tuple([variable for variable in network.random if variable not in column])
    sizes, axes, tables = list(network.sizes), list(network.axes), dict(tables)
    for variable in inside:
        sizes[variable], axes[variable] = 1, ()
    sizes[inside[0]] = len(states)
    for node in (*random, *network.rewards):
        old = network.axes[node]
        if own := [axis for axis, variable in enumerate(old) if variable in column]:
            table = np.moveaxis(network.table(tables, node).values, own, range(len(own)))
            if len(states) * table[(0,) * len(own)].size > max(LARGEST_TABLE, table.size):
                return None
            table = table[tuple([column[old[axis]] for axis in own])]
            rest = tuple([variable for variable in old if variable not in column])
            axes[node], tables[node] = (rest, table[0]) if (table == table[0]).all() else ((inside[0], *rest), table)
    return dataclasses.replace(network, sizes=tuple(sizes), axes=tuple(axes), random=random), tables
