"""Maximises a sum of pieces over one variable within a budget."""

from collections.abc import Sequence

from uidjax.bounds.relaxing.pieces import Piece, Pieces
from uidjax.plan.steps import SUM_PRODUCT, Scope, Step

MOST_HOSTS = 32


def grouped(algebra: Pieces, pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces added up in as few tables as fit, the strongest first."""
    groups: list[tuple[Scope, list[Piece]]] = []
    size = algebra.build.size
    for piece in sorted(pieces, key=lambda piece: -piece.strength):
        best, least = None, 0
        for index, (scope, _) in enumerate(groups):
            union = scope | piece.scope
            if len(union) == max(len(scope), len(piece.scope)) or algebra.fits(union):
                growth = size(piece.scope - scope)
                if best is None or growth < least:
                    best, least = index, growth
        if best is None:
            groups.append((piece.scope, [piece]))
        else:
            groups[best] = (groups[best][0] | piece.scope, [*groups[best][1], piece])
    return [algebra.total(members) for _, members in groups]


def maximised(algebra: Pieces, groups: Sequence[Piece], variable: int) -> list[Piece]:
    """Lets each group choose a state for itself, after shifts that add up to zero have brought them to agree.

    A group first trades with the stronger one that shares most of its variables. Then each gets a share of what all
    of them think of each state on average.
    """
    if len(groups) < 2:
        return [algebra.maximum(group, variable) for group in groups]
    algebra.is_exact = False
    groups = sorted(groups, key=lambda group: -group.pulls[variable])
    steps, pulls = [group.step for group in groups], [group.pulls[variable] or 1e-100 for group in groups]

    def part(step: Step, share: float) -> Step:
        return algebra.build.step(SUM_PRODUCT, [step, algebra.constant(share)])

    for own in reversed(range(1, len(groups))) if algebra.style.trades else ():
        scope = groups[own].scope
        host = max(range(min(own, MOST_HOSTS)), key=lambda other: algebra.build.size(scope & groups[other].scope))
        if len(shared := scope & groups[host].scope) > 1:
            mine, theirs = algebra.mean(steps[own], shared), algebra.mean(steps[host], shared)
            due = part(algebra.add([mine, theirs]), pulls[own] / (pulls[own] + pulls[host]))
            moved = algebra.shift(algebra.minus(mine, due), pulls[own])
            steps[own], steps[host] = algebra.minus(steps[own], moved), algebra.add([steps[host], moved])
    # A pull is spread over all the states, although often only one of them makes a difference.
    only, spread = frozenset([variable]), (algebra.build.sizes[variable] - 1) ** 0.5
    means = [algebra.shift(algebra.mean(step, only), pull * spread) for step, pull in zip(steps, pulls)]
    overall, whole = algebra.add(means), sum(pulls)
    return [
        algebra.maximum(group._replace(step=step), variable, algebra.minus(mean, part(overall, pull / whole)))
        for group, step, mean, pull in zip(groups, steps, means, pulls)
    ]
