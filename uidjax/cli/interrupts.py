"""Makes sure that Ctrl-C is heard."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

REPEAT_SECONDS = 0.02


@contextmanager
def persistent_interrupts() -> Iterator[None]:
    """Repeats a Ctrl-C that lands in JAX's hook for garbage collection, where Python would print it and carry on."""
    usual = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(REPEAT_SECONDS, _thread.interrupt_main).start()
        else:
            usual(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual
