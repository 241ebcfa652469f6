"""Checks the files that a command will write, before its work begins."""

import os
from collections.abc import Iterable
from pathlib import Path

from uidjax.errors import ModelError
from uidjax.formats import files_of


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuses an output that is an input or another output under any name, or whose folder is missing."""
    taken = {_identity(file): "reads" for path in inputs if path for file in files_of(path) if file.exists()}
    for file in (file for path in outputs if path for file in files_of(path)):
        if verb := taken.get(_identity(file)):
            raise ModelError(f"{file}: The command also {verb} this file, and would overwrite it. Choose another name.")
        if not file.parent.is_dir():
            raise ModelError(f"{file}: There is no folder {file.parent}. Make it, or choose another path.")
        taken[_identity(file)] = "writes"


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else os.path.realpath(path)
