"""Matplotlib figures in one style, and their way into text and files. Nothing here touches pyplot."""

import io
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from uidjax import formats
from uidjax.errors import ModelError

INK, MUTED, FAINT = "#1f2933", "#5f6b7a", "#e1e5ea"
BLUE, PALE_BLUE, ORANGE, GREEN = "#2b6cb0", "#a9c4e2", "#c8641b", "#2f7d55"
SERIES = (
    BLUE,
    ORANGE,
    GREEN,
    "#8e4fa8",
    "#b8364f",
    "#1d9aa8",
    "#9c8412",
    "#7a5540",
    "#d873b0",
    "#6f9b2b",
    "#44506b",
    "#e0a030",
)
FONT_SIZE = 10
PLOT_INCHES = 7.0
POINTS_PER_INCH = 72

LOCK = threading.RLock()
"""Matplotlib's settings, the warnings filters and Graphviz's state are global, so threads take turns with them."""

DOTS_PER_INCH = 160
MOST_PIXELS, LONGEST_SIDE = 40e6, 30_000
# Without a date, the same figure gives the same bytes.
METADATA: dict[str, dict[str, None]] = {
    ".svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    ".png": {},
    ".pdf": {"CreationDate": None},
}

# Matplotlib's own font has no Chinese, Japanese or Korean.
_FALLBACK_FONTS = {"Noto Sans CJK JP", "Droid Sans Fallback", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"}
_MISSING_LETTER = re.compile("Glyph .* missing from|Matplotlib currently does not support")
_STYLE = {
    "font.family": ["sans-serif", *sorted(_FALLBACK_FONTS.intersection(fontManager.get_font_names()))],
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "uidjax",
    "pdf.fonttype": 42,
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.limits": (-5, 9),
    "axes.formatter.useoffset": False,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titleweight": "bold",
    "grid.color": FAINT,
    "legend.fontsize": FONT_SIZE - 1,
    "legend.frameon": False,
    "xtick.color": MUTED,
    "xtick.labelsize": FONT_SIZE - 1,
    "ytick.color": MUTED,
    "ytick.labelsize": FONT_SIZE - 1,
}


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_svg_(self) -> str:
        return svg_of(self)


@contextmanager
def styled() -> Iterator[None]:
    """Our style in place of the user's, who gets theirs back afterwards. It also serves as a decorator."""
    with LOCK, matplotlib.style.context(["default", _STYLE]):  # type: ignore[list-item]
        yield


def svg_of(figure: Figure) -> str:
    """The figure as one `<svg>` element, in which text is still text."""
    return _rendered(figure, ".svg").decode()


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Saves a figure as .svg, .png or .pdf. A failure leaves an existing file as it was."""
    formats.write_text(path, _rendered(figure, picture_extension(path)))


def picture_extension(path: str | os.PathLike[str]) -> str:
    """The extension of a picture's file, or an error if there is no such format."""
    extension = Path(path).suffix.lower()
    if extension not in METADATA:
        raise ModelError(f"{path}: A picture's name must end in one of {', '.join(METADATA)}.")
    return extension


def _rendered(figure: Figure, extension: str) -> bytes:
    width, height = figure.get_size_inches()
    dpi = min(DOTS_PER_INCH, (MOST_PIXELS / (width * height)) ** 0.5, LONGEST_SIDE / max(width, height))
    stream = io.BytesIO()
    # Our own warnings are given under the lock too, or another thread's drawing could catch them.
    with styled():
        with warnings.catch_warnings(record=True, action="always") as caught:
            figure.savefig(stream, format=extension[1:], dpi=dpi, metadata=METADATA[extension])
        others = [each for each in caught if not _MISSING_LETTER.match(str(each.message))]
        for each in others:
            warnings.warn(each.message, stacklevel=3)
        # In SVG the viewer's fonts draw the letters, so it does not matter which ones Matplotlib's lack.
        if len(others) < len(caught) and extension != ".svg":
            warnings.warn("Some letters are not in Matplotlib's fonts. Save as .svg to keep them.", stacklevel=3)
    content = stream.getvalue()
    return content[content.index(b"<svg") :] if extension == ".svg" else content
