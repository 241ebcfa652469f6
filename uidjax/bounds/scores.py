"""Turns a relaxation's potentials into scores that depend only on what the decision maker knows.

A potential over known variables is a score as it stands. Any other is averaged over the belief about its hidden
variables, by playing the strategy so far many times and grouping the plays by the known variables that say most.
This is one-step lookahead on an approximate value function, with the averages fitted as in Longstaff and Schwartz's
least-squares Monte Carlo (2001). The plays are drawn here and not by the simulator, because each decision's scores
come from the plays so far, and a first strategy must not wait for JAX.
"""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.bounding import QTable
from uidjax.model.network import Table
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.information import InformationState

PLAYS_PER_CASE = 16
"""A context gets no more cases than leave this many plays to each, on average. Fewer would fit only noise."""
PRIOR_PLAYS = 24
"""A case with few plays leans on the coarser case that contains it, as if that had added so many."""
MOST_VISITED = 100
"""The search for telling variables ends here, since influence fades along a chain and a long one would cost time."""
MOST_RANKED = 20
"""No context can have more variables, with at most 2^20 plays."""
LEVELS = 2**44
"""Scores are whole numbers up to this, so that they add up to the same in any order and on any device."""

Scores = dict[int, list[Table]]
"""For each decision, tables with a further, last axis for its options. The first option with the best sum is taken."""


def fit_scores(
    problem: Problem,
    q_tables: Mapping[int, Sequence[QTable]],
    plays: int,
    rng: np.random.Generator,
    whole: WidthLimit | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> Scores:
    """Scores for every decision. With `whole`, each decision and all that its scores depend on fit in that limit."""
    network = problem.network
    states: dict[int, np.ndarray] = {}
    scores: Scores = {}

    def draw(variables: Sequence[int]) -> None:
        for variable in network.random_ancestors(variables, states):
            checkpoint()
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

    def add_up(tables: Sequence[Table], options: int) -> np.ndarray:
        total = np.zeros((plays, options))
        for axes, values in tables:
            checkpoint()
            draw(axes)
            total += values.reshape(-1, options).take(cases(axes), axis=0)
        return total

    for branch in problem.path.forwards():
        information = InformationState(network, branch.before)
        for decision in (decision for decision in branch.decisions if network.sizes[decision] > 1):
            options, own = network.sizes[decision], q_tables.get(decision, ())
            tables, by_context = _contexts(problem, own, information, plays, options, whole)
            for context, members in by_context.items():
                values = add_up(members, options)
                draw(context)
                means = _smoothed_means(values, cases(context), [network.sizes[variable] for variable in context])
                tables.append(Table(context, means))
            scores[decision] = _whole_numbers(tables)
            best = add_up(scores[decision], options).argmax(axis=1)
            states[decision] = best.astype(np.min_scalar_type(options))
    return scores


def _contexts(
    problem: Problem,
    q_tables: Sequence[QTable],
    information: InformationState,
    plays: int,
    options: int,
    whole: WidthLimit | None,
) -> tuple[list[Table], dict[tuple[int, ...], list[Table]]]:
    """The tables that serve as they are, and the others by the known variables on which to average them."""
    sizes, cases = problem.network.sizes, WidthLimit(entries=plays // PLAYS_PER_CASE)
    ready, by_context = [], dict[tuple[int, ...], list[Table]]()
    for each in q_tables:
        if all(map(information.knows, each.table.axes)):
            ready.append(each.table)
        else:
            context = _leading(_rank_known(problem, [each], information), sizes, cases)
            same = next((other for other in by_context if set(other) == set(context)), context)
            by_context.setdefault(same, []).append(each.table)
    union = sorted({variable for axes in (*by_context, *[table.axes for table in ready]) for variable in axes})
    if whole is not None:
        room = WidthLimit(whole.variables - 1, whole.entries / options)
        if len(_leading(union, sizes, room)) < len(union):
            room = WidthLimit(room.variables, min(room.entries, cases.entries))
            return [], {
                _leading(_rank_known(problem, q_tables, information), sizes, room): [each.table for each in q_tables]
            }
    return ready, by_context


def _rank_known(problem: Problem, q_tables: Sequence[QTable], information: InformationState) -> list[int]:
    """The known variables that bear on these potentials, by the strength of their strongest chain of influence."""
    network, influence = problem.network, problem.guide.influence
    direct: dict[int, float] = {}
    for each in q_tables:
        for variable in each.table.axes:
            direct[variable] = math.hypot(direct.get(variable, 0.0), each.influence[variable])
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


def _leading(variables: Sequence[int], sizes: Sequence[int], limit: WidthLimit) -> tuple[int, ...]:
    kept, entries = list[int](), 1
    for variable in variables:
        if len(kept) < limit.variables and entries * sizes[variable] <= limit.entries:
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
