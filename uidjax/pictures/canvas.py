"""A sheet that takes symbols, arrows and text at positions in points, and becomes a figure that just holds them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from uidjax.pictures.figures import INK, MUTED, POINTS_PER_INCH, Picture, styled
from uidjax.pictures.symbols import BOX, DIAMOND, ELLIPSE, RING, Look, Symbol, TextLine, block_size, lines_of, middles

MARGIN = 12.0
ARROW_WIDTH = 5.0
STROKE = "#4a5563"
LineStyle = tuple[float, tuple[float, ...] | None]
SOLID: LineStyle = (0, None)
DASHES: LineStyle = (0, (4, 2.5))
DOTS: LineStyle = (0, (1, 2))

_UNIT_OUTLINES = {
    DIAMOND: Path.unit_regular_polygon(4),
    ELLIPSE: Path.unit_circle(),
    BOX: Path([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)], closed=True),
}


class Canvas:
    """As on a page, y grows downwards."""

    def __init__(self) -> None:
        self._paths: list[tuple[Path, dict]] = []
        self._texts: list[tuple[np.ndarray, TextLine, str]] = []
        self._covered: list[np.ndarray] = []

    def symbol(self, symbol: Symbol, centre: ArrayLike) -> None:
        self._outline(symbol.look, centre, symbol.size)
        self.text(symbol.lines, centre)

    def text(self, lines: Sequence[TextLine], at: ArrayLike, align: str = "center") -> None:
        """A block of lines whose centre, or else the middle of whose left side, is at the point."""
        at, (width, height) = np.array(at, float), block_size(lines)
        # Each line is anchored by itself, and so stays centred in whatever font the viewer has.
        self._texts += [(np.add(at, (0, middle)), line, align) for line, middle in zip(lines, middles(lines))]
        corner = at - (width / 2 if align == "center" else 0, height / 2)
        self._covered.append(np.array([corner, np.add(corner, (width, height))]))

    def line(self, points: ArrayLike) -> None:
        self._add(Path(points), fill=False, edgecolor=STROKE)

    def arrow(self, curve: np.ndarray, style: LineStyle = SOLID) -> None:
        """A chain of cubic pieces and then the tip of the head, as in `Arrangement.curves`."""
        base, tip = curve[-2:]
        across = (tip - base)[::-1] * (1, -1) * ARROW_WIDTH / 2 / np.linalg.norm(tip - base)
        shaft = Path(curve[:-1], [Path.MOVETO, *[Path.CURVE4] * (len(curve) - 2)])
        self._add(shaft, fill=False, edgecolor=STROKE, linewidth=0.9, linestyle=style)
        self._add(Path(np.array([tip, base + across, base - across, tip]), closed=True), color=STROKE, linewidth=0)

    def key(self, looks: Mapping[str, Look], arrows: Mapping[str, LineStyle] | None = None) -> None:
        """A row below everything so far that says what the shapes and the broken arrows mean."""
        (left, _), (right, bottom) = self._bounds()
        meanings = lines_of([], [*looks, *(arrows := arrows or {})])
        widths = [38 + block_size([meaning])[0] for meaning in meanings]
        x, y = (left + right - sum(widths) + 14) / 2, bottom + 24
        for meaning, width in zip(meanings, widths):
            if meaning.text in looks:
                self._outline(looks[meaning.text], (x + 9, y), np.array([18, 13]))
            else:
                self.arrow(np.array([(x + step, y) for step in (-2, 3, 8, 13, 20)]), arrows[meaning.text])
            self.text([meaning], (x + 24, y), "left")
            x += width

    @styled()
    def figure(self) -> Figure:
        """The drawing on a white ground, which keeps it legible on a dark page."""
        (left, top), (right, bottom) = self._bounds() + np.array([[-MARGIN], [MARGIN]])
        figure = Picture(figsize=((right - left) / POINTS_PER_INCH, (bottom - top) / POINTS_PER_INCH))
        to_inches = Affine2D().translate(-left, -bottom).scale(1 / POINTS_PER_INCH, -1 / POINTS_PER_INCH)
        artists: list[Artist] = [PathPatch(path, snap=False, **style) for path, style in self._paths]
        for (x, y), line, align in self._texts:
            colour = MUTED if line.is_note else INK
            artists.append(Text(x, y + 0.35 * line.size, line.text, size=line.size, color=colour, ha=align))
        transform = to_inches + figure.dpi_scale_trans
        for artist in artists:
            artist.set_transform(transform)
            figure.add_artist(artist)
        return figure

    def _outline(self, look: Look, centre: ArrayLike, size: np.ndarray) -> None:
        for half in [size / 2, size / 2 - RING][: 1 + look.is_double]:
            path = _UNIT_OUTLINES[look.shape].transformed(Affine2D().scale(*half).translate(*np.asarray(centre)))
            self._add(path, facecolor=look.fill, edgecolor=look.stroke, linewidth=1.1)

    def _add(self, path: Path, **style: object) -> None:
        self._paths.append((path, style))
        self._covered.append(np.asarray(path.vertices))

    def _bounds(self) -> np.ndarray:
        points = np.vstack(self._covered)
        return np.array([points.min(axis=0), points.max(axis=0)])


def notice(sentence: str) -> Figure:
    """A picture that only says why there is nothing to draw."""
    canvas = Canvas()
    canvas.text([TextLine(sentence)], (0, 0))
    return canvas.figure()
