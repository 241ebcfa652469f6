"""A plot for the result of each analysis."""

from collections.abc import Iterable
from functools import singledispatch

import numpy as np
from matplotlib.figure import Figure

from uidjax.analysis import results
from uidjax.analysis.text import NOT_AVAILABLE, percent, rounded, when
from uidjax.bounds.result import Bounds
from uidjax.errors import ModelError
from uidjax.pictures import economics, sensitivity
from uidjax.pictures.bars import (
    Row,
    bar_figure,
    bin_edges,
    grouped,
)
from uidjax.pictures.figures import BLUE, GREEN, INK, ORANGE, PALE_BLUE, PLOT_INCHES, Picture, styled
from uidjax.pictures.narrowing import narrowing_plot

MOST_STEMS = 60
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
            Row(
                f"{o.decision} = {o.option}",
                o.value or 0,
                BLUE if o.is_best else PALE_BLUE,
                NOT_AVAILABLE * (o.value is None),
            )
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
    return bar_figure(rows, f"The imposed policy loses {rounded(result.loss)}", UTILITY)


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
    return bar_figure(rows, f"A free order gains {rounded(result.gain)}", UTILITY)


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
        each.hist(totals, bin_edges(totals), weights=shares, color=BLUE)
    each.set_ylim(bottom=0)
    so_far = shares.cumsum()
    kept = np.unique(np.searchsorted(so_far, np.linspace(0, so_far[-1], MOST_CURVE_POINTS)))
    cumulative.step([totals[0], *totals[kept]], [0, *so_far[kept]], where="post", color=BLUE)
    tail = f"mean of the worst {percent(result.level)}: {rounded(result.cvar)}"
    for axes in (each, cumulative):
        key = [
            axes.axvline(result.cvar, color=ORANGE, linestyle=":", linewidth=1.3, label=tail),
            axes.axvline(result.mean, color=INK, linestyle="--", linewidth=1, label=f"mean: {rounded(result.mean)}"),
        ]
        axes.yaxis.set_major_formatter(lambda share, _: percent(share))
        axes.grid(axis="y")
    figure.legend(handles=key, loc="outside lower center", ncols=2)
    return figure


@_figure_of.register
def _bounds(result: Bounds) -> Figure:
    return narrowing_plot(result.history)


for _figure in (sensitivity.slopes_plot, sensitivity.tornado_plot, sensitivity.sweep_plot, sensitivity.regions_plot):
    _figure_of.register(_figure)
_figure_of.register(economics.frontier_plot)
_figure_of.register(economics.uncertainty_plot)
