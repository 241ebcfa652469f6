"""Saves the benchmarks' figures."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def save_figure(figure: Figure, path: Path) -> None:
    """Small SVG that changes only when the numbers do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "uidjax"}):
        figure.savefig(path, metadata={"Date": None})
