"""The `draw` command."""

import dataclasses
from pathlib import Path

import click

from uidjax import solving
from uidjax.cli.options import depth_option, evidence_option, findings, memory_option, model_argument, opened
from uidjax.errors import ModelError
from uidjax.lowering import lower
from uidjax.model import Diagram
from uidjax.options import Options
from uidjax.plan.sdag import sdag_of


@click.command()
@model_argument
@click.option(
    "--show", type=click.Choice(["diagram", "strategy", "sdag", "mcdag"], False), default="diagram", show_default=True,
    help="What to draw.",
)  # fmt: skip
@click.option(
    "-o", "--out", type=click.Path(path_type=Path), help="A .svg, .png or .pdf file.  [default: SVG on standard output]"
)
@evidence_option
@memory_option
@depth_option
def draw(
    model: str,
    order: str | None,
    show: str,
    out: Path | None,
    evidence: tuple[str, ...],
    memory: str | None,
    depth: int | None,
) -> None:
    """Draw the diagram, its best strategy, its S-DAG or its MCDAG.

    \b
    Examples:
      uidjax draw used-car -o car.svg
      uidjax draw used-car --show strategy --evidence Look=worn -o worn.png
    """
    from uidjax import pictures

    if out:
        pictures.figures.picture_extension(out)
    with opened(model, order, [out]) as diagram:
        figure = pictures.drawing_of(_subject(diagram, show, findings(diagram, evidence), memory), depth)
    if out:
        pictures.save_figure(figure, out)
    else:
        # As bytes, since SVG is UTF-8 whatever the terminal's encoding.
        click.echo(pictures.figures.svg_of(figure).encode(), nl=False)


def _subject(diagram: Diagram, show: str, evidence: dict[str, str], memory: str | None) -> object:
    if show == "strategy":
        return solving.solve(diagram, evidence=evidence, memory=memory).strategy
    if show == "diagram":
        if evidence:
            raise ModelError("Evidence does not change the diagram's picture. Leave it out, or add --show strategy.")
        return diagram
    from uidjax.bounds.mcdag import mcdag_of

    model = lower(diagram, Options(memory=memory), evidence)
    if show == "mcdag":
        return mcdag_of(model.diagram)
    sdag = sdag_of(model.diagram)
    return dataclasses.replace(sdag, names=[model.origins.get(name, name) for name in sdag.names])
