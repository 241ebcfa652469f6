"""Long lists of numbers, read and written in bulk."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from uidjax.errors import ModelError

NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
_CHUNK = 2**16
_LONG_TEXT = 2**16


def float_parser(text: str) -> Callable[[str], float]:
    """The quickest `float` for the numbers in this text."""
    return library.float if (library := _fast_library(text)) else float


def parse_numbers(text: str, where: str, first_line: int | None = None) -> np.ndarray:
    """The numbers in a text that holds nothing else but white space.

    >>> parse_numbers("1 .5 -2E3", "the table").tolist()
    [1.0, 0.5, -2000.0]
    """
    to_array = library.try_array if (library := _fast_library(text)) else partial(np.array, dtype=np.float64)
    pieces = (piece[0].split() for piece in re.finditer(rf"(?s).{{1,{_LONG_TEXT}}}\S*", text))
    try:
        return np.concatenate([np.empty(0), *map(to_array, pieces)])
    except ValueError:
        word = next(word for word in re.finditer(r"\S+", text) if not re.fullmatch(NUMBER, word[0]))
    line = "" if first_line is None else f"Line {first_line + text.count(chr(10), 0, word.start())}: "
    raise ModelError(
        f"{line}{word[0][:40]!r} in {where} is not a number. Write numbers like 0.25 or 1e-3, with spaces between them."
    )


def render_numbers(table: np.ndarray, separator: str = " ") -> Iterator[str]:
    """The entries, last axis fastest, each in the fewest digits that read back as the same number."""
    flat = table.reshape(-1)
    for start in range(0, flat.size, _CHUNK):
        yield (separator if start else "") + separator.join(map(repr, flat[start : start + _CHUNK].tolist()))


def _fast_library(text: str) -> Any:
    """As exact as `float` and much faster, but worth importing only for a long text."""
    if len(text) > _LONG_TEXT:
        import fastnumbers

        return fastnumbers
    return None
