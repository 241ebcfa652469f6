"""Arithmetic that rounds as float64 does, but cannot underflow.

The number m 2^e is held as the complex number m + e i, so that it travels through the kernels as one array.
"""

from typing import Any

import numpy as np

EXPONENT_OF_ZERO = -1e15
"""Below any other, so that a zero never sets the scale of a sum."""
NEVER = complex(-np.inf, EXPONENT_OF_ZERO)


def _number(mantissa: np.ndarray, exponent: Any) -> np.ndarray:
    mantissa, shift = np.frexp(mantissa)
    return mantissa + 1j * np.where((mantissa == 0) | np.isinf(mantissa), EXPONENT_OF_ZERO, exponent + shift)


def _mantissas(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers along the first axis in units of the largest power of two among them, and that power."""
    top = table.imag.max(axis=0)
    return np.ldexp(table.real, np.maximum(table.imag - top, -2000).astype(int)), top


def _sum(xp: Any, table: np.ndarray) -> np.ndarray:
    mantissas, top = _mantissas(table)
    return _number(mantissas.sum(axis=0), top)


def _max(xp: Any, table: np.ndarray) -> np.ndarray:
    return np.take_along_axis(table, _mantissas(table)[0].argmax(axis=0, keepdims=True), axis=0)[0]


REDUCTION = {"extended_add": _sum, "extended_maximum": _max}
BINARY = {
    "extended": lambda xp, plain, _: _number(plain.real, 0),
    "extended_add": lambda xp, a, b: _sum(xp, np.stack(np.broadcast_arrays(a, b))),
    "extended_maximum": lambda xp, a, b: _max(xp, np.stack(np.broadcast_arrays(a, b))),
    "extended_multiply": lambda xp, a, b: _number(a.real * b.real, a.imag + b.imag),
    "extended_equal": lambda xp, a, b: _number((a == b) * 1.0, 0),
    "extended_greater": lambda xp, a, zero: _number((a.real > zero.real) * 1.0, 0),
    "extended_forbid": lambda xp, a, b: np.where(b.real > 0, NEVER, a),
    "extended_clear": lambda xp, a, b: np.where(b.real > 0, EXPONENT_OF_ZERO * 1j, a),
}
IDENTITY = {"extended_add": EXPONENT_OF_ZERO * 1j, "extended_maximum": NEVER}


def to_floats(table: np.ndarray) -> np.ndarray:
    """Plain floats, with each row along the last axis scaled so that its largest is near 1."""
    return np.moveaxis(_mantissas(np.moveaxis(table, -1, 0))[0], 0, -1)
