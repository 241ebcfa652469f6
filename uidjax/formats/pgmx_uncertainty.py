"""The `UncertainValues` of a PGMX table."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.estimates import Symbolic, label_of, share_rest
from uidjax.formats.numbers import parse_numbers
from uidjax.formats.xml_text import Element, text_of
from uidjax.model import Parameter

DISTRIBUTIONS: dict[str, tuple[int, Callable[..., str | None]]] = {
    "exact": (1, lambda value: None),
    "beta": (2, "beta({}, {})".format),
    "range": (2, lambda low, high: f"uniform({low}, {high})" if low != high else None),
    "triangular": (3, lambda low, high, mode: f"triangular({low}, {mode}, {high})" if low != high else None),
    "normal": (2, lambda mean, sd: f"normal({mean}, {sd})" if sd else None),
    "lognormal": (2, lambda mu, sigma: f"lognormal({mu}, {sigma})" if sigma else None),
    "gamma": (2, "gamma({}, {})".format),
    "gammamv": (2, lambda mean, sd: f"gamma(mean={mean}, sd={sd})" if sd else None),
    "erlang": (2, lambda shape, rate: f"gamma({shape}, {rate and 1 / rate})"),
    "exponential": (1, lambda rate: f"gamma(1, {rate and 1 / rate})"),
    "dirichlet": (1, lambda count: None),
    "complement": (1, lambda weight: None),
}
"""Each with its number of arguments, and how uidjax writes it if it is one number's distribution."""


def with_parameters(
    draft: DiagramDraft, name: str, given: Sequence[str], numbers: np.ndarray, values: Sequence[Element]
) -> np.ndarray:
    """The flat table, first variable fastest, with a formula for each entry that is uncertain or follows from one."""
    axes = [axis for axis in given if draft[axis].states]
    if len(values) != numbers.size:
        raise ModelError(f"Node {name!r} has {len(values)} uncertain values for {numbers.size} entries.")
    kinds, arguments = zip(*[_read(name, value) for value in values])
    cases = [list(zip(axes, states[::-1])) for states in product(*[draft[axis].states for axis in reversed(axes)])]
    entries: Any = numbers.astype(object)
    for at, (value, case) in enumerate(zip(values, cases)):
        if kinds[at] and (distribution := DISTRIBUTIONS[kinds[at]][1](*arguments[at])):
            parameter = Parameter(entries[at], distribution=distribution)
            entries[at] = draft.estimates.add(value.get("name") or label_of(name, case), parameter)
    for start in range(0, numbers.size, length := draft.sizes[name]) if draft[name].is_random else ():
        column = range(start, start + length)
        drawn = [at for at in column if kinds[at] == "dirichlet" and arguments[at][0]]
        if len(drawn) > 1 and numbers[drawn].any():
            counts = ", ".join(str(arguments[at][0]) for at in drawn)
            row = Parameter(tuple(numbers[drawn] / numbers[drawn].sum()), distribution=f"dirichlet({counts})")
            row_name = draft.estimates.add(label_of(f"{name} row", cases[start][1:]), row)
            others = any(entries[at] for at in column if at not in drawn)
            for position, at in enumerate(drawn):
                entries[at] = Symbolic(f"{row_name}[{position}]" + " * rest" * others)
        else:
            complements = {at: arguments[at][0] for at in column if kinds[at] == "complement" and arguments[at][0]}
            share_rest(entries, column, complements)
    return entries


def _read(name: str, value: Element) -> tuple[str, list[float]]:
    kind = value.get("distribution", "").lower().replace("-", "")
    numbers = parse_numbers(text_of(value), f"an uncertain value of {name!r}").tolist()
    if kind and (kind not in DISTRIBUTIONS or len(numbers) != DISTRIBUTIONS[kind][0]):
        raise ModelError(
            f"Node {name!r} has an uncertain value {value.get('distribution')!r} with {len(numbers)} numbers, "
            f"which is not supported. The distributions are {listing(DISTRIBUTIONS, 20)}."
        )
    return kind, numbers
