"""Greedy elimination orders and their induced widths, for one cluster or for a strong junction tree."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from uidjax.graph import bits, greedy_order
from uidjax.model.network import Network
from uidjax.plan.sdag import SDag

Graph = dict[int, int]
"""For each variable, a bit mask of itself and its neighbours."""

MOST_FOR_MIN_FILL = 40
"""Variables with more neighbours than this go last, by their number: counting new edges would take too long."""


class Ordering(NamedTuple):
    """An order of elimination, and for each variable a bit mask of its bucket's cluster."""

    variables: list[int]
    clusters: list[int]

    @property
    def width(self) -> int:
        return max([cluster.bit_count() - 1 for cluster in self.clusters], default=0)


def ordering_of(scopes: Iterable[Collection[int]], variables: Iterable[int]) -> Ordering:
    """A narrow order in which to eliminate these variables from tables with these scopes.

    >>> ordering_of([(0, 1), (0, 2), (0, 3)], [0, 1, 2, 3]).width
    1
    """
    return _eliminate(_graph_of(scopes), variables)


def junction_tree_width(network: Network, sdag: SDag) -> int:
    """The induced width when all tables share one graph and time constrains the order, on the widest S-DAG path."""
    graph = _graph_of(network.axes[node] for node in (*network.random, *network.rewards))
    width = _eliminate(graph, graph.keys() - network.precedence.waits.keys()).width
    readers = Counter(branch.after for branches in sdag.branches.values() for branch in branches)
    # What is left of a graph depends on which variables are gone and not on their order, so paths need no listing.
    graphs: dict[int, Graph] = {}
    for junction, branches in sdag.branches.items():
        for after, decisions, observations in ((b.after, b.decisions, b.observations) for b in branches):
            readers[after] -= 1
            graph = graphs[after].copy() if readers[after] else graphs.pop(after)
            width = max(width, _eliminate(graph, observations).width, _eliminate(graph, decisions).width)
        graphs[junction] = graph
    return max(width, _eliminate(graph, sdag.first_observations).width)


def _graph_of(scopes: Iterable[Collection[int]]) -> Graph:
    graph: Graph = {}
    for scope in scopes:
        mask = sum([1 << variable for variable in scope])
        for variable in scope:
            graph[variable] = graph.get(variable, 0) | mask
    return graph


def _eliminate(graph: Graph, variables: Iterable[int]) -> Ordering:
    """Removes the variables from the graph, each time the one that adds the fewest edges."""
    left = {variable for variable in variables if variable in graph}

    def score(variable: int) -> tuple[int, int]:
        cluster, fill = graph[variable], MOST_FOR_MIN_FILL**2
        if len(left) > 1 and cluster.bit_count() <= MOST_FOR_MIN_FILL:
            fill = sum([(cluster & ~graph[other]).bit_count() for other in bits(cluster)])
        return fill, cluster.bit_count()

    ordering, stale = Ordering([], []), set[int]()
    for chosen in greedy_order(left, score, stale):
        left.remove(chosen)
        cluster = graph.pop(chosen)
        ordering.variables.append(chosen)
        ordering.clusters.append(cluster)
        stale.update(bits(cluster ^ 1 << chosen))
        for other in stale:
            graph[other] = (graph[other] | cluster) ^ 1 << chosen
    return ordering
