"""Diagrams whose tables are JAX tracers. Their shapes can be checked, but not their numbers."""

import sys
from typing import Any

import numpy as np


def is_tracer(table: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and not isinstance(table, np.ndarray) and isinstance(table, jax.core.Tracer)


def holds_tracer(entries: Any) -> bool:
    """Whether a table is a tracer, or a nested list with one in it."""
    return "jax" in sys.modules and any(map(is_tracer, sys.modules["jax"].tree.leaves(entries)))
