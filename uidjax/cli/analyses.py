"""The analysis commands. They share their way in from the arguments and their way out to text, JSON and a plot."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from uidjax import analysis
from uidjax.analysis.information import MOST_PATHS
from uidjax.analysis.risk import SAMPLES
from uidjax.analysis.slopes import SPREAD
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
    states_named,
)
from uidjax.errors import ModelError
from uidjax.formats import read_json_object, write_text
from uidjax.model import Diagram
from uidjax.options import HOUR

Analysis = Callable[..., analysis.Result]
PLAIN_TOTALS = (analysis.Shares, analysis.Posteriors, analysis.RiskProfile)


def _command(function: Analysis) -> click.Command:
    """Makes a command of a function from a diagram and options to a result."""

    @click.command(function.__name__.replace("_", "-"))
    @model_argument
    @evidence_option
    @memory_option
    @engine_option
    @click.option("--insist", is_flag=True, help="Run even what is predicted to take over an hour.")
    @click.option("--plot", type=FILE, help="Also save a plot, as SVG, PNG or PDF.")
    @click.option("--csv", "table", type=FILE, help="Also save the main table, for a spreadsheet.")
    @json_option
    @functools.wraps(function)
    def command(
        model: str,
        order: str | None,
        evidence: tuple[str, ...],
        insist: bool,
        plot: Path | None,
        table: Path | None,
        as_json: bool,
        **own: Any,
    ) -> None:
        with opened(model, order, [plot, table], [own.get("policy"), own.get("strategy")]) as diagram:
            result = function(
                diagram, evidence=findings(diagram, evidence), max_seconds=None if insist else HOUR, **own
            )
        if table:
            # Excel needs the byte order mark to read UTF-8.
            write_text(table, result.to_csv().encode("utf-8-sig", "backslashreplace"))
        if plot:
            from uidjax import pictures

            pictures.save_figure(pictures.plot(result), plot)
        if as_json:
            echo_json(result.to_dict())
        else:
            click.echo(result)
            if diagram.risk_tolerance and not isinstance(result, PLAIN_TOTALS):
                click.echo("\nUnder the risk tolerance, each expected utility above is a certain equivalent.")

    return command


def _played(function: Analysis) -> Analysis:
    """Adds the options that put another strategy in place of the best one."""

    @click.option("--fix", metavar="DECISION=OPTION", multiple=True, help="Always take this option. Repeatable.")
    @click.option("--policy", type=FILE, help="A JSON file of policies for some decisions.")
    @click.option("--strategy", type=FILE, help="A whole strategy, as `solve` or `bound` saves it.")
    @functools.wraps(function)
    def played(
        diagram: Diagram, fix: tuple[str, ...], policy: Path | None, strategy: Path | None, **rest: Any
    ) -> analysis.Result:
        fixed, rules = states_named(diagram, fix), read_json_object(policy) if policy else {}
        if both := fixed.keys() & rules.keys():
            raise ModelError(f"{min(both)!r} has both --fix and a policy in {policy}. Remove one.")
        return function(
            diagram, policy={**rules, **fixed}, strategy=read_json_object(strategy) if strategy else None, **rest
        )

    return played


def _number(flag: str, default: float, help: str) -> Callable[[Analysis], Analysis]:
    return click.option(flag, default=default, show_default=True, help=help)


def _nodes(help: str) -> Callable[[Analysis], Analysis]:
    return click.option("--node", "nodes", metavar="NODE", multiple=True, help=f"{help} Repeatable.  [default: all]")


_spread = _number("--spread", SPREAD, "A parameter's margin, as a share of it.")
_entries = click.option("--entries", is_flag=True, help="Move single entries of tables, and not named parameters.")
_seed = _number("--seed", 0, "For the random numbers.")


@_command
def options(diagram: Diagram, **given: Any) -> analysis.Result:
    """Compare the options of whatever may be decided next.

    \b
    Example: uidjax options used-car --evidence Look=worn --evidence TestB=no
    """
    return analysis.options(diagram, **given)


@_command
@_played
def shares(diagram: Diagram, **given: Any) -> analysis.Result:
    """Split the expected utility among the utilities and costs."""
    return analysis.shares(diagram, **given)


@_command
@_nodes("A node to show.")
@_played
def posteriors(diagram: Diagram, **given: Any) -> analysis.Result:
    """Show the probabilities of the nodes under the strategy."""
    return analysis.posteriors(diagram, **given)


@_command
@_played
def evaluate(diagram: Diagram, **given: Any) -> analysis.Result:
    """Find the value of a policy or a strategy that you give.

    The decisions that a policy leaves free are optimised around it.

    \b
    Example: uidjax evaluate oil-wildcatter --fix Test=no
    """
    return analysis.evaluate(diagram, **given)


@_command
@_nodes("A chance node to price.")
@click.option("--before", metavar="DECISION", help="See each node just before this.  [default: as soon as it exists]")
def value_of_information(diagram: Diagram, **given: Any) -> analysis.Result:
    """Rank the hidden nodes by the gain from seeing them."""
    return analysis.value_of_information(diagram, **given)


@_command
@_number("--most-paths", MOST_PATHS, "Refuse to search more orders than this.")
def value_of_order(diagram: Diagram, **given: Any) -> analysis.Result:
    """Compare a free order of decisions with the best fixed one."""
    return analysis.value_of_order(diagram, **given)


@_command
@_spread
@_entries
def sensitivity(diagram: Diagram, **given: Any) -> analysis.Result:
    """Rank every parameter by its effect on the MEU."""
    return analysis.sensitivity(diagram, **given)


@_command
@_number("--top", 10, "How many parameters to show.")
@_spread
@_entries
@click.option(
    "--range", "ranges", type=(str, float, float), metavar="PARAMETER LOW HIGH", multiple=True,
    help="Show this parameter over this range, in place of the top ones. Repeatable.",
)  # fmt: skip
@click.option(
    "--comparator", metavar="DECISION=OPTION", multiple=True,
    help="Show the recommended strategy's advantage over always taking this option. Repeatable.",
)  # fmt: skip
def tornado(
    diagram: Diagram, ranges: tuple[tuple[str, float, float], ...], comparator: tuple[str, ...], **given: Any
) -> analysis.Result:
    """Solve with one parameter at a time set low and high."""
    ends = {label: own for label, *own in ranges}
    return analysis.tornado(diagram, ranges=ends, comparator=states_named(diagram, comparator), **given)


@_command
@click.argument("parameter")
@click.option("--low", type=float, help="Where to begin.  [default: the parameter's range, or 0 for a probability]")
@click.option("--high", type=float, help="Where to end.  [default: the parameter's range, or 1 for a probability]")
@_number("--points", 41, "How many values of the MEU to give, besides those at the switches.")
def sweep(diagram: Diagram, **given: Any) -> analysis.Result:
    """Vary one parameter, and find where the strategy switches.

    PARAMETER is a name, or a label as `uidjax sensitivity` prints it.

    \b
    Example: uidjax sweep oil-wildcatter "Profit | Oil=wet, Drill=yes" --low 0 --high 200
    """
    return analysis.sweep(diagram, **given)


@_command
@click.argument("first")
@click.argument("second")
@click.option("--first-range", type=(float, float), metavar="LOW HIGH", help="[default: the parameter's own]")
@click.option("--second-range", type=(float, float), metavar="LOW HIGH", help="[default: the parameter's own]")
@_number("--points", 101, "How many values of each parameter to try.")
def two_way_sweep(diagram: Diagram, first_range: Any, second_range: Any, **given: Any) -> analysis.Result:
    """Vary two parameters, and map where each strategy is best."""
    return analysis.two_way_sweep(diagram, ranges=(first_range, second_range), **given)


@_command
@_number("--samples", 2_000, "How many times to draw.")
@click.option("--evppi", metavar="P1,P2", multiple=True, help="Find the value of learning just these. Repeatable.")
@click.option("--at-wtp", "wtps", type=float, multiple=True, help="A point of the acceptability curves. Repeatable.")
@_number("--concentration", 50.0, "For tables: draw each row of probabilities as if it came from this many cases.")
@_number("--spread", 0.1, "For tables: the standard deviation of each utility and cost, as a share of it.")
@_nodes("A node whose table to draw, in place of the parameters.")
@_seed
def uncertainty(diagram: Diagram, evppi: tuple[str, ...], wtps: tuple[float, ...], **given: Any) -> analysis.Result:
    """Draw the parameters, and see how often the strategy is best.

    This is probabilistic sensitivity analysis, with EVPI. If no parameter has a distribution, whole tables are drawn.
    """
    groups = [[each] if each in diagram.parameters else [name.strip() for name in each.split(",")] for each in evppi]
    return analysis.uncertainty(diagram, evppi=groups, wtps=wtps or None, **given)


@_command
def cost_effectiveness(diagram: Diagram, **given: Any) -> analysis.Result:
    """List the efficient strategies with their costs, effects and ICERs."""
    return analysis.cost_effectiveness(diagram, **given)


@_command
@_number("--level", 0.05, "The share of the worst outcomes that the CVaR averages.")
@click.option("--samples", type=int, help=f"Draw this many histories.  [default: exact if it fits, else {SAMPLES:,}]")
@_seed
@_played
def risk(diagram: Diagram, **given: Any) -> analysis.Result:
    """Show the distribution of the total utility."""
    return analysis.risk_profile(diagram, **given)
