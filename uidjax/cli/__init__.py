"""The command line: a thin layer that names files, prints results and turns errors into exit statuses."""

import gc
import importlib
import io
import sys
from typing import Any

import click

from uidjax import __version__
from uidjax.cli.interrupts import persistent_interrupts
from uidjax.collector import collector_paused
from uidjax.errors import TooLargeError, UidjaxError

# Each command lives in the module named, which is imported only when the command runs.
COMMANDS = {
    "solve": "solve",
    "bound": "bound",
    "plan": "plan",
    "options": "analyses",
    "shares": "analyses",
    "posteriors": "analyses",
    "evaluate": "analyses",
    "value-of-information": "analyses",
    "value-of-order": "analyses",
    "sensitivity": "analyses",
    "tornado": "analyses",
    "sweep": "analyses",
    "two-way-sweep": "analyses",
    "uncertainty": "analyses",
    "cost-effectiveness": "analyses",
    "risk": "analyses",
    "draw": "draw",
    "report": "report",
    "convert": "convert",
    "generate": "generate",
}
BAD_INPUT, DOES_NOT_FIT, INTERRUPTED = 2, 3, 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Modules stay until the end, and searching them for garbage would slow their import and even the exit.
        with collector_paused():
            module = importlib.import_module(f"uidjax.cli.{COMMANDS[cmd_name]}")
            gc.freeze()
        return getattr(module, cmd_name.replace("-", "_"))

    def main(self, *arguments: Any, **keywords: Any) -> Any:
        # A stream that was closed before the start is None.
        sys.stdout, sys.stderr = (stream or io.StringIO() for stream in (sys.stdout, sys.stderr))
        try:
            return super().main(*arguments, **keywords)
        except OSError as error:
            # Whatever is still in the buffer would fail again at the exit.
            sys.stdout = io.StringIO()
            click.echo(f"Error: {error.filename or 'Standard output'}: {error.strerror}.", err=True)
            sys.exit(BAD_INPUT)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A terminal that lacks a name's letters shows their codes.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with persistent_interrupts():
                return super().invoke(ctx)
        except UidjaxError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(DOES_NOT_FIT if isinstance(error, TooLargeError) else BAD_INPUT)
        except MemoryError:
            click.echo("Error: The machine ran out of memory. Give a lower --memory.", err=True)
            ctx.exit(DOES_NOT_FIT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="uidjax")
def main() -> None:
    """Find the best strategy and the maximum expected utility (MEU) of an influence diagram.

    MODEL is a file, or a built-in example: used-car, oil-wildcatter, n-tests-7, tests-and-treatments, wells-8,
    pigs-legs-4 or maintenance-100, with any numbers.

    \b
    Try: uidjax solve used-car

    The exit status is 2 for bad input, 3 for a job that does not fit in memory or time, and 4 if another host is lost.
    """
