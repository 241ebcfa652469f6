"""Names as they appear in pictures: printable, wrapped and measured."""

import re
import textwrap
import warnings
from functools import lru_cache
from unicodedata import east_asian_width

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from uidjax.pictures.figures import styled
from uidjax.strategy.text import plain

# After a space or a joining mark, and before the capital of a new word.
_BREAKS = re.compile(r"(?<=[ _/,-])(?! )|(?<=[a-z])(?=[A-Z][a-z])")


def wrapped(text: str, width: int, most_lines: int = 5) -> list[str]:
    """Printable lines of about `width` letters, cut short with an ellipsis after `most_lines`.

    >>> wrapped("Economic_evaluation of MarketResearch", 12)
    ['Economic_', 'evaluation', 'of Market', 'Research']
    """
    text = plain(text)
    if len(text) <= width + 2:
        return [text]
    lines = [""]
    for word in _BREAKS.split(text):
        for piece in textwrap.wrap(word, width + 4, drop_whitespace=False):
            if len(lines[-1]) > 2 and len((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = [lines[most_lines - 1].rstrip() + "…"]
    return [line.strip() for line in lines]


def width_of(line: str, size: float) -> float:
    """The width in points. Matplotlib's font is a wide one, so text fits also where a viewer has another."""
    return size * sum(map(_advance, line))


@lru_cache(maxsize=4096)
def _advance(letter: str) -> float:
    """The width of a letter as a share of the font's size."""
    if east_asian_width(letter) in "WF":
        return 1.1
    with styled(), warnings.catch_warnings(action="ignore"):
        font = FontProperties(family=["DejaVu Sans"], size=100)
        between, bars = (text_to_path.get_text_width_height_descent(t, font, False)[0] for t in (f"|{letter}|", "||"))
    return (between - bars) / 100


def legend_text(text: str) -> str:
    return "\n".join(wrapped(text, 34))
