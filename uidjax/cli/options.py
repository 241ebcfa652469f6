"""The arguments and options that commands share, and their way of reading a model and printing a result."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from uidjax import examples, formats
from uidjax.cli.outputs import check_outputs
from uidjax.errors import ModelError, suggest
from uidjax.model import Diagram
from uidjax.options import HOUR, Caching, DType, Engine, Method

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)


def _all_of(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _choice(flag: str, kind: Any, help: str) -> Callable[[Command], Command]:
    choices = get_args(kind)
    return click.option(flag, type=click.Choice(choices, False), default=choices[0], show_default=True, help=help)


def _edit(flag: str, **more: Any) -> Callable[[Command], Command]:
    """An option that `opened` applies to the diagram, so that no command has to pass it on."""
    return click.option(
        flag, expose_value=False, callback=lambda context, _, value: context.meta.update({flag: value}), **more
    )


order_option = _all_of(
    click.option("--order", metavar="D1,D2", help="Add an arc from each listed decision to the next."),
    _edit("--set", metavar="NAME=VALUE", multiple=True, help="Give a parameter another value. Repeatable."),
    _edit("--wtp", type=float, metavar="W", help="The willingness to pay for one unit of effect."),
    _edit("--risk-tolerance", type=float, metavar="R", help="Maximise the expectation of -exp(-total / R)."),
)
model_argument = _all_of(click.argument("model"), order_option)
evidence_option = _all_of(
    click.option(
        "--evidence", metavar="NODE=STATE", multiple=True, help="A finding that every decision knows. Repeatable."
    ),
    _edit(
        "--likelihood", metavar="NODE=L1,L2", multiple=True, help="How likely a report is in each state. Repeatable."
    ),
)
memory_option = click.option(
    "--memory", metavar="2GB", help="Limit on the tables alive at once.  [default: a safe share of what is free]"
)
depth_option = click.option(
    "--depth", type=click.IntRange(min=1), metavar="N", help="Show N actions of the strategy.  [default: what fits]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
engine_option = _choice("--engine", Engine, "jax compiles, for a GPU if there is one. auto takes the quickest.")
exact_options = _all_of(
    _choice("--method", Method, "ve eliminates, sc conditions, and auto eliminates if that fits."),
    memory_option,
    _choice("--dtype", DType, "float32 halves the memory and is good to about six digits."),
    engine_option,
    click.option("--block-size", type=click.IntRange(min=1), help="For sc: the most entries in one block."),
    _choice("--caching", Caching, "For sc: how to hand out cache."),
    click.option(
        "--no-state-tables", "state_tables", flag_value=False, default=True,
        help="Solve optional actions over the S-DAG, however many there are.",
    ),
    click.option(
        "--insist", "max_seconds", is_flag=True, callback=lambda _, __, insist: None if insist else HOUR,
        help="Run even if that is predicted to take over an hour.",
    ),
)  # fmt: skip


@contextmanager
def opened(
    model: str, order: str | None, writes: Sequence[Path | None] = (), reads: Sequence[Path | None] = ()
) -> Iterator[Diagram]:
    """The diagram that a MODEL argument names. Any later complaint about it begins with that name.

    The files that the command `writes` are first checked against the model and any others that it `reads`.
    """
    path = Path(model)
    check_outputs(writes, [path, *reads])
    if not path.is_file() and examples.is_example(model):
        diagram = examples.example(model)
    elif not path.exists() and not path.suffix:
        hint = suggest(model, examples.NAMES, f"The examples are {', '.join(examples.NAMES)}.")
        raise ModelError(f"{model}: There is no such file or built-in example. {hint}")
    else:
        diagram = formats.read(path)
    try:
        yield _edited(diagram.with_order(_decisions(order, diagram)) if order else diagram)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from None


def findings(diagram: Diagram, pairs: Sequence[str]) -> dict[str, Any]:
    """The --evidence arguments, with any of --likelihood."""
    found, likelihoods = states_named(diagram, pairs), _numbers_named("--likelihood")
    for name in found.keys() & likelihoods.keys():
        raise ModelError(f"{name!r} has both --evidence and --likelihood. Remove one.")
    return {**found, **likelihoods}


def states_named(diagram: Diagram, pairs: Sequence[str]) -> dict[str, str]:
    """NODE=STATE arguments as a dictionary. Names may themselves hold an equals sign."""
    found: dict[str, str] = {}
    for pair in pairs:
        splits = [(pair[:at], pair[at + 1 :]) for at, letter in enumerate(pair) if letter == "="]
        if not splits:
            raise ModelError(f"{pair!r} is not of the form NODE=STATE.")
        splits += [(name.strip(), state.strip()) for name, state in splits]
        named = [(name, state) for name, state in splits if name in diagram]
        name, state = next((each for each in named if each[1] in diagram[each[0]].states), (named or splits)[0])
        if found.setdefault(name, state) != state:
            raise ModelError(f"{name!r} is given as both {found[name]!r} and {state!r}.")
    return found


def echo_json(result: dict[str, Any]) -> None:
    try:
        click.echo(json.dumps(result, allow_nan=False))
    except ValueError:
        raise ModelError("A result is too large for float64, and so for JSON. Use a larger unit.") from None


def edits() -> list[str]:
    """The options that changed the diagram or its evidence, as they would be typed again."""
    given = {
        flag: own for flag, own in click.get_current_context().meta.items() if flag.startswith("--") and own is not None
    }
    return [f"{flag}={value}" for flag, own in given.items() for value in (own if isinstance(own, tuple) else [own])]


def _edited(diagram: Diagram) -> Diagram:
    given = click.get_current_context().meta
    if values := _numbers_named("--set"):
        diagram = diagram.with_parameters({name: own if len(own) > 1 else own[0] for name, own in values.items()})
    if given["--wtp"] is not None:
        diagram = diagram.with_wtp(given["--wtp"])
    return diagram if given["--risk-tolerance"] is None else diagram.with_risk_tolerance(given["--risk-tolerance"])


def _numbers_named(flag: str) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for pair in click.get_current_context().meta[flag]:
        name, _, numbers = pair.rpartition("=")
        try:
            own = [float(number) for number in numbers.split(",")]
        except ValueError:
            name = ""
        if not name:
            raise ModelError(f"{flag} takes a name and numbers, such as price=2.5, and not {pair!r}.")
        if found.setdefault(name.strip(), own) != own:
            raise ModelError(f"{flag} gives {name!r} twice.")
    return found


def _decisions(order: str, diagram: Diagram) -> list[str]:
    """Splits at commas, except those inside the name of a node."""
    parts, names = order.split(","), []
    while parts:
        heads = [",".join(parts[:count]) for count in range(len(parts), 0, -1)]
        head = next((head for head in heads if head in diagram or head.strip() in diagram), parts[0])
        names.append(head if head in diagram else head.strip())
        del parts[: head.count(",") + 1]
    return names
