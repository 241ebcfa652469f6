"""The `bound` command."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uidjax import formats
from uidjax.cli import INTERRUPTED
from uidjax.cli.options import (
    FILE,
    echo_json,
    engine_option,
    evidence_option,
    findings,
    json_option,
    memory_option,
    model_argument,
    opened,
)
from uidjax.units import format_interval

if TYPE_CHECKING:
    from uidjax.bounds import Bounds
    from uidjax.bounds.result import Sampled

SOURCES = {
    "trivial": "each utility's best entry",
    "relaxation": "the relaxation",
    "mcdag": "mini-buckets",
    "exact": "exact solving, in which large amounts cancel",
}


@click.command()
@model_argument
@evidence_option
@click.option(
    "--method", type=click.Choice(["auto", "mcdag"], False), default="auto", show_default=True,
    help="auto solves exactly if that fits, and otherwise relaxes and samples. mcdag uses weighted mini-buckets.",
)  # fmt: skip
@click.option(
    "--ibound", type=int, metavar="N", help="Let a step span at most N + 1 variables.  [default for mcdag: 10]"
)
@click.option("--time", type=float, metavar="S", help="Seconds to spend.  [default: 30, or for mcdag one untuned pass]")
@memory_option
@engine_option
@click.option("--seed", type=int, default=0, show_default=True, help="For the random numbers.")
@click.option("--confidence", type=float, default=0.999, show_default=True, help="Of the sampled interval.")
@click.option("--no-matching", "matching", flag_value=False, default=True, help="For mcdag: do not match moments.")
@click.option("--strategy", "strategy_file", type=FILE, help="Save the strategy as JSON.")
@click.option("--plot", "plot_file", type=FILE, help="Save the intervals against time as .svg, .png or .pdf.")
@json_option
def bound(
    model: str,
    order: str | None,
    evidence: tuple[str, ...],
    strategy_file: Path | None,
    plot_file: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a near-best strategy and bounds on the MEU, for a model that is too large to solve.

    Ctrl-C ends the search and prints the best so far.

    \b
    Examples:
      uidjax bound model.uai --time 60 --strategy strategy.json
      uidjax bound model.uai --method mcdag --ibound 10 --json
    """
    from uidjax.bounds import narrowing

    if plot_file:
        from uidjax.pictures.figures import picture_extension, save_figure

        picture_extension(plot_file)
    best, is_interrupted = None, False
    with opened(model, order, [strategy_file, plot_file]) as diagram, _live() as show:
        try:
            for best in narrowing(diagram, evidence=findings(diagram, evidence), **options):
                show(best)
        except KeyboardInterrupt:
            if best is None:
                raise
            is_interrupted = True
    assert best is not None
    # The files go first, since printing fails if nobody is reading. A failure to save must not cost the interval.
    try:
        if strategy_file and best.lower > -math.inf:
            formats.write_text(strategy_file, json.dumps(best.strategy.to_dict()))
        if plot_file:
            save_figure(best.plot(), plot_file)
    finally:
        _print(best, is_interrupted, as_json)
    if is_interrupted:
        click.echo("Interrupted. This is the best so far.", err=True)
        sys.exit(INTERRUPTED)


def _print(best: "Bounds", is_interrupted: bool, as_json: bool) -> None:
    if as_json:
        sampled = best.sampled and best.sampled._asdict() | {"lower": _finite(best.sampled.lower)}
        facts = {"sampled": sampled, "method": best.method, "seconds": best.seconds, "interrupted": is_interrupted}
        echo_json({"lower": _finite(best.lower), "upper": best.upper, **facts})
    else:
        click.echo(_summary(best))
        if best.lower == -math.inf:
            click.echo("\nNo strategy was found that is sure to keep to the constraints. Allow more --time.")
        elif not is_interrupted:
            click.echo(f"\n{best.strategy}")


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


@contextmanager
def _live() -> Iterator[Callable[["Bounds"], None]]:
    """A function that shows the latest bounds in a terminal, and does nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda bounds: None
        return
    from rich import console, progress

    columns = progress.TimeElapsedColumn(), progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as display:
        task = display.add_task("", total=None)
        yield lambda bounds: display.update(task, description=_summary(bounds))


def _summary(bounds: "Bounds") -> str:
    if bounds.method == "exact" and bounds.lower == bounds.upper:
        return f"Maximum expected utility: {bounds.upper:.12g} (exact)"
    lines = [
        f"Maximum expected utility, after {bounds.seconds:.1f} s (upper bound from {SOURCES[bounds.method]}):",
        f"  for certain: {_interval(bounds)}",
    ]
    if sampled := bounds.sampled:
        sure = f"{100 * sampled.confidence:.10g}%"
        lines.append(f"  with {sure} confidence: {_interval(sampled)}")
    return "\n".join(lines)


def _interval(ends: "Bounds | Sampled") -> str:
    return format_interval(ends.lower, ends.upper) + (f" (gap {ends.gap:.2%})" if math.isfinite(ends.gap) else "")
