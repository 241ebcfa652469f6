"""Positions from Graphviz's `dot`. It gets numbered shapes of fixed sizes and no text, so nothing needs escaping."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.pictures.figures import LOCK, POINTS_PER_INCH

PAGE = np.array([760.0, 620.0])
NODE_GAP = 16.0
TREE_GAPS = 10.0, 22.0
LEAST_LAYER_GAP, MOST_LAYER_GAP = 30.0, 120.0
# An arc has a waypoint in each layer that it passes, and these decide how long `dot` takes.
MANY_WAYPOINTS, MOST_WAYPOINTS = 1_000, 10_000
FEW_ITERATIONS = {"nslimit": 2, "mclimit": 0.2}

Arc = tuple[int, int]
Outline = tuple[str, float, float]
"""A shape by its name in Graphviz, with its width and height."""


class Arrangement(NamedTuple):
    """Positions in points, with y growing downwards."""

    centres: np.ndarray
    curves: list[np.ndarray]
    """For each arc: a start, two control points and an end for each cubic piece, and last the tip of its arrowhead."""
    size: np.ndarray


def lay_out(outlines: Sequence[Outline], arcs: Sequence[Arc], turned: Collection[Arc] = ()) -> Arrangement:
    """Arcs run rightwards or downwards, whichever suits a page. Those in `turned` run against the flow."""
    flow = [(*arc[::-1], {"dir": "back"}) if arc in turned else (*arc, {"dir": "forward"}) for arc in arcs]
    # The first phase only assigns layers, and is quick however tangled the graph is.
    with _dot(outlines, flow, (NODE_GAP, LEAST_LAYER_GAP), phase=1) as (nodes, _):
        layers = [int(node.attr["rank"]) for node in nodes]
    waypoints = sum(abs(layers[head] - layers[tail]) - 1 for tail, head in arcs)
    if waypoints > MOST_WAYPOINTS:
        raise TooLargeError(
            f"The graph is too tangled to draw: its arcs pass {waypoints:,} layers in all, "
            f"and the limit is {MOST_WAYPOINTS:,}."
        )
    directions, effort = (["LR", "TB"], {}) if waypoints <= MANY_WAYPOINTS else (["TB"], FEW_ITERATIONS)
    # The more arcs lie between two layers, the more room they need to be told apart.
    gap = np.clip(8 * (len(arcs) + waypoints) / (max(layers) + 1), LEAST_LAYER_GAP, MOST_LAYER_GAP)

    def towards(direction: str) -> Arrangement:
        with _dot(outlines, flow, (NODE_GAP, gap), rankdir=direction, **effort) as (nodes, edges):
            centres, curves = _centres(nodes), [_curve(edge.attr["pos"]) for edge in edges]
        halves = np.array([outline[1:] for outline in outlines]) / 2
        return Arrangement(centres, curves, np.ptp(np.vstack([centres - halves, centres + halves, *curves]), axis=0))

    # Whichever must shrink less to fit, and rightwards if both fit.
    return min(map(towards, directions), key=lambda each: max(1, *each.size / PAGE))


def lay_out_tree(outlines: Sequence[Outline], arcs: Sequence[Arc]) -> np.ndarray:
    """The centres in a tree that grows rightwards, with each node's children from the top down in the arcs' order."""
    children = Counter(parent for parent, _ in arcs)
    # A heavy arc is kept straight, which suits an only child.
    flow = [(parent, child, {"weight": 4 if children[parent] == 1 else 1}) for parent, child in arcs]
    with _dot(outlines, flow, TREE_GAPS, rankdir="LR", ordering="out", splines="none") as (nodes, _):
        return _centres(nodes)


@contextmanager
def _dot(
    outlines: Sequence[Outline], flow: Sequence[tuple[int, int, dict]], gaps: tuple[float, float], **options: object
) -> Iterator[tuple[list[Any], list[Any]]]:
    """Graphviz's nodes and edges after a layout. They are freed when the block ends.

    `flow` has each edge's ends and attributes, and `gaps` are those within a layer and between layers.
    """
    from pygraphviz import AGraph

    with LOCK, closing(AGraph(directed=True)) as graph:
        graph.graph_attr.update(options, nodesep=gaps[0] / POINTS_PER_INCH, ranksep=gaps[1] / POINTS_PER_INCH)
        graph.node_attr.update(label="", fixedsize="true")
        graph.edge_attr.update(arrowsize=0.6)
        for number, (shape, width, height) in enumerate(outlines):
            graph.add_node(number, shape=shape, width=width / POINTS_PER_INCH, height=height / POINTS_PER_INCH)
        for tail, head, attributes in flow:
            graph.add_edge(tail, head, **attributes)
        graph.layout("dot")
        yield graph.nodes(), [graph.get_edge(tail, head) for tail, head, _ in flow]


def _centres(nodes: Sequence[Any]) -> np.ndarray:
    return _points([node.attr["pos"] for node in nodes])


def _curve(spline: str) -> np.ndarray:
    """Graphviz gives the tip first, marked "e" if it is at the end of the spline and "s" if it is at the start."""
    tip, *shaft = spline[2:].split()
    return _points([*(shaft if spline[0] == "e" else reversed(shaft)), tip])


def _points(pairs: Sequence[str]) -> np.ndarray:
    return np.array([pair.split(",") for pair in pairs], float) * (1, -1)
