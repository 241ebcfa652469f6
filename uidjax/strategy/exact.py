"""The policies of an exact solution, read from the Q-values among the steps that led to its MEU."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from uidjax.engine.extended import to_floats
from uidjax.errors import TooLargeError
from uidjax.expected import most_cancelled
from uidjax.jobs import Job
from uidjax.model import Diagram
from uidjax.model.network import Tables
from uidjax.options import Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.precision import extend_range, magnitude_plan
from uidjax.plan.steps import Plan, Step, cluster_of
from uidjax.planning import plan_meu, slice_job
from uidjax.strategy.policy import Choice, Policy, TablePolicy, choices_of

# Up to these limits, the first question about a later decision computes every policy, and the others are free.
EAGER_ENTRIES = 2**20
EAGER_SECONDS = 2.0
TIE = 16
"""Q-values tie if they differ by at most this many units in the last place of their magnitude."""


class _OnDemand(NamedTuple):
    context: tuple[int, ...]
    best: Callable[[Mapping[int, Any]], np.ndarray]


class ExactPolicies(Mapping[Choice, Policy]):
    """Computes policies when they are asked for, within the limits of the run that found the MEU.

    `ready` holds the steps that came with the MEU.
    """

    def __init__(
        self, diagram: Diagram, options: Options, elimination: Elimination, tables: Tables, ready: Mapping[Step, Any]
    ) -> None:
        self.__setstate__((diagram, options, {}))
        self._planned, self._ready = (elimination, tables), ready

    def __getstate__(self) -> tuple[Diagram, Options, dict[Choice, TablePolicy]]:
        """The plan stays behind, and is made again if a question needs it. The first decision would cost a solve."""
        with self._lock:
            if len(self._ready) > 1:
                first = [choice for choice in self if not choice.junction]
                self._known.update(self._compute(first, {}, self._options))
            return self._diagram, self._options, dict(self._known)

    def __setstate__(self, state: tuple[Diagram, Options, dict[Choice, TablePolicy]]) -> None:
        self._diagram, self._options, self._known = state
        self._ready = {}
        self._q_values: dict[Choice, list[UtilityPotential]] = {}
        self._least: dict[int, float] = {}
        self._is_eager = True
        # Questions add steps to the plan's builder.
        self._lock = threading.RLock()

    def __iter__(self) -> Iterator[Choice]:
        return choices_of(self._elimination.sdag)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, choice: Choice) -> Policy:
        with self._lock:
            return self._known.get(choice) or _OnDemand(self._context(choice), partial(self._best, choice))  # type: ignore[return-value]

    def tabulate(self, most_entries: int, most_seconds: float) -> Mapping[Choice, TablePolicy]:
        """Every policy, or a `TooLargeError` if they are too large or too slow to compute."""
        with self._lock:
            missing, entries = [choice for choice in self if choice not in self._known], 0
            for choice in missing:
                entries += self._elimination.build.size(self._context(choice)) * self._count(choice)
                if entries > most_entries:
                    raise TooLargeError(f"The strategy's policies have more than {most_entries:,} entries.")
            self._known.update(self._compute(missing, {}, self._options.replace(max_seconds=most_seconds)))
            return {choice: self._known[choice] for choice in self}

    @cached_property
    def _planned(self) -> tuple[Elimination, Tables]:
        elimination, job = plan_meu(self._diagram, self._options)
        return elimination, job.tables

    @property
    def _elimination(self) -> Elimination:
        return self._planned[0]

    @cached_property
    def _cancelled(self) -> float:
        return most_cancelled([self._planned[1][reward] for reward in self._elimination.network.rewards])

    def _best(self, choice: Choice, states: Mapping[int, int]) -> np.ndarray:
        with self._lock:
            if self._is_eager and choice.junction:
                self._is_eager = False
                with contextlib.suppress(TooLargeError):
                    self.tabulate(EAGER_ENTRIES, EAGER_SECONDS)
            case = {variable: states[variable] for variable in self._context(choice)}
            return (self._known.get(choice) or self._compute([choice], case, self._options)[choice]).best(states)

    def _compute(
        self, choices: Sequence[Choice], case: Mapping[int, int], options: Options
    ) -> dict[Choice, TablePolicy]:
        """The policies at the states of `case`, and for all states of their other variables."""
        elimination, policies = self._elimination, {}
        rewards, float_type = set(elimination.network.rewards), np.finfo(options.dtype)

        def run(choices: Sequence[Choice], *rewrites: Callable[[Plan], Plan]) -> list[np.ndarray]:
            plan = elimination.build.plan(*[each.step for choice in choices for each in self._values(choice)])
            for rewrite in rewrites:
                plan = rewrite(plan)
            own = options.replace(is_extended=True, engine="numpy") if extend_range in rewrites else options
            results = iter(slice_job(Job(plan, self._planned[1], own), case, {} if rewrites else self._ready).run())
            return [self._arrange(choice, case, results) for choice in choices]

        def settle(choice: Choice, best: np.ndarray) -> None:
            policies[choice] = TablePolicy(tuple([v for v in self._context(choice) if v not in case]), best)

        # A Q-value is weighted by its history's probability. Below this, the product may have lost its digits.
        faint, tie = math.sqrt(float_type.tiny), TIE * float_type.eps
        cancelling, unlikely = {}, []
        for choice, values in zip(choices, run(choices)):
            top = values.max(axis=-1, keepdims=True)
            gaps, size = top - values, abs(top)
            settle(choice, ties := gaps <= tie * size)
            if (size < faint).any() and self._least_log_probability(choice) < math.log(faint):
                unlikely.append(choice)
            elif (ties != (gaps <= tie * (size + 2 * self._cancelled))).any():
                cancelling[choice] = values
        measure = partial(magnitude_plan, rewards=rewards)
        for choice, magnitudes in zip(cancelling, run(list(cancelling), measure)):
            settle(choice, _ties_for_best(cancelling[choice], tie * magnitudes))
        for choice, *both in zip(unlikely, run(unlikely, extend_range), run(unlikely, measure, extend_range)):
            values, magnitudes = np.split(to_floats(np.concatenate(both, axis=-1)), 2, axis=-1)
            settle(choice, _ties_for_best(values, TIE * np.finfo(float).eps * magnitudes))
        return policies

    def _values(self, choice: Choice) -> list[UtilityPotential]:
        if choice not in self._q_values:
            self._q_values[choice] = self._elimination.values_of(*choice)
        return self._q_values[choice]

    def _context(self, choice: Choice) -> tuple[int, ...]:
        return tuple(
            sorted(v for v in cluster_of([each.step for each in self._values(choice)]) if v != choice.decision)
        )

    def _count(self, choice: Choice) -> int:
        if choice.decision is None:
            return len(self._elimination.sdag.branches[choice.junction])
        return self._elimination.network.sizes[choice.decision]

    def _arrange(self, choice: Choice, case: Mapping[int, int], results: Iterator[np.ndarray]) -> np.ndarray:
        """Takes a choice's Q-values from the results, with the alternatives as the last axis."""
        scopes, sizes = (
            [each.step.scope.difference(case) for each in self._values(choice)],
            self._elimination.build.sizes,
        )
        if not scopes:
            return np.zeros(self._count(choice))
        if choice.decision is not None:
            return np.moveaxis(next(results), sorted(scopes[0]).index(choice.decision), -1)
        context = sorted(frozenset().union(*scopes))
        spread = [next(results).reshape([sizes[v] if v in scope else 1 for v in context]) for scope in scopes]
        return np.stack(np.broadcast_arrays(*spread), axis=-1)

    def _least_log_probability(self, choice: Choice) -> float:
        """No case that can occur is less likely than this."""
        weighting = {variable for each in self._values(choice)[:1] for variable in each.weighting}
        for variable in weighting - self._least.keys():
            table = self._planned[1][variable]
            self._least[variable] = math.log(table.min(where=table > 0, initial=1))
        return sum([self._least[variable] for variable in weighting])


def _ties_for_best(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Marks the values along the last axis that equal the largest, to within their own error or its."""
    best = values.argmax(axis=-1, keepdims=True)
    return np.take_along_axis(values, best, -1) - values <= np.maximum(errors, np.take_along_axis(errors, best, -1))
