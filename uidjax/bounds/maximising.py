"""Maximises a sum of pieces over one variable within a budget."""

from collections.abc import Sequence

from uidjax.bounds.pieces import Piece, Pieces, X
from uidjax.plan.steps import SUM_PRODUCT, Scope


def grouped(algebra: Pieces, pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces added up in as few tables as fit, the strongest first."""
    groups: list[tuple[Scope, list[Piece]]] = []
    size = algebra.build.size
    for piece in sorted(pieces, key=lambda piece: -piece.strength):
        best, least = None, 0
        for index, (scope, _) in enumerate(groups):
            union = scope | piece.scope
            if len(union) == max(len(scope), len(piece.scope)) or algebra.fits(union, X("GSHARE", 1)):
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
    groups = sorted(groups, key=lambda group: -group.pulls[variable])
    steps = [group.step for group in groups]
    pulls = [group.pulls[variable] or 1e-100 for group in groups]
    if len(groups) > 1:
        algebra.is_exact = False
        for own in reversed(range(1, len(groups))):
            scope = groups[own].scope
            host = max(range(own), key=lambda other: algebra.build.size(scope & groups[other].scope))
            shared = scope & groups[host].scope
            if len(shared) > 1 and X("PAIR", 1):
                share = algebra.constant(round(pulls[own] / (pulls[own] + pulls[host]), 2))
                mine, theirs = algebra.mean(steps[own], shared), algebra.mean(steps[host], shared)
                due = algebra.build.step(SUM_PRODUCT, [algebra.add([mine, theirs]), share])
                moved = algebra.shift(algebra.minus(mine, due), pulls[own])
                steps[own], steps[host] = algebra.minus(steps[own], moved), algebra.add([steps[host], moved])
        only = frozenset([variable])
        means = [algebra.shift(algebra.mean(step, only), pull) for step, pull in zip(steps, pulls)]
        overall = algebra.add(means)
        for index, (mean, pull) in enumerate(zip(means, pulls)):
            due = algebra.build.step(SUM_PRODUCT, [overall, algebra.constant(pull / sum(pulls))])
            steps[index] = algebra.minus(steps[index], algebra.minus(mean, due))
    return [algebra.restricted(group, algebra.maximum(step, [variable])) for group, step in zip(groups, steps)]
