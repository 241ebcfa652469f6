"""The `generate` command."""

from pathlib import Path

import click


@click.command()
@click.option("--preset", metavar="NAME", help="Take the sizes of a test set of the UID paper: TS3, TS4, TS7 or TS16.")
@click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same diagram.")
@click.option("--decisions", type=int, help="Number of decisions.")
@click.option("--observables", type=int, help="Number of observable nodes.")
@click.option("--hidden", type=int, help="Number of chance nodes that are never seen.")
@click.option("--utilities", type=int, help="Number of utility nodes.")
@click.option("--degree", type=int, help="Most parents, and most children, of a variable.")
@click.option("--states", type=int, help="Number of states of each variable.")
@click.option("--paths", type=int, help="Draw graphs until the S-DAG of one has this many paths.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="File to write, in the format of its extension. Without it, native JSON goes to standard output.",
)
def generate(preset: str | None, seed: int, output: Path | None, **sizes: int | None) -> None:
    """Make a random unconstrained influence diagram.

    Sizes that are left out come from the preset, or else from a small default.

    \b
    Examples:
      uidjax generate --preset TS7 --seed 1 -o ts7.json
      uidjax generate --decisions 4 --observables 6 --hidden 3
    """
    from uidjax import formats
    from uidjax.formats import native
    from uidjax.generate import generate as random_diagram

    diagram = random_diagram(preset, seed=seed, **sizes)
    if output is None:
        (pieces,) = native.render(diagram, Path()).values()
        click.echo("".join(pieces), nl=False)
    else:
        formats.write(diagram, output)
