"""The `plan` command."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import click

from uidjax.cli.options import (
    FILE,
    echo_json,
    evidence_option,
    exact_options,
    findings,
    json_option,
    model_argument,
    opened,
)
from uidjax.collector import collector_paused
from uidjax.forecasting import forecast_of, plan_for_forecast, trade_off
from uidjax.options import Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.sdag import build_sdag
from uidjax.units import format_bytes, format_seconds

METHODS = {"ve": "elimination", "sc": "conditioning"}
ENGINES = {"numpy": "in NumPy", "cpu": "compiled for the CPU", "gpu": "compiled for the GPU"}
# Past this, JSON readers lose digits or refuse the number, and people want only its size.
LARGEST_SPELT_OUT = 10**18


@click.command()
@model_argument
@evidence_option
@exact_options
@click.option("--plot", type=FILE, help="Save a plot of time against memory (.svg, .png).")
@json_option
def plan(
    model: str, order: str | None, evidence: tuple[str, ...], plot: Path | None, as_json: bool, **options: Any
) -> None:
    """Say what solving would cost, without solving.

    \b
    Example:
      uidjax plan pigs-legs-5 --memory 10MB
    """
    with opened(model, order, [plot]) as diagram:
        elimination, job = plan_for_forecast(diagram, Options(**options), findings(diagram, evidence))
        forecast, widths = forecast_of(elimination, job), _widths(elimination)
    if plot:
        from uidjax.pictures import save_figure
        from uidjax.pictures.trade_off import trade_off_figure

        save_figure(trade_off_figure(trade_off(elimination, job)), plot)
    if as_json:
        echo_json({key: _for_json(value) for key, value in dataclasses.asdict(forecast).items()} | widths)
    else:
        rows = {
            "Method": f"{METHODS[forecast.method]}, {ENGINES[forecast.engine]}",
            "S-DAG paths": _count(forecast.paths),
            "Induced width": "{mcdag_width} (MCDAG), {junction_tree_width} (strong junction tree)".format(**widths),
            "Steps": _count(forecast.steps),
            "Lookups": _count(forecast.lookups),
            "Peak memory": f"{format_bytes(forecast.peak_bytes)} (limit {format_bytes(forecast.limit_bytes)})",
            "Expected time": format_seconds(forecast.predicted_seconds),
        }
        if widths["mcdag_width"] is None:
            del rows["Induced width"]
        if groups := elimination.network.groups:
            sizes = [(len(group.decisions), math.prod([len(c.states) for c in own])) for group, own in groups.items()]
            rows["State tables"] = "; ".join(f"{_count(states)} states of {count} decisions" for count, states in sizes)
        click.echo("\n".join(f"{label + ':':<16}{value}" for label, value in rows.items()))
        if forecast.refusal:
            click.echo(f"\n{forecast.refusal}")


@collector_paused()
def _widths(elimination: Elimination) -> dict[str, int | None]:
    """None where they would need an S-DAG that solving does without, and that takes seconds to build."""
    from uidjax.bounds.mcdag import build_mcdag, junction_tree_width
    from uidjax.bounds.penalties import softened
    from uidjax.bounds.problem import MOST_PROVED_DECISIONS

    network, sdag = dataclasses.replace(softened(elimination.network), groups={}), elimination.sdag
    if any(len(group.decisions) > MOST_PROVED_DECISIONS for group in sdag.groups):
        return {"mcdag_width": None, "junction_tree_width": None}
    sdag = build_sdag(network.names, network.precedence) if sdag.groups else sdag
    return {"mcdag_width": build_mcdag(network).width, "junction_tree_width": junction_tree_width(network, sdag)}


def _count(count: int) -> str:
    return f"{count:,}" if count < LARGEST_SPELT_OUT else f"about 10^{math.log10(count):.0f}"


def _for_json(value: Any) -> Any:
    return float(min(value, 10**308)) if isinstance(value, int) and value >= LARGEST_SPELT_OUT else value
