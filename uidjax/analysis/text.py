"""Numbers and tables as the analyses print them."""

import math
from collections.abc import Iterator, Mapping, Sequence

from uidjax.strategy.text import plain
from uidjax.units import number

NOT_AVAILABLE = "not available"


def amount(value: float | None) -> str:
    return NOT_AVAILABLE if value is None else number(value)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def rounded(value: float) -> str:
    """Four digits, or else a whole number, for a reader who wants no more.

    >>> rounded(0.123456), rounded(33383.53)
    ('0.1235', '33,384')
    """
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e15 else f"{value + 0:.4g}"


def with_unit(name: str, unit: str | None) -> str:
    return plain(f"{name} ({unit})" if unit else name)


def with_error(value: float, error: float) -> str:
    """Rounded to the error's second digit.

    >>> with_error(1234.567, 12.3), with_error(0.5, 0)
    ('1235 ± 12', '0.5 ± 0')
    """
    digits = 1 - math.floor(math.log10(error)) if error else 12
    return f"{number(round(value, digits))} ± {number(round(error, digits))}"


def quantile_line(quantiles: Mapping[str, float]) -> str:
    return "Quantiles: " + ", ".join(f"{percent(float(level))}: {number(value)}" for level, value in quantiles.items())


def indented(text: str) -> list[str]:
    return ["    " + line for line in text.split("\n")]


def when(seen: Mapping[str, str]) -> str:
    return "If " + " and ".join(f"{name} is {state}" for name, state in seen.items()) if seen else ""


def columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table whose first column is aligned to the left, and the others to the right."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    first, *others = (max(map(len, column)) for column in zip(*cells))
    for row in cells:
        yield "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip()
