"""The `bound` command."""

import _thread
import decimal
import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uidjax import formats
from uidjax.cli import INTERRUPTED
from uidjax.cli.options import echo_json, evidence_option, findings, json_option, memory_option, model_argument, opened

if TYPE_CHECKING:
    from uidjax.bounds import Bounds

FILE = click.Path(dir_okay=False, path_type=Path)
REPEAT_SECONDS = 0.02
SOURCES = {"trivial": "each utility's best entry", "relaxation": "the relaxation", "mcdag": "mini-buckets"}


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
    with opened(model, order) as diagram, _live() as show, _persistent_interrupts():
        try:
            for best in narrowing(diagram, evidence=findings(diagram, evidence), **options):
                show(best)
        except KeyboardInterrupt:
            if best is None:
                raise
            is_interrupted = True
    assert best is not None
    if as_json:
        sampled = best.sampled and best.sampled._asdict()
        facts = {"sampled": sampled, "method": best.method, "seconds": best.seconds, "interrupted": is_interrupted}
        echo_json({"lower": best.lower, "upper": best.upper, **facts})
    else:
        click.echo(_summary(best))
        if not is_interrupted:
            click.echo(f"\n{best.strategy}")
    if strategy_file:
        formats.write_text(strategy_file, json.dumps(best.strategy.to_dict()))
    if plot_file:
        save_figure(best.plot(), plot_file)
    if is_interrupted:
        click.echo("Interrupted. This is the best so far.", err=True)
        sys.exit(INTERRUPTED)


@contextmanager
def _persistent_interrupts() -> Iterator[None]:
    """Repeats a Ctrl-C that lands in JAX's hook for garbage collection, where Python would print it and carry on."""
    usual = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(REPEAT_SECONDS, _thread.interrupt_main).start()
        else:
            usual(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual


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
    if bounds.method == "exact":
        return f"Maximum expected utility: {bounds.upper:.12g} (exact)"
    lines = [
        f"Maximum expected utility, after {bounds.seconds:.1f} s (upper bound from {SOURCES[bounds.method]}):",
        f"  for certain: {_interval(bounds.lower, bounds.upper)} (gap {bounds.gap:.2%})",
    ]
    if sampled := bounds.sampled:
        sure = f"{100 * sampled.confidence:.10g}%"
        lines.append(f"  with {sure} confidence: {_interval(sampled.lower, sampled.upper)} (gap {sampled.gap:.2%})")
    return "\n".join(lines)


def _interval(lower: float, upper: float) -> str:
    """Rounded outwards, with enough digits to show the width.

    >>> _interval(1.23456789, 2.3456789), _interval(1e8 + 0.125, 1e8 + 1.5)
    ('1.2345 to 2.3457', '100000000.12 to 100000001.5')
    """
    ends = [decimal.Decimal(f"{end:.13g}") for end in (lower, upper)]
    digits = max(5, max(end.adjusted() for end in ends) - (ends[1] - ends[0]).adjusted() + 3)
    contexts = [decimal.Context(digits, way) for way in (decimal.ROUND_FLOOR, decimal.ROUND_CEILING)]
    return " to ".join(f"{float(context.plus(end)):.13g}" for context, end in zip(contexts, ends))
