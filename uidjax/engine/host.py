"""NumPy as the kernels' namespace, with a quicker way to permute many short axes."""

import functools
import math
import threading
from typing import Any

import numpy as np

ALIGNMENT = 64
LONG_RUN = 16
SMALLEST_GATHERED = 2**14
LARGEST_CHUNK = 2**13


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    # Kept once found, since small steps would feel the detour.
    return globals().setdefault(name, getattr(np, name))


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


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array that XLA can read where it lies, which it does only at certain addresses."""
    size = math.prod(shape) * dtype.itemsize
    spare = np.empty(size + ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def permuted(table: np.ndarray, order: list[int]) -> np.ndarray:
    """`table.transpose(order)`, copied where the view would be slow to go through.

    NumPy's innermost loop is the last axis, and with two or three entries in it the loop is all overhead. Gathering
    one chunk after another with the same list of offsets is several times quicker.
    """
    view = table.transpose(order)
    if table.size < SMALLEST_GATHERED or view.shape[-1] >= LONG_RUN or view.flags.c_contiguous:
        return view
    starts, rows, offsets = _gather_plan(view.shape, tuple([stride // table.itemsize for stride in view.strides]))
    source, result = table.reshape(-1), np.empty((len(rows), len(offsets)), table.dtype)
    for start, row in zip(starts, rows):
        source[start:].take(offsets, out=result[row], mode="wrap")
    return result.reshape(view.shape)


@functools.lru_cache(maxsize=256)
def _gather_plan(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[list[int], list[int], np.ndarray]:
    """Where each chunk starts in the source, its row in the result, and the offsets within any chunk."""
    split = next(axis for axis in range(len(shape)) if math.prod(shape[axis:]) <= LARGEST_CHUNK)
    if split and math.prod(shape[split:]) * 8 < LARGEST_CHUNK:
        split -= 1
    starts = _offsets(shape[:split], strides[:split])
    # Chunks that share cache lines of the source go one after the other.
    rows = starts.argsort()
    return starts[rows].tolist(), rows.tolist(), _offsets(shape[split:], strides[split:])


def _offsets(shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    offsets = np.zeros(1, np.intp)
    for length, stride in zip(reversed(shape), reversed(strides)):
        offsets = (np.arange(0, length * stride, stride)[:, None] + offsets).ravel()
    return offsets
