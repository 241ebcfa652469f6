"""Utility as a ceiling less some regrets, and the course of events in which a sampled tree adds those up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uidjax.bounds.problem import Problem
from uidjax.model.network import Table
from uidjax.strategy.rollout import Draw, Rollout, StageDraft


class Regrets(NamedTuple):
    """No strategy earns more than `ceiling` less the expected sum of the tables, none of which has a negative entry."""

    ceiling: float
    tables: Sequence[Table]


def shortfalls(problem: Problem) -> Regrets:
    """How far each reward is from its best."""
    rewards = [problem.table(reward) for reward in problem.network.rewards]
    best = [float(reward.values.max()) for reward in rewards]
    ceiling = problem.offset + sum(best) + problem.rounding(0, abs(problem.offset) + 2 * sum(map(abs, best)))
    return Regrets(ceiling, [Table(axes, top - values) for top, (axes, values) in zip(best, rewards)])


def rollout_of(problem: Problem, regrets: Sequence[Table]) -> Rollout:
    """Goes along `problem.path`, and makes every observation that can tell something about a regret.

    Each regret is paid as soon as it can be. One that a decision completes is looked up for all its options at once.
    """
    network = problem.network
    turns: list[tuple[list[int], int | None]] = []
    seen = list(problem.path.first_observations)
    for branch in problem.path.forwards():
        for own in (decision for decision in branch.decisions if network.sizes[decision] > 1):
            turns.append((seen, own))
            seen = []
        seen += branch.observations
    turns.append((seen, None))

    # A variable can be drawn once its ancestor decisions are made, and waits for any seen ancestor too.
    earliest = [0] * len(network.sizes)
    for index, (seen, decision) in enumerate(turns):
        for variable in seen:
            earliest[variable] = index
        if decision is not None:
            earliest[decision] = index + 1
    for variable in network.random:
        if variable not in network.precedence.waits:
            earliest[variable] = max([earliest[parent] for parent in network.axes[variable]])

    payoffs, by_option = [list[Table]() for _ in turns], [list[Table]() for _ in turns]
    for axes, values in regrets:
        index = max([earliest[variable] for variable in axes], default=0)
        decision = turns[index - 1][1]
        if decision in axes and sum([earliest[variable] == index for variable in axes]) == 1:
            rest = tuple([variable for variable in axes if variable != decision])
            by_option[index - 1].append(Table(rest, np.moveaxis(values, axes.index(decision), -1)))
        else:
            payoffs[index].append(Table(axes, values))
    while len(turns) > 1 and not payoffs[len(turns) - 1] and not by_option[len(turns) - 1]:
        turns.pop()

    wanted, drawn, drafts = set(network.random_ancestors(v for axes, _ in regrets for v in axes)), set[int](), []
    for (seen, decision), plain, optional in zip(turns, payoffs, by_option):
        # What is seen after the last decision informs nobody.
        shown = {v for v in seen if network.sizes[v] > 1 and (decision is not None or v in wanted)}
        draws = [Draw(v, Table((v,), np.eye(network.sizes[v])), True) for v in sorted(shown & drawn)]
        for variable in network.random_ancestors([*shown, *[v for t in (*plain, *optional) for v in t.axes]], drawn):
            axes, values = problem.table(variable)
            draws.append(Draw(variable, Table(axes[:-1], values), variable in shown))
            drawn.add(variable)
        options = 1 if decision is None else network.sizes[decision]
        drafts.append(
            StageDraft(draws, plain, optional, options, {} if decision is None else {decision: np.arange(options)})
        )
    return Rollout(drafts)
