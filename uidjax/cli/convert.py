"""The `convert` command."""

from pathlib import Path

import click

from uidjax import formats
from uidjax.cli.options import opened, order_option


@click.command()
@click.argument("model", metavar="IN")
@click.argument("out", type=click.Path(path_type=Path))
@order_option
def convert(model: str, out: Path, order: str | None) -> None:
    """Save a model in the format of OUT's extension: .json, .bifxml, .xdsl or .uai.

    What the format cannot hold is refused, and a failed write leaves an existing file as it was.

    \b
    Example:
      uidjax convert oil-wildcatter oil.bifxml
    """
    with opened(model, order, [out]) as diagram:
        formats.write(diagram, out)
