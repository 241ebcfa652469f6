"""The simulator: plays one stage of a rollout for many histories at once, in JAX.

A history has a set of particles: equally likely guesses at its hidden variables. With a single one, it is a plain
simulation.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from uidjax.engine.xla.executor import on_device
from uidjax.errors import OutOfMemoryError
from uidjax.strategy.rollout import AXES_PER_READ, Code, Rollout, Stage

LANES = 2**13
"""Histories times particles in one call: few enough to stay in a core's cache."""
GPU_LANES = 2**17
"""An estimate of how many keep a GPU busy."""


class Luck(NamedTuple):
    """What fixes the random numbers of some histories. The device makes them from this."""

    seed: np.uint64
    """Fresh for each stage that is played."""
    scenarios: np.ndarray
    """A number for each history. Those with the same one share their random numbers."""
    width: int = 1
    """Each run of this many scenarios is a Latin hypercube: their draws are evenly spread for each variable."""

    @staticmethod
    def fresh(rng: np.random.Generator, scenarios: np.ndarray, width: int = 1) -> "Luck":
        return Luck(rng.integers(2**64, dtype=np.uint64), scenarios, width)


class Played(NamedTuple):
    states: np.ndarray
    """Slots by histories by particles."""
    weights: np.ndarray
    """Each particle's probability after the stage's observations."""
    payoffs: np.ndarray
    by_option: np.ndarray
    """Histories by options."""
    spare: np.ndarray
    """A further uniform number for each history, by which to resample its particles."""


class Simulator:
    """A rollout on the device, for a set number of particles. `entries` limits the arrays of one call."""

    def __init__(self, rollout: Rollout, particles: int, entries: int) -> None:
        self.rollout = rollout
        self.particles = particles
        lanes = LANES if jax.default_backend() == "cpu" else GPU_LANES
        lanes = min(lanes, entries // (2 * rollout.most_draws + rollout.slot_count + 4 * rollout.most_options))
        self.histories = max(1, lanes // particles)
        """How many go into one call."""
        self._device: jax.Device | None = None
        self._constants: Any = None
        self.play(rollout.stages[0], self.start(1), Luck(np.uint64(0), np.zeros(1, int)))

    def start(self, histories: int) -> np.ndarray:
        return np.zeros((self.rollout.slot_count, histories, self.particles), self.rollout.dtype)

    def play(
        self, stage: Stage, states: np.ndarray, luck: Luck, checkpoint: Callable[[], None] = lambda: None
    ) -> Played:
        """Any number of histories. `checkpoint` may raise."""
        parts = []
        for start in range(0, states.shape[1], self.histories):
            checkpoint()
            own = slice(start, start + self.histories)
            parts.append(self._call(stage, states[:, own], luck._replace(scenarios=luck.scenarios[own])))
        fields = zip(zip(*parts), (1, 0, 0, 0, 0))
        return Played(*[np.concatenate(arrays, axis) for arrays, axis in fields])

    def _call(self, stage: Stage, states: np.ndarray, luck: Luck) -> Played:
        given, rollout = states.shape[1], self.rollout
        if given < self.histories:
            states = np.concatenate([states, self.start(self.histories - given)], axis=1)
        runs, strata = np.resize(luck.scenarios, self.histories), None
        if luck.width > 1:
            runs, ranks = np.divmod(runs, luck.width)
            strata = _hypercube(rollout.most_draws, luck.width).take(ranks, axis=1)
        arguments = np.array(stage.bounds, np.int32), states, luck.seed, runs.astype(np.uint64)
        try:
            states, *others = self._run(arguments, strata)
        except OutOfMemoryError:
            if self._device or jax.default_backend() == "cpu":
                raise
            self._device, self._constants = jax.local_devices(backend="cpu")[0], None
            states, *others = self._run(arguments, strata)
        weights, payoffs, by_option, spare = others
        return Played(
            states[:, :given], weights[:given], payoffs[:given], by_option[: stage.options, :given].T, spare[:given]
        )

    def _run(self, arguments: tuple[Any, ...], strata: np.ndarray | None) -> list[np.ndarray]:
        rollout = self.rollout
        with on_device():
            if self._constants is None:
                # Particles take evenly spaced points of the unit interval, in another order for each variable.
                spacing, zeros = _hypercube(rollout.most_draws, self.particles), (rollout.most_draws, self.histories)
                self._constants = jax.device_put((rollout.code, spacing, np.zeros(zeros)), self._device)
            code, spacing, unspread = self._constants
            strata = unspread if strata is None else strata
            return list(map(np.asarray, _play(code, spacing, *arguments, strata, rollout.most_options)))


@functools.lru_cache(maxsize=64)
def _hypercube(draws: int, width: int) -> np.ndarray:
    """Evenly spaced points of the unit interval, in another order for each draw. A random shift makes each uniform."""
    return np.random.default_rng(0).permuted(np.tile(np.arange(width) / width, (draws, 1)), axis=1)


def _uniform(seed: jax.Array, position: jax.Array) -> jax.Array:
    """The numbers at these positions of a SplitMix64 stream (Steele, Lea and Flood, 2014).

    JAX's own Threefry would take as long as all the rest of a play on a CPU.
    """
    bits = seed + position * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> 31) >> 11).astype(jnp.int64) * 2.0**-53


@functools.partial(jax.jit, static_argnames="options")
def _play(
    code: Code,
    spacing: jax.Array,
    bounds: jax.Array,
    states: jax.Array,
    seed: jax.Array,
    scenarios: jax.Array,
    strata: jax.Array,
    options: int,
) -> tuple[jax.Array, ...]:
    shape = states.shape[1:]
    starts = scenarios * (len(strata) + 1)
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
        instruction, count = instructions[index], index - bounds[0]
        uniform = (_uniform(seed, starts + count.astype(jnp.uint64) + 1) + strata[count])[:, None]
        uniform -= uniform >= 1
        rows = positions_of(instruction, states)

        def passed(is_past: Callable[[jax.Array], jax.Array]) -> jax.Array:
            first = is_past(lookup(rows + 1)).astype(jnp.int32)
            return lax.fori_loop(2, instruction[4], lambda edge, state: state + is_past(lookup(rows + edge)), first)

        def hidden() -> tuple[jax.Array, jax.Array]:
            own = uniform + spacing[count]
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

    return (
        states,
        weights,
        total(bounds[1], bounds[2], 1)[0],
        total(bounds[2], bounds[3], options),
        _uniform(seed, starts),
    )
