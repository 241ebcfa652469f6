"""Horizontal bar charts, in which every bar has its name and its number beside it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from uidjax.analysis.text import rounded
from uidjax.pictures.canvas import notice
from uidjax.pictures.figures import BLUE, FONT_SIZE, INK, MUTED, PLOT_INCHES, Picture
from uidjax.pictures.labels import width_of, wrapped

MOST_ROWS = 40
NAME_WIDTH = 36
LINE_INCHES, FRAME_INCHES = 0.16, 0.95
# A row's height and its bar's, in lines of text.
SPACING, THICKNESS = 0.7, 1.15


class Row(NamedTuple):
    """A bar, or without a value the heading of the bars below it."""

    name: str
    value: float | None = None
    colour: str = BLUE
    text: str | None = None
    """What to write in place of the value."""


def grouped(groups: Mapping[str, Sequence[Row]]) -> list[Row]:
    """Each group below its heading, unless that is empty."""
    return [row for heading, rows in groups.items() for row in [*([Row(heading)] if heading else []), *rows]]


def bar_figure(rows: Sequence[Row], title: str, measure: str, if_empty: str = "") -> Figure:
    if not rows:
        return notice(if_empty)
    figure = Picture(figsize=(PLOT_INCHES, inches_for(rows)), layout="constrained")
    draw_bars(figure.add_subplot(title=title, xlabel=measure), rows)
    return figure


def inches_for(rows: Sequence[Row]) -> float:
    return FRAME_INCHES + LINE_INCHES * sum(len(_lines(row)) + SPACING for row in _shown(rows))


def name_rows(axes: Axes, rows: Sequence[Row]) -> list[float]:
    """Writes the names down the left side, and returns the level of each row that there is room for."""
    rows = _shown(rows)
    heights = np.array([len(_lines(row)) + SPACING for row in rows])
    levels = heights.cumsum() - heights / 2
    axes.set_ylim(heights.sum(), 0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    for row, level in zip(rows, levels):
        lines = _lines(row)
        # Each line is anchored by itself, and so stays flush in whatever font the viewer has.
        for at, line in enumerate(lines):
            axes.text(
                -0.015, level + at - (len(lines) - 1) / 2, line, transform=axes.get_yaxis_transform(),
                ha="right", va="center_baseline", size=FONT_SIZE - 1, weight="bold" if row.value is None else "normal",
            )  # fmt: skip
    return levels.tolist()


def draw_bars(axes: Axes, rows: Sequence[Row]) -> None:
    bars = [(level, row, row.value) for level, row in zip(name_rows(axes, rows), _shown(rows)) if row.value is not None]
    widest = 0.0
    for level, row, value in bars:
        text = row.text or rounded(value)
        axes.barh(level, value, THICKNESS, color=row.colour)
        # To the right of negative bars too, where it cannot run into the names.
        write_beside(axes, text, max(0, value), level, side=1)
        widest = max(widest, width_of(text, FONT_SIZE))
    values = [0.0, *(value for _, _, value in bars)]
    span = max(values) - min(values) or 1
    axes.set_xlim(min(values) - (span / 50 if min(values) else 0), max(values) + span * (0.03 + widest / 220))
    axes.axvline(0, color=MUTED, linewidth=0.8, clip_on=False)


def write_beside(axes: Axes, text: str, x: float, y: float, side: int) -> None:
    """Writes just to the left (-1) or the right (1) of a point."""
    axes.annotate(
        text, (x, y), (4 * side, 0), textcoords="offset points",
        ha="left" if side > 0 else "right", va="center_baseline", size=FONT_SIZE - 1, color=INK,
    )  # fmt: skip


def _shown(rows: Sequence[Row]) -> Sequence[Row]:
    if len(rows) <= MOST_ROWS:
        return rows
    return [*rows[:MOST_ROWS], Row(f"and {sum(row.value is not None for row in rows[MOST_ROWS:]):,} more")]


def _lines(row: Row) -> list[str]:
    return wrapped(row.name, NAME_WIDTH, most_lines=6)


def bin_edges(values: np.ndarray) -> list[float]:
    """Equal bins, which have a width even if the values differ only by rounding."""
    low, high = values.min(), values.max()
    slack = 0 if high - low > 1e-9 * abs(high) else (abs(high) or 1) / 100
    return np.linspace(low - slack, high + slack, 41).tolist()
