import math

import networkx as nx
import pytest

import uidjax
from tests.diagrams import random_diagram
from uidjax import examples
from uidjax.plan import sdag


def waits_for(diagram):
    """For each node that is seen or made, the decisions before it: worked out afresh from the meaning."""
    graph = nx.DiGraph([(parent, node.name) for node in diagram for parent in node.parents])
    graph.add_nodes_from(node.name for node in diagram)
    decisions, waits = {node.name for node in diagram.decisions}, {}
    for node in diagram:
        readers = decisions & set(graph[node.name])
        if node.kind in ("decision", "observable"):
            waits[node.name] = nx.ancestors(graph, node.name) & decisions
        elif node.kind == "chance" and readers:
            part = nx.node_connected_component(graph.to_undirected(), node.name)
            waits[node.name] = (decisions & part) - readers.union(*(nx.descendants(graph, d) for d in readers))
    return waits


@pytest.mark.parametrize("seed", range(60))
def test_the_sdag_is_in_normal_form(seed):
    diagram = random_diagram(seed, observable=6, decisions=5)
    found, waits = uidjax.sdag_of(diagram), waits_for(diagram)
    graph = found.to_networkx()
    kinds, names = dict(graph.nodes(data="kind")), dict(graph.nodes(data="names"))

    assert all(kinds[tail] != kinds[head] for tail, head in graph.edges)
    for node in (node for node in graph if kinds[node] == "decision"):
        (child,) = graph[node]
        assert list(graph.pred[child]) == [node]
        assert all(set(names[node]) <= waits[seen] for seen in names[child])

    ends = [node for node in graph if not graph[node]]
    paths = list(nx.all_simple_paths(graph, "start", ends))
    assert len(paths) == found.path_count
    decisions = {node.name for node in diagram.decisions}
    for path in paths:
        events = [name for node in path for name in names[node]]
        assert sorted(events) == sorted(waits)
        assert all(waits[name] <= set(events[:position]) for position, name in enumerate(events))
        for position, name in enumerate(events):
            made = [event for event in events[:position] if event in decisions]
            # Nothing is seen later than it could be.
            assert name in decisions or not made or made[-1] in waits[name]


def test_paths_are_counted_and_not_enumerated():
    assert uidjax.sdag_of(examples.used_car()).path_count == 2
    assert uidjax.sdag_of(examples.maintenance(2000)).path_count == 1
    tests = uidjax.sdag_of(examples.n_tests(11))
    assert (tests.path_count, len(tests.branches)) == (math.factorial(11), 2**11 + 1)


def test_an_sdag_past_the_limit_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(sdag, "MOST_BRANCHES", 100)
    with pytest.raises(uidjax.TooLargeError, match="--order"):
        uidjax.sdag_of(examples.n_tests(8))
