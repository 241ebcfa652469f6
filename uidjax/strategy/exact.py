"""The policies of an exact solution, read from the steps that led to its MEU."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from uidjax.engine.runner import Runner
from uidjax.errors import ModelError, TooLargeError
from uidjax.model.network import Tables
from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import UtilityPotential
from uidjax.plan.slicing import slice_plan
from uidjax.plan.steps import Step
from uidjax.strategy.policy import Choice, Policy, choices_of, ties_for_best

# Up to these limits, the first question about a later decision computes every policy, and the others are free.
EAGER_ENTRIES = 2**20
EAGER_SECONDS = 2.0


class ExactPolicies:
    """Computes policies on demand, within the limits of the run that found the MEU."""

    def __init__(self, elimination: Elimination, tables: Tables, runner: Runner, ready: Mapping[Step, np.ndarray]):
        self.network = elimination.network
        self.sdag = elimination.sdag
        self._elimination = elimination
        self._tables = tables
        self._runner = dataclasses.replace(runner, progress=None)
        self._ready = dict(ready)
        self._values: dict[Choice, list[UtilityPotential]] = {}
        self._whole: dict[Choice, Policy] | None = None
        self._is_eager = True

    def context(self, choice: Choice) -> tuple[int, ...]:
        return tuple(sorted({v for term in self._value_terms(choice) for v in term.step.scope} - {choice.decision}))

    def best_at(self, choice: Choice, states: Mapping[int, int]) -> np.ndarray:
        if self._is_eager and choice.junction:
            self._is_eager = False
            with contextlib.suppress(TooLargeError):
                self.whole(EAGER_ENTRIES, EAGER_SECONDS)
        case = {variable: states[variable] for variable in self.context(choice)}
        terms = self._value_terms(choice)
        values = self._evaluate([term.step for term in terms], case)
        if terms and not any(value.any() for value in values):
            masses = self._elimination.potentials.probabilities(
                terms[0].weighting, InformationState(self.network, choice.junction)
            )
            if not all(self._evaluate(masses, case)):
                raise ModelError("That history is impossible: its probability is zero.")
        return ties_for_best(np.hstack(values)) if terms else self._all_tied(choice)

    def whole(self, most_entries: int, most_seconds: float) -> Mapping[Choice, Policy]:
        if self._whole is None:
            steps, entries = [], 0
            for choice in choices_of(self.sdag):
                steps += [term.step for term in self._value_terms(choice)]
                entries += self._elimination.potentials.build.size(self.context(choice)) * len(self._all_tied(choice))
                if entries > most_entries:
                    raise TooLargeError(f"The strategy's policies have more than {most_entries:,} entries.")
            runner = dataclasses.replace(self._runner, max_seconds=most_seconds)
            results = runner.run(*slice_plan(self._elimination.build.plan(*steps), {}, self._tables, self._ready))
            self._ready.update(zip(steps, results))
            self._whole = {choice: self._policy(choice) for choice in choices_of(self.sdag)}
        return self._whole

    def _value_terms(self, choice: Choice) -> list[UtilityPotential]:
        """One term for each branch, or one with an axis for the decision. None at all if nothing is at stake."""
        if choice not in self._values:
            elimination, (junction, branch, decision) = self._elimination, choice
            if branch is None or decision is None:
                self._values[choice] = elimination.branch_values.get(junction, [])
            else:
                information = InformationState(self.network, junction)
                later = branch.decisions.index(decision) + 1
                terms = elimination.maximise(elimination.q_values[branch], branch, information, later)
                bucket = [term for term in terms if decision in term.step.scope]
                self._values[choice] = [elimination.potentials.best(bucket, [], information)] if bucket else []
        return self._values[choice]

    def _evaluate(self, steps: Sequence[Step], case: Mapping[int, int]) -> list[np.ndarray]:
        return self._runner.run(*slice_plan(self._elimination.build.plan(*steps), case, self._tables, self._ready))

    def _policy(self, choice: Choice) -> Policy:
        context, sizes = self.context(choice), self.network.sizes
        steps = [term.step for term in self._value_terms(choice)]
        if not steps:
            return Policy((), self._all_tied(choice))
        if choice.decision is None:
            spread = [
                self._ready[step].reshape([sizes[v] if v in step.scope else 1 for v in context]) for step in steps
            ]
            values = np.stack(np.broadcast_arrays(*spread), axis=-1)
        else:
            values = np.moveaxis(self._ready[steps[0]], sorted(steps[0].scope).index(choice.decision), -1)
        return Policy(context, ties_for_best(values))

    def _all_tied(self, choice: Choice) -> np.ndarray:
        count = (
            len(self.sdag.branches[choice.junction]) if choice.decision is None else self.network.sizes[choice.decision]
        )
        return np.ones(count, bool)
