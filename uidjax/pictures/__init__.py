"""Drawings of diagrams and strategies, and plots of analyses."""

from uidjax.pictures.drawing import draw, drawing_of
from uidjax.pictures.figures import save_figure
from uidjax.pictures.plots import plot

__all__ = ["draw", "drawing_of", "plot", "save_figure"]
