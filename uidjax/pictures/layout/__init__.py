"""Layered drawing of acyclic graphs, in the four stages of Sugiyama's method. It knows only sizes and arcs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uidjax.pictures.layout.ordering import untangled
from uidjax.pictures.layout.placing import placed
from uidjax.pictures.layout.ranking import Arc, layered
from uidjax.pictures.layout.routing import Outlines, routes

__all__ = ["Arc", "Layout", "lay_out"]

PAGE = np.array([760.0, 620.0])
# Arcs against the flow are harder to read, so they must remove at least this share of the crossings.
WORTH_TURNING = 0.5


class Layout(NamedTuple):
    """Positions in points, with y growing downwards."""

    centres: np.ndarray
    curves: list[np.ndarray]
    """For each arc, from outline to outline: a start, and then a control point and an end for each quadratic piece."""


def lay_out(sizes: np.ndarray, norms: Sequence[float], arcs: Sequence[Arc], turnable: Sequence[Arc] = ()) -> Layout:
    """Places nodes so that arcs run rightwards or downwards, whichever suits a page, and never through a node.

    Args:
        sizes: The width and height of each node.
        norms: The norm whose unit ball is each node's outline: 1 for a diamond, 2 an ellipse, infinity a box.
        turnable: Arcs on no undirected cycle, which may run against the flow if that untangles the drawing.
    """
    if not len(sizes):
        return Layout(np.zeros((0, 2)), [])
    layers, crossings = untangled(layered(len(sizes), arcs))
    if crossings and turnable:
        turned = [(head, tail) if (tail, head) in turnable else (tail, head) for tail, head in arcs]
        other, fewer = untangled(layered(len(sizes), turned))
        layers = other if fewer <= (1 - WORTH_TURNING) * crossings else layers

    rightwards, downwards = placed(layers, sizes), placed(layers, sizes[:, ::-1]).transposed()
    # Whichever must shrink less to fit, and rightwards if both fit.
    best = min(rightwards, downwards, key=lambda placement: max(1, *placement.extent / PAGE))
    curves = routes(best.lanes, layers.chains, Outlines(best.centres, sizes / 2, np.array(norms)))
    is_forwards = [chain[0] == tail for chain, (tail, _) in zip(layers.chains, arcs)]
    return Layout(best.centres, [curve if forwards else curve[::-1] for curve, forwards in zip(curves, is_forwards)])
