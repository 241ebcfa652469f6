"""Keeps what XLA compiles on disk, so that a later command on a model of the same structure need not wait for it."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_BYTES = 2**28


@contextlib.contextmanager
def compilation_cache() -> Iterator[None]:
    """Sets JAX's own environment variables, unless the user has. That needs no import of JAX."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "uidjax")
    nearest = next((each for each in (folder, *folder.parents) if os.path.exists(each)), folder)
    is_ours = "JAX_COMPILATION_CACHE_DIR" not in os.environ and folder.is_absolute() and os.access(nearest, os.W_OK)
    if is_ours:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.02")
    try:
        yield
    finally:
        if is_ours and "jax" in sys.modules:
            prune(folder, MOST_BYTES)


def prune(folder: Path, most_bytes: int) -> None:
    """Keeps the newest entries that fit. Another command may be doing the same."""
    with contextlib.suppress(OSError):
        entries = sorted([(path.stat(), path) for path in folder.glob("*-cache")], key=lambda each: -each[0].st_mtime)
        for status, path in entries:
            if (most_bytes := most_bytes - status.st_size) < 0:
                path.unlink(missing_ok=True)
