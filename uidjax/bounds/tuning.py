"""Gradient descent on the inputs of a plan. Where every input gives a valid bound, any moment is a good one to stop."""

import dataclasses
import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uidjax.engine.runner import Runner
from uidjax.errors import TooLargeError
from uidjax.model.network import Tables
from uidjax.plan.adjoint import gradient_plan
from uidjax.plan.cost import peak_entries
from uidjax.plan.placement import Target
from uidjax.plan.rates import XLA_CPU
from uidjax.plan.steps import INPUT, Plan, Step, plan_of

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
    needed = plan_of(plan.outputs[-1:], plan.sizes).steps
    sources = {step.detail.key: step for step in needed if step.op is INPUT}
    moved = [sources[key] for key in free if key in sources]
    if not moved or time.monotonic() + IMPORT_SECONDS + SET_UP_SECONDS_PER_STEP * len(plan.steps) > deadline + 1:
        return
    both, constants = gradient_plan(plan, [step.detail.key for step in moved])
    tables = {**tables, **constants}
    if runner.table_bytes(tables) + peak_entries(both) * runner.itemsize > memory_limit(runner):
        return
    try:
        rounds = _Rounds(both, tables, runner, deadline)
    except TooLargeError:
        return
    point = np.concatenate([np.ravel(tables[step.detail.key]) for step in moved]).astype(float)
    ends = np.cumsum([step.size for step in moved])
    shapes = {step.detail.key: np.shape(tables[step.detail.key]) for step in moved}
    rates = np.repeat([rate[key] if isinstance(rate, Mapping) else rate for key in shapes], [s.size for s in moved])
    direction = _adam(point)
    best, previous, stride = math.inf, math.inf, 1.0
    while stride > SETTLED and time.monotonic() + rounds.seconds < deadline:
        current = {key: part.reshape(shape) for (key, shape), part in zip(shapes.items(), np.split(point, ends))}
        results = rounds({**tables, **current})
        value, followed = float(results[0]), float(results[len(plan.outputs) - 1])
        gradient = np.concatenate([_in_input_order(*pair) for pair in zip(moved, results[len(plan.outputs) :])])
        if -math.inf < value < best:
            best = value
            yield Tuned(value, current)
        if not np.isfinite(gradient).all() or not gradient.any():
            return
        stride = min(1, stride * SPEED_UP) if followed < previous else stride * SLOW_DOWN
        point, previous = point - stride * rates * direction(gradient), followed


def _in_input_order(source: Step, gradient: Any) -> np.ndarray:
    """An output's axes are in increasing order, and an input's in any."""
    axes = source.detail.axes
    return np.transpose(np.asarray(gradient), [sorted(axes).index(variable) for variable in axes]).ravel()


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


class _Rounds:
    """Runs a plan again and again: step by step at first, and compiled whole once that would have paid for itself."""

    def __init__(self, plan: Plan, tables: Tables, runner: Runner, deadline: float) -> None:
        self._plan, self._runner, self._deadline = plan, runner, deadline
        entries = sum([step.work for step in plan.steps])
        self.seconds = seconds_per_step(runner) * len(plan.steps) + SECONDS_PER_ENTRY * entries
        """The predicted time of the next round."""
        self._run: Evaluation = dataclasses.replace(runner, progress=None).repeatable(plan, tables)
        # XLA orders the steps as it likes, so every table may be alive at once.
        fits = runner.table_bytes(tables) + entries * runner.itemsize <= memory_limit(runner)
        self._may_compile = fits and runner.engine != "numpy" and len(plan.steps) <= MOST_COMPILED_STEPS
        self._spent = math.inf if runner.engine == "jax" else 0.0

    def __call__(self, tables: Tables) -> Sequence[Any]:
        started, compiling = time.monotonic(), COMPILE_SECONDS_PER_STEP * len(self._plan.steps)
        if self._may_compile and compiling < min(self._spent, COMPILE_SHARE * (self._deadline - started)):
            self._run, self._may_compile = _compiled(self._plan, self._runner), False
            return self._run(tables)
        with np.errstate(all="ignore"):
            results = self._run(tables)
        self.seconds = time.monotonic() - started
        self._spent += self.seconds
        return results


def memory_limit(runner: Runner) -> int:
    """The runner's limit in bytes, on the host."""
    return runner.limit(Target(block=1, workers=1, xla=None))


def _compiled(plan: Plan, runner: Runner) -> Evaluation:
    import jax

    from uidjax.engine.tracing import traced

    # Keys of different types cannot be sorted, which JAX would do to a dict.
    keys, function = [step.detail.key for step in plan.steps if step.op is INPUT], traced(plan)
    jitted = jax.jit(lambda inputs: function(dict(zip(keys, inputs))))

    def run(tables: Tables) -> Sequence[Any]:
        with jax.enable_x64(True):
            return jax.device_get(jitted([np.asarray(tables[key], runner.dtype) for key in keys]))

    return run
