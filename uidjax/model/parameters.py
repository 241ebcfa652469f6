"""Named parameters: the numbers that an analyst has estimated, from which formulas make the tables."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.model.distributions import Distribution
from uidjax.model.formulas import REST, Formula


@dataclass(frozen=True)
class Parameter:
    """A number, a row of probabilities, or a formula over other parameters.

    Args:
        range: The low and high end for sensitivity analysis. The default is the distribution's middle 95%.
        distribution: For probabilistic analysis, such as "beta(2, 8)".
        source: Where the estimate comes from. The report shows it.
    """

    value: Any
    range: tuple[float, float] | None = None
    distribution: str | None = None
    unit: str | None = None
    source: str | None = None

    @property
    def is_derived(self) -> bool:
        return isinstance(self.value, str)

    @property
    def length(self) -> int | None:
        """The number of entries, if it is a row."""
        return len(self.value) if isinstance(self.value, tuple) else None


def check_parameters(given: Any) -> dict[str, Parameter]:
    """Each is a `Parameter`, a dictionary of its fields, or just its value."""
    if not isinstance(given, Mapping):
        raise ModelError(f'Parameters are given by name, such as {{"price": 20}}, and not as {given!r}.')
    parameters = {}
    for name, own in given.items():
        if not isinstance(name, str) or not name.strip() or name == REST or {"{", "}"} & set(name):
            raise ModelError(f"A parameter cannot be named {name!r}. Use other text, without braces.")
        with blaming(f"Parameter {name!r}"):
            parameters[name] = _checked(fields_of(Parameter, own, "value"))
    for name, own in parameters.items():
        with blaming(f"Parameter {name!r} has the formula {str(own.value)[:80]!r}"):
            if own.is_derived:
                Formula.read(own.value).check_names(lengths_of(parameters))
    return parameters


def lengths_of(parameters: Mapping[str, Parameter]) -> dict[str, int | None]:
    return {name: parameter.length for name, parameter in parameters.items()}


def values_of(
    parameters: Mapping[str, Parameter], given: Mapping[str, Any], xp: Any = np
) -> tuple[dict[str, Any], set[str]]:
    """Every parameter's value with these in place of their own, and the names of those that they move."""
    values, moved = {**{name: own.value for name, own in parameters.items()}, **given}, set(given)
    derived = {
        name: Formula.read(own.value) for name, own in parameters.items() if own.is_derived and name not in given
    }
    try:
        order = list(TopologicalSorter({name: formula.names for name, formula in derived.items()}).static_order())
    except CycleError as error:
        raise ModelError(f"The parameters {listing(error.args[1][1:])} are defined by each other.") from None
    for name in filter(derived.__contains__, order):
        moved.update([name] if moved & derived[name].names else [])
        with np.errstate(all="ignore"):
            values[name] = derived[name].at(values, xp if name in moved else np)
    return values, moved


def parameter_called(parameters: Mapping[str, Parameter], name: str) -> Parameter:
    if name not in parameters:
        hint = suggest(name, parameters, f"It has {listing(parameters) or 'none'}.")
        raise ModelError(f"The diagram has no parameter {name!r}. {hint}")
    return parameters[name]


def fields_of(kind: Any, given: Any, first: str) -> Any:
    """An instance of a dataclass, from one, from a dictionary of its fields, or from its first field alone."""
    if isinstance(given, kind):
        return given
    given, fields = given if isinstance(given, Mapping) else {first: given}, dataclasses.fields(kind)
    known = [field.name for field in fields]
    for key in (key for key in given if key not in known):
        raise ModelError(f"There is no key {key!r}. {suggest(key, known, f'The keys are {listing(known)}.')}")
    if first not in given and fields[0].default is dataclasses.MISSING:
        raise ModelError(f"It needs a {first!r}.")
    return kind(**given)


@contextlib.contextmanager
def blaming(owner: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{owner}: {error}") from None


def finite(number: Any, what: str) -> float:
    if isinstance(number, Real) and not isinstance(number, bool) and abs(number) < 1e308:  # type: ignore[operator]
        return float(number)
    raise ModelError(f"{what} must be a finite number, not {number!r}.")


def check_text(words: Any, what: str) -> None:
    if words is not None and not isinstance(words, str):
        raise ModelError(f"{what} must be text, not {words!r}.")


def _checked(parameter: Parameter) -> Parameter:
    value, ends = parameter.value, parameter.range
    check_text(parameter.unit, "Its unit")
    check_text(parameter.source, "Its source")
    if isinstance(value, str) and not (formula := Formula.read(value)).names:
        with np.errstate(all="ignore"):
            value = formula.at({}, np)
    if isinstance(value, str):
        if ends or parameter.distribution:
            raise ModelError("A formula takes its range and its distribution from the parameters in it.")
        return parameter
    if np.ndim(value):
        value = tuple([finite(entry, "Each entry") for entry in value])
        if len(value) < 2 or min(value) < 0 or not math.isclose(sum(value), 1, abs_tol=1e-6) or ends:
            raise ModelError("A row must hold probabilities that sum to 1, and has no range.")
    else:
        value = finite(value[()] if isinstance(value, np.ndarray) else value, "Its value")
    if ends is not None:
        if np.shape(ends) != (2,) or not finite(ends[0], "Its low end") < finite(ends[1], "Its high end"):
            raise ModelError(f"Its range must go from a number to a larger one, but is {ends!r}.")
        ends = float(ends[0]), float(ends[1])
    parameter = dataclasses.replace(parameter, value=value, range=ends)
    if parameter.distribution is not None:
        family, arguments = Distribution.read(parameter.distribution)
        if parameter.length != (len(arguments) if family == "dirichlet" else None):
            raise ModelError("A row, and nothing else, has a Dirichlet distribution, with a count for each entry.")
    return parameter
