"""A plot for the result of each analysis."""

from collections.abc import Iterable
from functools import singledispatch

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uidjax.analysis import results
from uidjax.analysis.text import amount, percent, when
from uidjax.bounds.result import Bounds
from uidjax.errors import ModelError
from uidjax.pictures.bars import (
    MOST_ROWS,
    THICKNESS,
    Row,
    bar_figure,
    draw_bars,
    grouped,
    inches_for,
    name_rows,
    write_beside,
)
from uidjax.pictures.canvas import notice
from uidjax.pictures.figures import BLUE, GREEN, INK, MUTED, ORANGE, PALE_BLUE, PLOT_INCHES, Picture, styled
from uidjax.pictures.labels import wrapped
from uidjax.pictures.narrowing import narrowing_plot
from uidjax.units import number

MOST_SLOPES = 15
MOST_STEMS, BINS = 60, 40
MOST_LISTED_SWITCHES = 6
MOST_CURVE_POINTS = 2_000
UTILITY = "Expected utility"


@styled()
def plot(result: results.Result | Bounds) -> Figure:
    """A Matplotlib figure of any result from `uidjax.analysis`, or of `uidjax.bound`. `save_figure` saves it.

    >>> import uidjax
    >>> plot(uidjax.analysis.value_of_information(uidjax.example("oil-wildcatter"))).axes[0].get_title("left")
    'Value of information'
    """
    return _figure_of(result)


@singledispatch
def _figure_of(result: object) -> Figure:
    raise ModelError(
        f"Cannot plot a {type(result).__name__}. Give the result of a function of uidjax.analysis, "
        "or use uidjax.draw for a diagram or a strategy."
    )


@_figure_of.register
def _options(result: results.OptionValues) -> Figure:
    def rows(options: Iterable[results.Option]) -> list[Row]:
        return [
            Row(f"{o.decision} = {o.option}", o.value or 0, BLUE if o.is_best else PALE_BLUE, amount(o.value))
            for o in options
        ]

    groups = {f"{when(case.seen)} ({percent(case.probability)})": rows(case.options) for case in result.cases}
    chosen = grouped(groups or {"Whatever is seen first" if result.unseen else "": rows(result.options)})
    return bar_figure(chosen if result.options else [], "The next move", UTILITY, "There is no decision to make.")


@_figure_of.register
def _shares(result: results.Shares) -> Figure:
    rows = [Row(name, value, GREEN if value >= 0 else ORANGE) for name, value in result.shares.items()]
    rows.sort(key=lambda row: -abs(row.value or 0))
    return bar_figure([Row("Total", result.total), *rows], "Where the utility comes from", UTILITY)


@_figure_of.register
def _posteriors(result: results.Posteriors) -> Figure:
    groups = {
        name: [Row(state, 100 * share, text=percent(share)) for state, share in states.items()]
        for name, states in result.probabilities.items()
    }
    return bar_figure(grouped(groups), "Under the strategy", "Probability (%)", "There is no node with states.")


@_figure_of.register
def _evaluation(result: results.Evaluation) -> Figure:
    if result.loss is None:
        return bar_figure([Row("As imposed", result.value, PALE_BLUE)], "The maximum is out of reach", UTILITY)
    rows = [Row("Best strategy", result.meu), Row("As imposed", result.value, PALE_BLUE)]
    return bar_figure(rows, f"The imposed policy loses {number(result.loss)}", UTILITY)


@_figure_of.register
def _information(result: results.InformationValues) -> Figure:
    rows = [Row(each.node, each.gain) for each in result.gains]
    rows += [Row(name, 0, text="too large to solve") for name in result.too_large]
    return bar_figure(rows, "Value of information", "Gain if seen", "There is no hidden chance node.")


@_figure_of.register
def _order(result: results.OrderValue) -> Figure:
    if result.gain is None:
        return bar_figure([Row("Free order", result.meu)], "No fixed order meets the constraints", UTILITY)
    rows = [Row("Free order", result.meu), Row("Best fixed order", result.fixed_meu, PALE_BLUE)]
    return bar_figure(rows, f"A free order gains {number(result.gain)}", UTILITY)


@_figure_of.register
def _sensitivity(result: results.Sensitivity) -> Figure:
    rows = [Row(s.parameter, s.effect, BLUE if s.effect >= 0 else ORANGE) for s in result.slopes[:MOST_SLOPES]]
    measure = f"Change in the MEU for +{percent(result.spread)}"
    return bar_figure(rows, "The numbers that matter most", measure, "There is no number to vary.")


@_figure_of.register
def _tornado(result: results.Tornado) -> Figure:
    if not result.bars:
        return notice("There is no number to vary.")
    rows = [Row(bar.parameter + (" *" if bar.switches else ""), bar.value) for bar in result.bars]
    figure = Picture(figsize=(PLOT_INCHES, inches_for(rows) + 0.3), layout="constrained")
    axes = figure.add_subplot(title="If one number is off", xlabel="Maximum expected utility")
    for level, bar in zip(name_rows(axes, rows)[:MOST_ROWS], result.bars):
        ends = [(bar.meu_at_low, bar.low, ORANGE), (bar.meu_at_high, bar.high, BLUE)]
        # Both ends can gain, and then the shorter bar must lie on top.
        for meu, _, colour in sorted(ends, key=lambda end: -abs(end[0] - result.meu)):
            axes.barh(level, meu - result.meu, THICKNESS, result.meu, color=colour)
        (least, left, _), (most, right, _) = sorted(ends)
        write_beside(axes, number(left), min(least, result.meu), level, side=-1)
        write_beside(axes, number(right), max(most, result.meu), level, side=1)
    axes.use_sticky_edges = False
    axes.margins(x=0.3)
    axes.axvline(result.meu, color=INK, linewidth=0.8)
    key = [Patch(color=ORANGE, label="at the lower value"), Patch(color=BLUE, label="at the higher value")]
    if any(bar.switches for bar in result.bars):
        key.append(Patch(color="none", label="* the best strategy changes"))
    figure.legend(handles=key, loc="outside lower right", ncols=3, handlelength=1)
    return figure


@_figure_of.register
def _sweep(result: results.Sweep) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 3.6), layout="constrained")
    axes = figure.add_subplot(title="One number over its range", ylabel="Maximum expected utility")
    axes.set_xlabel("\n".join(wrapped(result.parameter, 70)))
    span = result.values[-1] - result.values[0]
    for place, segment in enumerate(result.segments):
        axes.axvspan(segment.low, segment.high, color=PALE_BLUE, alpha=0.3 if place % 2 else 0.08, linewidth=0)
        if result.switches and segment.high - segment.low > span / 40:
            middle = (segment.low + segment.high) / 2
            axes.text(middle, 0.97, str(place + 1), transform=axes.get_xaxis_transform(), ha="center", va="top")
    axes.plot(result.values, result.meus, color=BLUE)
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


@_figure_of.register
def _uncertainty(result: results.Uncertainty) -> Figure:
    groups: dict[str, list[Row]] = {}
    for each in result.chances:
        row = Row(f"{each.decision} = {each.option}", 100 * each.probability, text=percent(each.probability))
        groups.setdefault(when(each.seen), []).append(row)
    rows = grouped(groups)
    heights = [2.6, inches_for(rows)] if rows else [2.6]
    figure = Picture(figsize=(PLOT_INCHES, sum(heights)), layout="constrained")
    top, *bottom = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    axes = top.add_subplot(title=f"The MEU in {len(result.meus):,} sampled models", ylabel="Samples")
    axes.hist(result.meus, _bin_edges(np.array(result.meus)), color=PALE_BLUE)
    axes.axvline(result.meu, color=INK, linestyle="--", linewidth=1, label=f"as given: {number(result.meu)}")
    axes.legend()
    for part in bottom:
        draw_bars(part.add_subplot(title="How often each option is best", xlabel="Share of the samples (%)"), rows)
    return figure


@_figure_of.register
def _risk(result: results.RiskProfile) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 4.6), layout="constrained")
    each, cumulative = figure.subplots(2, sharex=True)
    title = "Risk profile" if result.is_exact else f"Risk profile, estimated from {result.samples:,} samples"
    each.set(title=title, ylabel="Probability")
    cumulative.set(xlabel="Total utility", ylabel="Probability of\nthis or less", ylim=(0, 1.05))
    totals, shares = np.array(result.utilities), np.array(result.probabilities)
    if len(totals) <= MOST_STEMS:
        each.vlines(totals, 0, shares, color=BLUE, linewidth=3)
    else:
        each.hist(totals, _bin_edges(totals), weights=shares, color=BLUE)
    each.set_ylim(bottom=0)
    so_far = shares.cumsum()
    kept = np.unique(np.searchsorted(so_far, np.linspace(0, so_far[-1], MOST_CURVE_POINTS)))
    cumulative.step([totals[0], *totals[kept]], [0, *so_far[kept]], where="post", color=BLUE)
    tail = f"mean of the worst {percent(result.level)}: {number(result.cvar)}"
    for axes in (each, cumulative):
        key = [
            axes.axvline(result.cvar, color=ORANGE, linestyle=":", linewidth=1.3, label=tail),
            axes.axvline(result.mean, color=INK, linestyle="--", linewidth=1, label=f"mean: {number(result.mean)}"),
        ]
        axes.yaxis.set_major_formatter(lambda share, _: percent(share))
        axes.grid(axis="y")
    figure.legend(handles=key, loc="outside lower center", ncols=2)
    return figure


@_figure_of.register
def _bounds(result: Bounds) -> Figure:
    return narrowing_plot(result.history)


def _bin_edges(values: np.ndarray) -> list[float]:
    """Equal bins, which have a width even if the values differ only by rounding."""
    low, high = values.min(), values.max()
    slack = 0 if high - low > 1e-9 * abs(high) else (abs(high) or 1) / 100
    return np.linspace(low - slack, high + slack, BINS + 1).tolist()
