"""Keeps Python's cycle collector out of the way while a plan is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Steps form no cycles, yet the collector would search them again and again: a quarter of the time of planning."""
    # Only a call that found it on may switch it, or two threads could leave it off for good.
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
