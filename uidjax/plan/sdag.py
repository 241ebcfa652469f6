"""The normal form S-DAG: every order of decisions and observations that an optimal strategy may need.

It follows sections 4 and 5 of the UID paper: Ahlmann-Ohlsen, Jensen, Nielsen, Pedersen and Vomlelová, "A comparison of
two approaches for solving unconstrained influence diagrams" (2009).
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from uidjax.display import Drawable
from uidjax.errors import TooLargeError
from uidjax.model.diagram import Diagram
from uidjax.model.groups import Group
from uidjax.model.partial_order import PartialOrder, partial_order_of, union
from uidjax.model.revelation import with_views

if TYPE_CHECKING:
    import networkx as nx

MOST_BRANCHES = 250_000


class Branch(NamedTuple):
    """One of the paper's decision nodes together with its only child, the observations that it releases.

    It leads from one junction to another. A junction is the set of decisions made so far, as in `PartialOrder`.
    """

    before: int
    after: int
    decisions: tuple[int, ...]
    observations: tuple[int, ...]
    group: Group | None = None
    """If the decisions are optional actions that are solved as one table, with observations between them."""


@dataclass(frozen=True, eq=False)
class SDag(Drawable):
    """The S-DAG of a diagram. Parts that no arc connects follow one another.

    >>> from uidjax.examples import n_tests
    >>> sdag_of(n_tests(8)).path_count
    40320
    """

    names: Sequence[str] = field(repr=False)
    first_observations: tuple[int, ...]
    """What is seen before any decision."""
    branches: dict[int, list[Branch]] = field(repr=False)
    """The branches that leave each junction. Later junctions come first, so the end is first and the start last."""

    @cached_property
    def path_count(self) -> int:
        paths: dict[int, int] = {}
        for junction, branches in self.branches.items():
            paths[junction] = sum(paths[branch.after] * _orders(branch.group) for branch in branches) or 1
        return paths[0]

    @cached_property
    def is_path(self) -> bool:
        return all(len(branches) <= 1 for branches in self.branches.values())

    @cached_property
    def groups(self) -> list[Group]:
        return [branch.group for branch in self.forwards() if branch.group]

    def forwards(self) -> list[Branch]:
        """Every branch, from the start onwards."""
        return [branch for branches in reversed(self.branches.values()) for branch in branches]

    def to_networkx(self) -> "nx.DiGraph":
        """The graph as the paper draws it. Each node has a `kind`, decision or observation, and its `names`."""
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_node("start", kind="observation", names=self._named(self.first_observations))
        for branch in self.forwards():
            graph.add_node(("decide", branch), kind="decision", names=self._named(branch.decisions))
            graph.add_node(("see", branch), kind="observation", names=self._named(branch.observations))
            graph.add_edge(("decide", branch), ("see", branch))
            graph.add_edges_from((("see", branch), ("decide", later)) for later in self.branches[branch.after])
        graph.add_edges_from(("start", ("decide", branch)) for branch in self.branches[0])
        return graph

    def _named(self, variables: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.names[variable] for variable in variables)


def _orders(group: Group | None) -> int:
    """The ways to interleave a group's components."""
    counts = [len(component.decisions) for component in group.components] if group else []
    return math.factorial(sum(counts)) // math.prod(map(math.factorial, counts))


class Releases:
    """What is seen when, along any order of the decisions."""

    def __init__(self, precedence: PartialOrder) -> None:
        self._waits = waits = precedence.waits
        seen = sorted(waits.keys() - precedence.decisions)
        self.first = tuple([variable for variable in seen if not waits[variable]])
        self.waiting_for: dict[int, list[int]] = {decision: [] for decision in precedence.decisions}
        """For each decision, the variables for which it can be the last one that they wait for."""
        for variable in seen:
            for bit in precedence.latest(waits[variable]):
                self.waiting_for[precedence.decisions[bit]].append(variable)

    def after(self, decision: int, made: int) -> frozenset[int]:
        """What is seen only after a decision, if it is the last of those made."""
        return frozenset([variable for variable in self.waiting_for[decision] if self._waits[variable] | made == made])

    def branch(self, before: int, after: int, decisions: tuple[int, ...], group: Group | None = None) -> Branch:
        seen = frozenset().union(*[self.after(decision, after) for decision in decisions])
        return Branch(before, after, decisions, tuple(sorted(seen)), group)


def sdag_of(diagram: Diagram) -> SDag:
    """The diagram's normal form S-DAG. A revealed node stands wherever it may be seen."""
    diagram, views = with_views(diagram)
    return build_sdag([views.get(node.name, node.name) for node in diagram.sorted_nodes], partial_order_of(diagram))


def build_sdag(names: Sequence[str], precedence: PartialOrder, groups: Iterable[Group] = ()) -> SDag:
    """Builds the S-DAG from the end backwards, so that branches with the same past meet in one junction.

    Each of the `groups` is left as a single branch.
    """
    search = _LastDecisions(precedence)
    folded = {g.after: [search.releases.branch(g.before, g.after, g.decisions, g)] for g in groups}
    earlier = (1 << len(precedence.decisions)) - 1
    branches: dict[int, list[Branch]] = {earlier: []}
    total = 0
    for part in reversed([part for part in precedence.parts if part]):
        earlier ^= part
        # Junctions by how many of the part's decisions are made, so that each is complete before it is used.
        levels: list[dict[int, list[Branch]]] = [{} for _ in range(part.bit_count())]
        for junctions in [[earlier | part], *reversed(levels[1:])]:
            for after in junctions:
                for branch in (folded and folded.get(after)) or search.branches_into(after, earlier):
                    levels[(branch.before & part).bit_count()].setdefault(branch.before, []).append(branch)
                    total += 1
                if total > MOST_BRANCHES:
                    raise TooLargeError(
                        f"The S-DAG has more than {MOST_BRANCHES:,} branches: too many decisions can come in any "
                        "order. Order some of them with arcs or with --order."
                    )
        for level in reversed(levels):
            branches.update({junction: sorted(out, key=attrgetter("decisions")) for junction, out in level.items()})
    return SDag(names, search.releases.first, branches)


class _LastDecisions:
    """Finds which decisions can be the last ones before a junction."""

    def __init__(self, precedence: PartialOrder) -> None:
        self.precedence = precedence
        self.releases = Releases(precedence)
        self._releases: dict[int, dict[int, frozenset[int]]] = {0: {}}

    def branches_into(self, after: int, earlier_parts: int) -> Iterator[Branch]:
        precedence, made = self.precedence, after ^ earlier_parts if earlier_parts else after
        bit_by_release = {released: bit for bit, released in self._by_last(made).items()}
        for released, bit in bit_by_release.items():
            # A decision that releases more than another never needs to be the later one (Proposition 4.3).
            if any(map(released.__gt__, bit_by_release)):
                continue
            rest, bits, idle = made, [], [bit]
            while idle:
                bits += idle
                rest ^= sum([1 << bit for bit in idle])
                idle = [bit for bit, others in self._by_last(rest).items() if not others]
            before = union(rest, earlier_parts)
            yield Branch(
                before, after, tuple([precedence.decisions[bit] for bit in sorted(bits)]), tuple(sorted(released))
            )

    def _by_last(self, made: int) -> dict[int, frozenset[int]]:
        """For each decision that could be the last of those made, what would be seen only after it."""
        if made not in self._releases:
            decisions, latest = self.precedence.decisions, self.precedence.latest(made)
            self._releases[made] = {bit: self.releases.after(decisions[bit], made) for bit in latest}
        return self._releases[made]
