"""The entry-by-entry operations that a step can name, and the numerical guards that they need."""

import math
from collections.abc import Callable
from typing import Any

Array = Any


def divide(xp: Any, top: Array, bottom: Array) -> Array:
    """Leaves `top` as it is where `bottom` is zero, which keeps both the value and its gradient finite."""
    return top / xp.where(bottom == 0, 1, bottom)


BINARY: dict[str, Callable[[Any, Array, Array], Array]] = {
    "add": lambda xp, a, b: a + b,
    "multiply": lambda xp, a, b: a * b,
    "divide": divide,
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "logaddexp": lambda xp, a, b: xp.logaddexp(a, b),
}
REDUCTION: dict[str, Callable[[Any, Array], Array]] = {
    "add": lambda xp, table: table.sum(axis=0),
    "maximum": lambda xp, table: xp.max(table, axis=0),
    "logaddexp": lambda xp, table: xp.logaddexp.reduce(table, axis=0),
}
"""The operations that can eliminate a variable, along the first axis."""
IDENTITY = {"add": 0.0, "maximum": -math.inf, "logaddexp": -math.inf}
