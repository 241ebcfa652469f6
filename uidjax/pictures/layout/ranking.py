"""The first stage: a layer for each node, such that the arcs are as short as they can be."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import networkx as nx

from uidjax.errors import TooLargeError

MOST_WAYPOINTS = 10_000

Arc = tuple[int, int]


@dataclass(frozen=True)
class Layers:
    """Vertices in rows. The nodes keep their numbers, and an arc has a further vertex in each row that it passes."""

    rows: list[list[int]]
    chains: list[list[int]]
    """The vertices along each arc."""

    @cached_property
    def earlier(self) -> list[list[int]]:
        """Each vertex's neighbours in the row before its own."""
        return self._neighbours([chain[::-1] for chain in self.chains])

    @cached_property
    def later(self) -> list[list[int]]:
        return self._neighbours(self.chains)

    def _neighbours(self, chains: list[list[int]]) -> list[list[int]]:
        neighbours: list[list[int]] = [[] for row in self.rows for _ in row]
        for chain in chains:
            for vertex, following in pairwise(chain):
                neighbours[vertex].append(following)
        return neighbours


def layered(count: int, arcs: Sequence[Arc]) -> Layers:
    """
    >>> layered(3, [(0, 1), (1, 2), (0, 2)])
    Layers(rows=[[0], [1, 3], [2]], chains=[[0, 1], [1, 2], [0, 3, 2]])
    """
    ranks = _ranks(count, arcs)
    if (waypoints := sum(ranks[head] - ranks[tail] - 1 for tail, head in arcs)) > MOST_WAYPOINTS:
        raise TooLargeError(
            f"The graph is too tangled to draw: its arcs pass {waypoints:,} layers in all, "
            f"and the limit is {MOST_WAYPOINTS:,}."
        )
    chains = []
    for tail, head in arcs:
        passed = range(ranks[tail] + 1, ranks[head])
        chains.append([tail, *range(len(ranks), len(ranks) + len(passed)), head])
        ranks += passed
    rows: list[list[int]] = [[] for _ in range(max(ranks) + 1)]
    for vertex, rank in enumerate(ranks):
        rows[rank].append(vertex)
    return Layers(rows, chains)


def _ranks(count: int, arcs: Sequence[Arc]) -> list[int]:
    """Shortest arcs are the dual of a cheapest flow: some best ranking gives length 1 to each arc that carries any."""
    graph = nx.empty_graph(count, nx.DiGraph)
    graph.add_edges_from(arcs, weight=-1)
    for node in graph:
        graph.nodes[node]["demand"] = graph.in_degree(node) - graph.out_degree(node)
    flow = nx.min_cost_flow(graph)
    graph.add_edges_from([(head, tail) for tail, head in arcs if flow[tail][head]], weight=1)
    graph.add_edges_from([("top", node) for node in range(count)], weight=0)
    distances = nx.single_source_bellman_ford_path_length(graph, "top")
    return [-distances[node] for node in range(count)]
