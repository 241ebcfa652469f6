"""The simulator: plays one stage of a rollout for many histories at once, in JAX.

A history has a set of particles: equally likely guesses at its hidden variables. With a single one, it is a plain
simulation.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from uidjax.strategy.rollout import AXES_PER_READ, Code, Rollout, Stage

LANES = 2**13
"""Histories times particles in one call: few enough to stay in a core's cache."""
GPU_LANES = 2**17
"""An estimate of how many keep a GPU busy."""


class Played(NamedTuple):
    states: np.ndarray
    """Slots by histories by particles."""
    weights: np.ndarray
    """Each particle's probability after the stage's observations."""
    payoffs: np.ndarray
    by_option: np.ndarray
    """Histories by options."""


class Simulator:
    """A rollout on the device, for a set number of particles. `entries` limits the arrays of one call."""

    def __init__(self, rollout: Rollout, particles: int, entries: int) -> None:
        self.rollout = rollout
        self.particles = particles
        lanes = LANES if jax.default_backend() == "cpu" else GPU_LANES
        lanes = min(lanes, entries // (2 * rollout.most_draws + rollout.slot_count + 4 * rollout.most_options))
        self.histories = max(1, lanes // particles)
        """How many go into one call."""
        # Particles take evenly spaced points of the unit interval, in another order for each variable.
        spacing = np.tile(np.arange(particles) / particles, (rollout.most_draws, 1))
        with jax.enable_x64(True):
            self._constants = jax.device_put((rollout.code, np.random.default_rng(0).permuted(spacing, axis=1)))
        self.play(rollout.stages[0], self.start(1), np.zeros((rollout.stages[0].draws, 1)))

    def start(self, histories: int) -> np.ndarray:
        return np.zeros((self.rollout.slot_count, histories, self.particles), self.rollout.dtype)

    def play(
        self, stage: Stage, states: np.ndarray, uniforms: np.ndarray, checkpoint: Callable[[], None] = lambda: None
    ) -> Played:
        """Any number of histories, with a uniform number for each draw and each history. `checkpoint` may raise."""
        parts = []
        for start in range(0, states.shape[1], self.histories):
            checkpoint()
            own = slice(start, start + self.histories)
            parts.append(self._call(stage, states[:, own], uniforms[:, own]))
        fields = zip(zip(*parts), (1, 0, 0, 0))
        return Played(*[np.concatenate(arrays, axis) for arrays, axis in fields])

    def _call(self, stage: Stage, states: np.ndarray, uniforms: np.ndarray) -> Played:
        given, rollout = states.shape[1], self.rollout
        if given < self.histories:
            states = np.concatenate([states, self.start(self.histories - given)], axis=1)
        if uniforms.shape != (rollout.most_draws, self.histories):
            uniforms, own = np.zeros((rollout.most_draws, self.histories)), uniforms
            uniforms[: len(own), :given] = own
        with jax.enable_x64(True):
            results = _play(*self._constants, np.array(stage.bounds, np.int32), states, uniforms, rollout.most_options)
        states, weights, payoffs, by_option = map(np.asarray, results)
        return Played(states[:, :given], weights[:given], payoffs[:given], by_option[: stage.options, :given].T)


@functools.partial(jax.jit, static_argnames="options")
def _play(
    code: Code, spacing: jax.Array, bounds: jax.Array, states: jax.Array, uniforms: jax.Array, options: int
) -> tuple[jax.Array, ...]:
    shape = states.shape[1:]
    instructions, reads = jnp.asarray(code.instructions), jnp.asarray(code.reads)

    def lookup(positions: jax.Array) -> jax.Array:
        return jnp.asarray(code.numbers).at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def positions_of(instruction: jax.Array, states: jax.Array) -> jax.Array:
        def read(group: jax.Array, positions: jax.Array) -> jax.Array:
            for axis in range(AXES_PER_READ):
                positions += states[reads[group, axis, 0]].astype(jnp.int32) * reads[group, axis, 1]
            return positions

        return lax.fori_loop(instruction[1], instruction[2], read, jnp.full(shape, instruction[0]))

    def draw(index: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        states, weights = carry
        instruction, uniform = instructions[index], uniforms[index - bounds[0]][:, None]
        rows = positions_of(instruction, states)

        def passed(is_past: Callable[[jax.Array], jax.Array]) -> jax.Array:
            first = is_past(lookup(rows + 1)).astype(jnp.int32)
            return lax.fori_loop(2, instruction[4], lambda edge, state: state + is_past(lookup(rows + edge)), first)

        def hidden() -> tuple[jax.Array, jax.Array]:
            own = uniform + spacing[index - bounds[0]]
            return passed(lambda edges: own - (own >= 1) >= edges), weights

        def seen() -> tuple[jax.Array, jax.Array]:
            # One state for all the particles, drawn from their mixture. Each is then weighted by its likelihood.
            level = uniform * weights.sum(axis=1, keepdims=True)
            state = passed(lambda edges: level >= (weights * edges).sum(axis=1, keepdims=True))
            updated = weights * (lookup(rows + state + 1) - lookup(rows + state))
            total = updated.sum(axis=1, keepdims=True)
            return jnp.broadcast_to(state, shape), updated / jnp.where(total > 0, total, 1)

        state, weights = hidden() if shape[1] == 1 else lax.cond(instruction[5], seen, hidden)
        return lax.dynamic_update_index_in_dim(states, state.astype(states.dtype), instruction[3], 0), weights

    states, weights = lax.fori_loop(bounds[0], bounds[1], draw, (states, jnp.full(shape, 1 / shape[1])))

    def total(start: jax.Array, stop: jax.Array, count: int) -> jax.Array:
        def add(index: jax.Array, sums: jax.Array) -> jax.Array:
            offsets = jnp.arange(count, dtype=jnp.int32)[:, None, None]
            return sums + lookup(positions_of(instructions[index], states) + offsets)

        return (lax.fori_loop(start, stop, add, jnp.zeros((count, *shape))) * weights).sum(axis=-1)

    return states, weights, total(bounds[1], bounds[2], 1)[0], total(bounds[2], bounds[3], options)
