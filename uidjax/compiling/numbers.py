"""From the user's arrays to the one vector that a plan reads, in JAX and with gradients that stay finite."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from uidjax.engine.xla.views import apart
from uidjax.errors import ModelError, suggest

CHUNK = 48
"""Thousands of tables are joined in equal chunks. Otherwise XLA compiles a kernel for each one's gradient."""


class Given(NamedTuple):
    """An array from the user."""

    key: Hashable
    array: jax.Array
    row_length: int
    """0 unless it holds probabilities."""
    parts: Mapping[Hashable, int] | None = None
    """If it holds several tables one after another, the size of each by its own key."""


def check_precision(dtype: str) -> None:
    # A context of our own would not cover the backward pass, whose gradients would then be silently wrong.
    if dtype == "float64" and not jax.config.read("jax_enable_x64"):
        raise ModelError(
            'A compiled diagram needs 64-bit floats. Call jax.config.update("jax_enable_x64", True) first, '
            'or compile with dtype="float32".'
        )


def check_arrays(given: Any, shapes: Mapping[str, tuple[int, ...]], dtype: str, what: str) -> dict[str, jax.Array]:
    """The given arrays, each of which must have the shape under its name, or be flat."""
    if not isinstance(given, Mapping):
        raise ModelError(f"Expected a dictionary from names to arrays, such as diagram.tables, but got {type(given)}.")
    arrays = {}
    for name, numbers in given.items():
        if name not in shapes:
            raise ModelError(f"There is no {what} {name!r}. {suggest(name, shapes)}".strip())
        is_ready = isinstance(numbers, jax.Array) and numbers.dtype == dtype and not numbers.weak_type
        array = arrays[name] = numbers if is_ready else jnp.asarray(numbers, dtype)
        if array.shape not in (shapes[name], (math.prod(shapes[name]),)):
            raise ModelError(
                f"The {what} {name!r} has shape {array.shape}, and needs {shapes[name]}. For a batch, use jax.vmap."
            )
    return arrays


def pack(given: Sequence[Given], dtype: str) -> tuple[dict[Hashable, int], jax.Array]:
    """The size of each array in the order of the vector, and the vector, with each row of probabilities normalised.

    Otherwise the gradient would depend on which tables the plan happens to leave out.
    """
    ordered, parts = sorted(given, key=lambda each: (each.row_length, each.array.shape)), [jnp.zeros(0, dtype)]
    for length, group in itertools.groupby(ordered, lambda each: each.row_length):
        flat = join([each.array for each in group])
        parts.append(normalised(flat.reshape(-1, length)).ravel() if length else flat)
    sizes = [{each.key: each.array.size} if each.parts is None else each.parts for each in ordered]
    return {key: size for own in sizes for key, size in own.items()}, jnp.concatenate(parts)


def normalised(rows: jax.Array) -> jax.Array:
    """Rows that sum to 1. A row of zeros becomes even."""
    sums = rows.sum(axis=-1, keepdims=True)
    return jnp.where(sums == 0, 1 / rows.shape[-1], rows / jnp.where(sums == 0, 1, sums))


def join(arrays: Sequence[jax.Array]) -> jax.Array:
    if len(arrays) <= CHUNK:
        return _concatenate(*arrays)
    return join([_chunk(*arrays[start : start + CHUNK]) for start in range(0, len(arrays), CHUNK)])


def _concatenate(*arrays: jax.Array) -> jax.Array:
    return lax.concatenate([array.reshape(-1) for array in arrays], 0)


@jax.jit
def _chunk(*arrays: jax.Array) -> jax.Array:
    return apart(_concatenate, *arrays)
