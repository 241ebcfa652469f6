"""Keeps BLAS from starting threads of its own while ours fill the cores."""

import functools
import threading
from typing import Any


class _SingleThreadedBlas:
    """Keeps matrix products to one thread each, from the first caller's entry until the last caller's exit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0

    @functools.cached_property
    def _blas(self) -> Any:
        # Finding the library takes longer than a short loop.
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limiter = self._blas.limit(limits=1)
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limiter.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()
