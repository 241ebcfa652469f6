"""The shapes that stand for nodes, each sized to hold its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uidjax.pictures.figures import BLUE, FONT_SIZE, GREEN, MUTED, ORANGE
from uidjax.pictures.labels import width_of

DIAMOND, ELLIPSE, BOX = "diamond", "ellipse", "box"
NOTE_SIZE = 8.0
LEADING = 1.25
RING = 3.0


class Look(NamedTuple):
    shape: str
    """As Graphviz names it."""
    fill: str
    stroke: str
    is_double: bool = False


CHANCE = Look(ELLIPSE, "#fdf1dc", ORANGE)
OBSERVABLE = CHANCE._replace(is_double=True)
DECISION = Look(BOX, "#e2edf9", BLUE)
UTILITY = Look(DIAMOND, "#e1f3e7", GREEN)
CONSTRAINT = Look(DIAMOND, "#fbe6e4", "#b3382c", is_double=True)
NEUTRAL = Look(BOX, "#eceef1", MUTED)
TABLE = UTILITY._replace(shape=BOX)


class TextLine(NamedTuple):
    text: str
    is_note: bool = False
    """A note is small and grey."""

    @property
    def size(self) -> float:
        return NOTE_SIZE if self.is_note else FONT_SIZE


def lines_of(texts: Sequence[str], notes: Sequence[str] = ()) -> tuple[TextLine, ...]:
    return (*map(TextLine, texts), *(TextLine(note, is_note=True) for note in notes))


def block_size(lines: Sequence[TextLine]) -> tuple[float, float]:
    """The width and height of lines that stand one below the other."""
    width = max((width_of(line.text, line.size) for line in lines), default=0.0)
    return width, LEADING * sum(line.size for line in lines)


def middles(lines: Sequence[TextLine]) -> np.ndarray:
    """How far each line's middle lies below that of the block."""
    heights = LEADING * np.array([line.size for line in lines])
    return heights.cumsum() - heights / 2 - heights.sum() / 2


@dataclass(frozen=True)
class Symbol:
    look: Look
    lines: tuple[TextLine, ...]

    @cached_property
    def size(self) -> np.ndarray:
        """The width and height of the smallest well-proportioned outline that holds the corners of every line."""
        width, height = block_size(self.lines)
        if self.look.shape == BOX:
            return np.array([max(width + 18, 40), max(height + 12, 30)])
        corners = np.array([[width_of(line.text, line.size) + 6, line.size + 4] for line in self.lines])
        corners[:, 1] += 2 * abs(middles(self.lines))
        aspect = np.array([width + 6, max(height + 4, 0.45 * width)])
        # A diamond is the unit ball of the 1-norm, and an ellipse that of the 2-norm.
        size = aspect * np.linalg.norm(corners / aspect, 1 if self.look.shape == DIAMOND else 2, axis=1).max()
        return np.maximum(size, 36) + 2 * RING * self.look.is_double
