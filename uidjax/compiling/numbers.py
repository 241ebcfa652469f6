"""From the user's arrays to the tables that a plan reads, in JAX and with gradients that stay finite."""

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


def flattened(given: Mapping[str, Any], own: Mapping[str, np.ndarray], dtype: str, what: str) -> dict[str, jax.Array]:
    """Flat arrays for all the names of `own`, which also fills in for those that are not given."""
    if not isinstance(given, Mapping):
        raise ModelError(f"Expected a dictionary from names to arrays, such as diagram.tables, but got {type(given)}.")
    for name in given.keys() - own.keys():
        raise ModelError(f"There is no {what} {name!r}. {suggest(name, own)}".strip())
    flat = {}
    for name, default in own.items():
        table = jnp.asarray(given.get(name, default), dtype)
        if table.shape not in (default.shape, (default.size,)):
            raise ModelError(
                f"The {what} {name!r} has shape {table.shape}, and needs {default.shape}. For a batch, use jax.vmap."
            )
        flat[name] = table.ravel()
    return flat


def normalised(flat: jax.Array, states: int) -> jax.Array:
    """Rows that sum to 1. Otherwise the gradient would depend on which tables the plan happens to leave out."""
    rows = flat.reshape(-1, states)
    sums = rows.sum(axis=1, keepdims=True)
    return jnp.where(sums == 0, 1 / states, rows / jnp.where(sums == 0, 1, sums)).ravel()
