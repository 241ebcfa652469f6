"""Numbers and tables as the analyses print them."""

from collections.abc import Iterator, Mapping, Sequence

from uidjax.strategy.text import plain


def number(value: float) -> str:
    """Six digits, or two decimals where that shows more.

    >>> number(1 / 3), number(12345678.126)
    ('0.333333', '12345678.13')
    """
    return f"{value:.2f}".rstrip("0").rstrip(".") if 1e4 <= abs(value) < 1e15 else f"{value + 0:.6g}"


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
