import json

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

from tests import reference
from tests.diagrams import random_diagram
from uidjax import examples
from uidjax.bounds.mcdag import junction_tree_width, mcdag_of
from uidjax.cli.plan import plan
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model import Diagram, chance, decision, utility
from uidjax.model.network import network_of, tables_of
from uidjax.plan.sdag import sdag_of

TWO = ["a", "b"]


def poster_example():
    rng = np.random.default_rng(0)
    return Diagram(
        [
            decision("D0", TWO),
            chance("C3", TWO, [0.3, 0.7]),
            chance("C1", TWO, [[0.9, 0.1], [0.2, 0.8]], parents=["C3"]),
            decision("D2", TWO, parents=["D0", "C1"]),
            decision("D4", TWO, parents=["D2"]),
            utility("u1", rng.random(2), parents=["D0"]),
            utility("u2", rng.random((2, 2, 2)), parents=["D0", "C1", "D4"]),
            utility("u3", rng.random((2, 2)), parents=["D2", "C3"]),
            utility("u4", rng.random((2, 2)), parents=["D2", "D4"]),
        ]
    )


def formula(graph, node):
    parts = sorted(formula(graph, part) for part in graph.successors(node))
    label = graph.nodes[node]["label"]
    return f"{label}[{'; '.join(parts)}]" if parts else label


def test_the_posters_example_has_the_posters_clusters():
    graph = mcdag_of(poster_example()).to_networkx()
    (root,) = (node for node in graph if not graph.in_degree(node))

    lambda8 = "sum over C3[P(C1 | C3); P(C3)]"
    lambda7 = "sum over C3[P(C1 | C3); P(C3); u3(D2, C3)]"
    lambda4 = f"max over D2, D4[product[{lambda8}; u2(D0, C1, D4)]; product[{lambda8}; u4(D2, D4)]; {lambda7}]"
    assert formula(graph, root) == f"max over D0[sum over C1[{lambda4}]; u1(D0)]"
    (shared,) = (node for node in graph if formula(graph, node) == lambda8)
    assert [graph.nodes[reader]["kind"] for reader in graph.predecessors(shared)] == ["combine", "combine"]


def value_by_definition(diagram):
    """Evaluates every cluster on whole arrays, with one axis for each variable of the diagram."""
    mcdag, values = mcdag_of(diagram), {}
    tables, sizes = with_shortcuts(network_of(diagram), tables_of(diagram))[1], mcdag.network.sizes
    operations = {"add": np.add, "multiply": np.multiply, "maximum": np.maximum}
    for cluster in mcdag.clusters:
        if cluster.kind == "table":
            key, axes = cluster.source
            table = tables[key].reshape([sizes[v] for v in axes]).transpose(np.argsort(axes).astype(int))
            value = table.reshape([size if v in axes else 1 for v, size in enumerate(sizes)])
        else:
            value = operations[cluster.op.combine].reduce(np.broadcast_arrays(*map(values.get, cluster.parts)))
            value = operations[cluster.op.eliminate].reduce(value, tuple(cluster.eliminated), keepdims=True)
        values[cluster] = value
    return value.item()


@pytest.mark.parametrize("seed", range(60))
def test_the_clusters_define_the_meu(seed):
    diagram = random_diagram(seed, ordered=seed % 3 == 0)
    assert value_by_definition(diagram) == pytest.approx(reference.meu(diagram), rel=1e-9, abs=1e-9)


def test_neighbouring_maxima_merge_across_an_observation_that_they_ignore():
    nodes = [
        decision("A", TWO),
        chance("X", TWO, [[0.5, 0.5], [0.1, 0.9]], parents=["A"]),
        decision("B", TWO, parents=["X"]),
        utility("U", [[1, 2], [4, 3]], parents=["A", "B"]),
    ]
    mcdag = mcdag_of(Diagram(nodes))
    assert [mcdag.label(cluster) for cluster in mcdag.clusters] == ["U(A, B)", "max over A, B"]


def test_a_junction_is_one_more_max_and_shares_its_sub_problems():
    graph = mcdag_of(examples.n_tests(6)).to_networkx()
    junctions = [data for _, data in graph.nodes(data=True) if data["label"] == "best branch"]
    assert nx.is_directed_acyclic_graph(graph)
    assert [data["kind"] for data in junctions] == ["max"] * (2**6 - 6 - 1)


def test_the_mcdag_is_narrow_where_the_junction_tree_ties_all_decisions_to_one_hidden_cause():
    nodes = [chance("H", TWO, [0.4, 0.6])]
    for i in range(8):
        nodes.append(decision(f"D{i}", TWO, parents=[f"D{i - 1}"] if i else []))
        nodes.append(utility(f"U{i}", [[i, 0], [0, 3]], parents=["H", f"D{i}"]))
    diagram = Diagram(nodes)
    assert (mcdag_of(diagram).width, junction_tree_width(network_of(diagram), sdag_of(diagram))) == (1, 8)


def test_plan_reports_both_widths():
    diagram = examples.used_car()
    own, tree = mcdag_of(diagram).width, junction_tree_width(network_of(diagram), sdag_of(diagram))
    answer = json.loads(CliRunner().invoke(plan, ["used-car", "--json"]).output)

    assert (answer["mcdag_width"], answer["junction_tree_width"]) == (own, tree)
    assert f"{own} (MCDAG), {tree} (strong junction tree)" in CliRunner().invoke(plan, ["used-car"]).output
