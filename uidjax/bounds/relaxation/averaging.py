"""Takes expectations of potentials within a limit."""

import math
from collections.abc import Callable, Sequence

from uidjax.bounds.relaxation.potentials import PlainPotential, PlainPotentials
from uidjax.graph import nest
from uidjax.plan.information import InformationState
from uidjax.plan.steps import SUM_PRODUCT, Scope, Step

LEAST_SHARE = 1 / 64
"""Even the weakest potential gets this share of the entries. Less would save nothing beside the strong ones."""
MOST_HIDDEN = 200
"""Averaging one potential over more hidden variables than this would make long chains take quadratic time."""

IsDue = Callable[[int], bool]


def average_due(
    algebra: PlainPotentials, potentials: Sequence[PlainPotential], is_due: IsDue, checkpoint: Callable[[], None]
) -> list[PlainPotential]:
    """PlainPotentials without any variable that is due, whose sum is on average at least that of the given ones.

    Whatever descends from a due variable must be unknown, and due itself if it is in a potential. Large ones go first,
    so that the small ones that split off them can be added up before their own turn.
    """
    done: list[PlainPotential] = []
    waiting, strongest = list(potentials), max([potential.strength for potential in potentials], default=0) or 1
    while waiting:
        batch, waiting = add_nested(algebra, waiting), []
        for potential in batch:
            checkpoint()
            # A weak potential has little to lose, so the time is better spent on the others.
            share = min(1, max(LEAST_SHARE, (2 * potential.strength / strongest) ** 2))
            while due := [variable for variable in potential.scope if is_due(variable)]:
                variable = _next_variable(algebra, potential, due)
                if _has_room(algebra, potential.scope, variable, share):
                    potential = algebra.average(potential, variable)
                else:
                    potential, shift = algebra.split(potential, _variable_to_split(algebra, potential, variable, due))
                    waiting.append(shift)
            done.append(potential)
    return done


def add_nested(algebra: PlainPotentials, potentials: Sequence[PlainPotential]) -> list[PlainPotential]:
    """Adds each potential to one that has all its variables, unless it would lose more by that one's splits."""

    def may_join(potential: PlainPotential, host: PlainPotential) -> bool:
        is_weak = bool(potential.scope) and potential.strength <= algebra.style.nesting * host.strength
        return is_weak or potential.scope == host.scope

    ordered = [(each.scope, each) for each in sorted(potentials, key=lambda each: -each.step.size)]
    return [algebra.total(group) for group in nest(ordered, may_join)]


def _has_room(algebra: PlainPotentials, scope: Scope, variable: int, share: float) -> bool:
    family = algebra.network.axes[variable]
    cluster = scope.union(family)
    return len(cluster) == len(family) or algebra.fits(cluster, share)


def _next_variable(algebra: PlainPotentials, potential: PlainPotential, due: list[int]) -> int:
    """Of the variables with no descendant in the potential, the one that brings in the fewest others."""
    blocked, axes, scope = algebra.ancestors(due), algebra.network.axes, potential.scope
    free = [variable for variable in due if not blocked >> variable & 1]
    return min(free, key=lambda v: (algebra.build.size([u for u in axes[v] if u not in scope]), -v))


def _variable_to_split(algebra: PlainPotentials, potential: PlainPotential, variable: int, due: list[int]) -> int:
    """The variable to split off, to make room for another's parents: the one that costs least for what it frees."""
    axes, scope = algebra.network.axes, potential.scope
    children: dict[int, int] = {}
    for child in due:
        for parent in axes[child][:-1]:
            children[parent] = children.get(parent, 0) + 1

    def cost(candidate: int) -> tuple[float, int]:
        spared = (
            [1 / children[parent] for parent in axes[candidate][:-1] if parent not in scope] if candidate in due else []
        )
        return potential.influence[candidate] / (1 + algebra.style.relief * sum(spared)), candidate

    return min(scope.difference(axes[variable][:-1]), key=cost)


def condition_on_known(
    algebra: PlainPotentials, potential: PlainPotential, information: InformationState
) -> PlainPotential:
    """The potential averaged over as many unknown variables as fit, given the evidence and those that remain.

    No decision that is still to come may influence the potential. Whatever remains is as good as seen by a maximum.
    """
    network, build = algebra.network, algebra.build
    turns = _hidden_turns(algebra, potential.scope, information)
    probability: Step | None = None
    for variable, owners in turns:
        if owners == [variable] and (probability is None or variable not in probability.scope):
            potential = algebra.average(potential, variable)
            continue
        tables = [algebra.table(owner) for owner in owners]
        if len(tables) > 1:
            tables = [build.step(SUM_PRODUCT, tables)]
        step = build.step(SUM_PRODUCT, [potential.step, *tables], [variable])
        probability = build.step(SUM_PRODUCT, [probability, *tables] if probability else tables, [variable])
        influence, own = dict(potential.influence), potential.influence[variable]
        for owner in owners:
            shares = algebra.guide.influence(owner)
            for other in network.axes[owner]:
                if other in step.scope:
                    share = shares.get(variable, 1.0) * shares.get(other, 1.0)
                    influence[other] = math.hypot(influence.get(other, 0.0), own * share)
        potential = PlainPotential(step, {other: influence[other] for other in step.scope})
    return (
        PlainPotential(build.pair("divide", potential.step, probability), potential.influence)
        if probability
        else potential
    )


def _hidden_turns(algebra: PlainPotentials, scope: Scope, information: InformationState) -> list[tuple[int, list[int]]]:
    """Variables to sum out in turn, each with the tables that come in with it."""
    network = algebra.network
    turns: list[tuple[int, list[int]]] = []
    taken: set[int] = set()
    worth, first = 0, algebra.build.size(scope)
    while len(turns) < MOST_HIDDEN:
        unknown = [variable for variable in scope if not information.knows(variable)]
        if not unknown:
            return turns
        above, options = algebra.ancestors(unknown), []
        for variable in unknown:
            # A variable that tells nothing waits for its descendants, and so brings in no table but its own.
            if above >> variable & 1 and not information.is_non_barren(variable):
                continue
            children = [child for child in network.children[variable] if child not in taken]
            if any(not information.is_non_barren(c) and (c in scope or above >> c & 1) for c in children):
                continue
            owners = [] if variable in taken else [variable]
            owners += filter(information.is_non_barren, children)
            cluster = scope.union(*[network.axes[owner] for owner in owners])
            options.append((algebra.build.size(cluster), -variable, owners, cluster))
        _, negated, owners, cluster = min(options)
        if not algebra.fits(cluster):
            break
        turns.append((-negated, owners))
        taken.update(owners)
        scope = cluster - {-negated}
        if algebra.build.size(scope) <= first or algebra.is_modest(scope):
            worth = len(turns)
    algebra.is_exact = False
    return turns[:worth]
