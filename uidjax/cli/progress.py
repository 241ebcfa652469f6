"""A progress bar that appears only in a terminal, and only once the work has proved long."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from uidjax.options import Progress

PATIENCE_SECONDS = 0.7


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    due, bars = time.perf_counter() + PATIENCE_SECONDS, list[Any]()

    def show(share: float) -> None:
        if not bars and time.perf_counter() > due:
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            bars.append((stack.enter_context(bar), bar.add_task(label, total=1)))
        for bar, task in bars:
            bar.update(task, completed=share)

    with ExitStack() as stack:
        yield show
