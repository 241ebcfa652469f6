"""Takes expectations of pieces within a budget."""

import math
from collections.abc import Callable, Sequence

from uidjax.bounds.relaxing.pieces import Piece, Pieces
from uidjax.plan.knowledge import Knowledge
from uidjax.plan.steps import SUM_PRODUCT, Op, Scope, Step

QUOTIENT = Op("divide", "add")
LEAST_SHARE = 1 / 64
MOST_HIDDEN = 200
"""Averaging one piece over more hidden variables than this would make long chains take quadratic time."""

IsDue = Callable[[int], bool]


def averaged(algebra: Pieces, pieces: Sequence[Piece], is_due: IsDue, check: Callable[[], None]) -> list[Piece]:
    """Pieces without any variable that is due, whose sum is on average at least that of the given ones.

    Whatever descends from a due variable must be unknown, and due itself if it is in a piece. Large pieces go first,
    so that the small ones that split off them can be added up before their own turn.
    """
    done: list[Piece] = []
    waiting, strongest = list(pieces), max([piece.strength for piece in pieces], default=0) or 1
    while waiting:
        batch, waiting = nested(algebra, waiting), []
        for piece in batch:
            check()
            # A weak piece has little to lose, so the time is better spent on the others.
            share = min(1, max(LEAST_SHARE, (2 * piece.strength / strongest) ** 2))
            while due := [variable for variable in piece.scope if is_due(variable)]:
                variable = _next_variable(algebra, piece, due)
                if _has_room(algebra, piece.scope, variable, share):
                    piece = algebra.averaged(piece, variable)
                else:
                    piece, shift = algebra.split(piece, _victim(algebra, piece, variable, due))
                    waiting.append(shift)
            done.append(piece)
    return done


def nested(algebra: Pieces, pieces: Sequence[Piece]) -> list[Piece]:
    """Adds each piece to one that has all its variables, unless it would lose more by that one's splits."""
    hosts: list[list[Piece]] = []
    with_variable: dict[int | None, list[list[Piece]]] = {}
    for piece in sorted(pieces, key=lambda piece: -piece.step.size):
        scope, strength = piece.scope, piece.strength
        fitting = (
            host
            for host in with_variable.get(max(scope, default=None), ())
            if scope <= host[0].scope
            and (scope == host[0].scope or strength <= algebra.style.nesting * host[0].strength)
        )
        if host := next(fitting, None):
            host.append(piece)
        else:
            hosts.append([piece])
            for variable in scope or [None]:
                with_variable.setdefault(variable, []).append(hosts[-1])
    return [algebra.total(host) for host in hosts]


def _has_room(algebra: Pieces, scope: Scope, variable: int, share: float) -> bool:
    family = algebra.network.axes[variable]
    span = scope.union(family)
    return len(span) == len(family) or algebra.fits(span, share)


def _next_variable(algebra: Pieces, piece: Piece, due: list[int]) -> int:
    """Of the variables with no descendant in the piece, the one that brings in the fewest others."""
    blocked, axes, scope = algebra.ancestors(due), algebra.network.axes, piece.scope
    free = [variable for variable in due if not blocked >> variable & 1]
    return min(free, key=lambda v: (algebra.build.size([u for u in axes[v] if u not in scope]), -v))


def _victim(algebra: Pieces, piece: Piece, variable: int, due: list[int]) -> int:
    """The variable to split off, to make room for another's parents: the one that costs least for what it frees."""
    axes, scope = algebra.network.axes, piece.scope
    children: dict[int, int] = {}
    for child in due:
        for parent in axes[child][:-1]:
            children[parent] = children.get(parent, 0) + 1

    def cost(victim: int) -> tuple[float, int]:
        spared = [1 / children[parent] for parent in axes[victim][:-1] if parent not in scope] if victim in due else []
        return piece.pulls[victim] / (1 + algebra.style.relief * sum(spared)), victim

    return min(scope.difference(axes[variable][:-1]), key=cost)


def conditioned(algebra: Pieces, piece: Piece, knowledge: Knowledge) -> Piece:
    """The piece averaged over as many unknown variables as fit, given the evidence and the unknown ones that remain.

    No decision that is still to come may influence the piece. Whatever remains is as good as seen by a maximum.
    """
    network, build = algebra.network, algebra.build
    moves = _hidden_moves(algebra, piece.scope, knowledge)
    mass: Step | None = None
    for variable, owners in moves:
        if owners == [variable] and (mass is None or variable not in mass.scope):
            piece = algebra.averaged(piece, variable)
            continue
        tables = [algebra.table(owner) for owner in owners]
        if len(tables) > 1:
            tables = [build.step(SUM_PRODUCT, tables)]
        step = build.step(SUM_PRODUCT, [piece.step, *tables], [variable])
        mass = build.step(SUM_PRODUCT, [mass, *tables] if mass else tables, [variable])
        pulls, own = dict(piece.pulls), piece.pulls[variable]
        for owner in owners:
            shares = algebra.guide.pulls(owner)
            for other in network.axes[owner]:
                if other in step.scope:
                    share = shares.get(variable, 1.0) * shares.get(other, 1.0)
                    pulls[other] = math.hypot(pulls.get(other, 0.0), own * share)
        piece = Piece(step, {other: pulls[other] for other in step.scope})
    return piece._replace(step=build.step(QUOTIENT, [piece.step, mass])) if mass else piece


def _hidden_moves(algebra: Pieces, scope: Scope, knowledge: Knowledge) -> list[tuple[int, list[int]]]:
    """Variables to sum out in turn, each with the tables that come in with it."""
    network = algebra.network
    moves: list[tuple[int, list[int]]] = []
    absorbed: set[int] = set()
    worth, first = 0, algebra.build.size(scope)
    while len(moves) < MOST_HIDDEN:
        unknown = [variable for variable in scope if not knowledge.knows(variable)]
        if not unknown:
            return moves
        above, options = algebra.ancestors(unknown), []
        for variable in unknown:
            # A variable that tells nothing waits for its descendants, and so brings in no table but its own.
            if above >> variable & 1 and not knowledge.informs(variable):
                continue
            children = [child for child in network.children[variable] if child not in absorbed]
            if any(not knowledge.informs(c) and (c in scope or above >> c & 1) for c in children):
                continue
            owners = [] if variable in absorbed else [variable]
            owners += filter(knowledge.informs, children)
            span = scope.union(*[network.axes[owner] for owner in owners])
            options.append((algebra.build.size(span), -variable, owners, span))
        _, negated, owners, span = min(options)
        if not algebra.fits(span):
            break
        moves.append((-negated, owners))
        absorbed.update(owners)
        scope = span - {-negated}
        if algebra.build.size(scope) <= first or algebra.is_modest(scope):
            worth = len(moves)
    algebra.is_exact = False
    return moves[:worth]
