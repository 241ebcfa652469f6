"""Where a table of states meets the backward pass: its axes as variables, and the value of stopping in each state."""

from collections.abc import Sequence
from dataclasses import replace

from uidjax.model.groups import Group
from uidjax.model.network import Network
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import LARGEST_FRONTIER, NOTHING, Potentials, UtilityPotential, joint_weighting
from uidjax.plan.state_table import StateTable
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Scope


def with_state_axes(network: Network) -> tuple[Network, Sequence[int], dict[Group, StateTable]]:
    """The network with a variable for each chunk, which is known after its group. Also the sizes that a plan needs."""
    if not network.groups:
        return network, network.sizes, {}
    sizes, whole = list(network.sizes), dict[Group, range]()
    for group, chunks in network.groups.items():
        whole[group] = range(len(sizes), len(sizes) + len(chunks))
        sizes += [len(chunk.ends) for chunk in chunks]
    stands_for = {axis: group.after ^ group.before for group, axes in whole.items() for axis in axes}
    inside = {variable for group in whole for variable in group.results}
    extended = replace(
        network,
        names=(*network.names, *["state"] * len(stands_for)),
        sizes=tuple(sizes),
        axes=(*network.axes, *[()] * len(stands_for)),
        precedence=replace(network.precedence, waits={**network.precedence.waits, **stands_for}),
        reveals={result: test for result, test in network.reveals.items() if result not in inside},
        stands_for=stands_for,
    )
    return extended, sizes, {group: StateTable(group, network.groups[group], whole[group], sizes) for group in whole}


def value_of_stopping(
    algebra: Potentials, potentials: Sequence[UtilityPotential], table: StateTable
) -> UtilityPotential:
    """The potentials' sum in each state, weighted by the probability of all that the group's actions have shown."""
    group, fold = table.group, algebra.contractor.fold
    information = at_stopping(algebra.network, group)
    expected = algebra.expectations(added_by_chunk(algebra, potentials, table), information)
    parents = {parent for result in group.results for parent in algebra.network.axes[result]}
    owners, _ = information.requisite([parent for parent in parents if not information.knows(parent)], NOTHING)
    weighting = joint_weighting(expected) | owners
    steps = algebra.weigh_alike(expected or [UtilityPotential(algebra.build.constant(0.0))], weighting, information)
    # A result with no hidden parent is in no weighting yet.
    others = [algebra.table(result) for result in group.results if result not in weighting]
    return UtilityPotential(fold(SUM_PRODUCT, [fold(MAX_SUM, steps), *others]), weighting)


def at_stopping(network: Network, group: Group) -> InformationState:
    """What waits for all of a group's decisions is seen only after it has stopped."""
    waits, members = network.precedence.waits, group.after ^ group.before
    last = [v for v in network.random if v in waits and waits[v] & members == members and not waits[v] & ~group.after]
    if last:
        network = replace(
            network, precedence=replace(network.precedence, waits={v: waits[v] for v in waits.keys() - last})
        )
    return InformationState(network, group.after)


def added_by_chunk(
    algebra: Potentials, potentials: Sequence[UtilityPotential], table: StateTable
) -> list[UtilityPotential]:
    """Each expectation passes over the whole table, so the small rewards of one chunk share theirs."""
    kept, sums = [], dict[Scope, UtilityPotential]()
    for each in potentials:
        axes = each.step.scope.intersection(table.whole)
        if each.weighting or len(axes) != 1:
            kept.append(each)
        elif axes in sums and algebra.build.size(sums[axes].step.scope | each.step.scope) <= 4 * LARGEST_FRONTIER:
            sums[axes] = UtilityPotential(algebra.build.step(MAX_SUM, [sums[axes].step, each.step]))
        else:
            kept += [sums[axes]] if axes in sums else []
            sums[axes] = each
    return [*kept, *sums.values()]
