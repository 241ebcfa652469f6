"""Turns a relaxation's potentials into scores that depend only on what the decision maker knows.

A potential over known variables is a score as it stands. Any other is averaged over the belief about its hidden
variables, by playing the strategy so far many times and grouping the plays by the known variables that say most.
"""

import heapq
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.bounds.limits import check_time
from uidjax.bounds.problem import Problem, Table
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.information import InformationState

PLAYS_PER_CASE = 16
PRIOR_PLAYS = 24
"""A case with few plays leans on the coarser case that contains it, as if that had added so many."""
MOST_VISITED = 100
MOST_RANKED = 20
LEVELS = 2**44
"""Scores are whole numbers up to this, so that they add up to the same in any order and on any device."""

Scores = dict[int, list[Table]]
"""For each decision, tables with a further, last axis for its options. The first option with the best sum is taken."""


class Stake(NamedTuple):
    """A potential's numbers, with a further, last axis for the options of a decision."""

    table: Table
    influence: Mapping[int, float]


def fitted(
    problem: Problem,
    stakes: Mapping[int, Sequence[Stake]],
    plays: int,
    rng: np.random.Generator,
    deadline: float,
    whole: WidthLimit | None = None,
) -> Scores:
    """Scores for every decision. With `whole`, each decision and all that its scores depend on fit in that budget."""
    network = problem.network
    states: dict[int, np.ndarray] = {}
    scores: Scores = {}

    def draw(variables: Sequence[int]) -> None:
        for variable in problem.undrawn(variables, states):
            check_time(deadline)
            edges = problem.table(variable).values.reshape(-1, network.sizes[variable]).cumsum(axis=1).T[:-1]
            rows, uniform = cases(network.axes[variable][:-1]), rng.random(plays)
            states[variable] = np.zeros(plays, np.min_scalar_type(len(edges)))
            for edge in edges:
                states[variable] += uniform >= edge.take(rows)

    def cases(variables: Sequence[int]) -> np.ndarray:
        index = np.zeros(plays, np.int32)
        for variable in variables:
            index *= network.sizes[variable]
            index += states[variable]
        return index

    def summed(tables: Sequence[Table], options: int) -> np.ndarray:
        total = np.zeros((plays, options))
        for axes, values in tables:
            check_time(deadline)
            draw(axes)
            total += values.reshape(-1, options).take(cases(axes), axis=0)
        return total

    for branch in problem.path.forwards():
        information = InformationState(network, branch.before)
        for decision in (decision for decision in branch.decisions if network.sizes[decision] > 1):
            options, own = network.sizes[decision], stakes.get(decision, ())
            tables, by_context = _contexts(problem, own, information, plays, options, whole)
            for context, members in by_context.items():
                values = summed(members, options)
                draw(context)
                means = _smoothed_means(values, cases(context), [network.sizes[variable] for variable in context])
                tables.append(Table(context, means))
            scores[decision] = _whole_numbers(tables)
            best = summed(scores[decision], options).argmax(axis=1)
            states[decision] = best.astype(np.min_scalar_type(options))
    return scores


def _contexts(
    problem: Problem,
    stakes: Sequence[Stake],
    information: InformationState,
    plays: int,
    options: int,
    whole: WidthLimit | None,
) -> tuple[list[Table], dict[tuple[int, ...], list[Table]]]:
    """The tables that serve as they are, and the others by the known variables on which to average them."""
    sizes, cases = problem.network.sizes, WidthLimit(entries=plays // PLAYS_PER_CASE)
    ready, by_context = [], dict[tuple[int, ...], list[Table]]()
    for stake in stakes:
        if all(map(information.knows, stake.table.axes)):
            ready.append(stake.table)
        else:
            context = _leading(_ranked(problem, [stake], information), sizes, cases)
            same = next((other for other in by_context if set(other) == set(context)), context)
            by_context.setdefault(same, []).append(stake.table)
    union = sorted({variable for axes in (*by_context, *[table.axes for table in ready]) for variable in axes})
    if whole is not None:
        room = WidthLimit(whole.variables - 1, whole.entries / options)
        if len(_leading(union, sizes, room)) < len(union):
            room = WidthLimit(room.variables, min(room.entries, cases.entries))
            return [], {_leading(_ranked(problem, stakes, information), sizes, room): [stake.table for stake in stakes]}
    return ready, by_context


def _ranked(problem: Problem, stakes: Sequence[Stake], information: InformationState) -> list[int]:
    """The known variables that bear on these potentials, by the strength of their strongest chain of influence."""
    network, influence = problem.network, problem.guide.influence
    direct: dict[int, float] = {}
    for stake in stakes:
        for variable in stake.table.axes:
            direct[variable] = math.hypot(direct.get(variable, 0.0), stake.influence[variable])
    queue = sorted((-weight, variable) for variable, weight in direct.items())
    visited: set[int] = set()
    known: list[int] = []
    while queue and len(visited) < MOST_VISITED + len(direct) and len(known) < MOST_RANKED:
        weight, variable = heapq.heappop(queue)
        if variable in visited:
            continue
        visited.add(variable)
        if information.knows(variable):
            known.append(variable)
        else:
            for owner in (variable, *filter(information.is_non_barren, network.children[variable])):
                shares = influence(owner)
                for other in network.axes[owner]:
                    if other not in visited:
                        share = min(1, shares.get(variable, 1.0)) * min(1, shares.get(other, 1.0))
                        heapq.heappush(queue, (weight * share, other))
    return known


def _leading(variables: Sequence[int], sizes: Sequence[int], budget: WidthLimit) -> tuple[int, ...]:
    kept, entries = list[int](), 1
    for variable in variables:
        if len(kept) < budget.variables and entries * sizes[variable] <= budget.entries:
            kept.append(variable)
            entries *= sizes[variable]
    return tuple(kept)


def _smoothed_means(values: np.ndarray, cases: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The mean of the rows of `values` in each case, refined one variable after another."""
    cases, count = cases.astype(np.intp), math.prod(shape)
    columns = [np.bincount(cases, column, count) for column in (*values.T, None)]
    levels = [np.stack(columns, axis=-1).reshape(*shape, -1)]
    for _ in shape:
        levels.append(levels[-1].sum(axis=-2))
    means = levels.pop()[:-1] / len(values)
    for level in reversed(levels):
        means = (level[..., :-1] + PRIOR_PLAYS * means[..., None, :]) / (level[..., -1:] + PRIOR_PLAYS)
    return means


def _whole_numbers(tables: Sequence[Table]) -> list[Table]:
    regrets = [values - values[..., :1] for _, values in tables]
    scale = sum([float(np.abs(values).max()) for values in regrets]) or 1.0
    return [Table(table.axes, np.rint(values / scale * LEVELS)) for table, values in zip(tables, regrets)]
