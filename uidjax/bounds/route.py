"""Single paths through a diagram's decisions, which need no search of the S-DAG.

A *stretch* is a run of decisions that all come after the earlier ones and before the later ones. It is *loose* if
something can be seen part of the way through it, so that the order within it matters.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import and_

from uidjax.model.network import Network
from uidjax.model.timing import Timing
from uidjax.plan.sdag import Branch, SDag


def stretches(network: Network) -> SDag:
    """A path with one branch for each stretch. Only if none is loose is it an order that a strategy can follow."""
    return _path(network, _stretch_sets(network.timing))


def fixed_order(network: Network) -> SDag:
    """An order that a strategy can follow: in a loose stretch, whatever shows something soonest goes first."""
    sets = []
    for branch in branches_of(stretches(network)):
        left = branch.after ^ branch.before
        awaited = {network.timing.waits[variable] & left for variable in seen_early(network.timing, branch)}
        while awaited := {decisions & left for decisions in awaited} - {0}:
            sets.append(min(awaited, key=lambda decisions: (decisions.bit_count(), decisions)))
            left ^= sets[-1]
        sets += [left] if left else []
    return _path(network, sets)


def branches_of(path: SDag) -> list[Branch]:
    """The branches of a single path, first to last."""
    return [branches[0] for branches in reversed(path.branches.values()) if branches]


def seen_early(timing: Timing, branch: Branch) -> list[int]:
    """The observations of a stretch that can come before one of its decisions."""
    own = branch.after ^ branch.before
    return [variable for variable in branch.observations if timing.waits[variable] & own != own]


def looseness(timing: Timing, path: SDag) -> int:
    """The number of decisions in the largest loose stretch, or 0."""
    return max([len(branch.decisions) for branch in branches_of(path) if seen_early(timing, branch)], default=0)


def _stretch_sets(timing: Timing) -> Iterator[int]:
    seen = timing.waits.keys() - timing.decisions
    awaited = {timing.waits[variable].bit_length() - 1 for variable in seen}
    for part in timing.parts:
        bits = list(_bits(part))
        before_all = list(accumulate([timing.waits[timing.decisions[bit]] for bit in reversed(bits)], and_))[::-1]
        made = stretch = quiet = 0
        is_quiet = True
        for bit, later in zip(bits, [*before_all[1:], part]):
            made, stretch, is_quiet = made | 1 << bit, stretch | 1 << bit, is_quiet and bit not in awaited
            if later & made != made:
                continue
            # Stretches with nothing seen between them are one block of decisions.
            if is_quiet:
                quiet |= stretch
            else:
                yield from [quiet | stretch] if stretch.bit_count() == 1 else filter(None, [quiet, stretch])
                quiet = 0
            stretch, is_quiet = 0, True
        if quiet:
            yield quiet


def _path(network: Network, sets: Iterable[int]) -> SDag:
    timing = network.timing
    groups: Sequence[int] = list(sets)
    position = {bit: index for index, group in enumerate(groups) for bit in _bits(group)}
    released: list[list[int]] = [[] for _ in range(len(groups) + 1)]
    for variable in sorted(timing.waits.keys() - timing.decisions):
        last = max([position[bit] for bit in timing.latest(timing.waits[variable])], default=-1)
        released[last + 1].append(variable)
    branches: dict[int, list[Branch]] = {}
    made = 0
    for group, seen in zip(groups, released[1:]):
        decisions = tuple([timing.decisions[bit] for bit in _bits(group)])
        branches[made] = [Branch(made, made | group, decisions, tuple(seen))]
        made |= group
    return SDag(network.names, tuple(released[0]), {made: [], **dict(reversed(branches.items()))})


def _bits(decisions: int) -> Iterator[int]:
    while decisions:
        lowest = decisions & -decisions
        yield lowest.bit_length() - 1
        decisions ^= lowest
