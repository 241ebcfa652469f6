"""Plots of cost against effect, and of probabilistic analysis."""

import numpy as np
from matplotlib.figure import Figure

from uidjax.analysis import results
from uidjax.analysis.text import percent, rounded, when, with_unit
from uidjax.pictures.bars import (
    Row,
    bin_edges,
    draw_bars,
    grouped,
    inches_for,
)
from uidjax.pictures.figures import BLUE, INK, PALE_BLUE, PLOT_INCHES, SERIES, Picture
from uidjax.pictures.labels import legend_text
from uidjax.units import number

MOST_DOTS = 400


def frontier_plot(result: results.CostEffectiveness) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 4.2), layout="constrained")
    names = {"xlabel": with_unit("Effect", result.effect_unit), "ylabel": with_unit("Cost", result.cost_unit)}
    axes = figure.add_subplot(title="The efficient strategies", **names)
    points = np.array([(own.effect, own.cost) for own in result.strategies])
    axes.plot(*points.T, "o-", color=BLUE, markersize=4)
    scaled, last = points / np.maximum(np.ptp(points, axis=0), 1e-300), None
    for at, own in enumerate(result.strategies):
        # Labels that would overlap are left out.
        if last is None or abs(scaled[at] - scaled[last]).max() > 0.07:
            text, last = f"{at + 1}" + ("" if own.icer is None else f": ICER {rounded(own.icer)}"), at
            axes.annotate(text, points[at], (-6, 4), textcoords="offset points", ha="right")
    axes.margins(0.15, 0.1)
    axes.grid()
    return figure


def uncertainty_plot(result: results.Uncertainty) -> Figure:
    if result.curves:
        return _curves_and_plane(result)
    groups: dict[str, list[Row]] = {}
    for at, own in enumerate(result.strategies):
        row = Row(
            f"rival {at}" if at else "recommended", 100 * own.probability.value, text=percent(own.probability.value)
        )
        groups.setdefault("Whole strategies", []).append(row)
    for each in result.chances:
        row = Row(f"{each.decision} = {each.option}", 100 * each.probability, text=percent(each.probability))
        groups.setdefault(when(each.seen) or "First options", []).append(row)
    rows = grouped(groups)
    heights = [2.6, inches_for(rows)] if rows else [2.6]
    figure = Picture(figsize=(PLOT_INCHES, sum(heights)), layout="constrained")
    top, *bottom = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    axes = top.add_subplot(title=f"The MEU in {len(result.meus):,} sampled models", ylabel="Samples")
    axes.hist(result.meus, bin_edges(np.array(result.meus)), color=PALE_BLUE)
    axes.axvline(result.meu, color=INK, linestyle="--", linewidth=1, label=f"as given: {number(result.meu)}")
    axes.legend()
    for part in bottom:
        draw_bars(part.add_subplot(title="How often each is best", xlabel="Share of the samples (%)"), rows)
    return figure


def _curves_and_plane(result: results.Uncertainty) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 7.2), layout="constrained")
    curves, plane = figure.subplots(2)
    unit = f"{result.cost_unit} per {result.effect_unit}" if result.cost_unit and result.effect_unit else None
    curves.set(
        title="How often each strategy is best", xlabel=with_unit("Willingness to pay", unit), ylim=(-0.02, 1.02)
    )
    curves.yaxis.set_major_formatter(lambda share, _: percent(share))
    base = result.curves[0]
    plane.set(
        title=f"Cost and effect against strategy {base.number}",
        xlabel=with_unit("Extra effect", result.effect_unit),
        ylabel=with_unit("Extra cost", result.cost_unit),
    )
    for own, colour in zip(result.curves, SERIES):
        curves.plot(result.wtps, own.probabilities, color=colour, label=legend_text(f"{own.number}. {own.first_move}"))
        extra = np.subtract([own.effects, own.costs], [base.effects, base.costs])[:, :MOST_DOTS]
        plane.plot(*extra[:, : 1 if own is base else None], ".", color=colour, markersize=3, alpha=0.5)
    plane.axhline(0, color=INK, linewidth=0.8)
    plane.axvline(0, color=INK, linewidth=0.8)
    curves.margins(x=0)
    curves.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
