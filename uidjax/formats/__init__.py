"""Reads and writes diagrams. A format's module and its libraries are imported only when it is used."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from uidjax.errors import ModelError, suggest
from uidjax.formats.limits import nested_too_deeply
from uidjax.model import Diagram

__all__ = [
    "READERS",
    "WRITERS",
    "files_of",
    "from_pyagrum",
    "read",
    "read_json_object",
    "to_pyagrum",
    "write",
    "write_text",
]

WRITERS = {
    ".json": "native",
    ".bifxml": "bifxml",
    ".xml": "bifxml",
    ".xmlbif": "bifxml",
    ".xdsl": "xdsl",
    ".uai": "uai",
}
READERS = {**WRITERS, ".jgum": "jgum", ".net": "net", ".elv": "elv", ".pgmx": "pgmx"}


def read(path: str | os.PathLike[str]) -> Diagram:
    """The diagram in a file, whose extension gives the format."""
    path = Path(path)
    with _failures_naming(path):
        return _format_of(path, READERS, "reads").read(path)


def read_json_object(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A strategy or a policy, read as tolerantly as a diagram is."""
    from uidjax.formats.json_text import read_json

    with _failures_naming(Path(path)):
        if not isinstance(found := read_json(Path(path)), dict):
            raise ModelError("The file must hold one JSON object.")
        return found


def files_of(path: Path) -> list[Path]:
    """Every file that belongs to the model at this path."""
    if path.suffix.lower() != ".uai":
        return [path]
    from uidjax.formats.uai import beside

    return [path, beside(path, ".id"), beside(path, ".pvo")]


def write(diagram: Diagram, path: str | os.PathLike[str]) -> None:
    """Saves a diagram in the format of the extension. A failure leaves an existing file as it was."""
    from uidjax.formats.files import replace_files

    path = Path(path)
    with _failures_naming(path):
        replace_files(_format_of(path, WRITERS, "writes").render(diagram, path))


def write_text(path: str | os.PathLike[str], text: str | bytes) -> None:
    """Saves any text or picture as safely as `write` saves a diagram."""
    from uidjax.formats.files import replace_files

    with _failures_naming(Path(path)):
        replace_files({Path(path): [text]})


def from_pyagrum(diagram: Any) -> Diagram:
    """The diagram that a `pyagrum.InfluenceDiagram` describes, read with perfect recall."""
    from uidjax.formats import agrum

    return agrum.from_pyagrum(diagram)


def to_pyagrum(diagram: Diagram) -> Any:
    """A `pyagrum.InfluenceDiagram` with the same maximum expected utility."""
    from uidjax.formats import agrum

    return agrum.to_pyagrum(diagram)


def _format_of(path: Path, modules: Mapping[str, str], verb: str) -> Any:
    if path.is_dir():
        raise ModelError("This is a folder. Give the path of a model file.")
    extension = path.suffix.lower()
    if extension not in modules:
        found = f"The extension {path.suffix!r} is not" if extension else "The name has no extension, so it is not"
        hint = "" if extension in READERS else suggest(extension, modules)
        raise ModelError(f"{found} a format that uidjax {verb}. Use one of {', '.join(modules)}. {hint}".strip())
    return import_module(f"{__name__}.{modules[extension]}")


@contextmanager
def _failures_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
    except RecursionError:
        raise ModelError(f"{path}: {nested_too_deeply()}") from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror or error}.") from None
