"""The `report` command."""

from pathlib import Path

import click

from uidjax.cli.options import evidence_option, findings, memory_option, model_argument, opened


@click.command()
@model_argument
@click.option("-o", "--out", type=click.Path(path_type=Path), help="The page to write.  [default: NAME-report.html]")
@click.option("--title", help="The page's heading.  [default: the model's name]")
@click.option("--question", help="What is to be decided, in your words.")
@click.option(
    "--sections", metavar="S1,S2",
    help="Of recommendation, model, strategy, options, cost-effectiveness, information, sensitivity, uncertainty, "
    "risk, parameters and tables.  [default: all that apply]",
)  # fmt: skip
@evidence_option
@memory_option
@click.option(
    "--time", "max_seconds", type=float, metavar="SECONDS",
    help="Leave out any section that is predicted to take longer.  [default: 20]",
)  # fmt: skip
def report(
    model: str,
    order: str | None,
    out: Path | None,
    title: str | None,
    question: str | None,
    sections: str | None,
    evidence: tuple[str, ...],
    memory: str | None,
    max_seconds: float | None,
) -> None:
    """Write one self-contained HTML page with the recommendation and its analysis.

    \b
    Example:
      uidjax report oil-wildcatter --title "Shall we drill?" -o drill.html
    """
    from uidjax import formats
    from uidjax.pictures import report as reports

    name = Path(model).stem
    out = out or Path(f"{name}-report.html")
    reports.check_path(out)
    with opened(model, order, [out]) as diagram:
        page = reports.report(
            diagram,
            title=title or f"Decision analysis: {name}",
            question=question,
            sections=[name.strip() for name in sections.split(",")] if sections else None,
            evidence=findings(diagram, evidence),
            memory=memory,
            max_seconds=reports.SECTION_SECONDS if max_seconds is None else max_seconds,
        )
    formats.write_text(out, page)
    click.echo(f"Wrote {click.format_filename(out)}")
