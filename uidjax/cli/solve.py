"""The `solve` command."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

from uidjax import formats, solving
from uidjax.cli import DOES_NOT_FIT, INTERRUPTED
from uidjax.cli.options import (
    FILE,
    depth_option,
    echo_json,
    edits,
    evidence_option,
    exact_options,
    findings,
    json_option,
    model_argument,
    opened,
)
from uidjax.cli.progress import progress_bar
from uidjax.errors import HostError, OutOfMemoryError, TooLargeError
from uidjax.model.criteria import total_unit
from uidjax.model.weighing import objective_of


@click.command()
@model_argument
@evidence_option
@exact_options
@depth_option
@click.option("--strategy", "strategy_file", type=FILE, help="Save the strategy as JSON.")
@click.option("--coordinator", metavar="HOST:PORT", help="Share the work between hosts, which meet at this address.")
@click.option("--hosts", type=click.IntRange(min=1), help="With --coordinator: how many processes take part.")
@click.option("--rank", type=click.IntRange(min=0), help="With --coordinator: this one's number, from 0.")
@json_option
def solve(
    model: str,
    order: str | None,
    evidence: tuple[str, ...],
    depth: int | None,
    strategy_file: Path | None,
    coordinator: str | None,
    hosts: int | None,
    rank: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the MEU and the best strategy exactly.

    \b
    Examples:
      uidjax solve used-car --evidence Look=worn
      uidjax solve model.xdsl --memory 2GB --json
    """
    with opened(model, order, [strategy_file]) as diagram:
        is_shared = coordinator or hosts or rank is not None
        try:
            with _joined(coordinator, hosts, rank) if is_shared else nullcontext(), progress_bar("Solving") as progress:
                solution = solving.solve(diagram, evidence=findings(diagram, evidence), progress=progress, **options)
        except TooLargeError as error:
            words = [
                model,
                *(["--order", order] if order else []),
                *(f"--evidence={each}" for each in evidence),
                *edits(),
            ]
            advice = f"For a near-best strategy and bounds on the MEU, run: uidjax bound {shlex.join(words)}"
            raise TooLargeError(f"{model}: {error}\n{advice}") from None
    # The file goes first, since printing fails if nobody is reading. A failure to save must not cost the MEU either.
    try:
        if strategy_file:
            formats.write_text(strategy_file, json.dumps(solution.strategy.to_dict()))
    finally:
        if as_json:
            echo_json({"meu": solution.meu, "method": solution.method, "seconds": solution.seconds})
        else:
            from uidjax.strategy.text import plain

            value = f"{float(solution.expected):.{12 if options['dtype'] == 'float64' else 6}g}"
            click.echo(plain(f"{objective_of(diagram)}: {value} {total_unit(diagram.criteria) or ''}".rstrip()) + "\n")
            click.echo(solution.strategy.text(depth))


@contextmanager
def _joined(coordinator: str | None, hosts: int | None, rank: int | None) -> Iterator[None]:
    """Joins the other hosts. Their transport reports on standard output, which is kept for the result."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from uidjax.engine.xla.joining import abandon, join_hosts

    join_hosts(coordinator or "", hosts, rank)
    result_stream = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    # These befall one host alone, and the others must not be left waiting for it.
    except KeyboardInterrupt:
        abandon("Interrupted.", INTERRUPTED)
    except (OutOfMemoryError, MemoryError):
        abandon("Error: This host ran out of memory. Give a lower --memory.", DOES_NOT_FIT)
    except HostError:
        abandon()
    finally:
        os.dup2(result_stream, 1)
        os.close(result_stream)
