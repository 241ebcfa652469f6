"""The intervals against time."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from uidjax.bounds.result import Moment
from uidjax.pictures.figures import BLUE, ORANGE, PLOT_INCHES, Picture

MARGIN = 0.75
"""The view shows this many widths of the last certain interval on either side of it."""


def narrowing_plot(history: Sequence[Moment]) -> Figure:
    figure = Picture(figsize=(PLOT_INCHES, 4), layout="constrained")
    axes, last = figure.subplots(), history[-1]

    def band(rows: Sequence[tuple[float, float, float]], colour: str, label: str) -> None:
        seconds, lower, upper = zip(*rows)
        axes.fill_between(seconds, lower, upper, step="post", color=colour, alpha=0.25, linewidth=0, label=label)
        for edge in (lower, upper):
            axes.plot(seconds, edge, drawstyle="steps-post", color=colour, marker="o", markevery=[-1], markersize=4)

    band([moment[:3] for moment in history], BLUE, "certain")
    if last.sampled:
        rows = [(moment.seconds, *moment.sampled[:2]) for moment in history if moment.sampled]
        band(rows, ORANGE, f"sampled, with {100 * last.sampled.confidence:.10g}% confidence")
    # The first interval can be so wide that the later ones would be a line.
    if 0 < (margin := MARGIN * (last.upper - last.lower)) < float("inf"):
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, last.lower - margin), min(top, last.upper + margin))
    axes.set(xlabel="seconds", ylabel="expected utility", xlim=(0, None))
    axes.set_title("Bounds on the maximum expected utility")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
