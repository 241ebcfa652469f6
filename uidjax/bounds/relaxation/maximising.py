"""Maximises a sum of potentials over one variable within a limit."""

from collections.abc import Sequence

from uidjax.bounds.relaxation.potentials import PlainPotential, PlainPotentials
from uidjax.plan.steps import SUM_PRODUCT, Scope, Step

MOST_HOSTS = 32
"""A group looks for a partner among this many of the strongest, which keeps planning linear in the groups."""


def add_in_groups(algebra: PlainPotentials, potentials: Sequence[PlainPotential]) -> list[PlainPotential]:
    """The potentials added up in as few tables as fit, the strongest first."""
    groups: list[tuple[Scope, list[PlainPotential]]] = []
    size = algebra.build.size
    for potential in sorted(potentials, key=lambda potential: -potential.strength):
        best, least = None, 0
        for index, (scope, _) in enumerate(groups):
            union = scope | potential.scope
            if len(union) == max(len(scope), len(potential.scope)) or algebra.fits(union):
                growth = size(potential.scope - scope)
                if best is None or growth < least:
                    best, least = index, growth
        if best is None:
            groups.append((potential.scope, [potential]))
        else:
            groups[best] = (groups[best][0] | potential.scope, [*groups[best][1], potential])
    return [algebra.total(members) for _, members in groups]


def maximise_groups(algebra: PlainPotentials, groups: Sequence[PlainPotential], variable: int) -> list[PlainPotential]:
    """Lets each group choose a state for itself, after shifts that add up to zero have brought them to agree.

    A group first trades with the stronger one that shares most of its variables. Then each gets a share of what all
    of them think of each state on average.
    """
    if len(groups) < 2:
        return [algebra.maximum(group, variable) for group in groups]
    algebra.is_exact = False
    groups = sorted(groups, key=lambda group: -group.influence[variable])
    steps, weights = [group.step for group in groups], [group.influence[variable] or 1e-100 for group in groups]

    def part(step: Step, share: float) -> Step:
        return algebra.build.step(SUM_PRODUCT, [step, algebra.build.constant(share)])

    for own in reversed(range(1, len(groups))) if algebra.style.trades else ():
        scope = groups[own].scope
        host = max(range(min(own, MOST_HOSTS)), key=lambda other: algebra.build.size(scope & groups[other].scope))
        if len(shared := scope & groups[host].scope) > 1:
            mine, theirs = algebra.mean(steps[own], shared), algebra.mean(steps[host], shared)
            due = part(algebra.add([mine, theirs]), weights[own] / (weights[own] + weights[host]))
            moved = algebra.shift(algebra.minus(mine, due), weights[own])
            steps[own], steps[host] = algebra.minus(steps[own], moved), algebra.add([steps[host], moved])
    # An influence is spread over all the states, although often only one of them makes a difference.
    only, spread = frozenset([variable]), (algebra.build.sizes[variable] - 1) ** 0.5
    means = [algebra.shift(algebra.mean(step, only), weight * spread) for step, weight in zip(steps, weights)]
    overall, whole = algebra.add(means), sum(weights)
    return [
        algebra.maximum(
            PlainPotential(step, group.influence), variable, algebra.minus(mean, part(overall, weight / whole))
        )
        for group, step, mean, weight in zip(groups, steps, means, weights)
    ]
