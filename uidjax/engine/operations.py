"""The entry-by-entry operations that a step can name, and the numerical guards that they need."""

import math
from collections.abc import Callable
from typing import Any

Array = Any

ROUNDING = 16
"""The error that a few additions of numbers near 1 can make, in units of the last place."""


def divide(xp: Any, top: Array, bottom: Array) -> Array:
    """Leaves `top` as it is where `bottom` is zero, which keeps both the value and its gradient finite."""
    return top / xp.where(bottom == 0, 1, bottom)


def log_plus(xp: Any, share: Array, scale: Array) -> Array:
    """Undoes `exp_difference`. A share is first raised to zero, and then by what cancellation may have cost it."""
    return xp.log(xp.maximum(share, 0) + ROUNDING * xp.finfo(share.dtype).eps) + scale


BINARY: dict[str, Callable[[Any, Array, Array], Array]] = {
    "add": lambda xp, a, b: a + b,
    "multiply": lambda xp, a, b: a * b,
    "divide": divide,
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "logaddexp": lambda xp, a, b: xp.logaddexp(a, b),
    "subtract": lambda xp, a, b: a - b,
    "equal": lambda xp, a, b: (a == b).astype(a.dtype),
    "exp_difference": lambda xp, a, b: xp.exp(a - b),
    "log_plus": log_plus,
}
REDUCTION: dict[str, Callable[[Any, Array], Array]] = {
    "add": lambda xp, table: table.sum(axis=0),
    "maximum": lambda xp, table: xp.max(table, axis=0),
    "logaddexp": lambda xp, table: xp.logaddexp.reduce(table, axis=0),
}
"""The operations that can eliminate a variable, along the first axis."""
IDENTITY = {"add": 0.0, "maximum": -math.inf, "logaddexp": -math.inf}
