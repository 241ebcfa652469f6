"""What every result can do: print, and become JSON, a data frame, a notebook's table or a spreadsheet."""

import csv
import dataclasses
import html
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from uidjax.strategy.text import plain
from uidjax.units import number

PRINTED_ROWS, DISPLAYED_ROWS = 25, 100
FORMULA_STARTS = ("=", "+", "-", "@")

Record = dict[str, Any]


@dataclass(frozen=True)
class Result:
    """The base of every analysis's result."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return json.loads(json.dumps(dataclasses.asdict(self)))

    def rows(self) -> list[Record]:
        """The result's main table."""
        return records([self])

    def to_frame(self) -> Any:
        """The rows as a pandas DataFrame."""
        import pandas

        return pandas.DataFrame(self.rows())

    def to_csv(self) -> str:
        """The rows for a spreadsheet. Text that it would take for a formula or a number gets an apostrophe first."""
        rows, text = self.rows(), io.StringIO()
        cells = [*map(list, rows[:1]), *[row.values() for row in rows]]
        csv.writer(text).writerows([map(_as_text, row) for row in cells])
        return text.getvalue()

    def lines(self) -> Iterator[str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n".join(map(plain, self.lines()))

    def _repr_html_(self) -> str:
        rows = self.rows()
        head = "".join([f"<th>{_as_html(name)}</th>" for row in rows[:1] for name in row])
        body = ["".join([f"<td>{_as_html(cell)}</td>" for cell in row.values()]) for row in rows[:DISPLAYED_ROWS]]
        table = "".join([f"<tr>{row}</tr>" for row in (head, *body)])
        text = f"<details><summary>In full</summary><pre>{html.escape(str(self))}</pre></details>"
        more = f"<p>The first {DISPLAYED_ROWS} of {len(rows):,} rows.</p>" * (len(rows) > DISPLAYED_ROWS)
        # The classes keep MathJax from reading the dollar signs in names.
        return f'<div class="tex2jax_ignore mathjax_ignore"><table>{table}</table>{more}{text}</div>'


def records(items: Iterable[Any]) -> list[Record]:
    """Dataclasses as rows, in which a tuple of names is one cell."""
    return [
        {key: ", ".join(own) if isinstance(own, tuple) else own for key, own in vars(item).items()} for item in items
    ]


def _as_text(cell: Any) -> Any:
    is_misread = isinstance(cell, str) and (cell.lstrip().startswith(FORMULA_STARTS) or cell.lstrip()[:1].isdigit())
    return "'" + cell if is_misread else cell


def _as_html(cell: Any) -> str:
    text = html.escape("" if cell is None else number(cell) if isinstance(cell, float) else str(cell))
    return f'<pre style="text-align: left">{text}</pre>' if "\n" in text else text
