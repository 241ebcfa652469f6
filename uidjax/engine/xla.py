"""JAX as the kernels' namespace. Importing this module imports JAX, so the executor does so only when it pays."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

# Without this, a GPU rounds float32 products to ten bits.
einsum = functools.partial(jnp.einsum, precision="highest")
matmul = functools.partial(jnp.matmul, precision="highest")
permuted = jnp.transpose


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(jnp, name)


def maximum(first: jax.Array, second: jax.Array) -> jax.Array:
    """The first wins a tie, so that a gradient is that of one best strategy and not of a blend. NaN always wins."""
    return jnp.where((first >= second) | jnp.isnan(first), first, second)


def max(table: jax.Array, axis: int) -> Any:
    """As `maximum`, along an axis."""
    return jnp.take_along_axis(table, table.argmax(axis, keepdims=True), axis).squeeze(axis)
