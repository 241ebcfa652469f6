"""Loading and saving diagrams."""

from collections.abc import Sequence
from os import PathLike

from uidjax import formats
from uidjax.model import Diagram


def load(path: str | PathLike[str], order: Sequence[str] | None = None) -> Diagram:
    """Reads a diagram in any supported format. `order` adds an arc from each listed decision to the next."""
    diagram = formats.read(path)
    return diagram.with_order(order) if order else diagram


def save(diagram: Diagram, path: str | PathLike[str]) -> None:
    """Writes a diagram in the format that the file's extension names. A failed write leaves an existing file whole."""
    formats.write(diagram, path)
