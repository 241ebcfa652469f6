"""Upper bounds with free inputs, and their tuning by gradient descent with Adam (Kingma and Ba, 2015)."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.jobs import Gradient, Job
from uidjax.model.network import Tables
from uidjax.options import Options
from uidjax.plan.cost import peak_entries
from uidjax.plan.steps import Plan

STEP_ERROR = 4 * float(np.finfo(float).eps)
"""What one step is allowed to lose, as a share of the largest number in play. Its own rounding is an eighth of that."""
SPEED_UP, SLOW_DOWN = 1.1, 0.8
"""After a round that gains, or does not. A bound is full of corners, so the stride must shrink if the two alternate."""
SETTLED = 1e-4
"""The descent ends once its stride has shrunk to this share of the first."""


@dataclass(frozen=True, eq=False)
class UpperBound:
    """A plan whose output gives an upper bound, whatever numbers its free inputs have."""

    plan: Plan
    tables: Tables = field(repr=False)
    value_of: Callable[[float], float]
    """The bound for an output, with an allowance for rounding."""
    rates: Mapping[Hashable, float] = field(default_factory=dict, repr=False)
    """For each free input, how far its entries should move in the first round of descent."""

    def evaluate(self, options: Options) -> float:
        return self._finite_or_infinity(float(Job(self.plan, self.tables, options).run()[0]))

    def descend(self, options: Options) -> Iterator[tuple[float, "UpperBound"]]:
        """The value and the free inputs after each round, until they settle. Any round is a good one to stop at."""
        keys = [key for key, _ in self.plan.inputs if key in self.rates]
        if not keys:
            return
        gradient = Gradient(self.plan, self.tables, keys, options)
        # Conditioning would fit a larger one, but make its rounds too slow to be of use.
        if gradient.job.table_bytes + peak_entries(gradient.job.plan) * options.itemsize > options.memory_limit():
            raise TooLargeError("The gradient does not fit in memory.")
        sizes = [self.tables[key].size for key in keys]
        point = np.concatenate([self.tables[key].ravel() for key in keys]).astype(float)
        rates, ends = np.repeat([self.rates[key] for key in keys], sizes), np.cumsum(sizes)
        direction, previous, stride = _adam(point), math.inf, 1.0
        while stride > SETTLED:
            tables = self.tables | dict(zip(keys, np.split(point, ends)))
            output, slopes = gradient.run(tables)
            yield self._finite_or_infinity(output), dataclasses.replace(self, tables=tables)
            flat = np.concatenate([slopes[key] for key in keys])
            if not np.isfinite(flat).all() or not flat.any():
                return
            stride = min(1, stride * SPEED_UP) if output < previous else stride * SLOW_DOWN
            point, previous = point - stride * rates * direction(flat), output

    def _finite_or_infinity(self, output: float) -> float:
        return value if math.isfinite(value := self.value_of(output)) else math.inf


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
