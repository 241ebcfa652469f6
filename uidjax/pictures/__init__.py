"""Drawings of diagrams and strategies, and plots of analyses."""

from uidjax.pictures.figures import save_figure

__all__ = ["save_figure"]
