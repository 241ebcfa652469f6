"""From the user's arrays to the tables that a plan reads, in JAX and with gradients that stay finite."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from uidjax.errors import ModelError, suggest


def check_precision(dtype: str) -> None:
    # A context of our own would not cover the backward pass, whose gradients would then be silently wrong.
    if dtype == "float64" and not jax.config.read("jax_enable_x64"):
        raise ModelError(
            'A compiled diagram needs 64-bit floats. Call jax.config.update("jax_enable_x64", True) first, '
            'or compile with dtype="float32".'
        )


def flatten_tables(
    given: Mapping[str, Any], own: Mapping[str, np.ndarray], row_lengths: Mapping[str, int], dtype: str, what: str
) -> dict[str, Any]:
    """The given arrays, flat and checked against the diagram's `own`. Probabilities are renormalised."""
    if not isinstance(given, Mapping):
        raise ModelError(f"Expected a dictionary from names to arrays, such as diagram.tables, but got {type(given)}.")
    flat = {}
    for name, numbers in given.items():
        if name not in own:
            raise ModelError(f"There is no {what} {name!r}. {suggest(name, own)}".strip())
        table = jnp.asarray(numbers, dtype)
        if table.shape not in (own[name].shape, (own[name].size,)):
            raise ModelError(
                f"The {what} {name!r} has shape {table.shape}, and needs {own[name].shape}. For a batch, use jax.vmap."
            )
        flat[name] = _normalised(table, row_lengths[name]) if name in row_lengths else table.ravel()
    return flat


@functools.partial(jax.jit, static_argnums=1)
def _normalised(table: jax.Array, length: int) -> jax.Array:
    """Rows that sum to 1. Otherwise the gradient would depend on which tables the plan happens to leave out."""
    rows = table.reshape(-1, length)
    sums = rows.sum(axis=1, keepdims=True)
    return jnp.where(sums == 0, 1 / length, rows / jnp.where(sums == 0, 1, sums)).ravel()
