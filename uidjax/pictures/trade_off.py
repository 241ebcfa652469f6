"""The plot of what less memory costs in time."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from uidjax.forecasting import Forecast
from uidjax.pictures.figures import BLUE, MUTED, ORANGE, PLOT_INCHES, Picture, styled
from uidjax.units import format_bytes, format_seconds

MOST_TICKS = 7


@styled()
def trade_off_figure(forecasts: Sequence[Forecast]) -> Figure:
    """Predicted time against peak memory, for the forecasts of `uidjax.forecasting.trade_off`."""
    figure = Picture(figsize=(PLOT_INCHES, 4), layout="constrained")
    axes = figure.add_subplot(title="What less memory costs", xlabel="Peak memory", ylabel="Predicted time")
    axes.plot(*zip(*map(_point, forecasts)), color=MUTED, linewidth=1)
    for label, colour, marker, chosen in (
        ("Elimination", ORANGE, "s", [f for f in forecasts if f.method == "ve" and not f.refusal]),
        ("Conditioning", BLUE, "o", [f for f in forecasts if f.method == "sc" and not f.refusal]),
        ("Refused", MUTED, "x", [f for f in forecasts if f.refusal]),
    ):
        if chosen:
            axes.plot(*zip(*map(_point, chosen)), marker, color=colour, label=label)

    powers = [max(1, forecast.peak_bytes).bit_length() for forecast in forecasts]
    low, high = max(0, min(powers) - 2), max(powers)
    ticks = [2**power for power in range(low, high + 1, (high - low) // MOST_TICKS + 1)]
    axes.set_xscale("log", base=2)
    axes.set_xticks([float(tick) for tick in ticks], [format_bytes(tick) for tick in ticks])
    seconds = [_point(forecast)[1] for forecast in forecasts]
    axes.set(yscale="log", ylim=(min(seconds) / 4, max(seconds) * 4))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_seconds(value)))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid()
    axes.legend()
    return figure


def _point(forecast: Forecast) -> tuple[float, float]:
    # A logarithmic axis has no zero.
    return float(max(1, forecast.peak_bytes)), max(1e-6, forecast.predicted_seconds)
