"""Upper bounds with free inputs, and their tuning by gradient descent."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from uidjax.gradient_memory import fit_with_gradient
from uidjax.jobs import Job
from uidjax.model.network import Tables
from uidjax.options import Options
from uidjax.plan.steps import Plan

STEP_ERROR = 4 * float(np.finfo(float).eps)
"""What one step is allowed to lose, as a share of the largest number in play. Its own rounding is an eighth of that."""
MOST_KERNELS = 48
"""About a second of compiling, which is all that a few dozen rounds repay."""
WORK_PER_CALL = 2**23
"""Rounds are sent to the device in runs of about this much work, some tenth of a second, between reports."""
STEP_WORK = 100
"""A step's overhead on a tape, in entries."""
MOST_ROUNDS_PER_CALL = 8
"""So that the first gains are reported, and a slow descent is noticed, before many rounds have passed."""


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
        """The best value and free inputs so far, after every few rounds, until they settle."""
        import jax

        from uidjax.bounds.descent_loop import SETTLED, descent_loop, start_descent
        from uidjax.engine.xla.executor import on_device
        from uidjax.engine.xla.primitive import FlatPlan
        from uidjax.engine.xla.segments import wait_for

        sizes = {step.detail.key: step.size for step in self.plan.given_steps}
        free = {key: size for key, size in sizes.items() if key in self.rates}
        fixed = {key: size for key, size in sizes.items() if key not in free}
        if not free:
            return
        # Conditioning would fit a larger gradient, but make its rounds too slow to be of use.
        plan = fit_with_gradient(self.plan, self.tables, options, may_condition=False)
        loop, ends = descent_loop(FlatPlan.of(plan, [free, fixed], [()], MOST_KERNELS)), np.cumsum([*free.values()])
        work = sum([step.work + STEP_WORK for step in self.plan.steps])
        rounds = min(MOST_ROUNDS_PER_CALL, 1 + WORK_PER_CALL // work)
        point, numbers = (np.concatenate([[], *[self.tables[key] for key in own]], axis=None) for own in (free, fixed))
        rates = np.repeat([self.rates[key] for key in free], [*free.values()])
        with on_device():
            state, constants = start_descent(point), jax.device_put((numbers, rates))
        while True:
            with on_device():
                wait_for((state := loop(state, *constants, rounds)).least)
                least, best, stride = jax.device_get((state.least, state.best_point, state.stride))
            tuned = dataclasses.replace(self, tables=self.tables | dict(zip(free, np.split(best, ends))))
            yield self._finite_or_infinity(float(least)), tuned
            if stride <= SETTLED:
                return

    def _finite_or_infinity(self, output: float) -> float:
        return value if math.isfinite(value := self.value_of(output)) else math.inf
