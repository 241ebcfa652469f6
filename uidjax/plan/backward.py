"""The backward pass over an S-DAG, which exact solving, smoothing, policy evaluation and relaxation all share.

It carries a list of utility potentials from the last decisions to the first. What a potential is, and how to take
its expectation and its maximum, is up to an algebra.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Protocol, TypeVar

from uidjax.model.network import Network
from uidjax.plan.information import InformationState
from uidjax.plan.sdag import Branch, SDag
from uidjax.plan.steps import Step


class HasStep(Hashable, Protocol):
    @property
    def step(self) -> Step: ...


Potential = TypeVar("Potential", bound=HasStep)


class Algebra(Protocol[Potential]):
    def reward(self, node: int) -> Potential:
        """The potential of one utility, cost or constraint."""

    def expect(self, potentials: list[Potential], branch: Branch, information: InformationState) -> list[Potential]:
        """Averages out what is not known before a branch, from the potentials that its decisions influence."""

    def maximise(self, potentials: list[Potential], branch: Branch, information: InformationState) -> list[Potential]:
        """Eliminates the branch's decisions from what `expect` gave."""

    def merge(self, branches: list[list[Potential]], information: InformationState) -> list[Potential]:
        """The best of the branches that leave a junction, each given by the potentials in which it differs."""

    def carry(self, potentials: list[Potential], information: InformationState) -> list[Potential]:
        """What to take on to earlier junctions, of the potentials that give the value at this one."""


def backward_pass(network: Network, sdag: SDag, algebra: Algebra[Potential], needs: Sequence[int]) -> list[Potential]:
    """The potentials that are left at the start, with the rewards that wait for no decision.

    A reward joins at the last of the decisions that its variables `needs`, so earlier stages never look at it.
    Under a risk tolerance all potentials interact, and each branch touches them all.
    """
    sources = (*network.rewards, *network.constraints)
    joining, causes, is_path = network.file_by_last_decision(sources, needs), network.causes, sdag.is_path
    futures: dict[int, list[Potential]] = {}
    for junction, branches in sdag.branches.items():
        information, values = InformationState(network, junction), []
        for branch in branches:
            after, own = branch.after, branch.after ^ branch.before
            fresh = {r: None for d in branch.decisions for needed, r in joining.get(d, ()) if needed | after == after}
            touched, untouched = [], []
            for potential in (*(futures.pop(after) if is_path else futures[after]), *map(algebra.reward, fresh)):
                for variable in potential.step.scope:
                    if causes[variable] & own or network.risk_tolerance:
                        touched.append(potential)
                        break
                else:
                    untouched.append(potential)
            q_values = algebra.expect(touched, branch, information)
            values.append(untouched + algebra.maximise(q_values, branch, information))
        if len(values) > 1:
            common, differing = _split_off_common(values)
            values = [common + (algebra.merge(differing, information) if any(differing) else [])]
        futures[junction] = algebra.carry(values[0], information) if values else []
    return [*futures[0], *[algebra.reward(reward) for _, reward in joining.get(None, ())]]


def _split_off_common(lists: list[list[Potential]]) -> tuple[list[Potential], list[list[Potential]]]:
    """What all the lists share, repeats included, and the rest of each."""
    shared = Counter(lists[0])
    for potentials in lists[1:]:
        if shared:
            shared &= Counter(potentials)
    if not shared:
        return [], lists
    return list(shared.elements()), [list((Counter(potentials) - shared).elements()) for potentials in lists]
