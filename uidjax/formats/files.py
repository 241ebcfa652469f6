"""Text from the disk, and text to it."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from uidjax.errors import ModelError, suggest
from uidjax.formats.limits import MOST_BYTES

# In order of preference: nearly any bytes are valid in the last two.
ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def read_text(path: Path) -> str:
    """A file's text, without its byte-order mark."""
    from charset_normalizer import from_bytes

    if not path.exists():
        raise ModelError(f"There is no such file. {suggest(path.name, _names_beside(path), 'Check the path.')}")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ModelError(f"The file has {size:,} bytes, which is past the limit of {MOST_BYTES:,}.")
    # No threshold is reached: a model file is not prose, and must not be rejected for looking unlike it.
    readings = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=float("inf"), steps=1, chunk_size=64)
    reading = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default="")
    text = str(reading)
    if not text or text.isspace():
        raise ModelError("The file is empty. Save the model again.")
    if "\0" in text:
        raise ModelError("The file is not text in UTF-8, Latin-1 or UTF-16 with a byte-order mark. Save it as UTF-8.")
    return text


def replace_files(contents: Mapping[Path, Iterable[str]]) -> None:
    """Writes every file in full under another name before any of them takes its place."""
    drafts: dict[Path, Path] = {}
    try:
        for path, pieces in contents.items():
            target = Path(os.path.realpath(path))
            if target.is_dir():
                raise ModelError(f"{path.name} is a folder. Choose another name.")
            draft = target.with_name(f".uidjax-{os.urandom(6).hex()}.tmp")
            with draft.open("x", encoding="utf-8", newline="\n") as stream:
                drafts[target] = draft
                stream.writelines(pieces)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for target, draft in drafts.items():
            draft.replace(target)
    except UnicodeEncodeError as error:
        raise ModelError(f"A name holds {error.object[error.start]!r}, which is not a character. Rename it.") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _names_beside(path: Path) -> list[str]:
    return os.listdir(path.parent) if path.parent.is_dir() else []
