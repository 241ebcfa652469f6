"""One way in to every drawing."""

import os
from typing import Any

from matplotlib.figure import Figure

from uidjax.errors import ModelError
from uidjax.model import Diagram
from uidjax.pictures.figures import picture_extension, save_figure, svg_of
from uidjax.pictures.graphs import diagram_figure, mcdag_figure, sdag_figure
from uidjax.pictures.tree import tree_figure
from uidjax.plan.sdag import SDag
from uidjax.strategy import Strategy
from uidjax.strategy.advice import Adviser

MOST_LINES = 150
"""A tree that prints in this many lines keeps to the limit on nodes."""


def draw(thing: Any, path: str | os.PathLike[str] | None = None, *, depth: int | None = None) -> str:
    """SVG text for a diagram, an S-DAG, an MCDAG or a strategy. With `path`, it is also saved as .svg, .png or .pdf.

    More than 300 nodes or 1,000 arcs raise `TooLargeError`. A strategy is cut after `depth` actions, or by default
    where it would be too large.

    >>> from uidjax.examples import used_car
    >>> ">Profit</text>" in draw(used_car())
    True
    """
    if path is not None:
        picture_extension(path)
    figure = drawing_of(thing, depth)
    if path is not None:
        save_figure(figure, path)
    return svg_of(figure)


def drawing_of(thing: Any, depth: int | None = None) -> Figure:
    """What `draw` draws, as a Matplotlib figure."""
    if depth is not None and not isinstance(thing, Strategy):
        raise ModelError("Only a strategy can be cut at a depth.")
    if isinstance(thing, Diagram):
        return diagram_figure(thing)
    if isinstance(thing, SDag):
        return sdag_figure(thing)
    if isinstance(thing, Strategy):
        return tree_figure(Adviser(thing, MOST_LINES).tree_within(MOST_LINES) if depth is None else thing.advice(depth))
    from uidjax.bounds.mcdag import McDag

    if isinstance(thing, McDag):
        return mcdag_figure(thing)
    raise ModelError(
        f"Cannot draw a {type(thing).__name__}. Give a diagram, an S-DAG, an MCDAG or a solution's strategy, "
        "or use uidjax.pictures.plot for the result of an analysis."
    )
