"""Plots of what happens as one or two parameters move."""

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uidjax.analysis import results
from uidjax.analysis.text import percent, rounded, with_unit
from uidjax.pictures.bars import (
    MOST_ROWS,
    THICKNESS,
    Row,
    bar_figure,
    inches_for,
    name_rows,
    write_beside,
)
from uidjax.pictures.canvas import notice
from uidjax.pictures.figures import BLUE, INK, MUTED, ORANGE, PALE_BLUE, PLOT_INCHES, SERIES, Picture
from uidjax.pictures.labels import legend_text, wrapped
from uidjax.units import number

MOST_SLOPES, MOST_LISTED_SWITCHES, MOST_CURVES = 15, 6, 6


def slopes_plot(result: results.Sensitivity) -> Figure:
    rows = [Row(s.parameter, s.effect, BLUE if s.effect >= 0 else ORANGE) for s in result.slopes[:MOST_SLOPES]]
    measure = f"Change in the MEU for +{percent(result.spread)}"
    return bar_figure(rows, "The numbers that matter most", measure, "There is no number to vary.")


def tornado_plot(result: results.Tornado) -> Figure:
    if not result.bars:
        return notice("There is no number to vary.")
    rows = [Row(bar.parameter + (" *" if bar.switches else ""), bar.value) for bar in result.bars]
    figure = Picture(figsize=(PLOT_INCHES, inches_for(rows) + 0.3), layout="constrained")
    measure = "Maximum expected utility" if result.advantage is None else "Advantage over the comparator"
    axes = figure.add_subplot(title="If one number is off", xlabel=measure)
    for level, bar in zip(name_rows(axes, rows)[:MOST_ROWS], result.bars):
        ends = list(zip(bar.ends, (bar.low, bar.high), (ORANGE, BLUE)))
        # Both ends can gain, and then the shorter bar must lie on top.
        for meu, _, colour in sorted(ends, key=lambda end: -abs(end[0] - result.centre)):
            axes.barh(level, meu - result.centre, THICKNESS, result.centre, color=colour)
        (least, left, _), (most, right, _) = sorted(ends)
        write_beside(axes, rounded(left), min(least, result.centre), level, side=-1)
        write_beside(axes, rounded(right), max(most, result.centre), level, side=1)
    axes.use_sticky_edges = False
    axes.margins(x=0.3)
    axes.axvline(result.centre, color=INK, linewidth=0.8)
    key = [Patch(color=ORANGE, label="at the lower value"), Patch(color=BLUE, label="at the higher value")]
    if any(bar.switches for bar in result.bars):
        key.append(Patch(color="none", label="* the best strategy changes"))
    figure.legend(handles=key, loc="outside lower right", ncols=3, handlelength=1)
    return figure


def sweep_plot(result: results.Sweep) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 4.4 if result.curves else 3.6), layout="constrained")
    axes = figure.add_subplot(title="One number over its range", ylabel="Maximum expected utility")
    axes.set_xlabel("\n".join(wrapped(with_unit(result.parameter, result.unit), 70)))
    span = result.values[-1] - result.values[0]
    for place, segment in enumerate(result.segments):
        axes.axvspan(segment.low, segment.high, color=PALE_BLUE, alpha=0.3 if place % 2 else 0.08, linewidth=0)
        if result.switches and segment.high - segment.low > span / 40:
            middle = (segment.low + segment.high) / 2
            axes.text(middle, 0.97, str(place + 1), transform=axes.get_xaxis_transform(), ha="center", va="top")
    axes.plot(
        result.values, result.meus, color=PALE_BLUE if result.curves else BLUE, linewidth=5 if result.curves else 1.5
    )
    # Those that come closest to being best.
    curves = [(own, np.array(own.values, float)) for own in result.curves]
    curves.sort(key=lambda pair: np.nan_to_num(result.meus - pair[1], nan=np.inf).mean())
    for (own, values), colour in zip(curves[:MOST_CURVES], SERIES):
        axes.plot(
            result.values,
            values,
            color=colour,
            linewidth=1.2,
            label=legend_text(f"begin with {own.decision} = {own.option}"),
        )
    if result.switches:
        places = ", ".join(f"{switch:.4g}" for switch in result.switches)
        label = "the strategy switches" + (f": {places}" if len(result.switches) <= MOST_LISTED_SWITCHES else "")
        axes.plot(result.switches, np.interp(result.switches, result.values, result.meus), "o", c=ORANGE, label=label)
    axes.axvline(
        result.value, color=MUTED, linestyle="--", linewidth=1, ymax=0.88, label=f"now: {number(result.value)}"
    )
    axes.margins(x=0, y=0.15)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def regions_plot(result: results.TwoWaySweep) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 5), layout="constrained")
    across, down = ("\n".join(wrapped(axis.parameter, 50)) for axis in (result.first, result.second))
    axes = figure.add_subplot(title="Where each strategy is best", xlabel=across, ylabel=down)
    regions, xs, ys = np.array(result.regions), np.array(result.first.values), np.array(result.second.values)
    colours = [to_rgba(colour, 0.35) for colour in ("#cccccc", *SERIES)]
    for place in np.unique(regions).tolist():
        axes.contourf(xs, ys, place == regions.T, [0.5, 1.5], colors=[colours[place]])
        # The point of the region that is nearest to its centre, since the centre itself may lie outside.
        points = np.argwhere(regions == place)
        i, j = points[((points - points.mean(axis=0)) ** 2).sum(axis=1).argmin()]
        if len(points) > regions.size / 200:
            axes.text(xs[i], ys[j], str(place or "others"), ha="center", va="center", weight="bold")
    axes.plot(result.first.value, result.second.value, "o", color=INK, label="now", scalex=False, scaley=False)
    figure.legend(loc="outside lower right")
    return figure
