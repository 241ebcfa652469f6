"""Rounds of gradient descent with Adam (Kingma and Ba, 2015), in one compiled loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from uidjax.engine.xla.primitive import FlatPlan

SPEED_UP, SLOW_DOWN = 1.1, 0.8
"""After a round that gains, or does not. A bound is full of corners, so the stride must shrink if the two alternate."""
SETTLED = 1e-4
"""The descent ends once its stride has shrunk to this share of the first."""
ADAM = optax.scale_by_adam(b1=0.7, b2=0.95, eps=1e-12)
"""A short memory suits runs that may have only a few dozen rounds."""


class Descent(NamedTuple):
    point: jax.Array
    moments: Any
    stride: jax.Array
    """As a share of the first. It is 0 once there is no gradient to follow."""
    previous: jax.Array
    least: jax.Array
    best_point: jax.Array


def start_descent(point: Any) -> Descent:
    return jax.jit(_start)(point)


def descent_loop(flat: FlatPlan) -> Callable[..., Descent]:
    """For a plan from free inputs and fixed ones to a number: a function that takes so many further rounds."""

    def run(state: Descent, fixed: jax.Array, rates: jax.Array, rounds: int) -> Descent:
        def one_round(carry: tuple[Any, Descent]) -> tuple[Any, Descent]:
            count, (point, moments, stride, previous, least, best_point) = carry
            output, slopes = jax.value_and_grad(lambda free: flat(free, fixed)[0][0])(point)
            direction, moments = ADAM.update(slopes, moments)
            stride = jnp.where(output < previous, jnp.minimum(1, stride * SPEED_UP), stride * SLOW_DOWN)
            stride = jnp.where(jnp.isfinite(slopes).all() & slopes.any(), stride, 0)
            best = jnp.fmin(output, least), jnp.where(output < least, point, best_point)
            return count + 1, Descent(point - stride * rates * direction, moments, stride, output, *best)

        return jax.lax.while_loop(lambda c: (c[0] < rounds) & (c[1].stride > SETTLED), one_round, (0, state))[1]

    return jax.jit(run)


def _start(point: jax.Array) -> Descent:
    one, infinity = jnp.ones((), point.dtype), jnp.full((), jnp.inf, point.dtype)
    return Descent(point, ADAM.init(point), one, infinity, infinity, point)
