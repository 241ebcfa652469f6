"""Text from the disk, and text to it."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes
from charset_normalizer.utils import any_specified_encoding

from uidjax.errors import ModelError, suggest
from uidjax.formats.limits import MOST_BYTES


def read_text(path: Path) -> str:
    """A file's text, without its byte-order mark."""
    if not path.exists():
        raise ModelError(f"There is no such file. {suggest(path.name, _names_beside(path), 'Check the path.')}")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ModelError(f"The file has {size:,} bytes, which is past the limit of {MOST_BYTES:,}.")
    data = path.read_bytes()
    # In order of preference, since nearly any bytes are valid in the later ones. XML may declare its own.
    declared = any_specified_encoding(data, search_zone=100)
    encodings = [name for name in ("utf_8", "utf_16", declared, "cp1252", "latin_1") if name]
    # A model file is not prose, and must not be rejected for looking unlike it.
    readings = from_bytes(data, cp_isolation=encodings, preemptive_behaviour=False, threshold=math.inf, chunk_size=32)
    text = str(min(readings, key=lambda reading: encodings.index(reading.encoding), default=""))
    if not text or text.isspace():
        raise ModelError("The file is empty. Save the model again.")
    if "\0" in text:
        raise ModelError("The file is not text in UTF-8, Latin-1 or UTF-16 with a byte-order mark. Save it as UTF-8.")
    return text


@contextmanager
def at_line(line: Callable[[], int]) -> Iterator[None]:
    """Puts a line number before any error. It is counted only then."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"Line {line()}: {error}") from None


def replace_files(contents: Mapping[Path, Iterable[str | bytes]]) -> None:
    """Writes every file in full under another name before any of them takes its place."""
    drafts: dict[Path, Path] = {}
    try:
        for path, pieces in contents.items():
            target = Path(os.path.realpath(path))
            if target.is_dir():
                raise ModelError(f"{path.name} is a folder. Choose another name.")
            draft = target.with_name(f".uidjax-{os.urandom(6).hex()}.tmp")
            with draft.open("xb") as stream:
                drafts[target] = draft
                stream.writelines(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
        for target, draft in drafts.items():
            draft.replace(target)
    except UnicodeEncodeError as error:
        raise ModelError(f"A name holds {error.object[error.start]!r}, which is not a character. Rename it.") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _names_beside(path: Path) -> list[str]:
    return os.listdir(path.parent) if path.parent.is_dir() else []
