"""Numbers and tables as the analyses print them."""

from collections.abc import Iterator, Mapping, Sequence

from uidjax.strategy.text import plain
from uidjax.units import number

NOT_AVAILABLE = "not available"


def amount(value: float | None) -> str:
    return NOT_AVAILABLE if value is None else number(value)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def when(seen: Mapping[str, str]) -> str:
    return "If " + " and ".join(f"{name} is {state}" for name, state in seen.items()) if seen else ""


def columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table whose first column is aligned to the left, and the others to the right."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    first, *others = (max(map(len, column)) for column in zip(*cells))
    for row in cells:
        yield "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip()
