"""Gradient descent on the inputs of a plan. Where every input gives a valid bound, any moment is a good one to stop."""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uidjax.engine.runner import Runner
from uidjax.jobs import Gradient
from uidjax.model.network import Tables
from uidjax.plan.cost import peak_entries
from uidjax.plan.rates import XLA_CPU
from uidjax.plan.steps import INPUT, Plan

Evaluation = Callable[[Tables], Sequence[Any]]

SECONDS_PER_STEP = 6e-5
SECONDS_PER_ENTRY = 1e-8
"""Exponentials and logarithms are several times slower than the products that the runner's own prices assume."""
IMPORT_SECONDS = 2.0
SET_UP_SECONDS_PER_STEP = 4e-4
"""To differentiate, schedule and lower a plan, and to run its gradient once, for each step of the plan itself."""
COMPILE_SECONDS_PER_STEP = 0.02
MOST_COMPILED_STEPS = 5_000
"""Past this, XLA's time to compile a whole plan grows too fast to predict."""
COMPILE_SHARE = 1 / 3
SPEED_UP, SLOW_DOWN = 1.1, 0.8
SETTLED = 1e-4
"""The descent ends once its stride has shrunk to this share of the first."""


class Tuned(NamedTuple):
    """The lowest value so far, and the free tables that give it."""

    value: float
    tables: Tables


def minimise(
    plan: Plan,
    tables: Tables,
    free: Sequence[Hashable],
    *,
    runner: Runner,
    deadline: float,
    rate: float | Mapping[Hashable, float] = 0.1,
) -> Iterator[Tuned]:
    """Ever lower values of a plan's first output, a scalar, found by moving the `free` tables with Adam.

    The descent follows the plan's last output, so a second output can be a smooth stand-in for the first. It ends by
    the `deadline`, a `time.monotonic()` value, or when it has settled. It yields nothing if the gradient does not fit
    in the time or in the runner's memory. `rate` is how far an entry moves in the first round, for all the tables or
    by key.
    """
    moved = [step for step in plan.steps if step.op is INPUT and step.detail.key in set(free)]
    if not moved or time.monotonic() + IMPORT_SECONDS + SET_UP_SECONDS_PER_STEP * len(plan.steps) > deadline + 1:
        return
    rounds, seconds = Gradient(plan, tables, free, runner.replace(progress=None)), 0.0
    if rounds.job.table_bytes + peak_entries(rounds.job.plan) * runner.itemsize > memory_limit(runner):
        return
    point = np.concatenate([np.ravel(tables[step.detail.key]) for step in moved]).astype(float)
    ends = np.cumsum([step.size for step in moved])
    shapes = {step.detail.key: np.shape(tables[step.detail.key]) for step in moved}
    rates = np.repeat([rate[key] if isinstance(rate, Mapping) else rate for key in shapes], [s.size for s in moved])
    direction = _adam(point)
    best, previous, stride = math.inf, math.inf, 1.0
    while stride > SETTLED and time.monotonic() + seconds < deadline:
        current = {key: part.reshape(shape) for (key, shape), part in zip(shapes.items(), np.split(point, ends))}
        started = time.monotonic()
        value, slopes = rounds.run({**tables, **current})
        followed, gradient = value, np.concatenate([slopes[key] for key in shapes])
        seconds = time.monotonic() - started
        if -math.inf < value < best:
            best = value
            yield Tuned(value, current)
        if not np.isfinite(gradient).all() or not gradient.any():
            return
        stride = min(1, stride * SPEED_UP) if followed < previous else stride * SLOW_DOWN
        point, previous = point - stride * rates * direction(gradient), followed


def _adam(point: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from each gradient in turn to the direction of ascent, whose entries are about 1 in size."""
    import jax
    import optax

    # A short memory suits runs that may have only a few dozen rounds.
    adam = optax.scale_by_adam(b1=0.7, b2=0.95, eps=1e-12)
    update = jax.jit(adam.update)
    with jax.enable_x64(True):
        state = jax.jit(adam.init)(point)

    def direction(gradient: np.ndarray) -> np.ndarray:
        nonlocal state
        with jax.enable_x64(True):
            ascent, state = update(gradient, state)
        return np.asarray(ascent)

    return direction


def seconds_per_step(runner: Runner) -> float:
    """What a step costs the first time that it runs, whatever its size."""
    return XLA_CPU.prepare if runner.engine == "jax" else SECONDS_PER_STEP


def memory_limit(runner: Runner) -> int:
    return runner.memory_limit()
