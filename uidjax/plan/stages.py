"""Single paths through a diagram's decisions, which need no search of the S-DAG.

A *stage* is a run of decisions that all come after the earlier ones and before the later ones. It is *unordered* if
something can be seen part of the way through it, so that the order within it matters.
"""

from collections.abc import Iterable, Iterator

from uidjax.graph import bits
from uidjax.model.network import Network
from uidjax.model.partial_order import PartialOrder, split_into_stages
from uidjax.plan.sdag import Branch, Releases, SDag


def stages(network: Network) -> SDag:
    """A path with one branch for each stage. Only if none is unordered is it an order that a strategy can follow."""
    return _path(network, _stage_sets(network.precedence))


def fixed_order(network: Network) -> SDag:
    """An order that a strategy can follow: in an unordered stage, whatever shows something soonest goes first."""
    sets = []
    for branch in stages(network).forwards():
        left = branch.after ^ branch.before
        awaited = {network.precedence.waits[variable] & left for variable in seen_early(network.precedence, branch)}
        while awaited := {decisions & left for decisions in awaited} - {0}:
            sets.append(min(awaited, key=lambda decisions: (decisions.bit_count(), decisions)))
            left ^= sets[-1]
        sets += [left] if left else []
    return _path(network, sets)


def seen_early(precedence: PartialOrder, branch: Branch) -> list[int]:
    """The observations of a stage that can come before one of its decisions."""
    own = branch.after ^ branch.before
    return [variable for variable in branch.observations if precedence.waits[variable] & own != own]


def unordered_size(precedence: PartialOrder, path: SDag) -> int:
    """The number of decisions in the largest unordered stage, or 0."""
    return max([len(branch.decisions) for branch in path.forwards() if seen_early(precedence, branch)], default=0)


def _stage_sets(precedence: PartialOrder) -> Iterator[int]:
    seen = precedence.waits.keys() - precedence.decisions
    awaited = {precedence.waits[variable].bit_length() - 1 for variable in seen}
    for part in precedence.parts:
        quiet = 0
        for stage in split_into_stages(precedence, part):
            # Stages with nothing seen between them are one block of decisions.
            if awaited.isdisjoint(bits(stage)):
                quiet |= stage
            else:
                yield from [quiet | stage] if stage.bit_count() == 1 else filter(None, [quiet, stage])
                quiet = 0
        if quiet:
            yield quiet


def _path(network: Network, sets: Iterable[int]) -> SDag:
    releases, made, branches = Releases(network.precedence), 0, dict[int, list[Branch]]()
    for group in sets:
        decisions = tuple([network.precedence.decisions[bit] for bit in bits(group)])
        branches[made] = [releases.branch(made, made | group, decisions)]
        made |= group
    return SDag(network.names, releases.first, {made: [], **dict(reversed(branches.items()))})
