"""The entry-by-entry operations that a step can name, and the numerical guards that they need."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from uidjax.engine import extended

Array = Any

ROUNDING = 16
"""The error that a few additions of numbers near 1 can make, in units of the last place."""
LOG_OF_IMPOSSIBLE = -1e30
"""Finite, so that differences are never NaN, and far below the logarithm of any evidence that can occur."""


def is_possible(log_evidence: Array) -> Array:
    return log_evidence > LOG_OF_IMPOSSIBLE / 2


def divide(xp: Any, top: Array, bottom: Array) -> Array:
    """Leaves `top` as it is where `bottom` is zero, which keeps both the value and its gradient finite."""
    return top / xp.where(bottom == 0, 1, bottom)


def log_plus(xp: Any, share: Array, scale: Array) -> Array:
    """Undoes `exp_difference`. A share is first raised to zero, and then by what cancellation may have cost it."""
    return xp.log(xp.maximum(share, 0) + ROUNDING * xp.finfo(share.dtype).eps) + scale


def log_floored(xp: Any, table: Array, floor: Array) -> Array:
    """The logarithm, with zeros counting as `floor`. Adding it, and not just putting it in, lets a gradient through."""
    raised = xp.where(table == 0, table + floor, table)
    return xp.where(raised > 0, xp.log(xp.where(raised > 0, raised, 1)), LOG_OF_IMPOSSIBLE)


def log_slope(xp: Any, table: Array, floor: Array) -> Array:
    raised = xp.where(table == 0, floor, table)
    return divide(xp, (raised > 0).astype(raised.dtype), raised)


def largest(xp: Any, table: Array) -> Array:
    """Along the first axis. XLA's reduction of a large table on a CPU would pass over a NaN."""
    top = table.max(axis=0)
    return top if xp is np else xp.where(xp.isnan(table).any(axis=0), math.nan, top)


BINARY: dict[str, Callable[[Any, Array, Array], Array]] = {
    "add": lambda xp, a, b: a + b,
    "multiply": lambda xp, a, b: a * b,
    "divide": divide,
    "maximum": lambda xp, a, b: xp.maximum(a, b),
    "logaddexp": lambda xp, a, b: xp.logaddexp(a, b),
    "subtract": lambda xp, a, b: a - b,
    "equal": lambda xp, a, b: (a == b).astype(a.dtype),
    "greater": lambda xp, a, b: (a > b).astype(a.dtype),
    "forbid": lambda xp, value, violation: xp.where(violation > 0, -math.inf, value),
    "clear": lambda xp, value, violation: xp.where(violation > 0, 0, value),
    "exp_difference": lambda xp, a, b: xp.exp(a - b),
    "log_plus": log_plus,
    "log_floored": log_floored,
    "log_slope": log_slope,
    "if_possible": lambda xp, value, log_evidence: xp.where(is_possible(log_evidence), value, math.nan),
    **extended.BINARY,
}
REDUCTION: dict[str, Callable[[Any, Array], Array]] = {
    "add": lambda xp, table: table.sum(axis=0),
    "maximum": largest,
    "logaddexp": lambda xp, table: xp.logaddexp.reduce(table, axis=0),
    **extended.REDUCTION,
}
"""The operations that can eliminate a variable, along the first axis."""
IDENTITY = {"add": 0.0, "maximum": -math.inf, "logaddexp": -math.inf, **extended.IDENTITY}
