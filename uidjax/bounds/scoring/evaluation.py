"""What a strategy is certain to earn: its exact value where that fits, and otherwise a guaranteed bound on it."""

import contextlib
import time

import numpy as np

from uidjax.bounds import exact
from uidjax.bounds.limits import Limits, check_time
from uidjax.bounds.problem import Problem, Table
from uidjax.bounds.relaxation.algebra import Relaxation
from uidjax.bounds.relaxation.guide import Guide
from uidjax.bounds.scoring.fitting import Scores
from uidjax.errors import TooLargeError
from uidjax.model.network import Network, Tables
from uidjax.model.partial_order import PartialOrder
from uidjax.plan import stages as route

PLANNING_SHARE, EXACT_SHARE = 0.35, 0.75


def guaranteed(problem: Problem, scores: Scores, limits: Limits, entries: int, deadline: float) -> tuple[float, bool]:
    """A lower bound on the value of scores that can be tabulated, and whether it is that value itself.

    The least that a strategy earns is minus the most that it loses, and the relaxation bounds that.
    """
    network, tables = _losses(problem, scores)
    now = time.monotonic()
    deadlines = [now + share * (deadline - now) for share in (PLANNING_SHARE, EXACT_SHARE)]
    with contextlib.suppress(TooLargeError), exact.planned(network, tables, limits, *deadlines) as job:
        _, plan, schedule, runner = job
        return problem.offset - sum(map(float, runner.run(plan, tables, schedule))), True
    budget, guide = limits.budget(entries), Guide(network, tables)
    relaxation = Relaxation(network, route.stages(network), budget, guide, checkpoint=lambda: check_time(deadline))
    (loss,) = limits.runner(deadline).run(relaxation.plan(), {**tables, **relaxation.potentials.inputs})
    return problem.offset - float(loss), relaxation.potentials.is_exact


def _losses(problem: Problem, scores: Scores) -> tuple[Network, Tables]:
    """A network without decisions, in which each policy is a probability table and each reward is negated."""
    nodes: dict[int, Table] = {}
    drawn: set[int] = set()

    def take(node: int, table: Table) -> None:
        for variable in problem.undrawn(table.axes, drawn):
            nodes[variable] = problem.table(variable)
            drawn.add(variable)
        nodes[node] = table

    sizes = problem.network.sizes
    for branch in problem.path.forwards():
        for decision in (decision for decision in branch.decisions if sizes[decision] > 1):
            own = scores.get(decision, ())
            context = sorted({variable for table in own for variable in table.axes})
            states = dict(zip(context, np.indices([sizes[variable] for variable in context], sparse=True)))
            total = sum([table.at(states) for table in own], np.zeros(sizes[decision]))
            take(decision, Table((*context, decision), np.eye(sizes[decision])[total.argmax(axis=-1)]))
    for node, reward in zip(problem.network.rewards, problem.rewards):
        take(node, Table(reward.axes, -reward.values))

    # Each variable gets the lowest number that keeps parents first, so that the stages stay in order.
    depths: dict[int, int] = {}
    for node, table in nodes.items():
        depths[node] = max([node, *[depths[parent] for parent in table.axes if parent != node]])
    number = {node: index for index, node in enumerate(sorted(nodes, key=depths.__getitem__))}
    network = Network(
        names=tuple([problem.network.names[node] for node in number]),
        sizes=tuple([sizes[node] for node in number]),
        axes=tuple([tuple([number[variable] for variable in nodes[node].axes]) for node in number]),
        random=tuple([index for node, index in number.items() if sizes[node] > 1]),
        rewards=tuple([index for node, index in number.items() if sizes[node] == 1]),
        precedence=PartialOrder((), {}, (0,), (0,) * len(number)),
    )
    return network, {index: nodes[node].values for node, index in number.items()}
