"""The policies of an exact solution, which are computed when they are asked for and then kept."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.model.network import Tables
from uidjax.options import Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import Step
from uidjax.planning import plan_meu
from uidjax.strategy.policy import CasePolicy, Choice, Policy, TablePolicy, choices_of
from uidjax.strategy.reading import PolicyReader

# Up to these limits, the first question about a later decision computes every policy, and the others are free.
EAGER_ENTRIES = 2**20
EAGER_SECONDS = 2.0

Known = dict[Choice, TablePolicy | CasePolicy]


class _OnDemand(NamedTuple):
    context: tuple[int, ...]
    best: Callable[[Mapping[int, Any]], np.ndarray]
    covers: Callable[[Mapping[int, Any]], bool]


class ExactPolicies(Mapping[Choice, Policy]):
    """Computes policies when they are asked for, within the limits of the run that found the MEU.

    `ready` holds the steps that came with the MEU.
    """

    def __init__(
        self, diagram: Diagram, options: Options, elimination: Elimination, tables: Tables, ready: Mapping[Step, Any]
    ) -> None:
        self.__setstate__((diagram, options, {}, False))
        self._reader, self._has_first = PolicyReader(elimination, tables, ready), len(ready) > 1

    def __getstate__(self) -> tuple[Diagram, Options, Known, bool]:
        """The plan stays behind, and is made again if a question needs it. The first decision would cost a solve."""
        return self._diagram, self._options, self.at_hand(), self._is_whole

    def __setstate__(self, state: tuple[Diagram, Options, Known, bool]) -> None:
        self._diagram, self._options, self._known, self._is_whole = state
        self._has_first, self._is_eager = False, True
        # Questions add steps to the plan's builder.
        self._lock = threading.RLock()

    def __iter__(self) -> Iterator[Choice]:
        return choices_of(self._reader.elimination.sdag)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, choice: Choice) -> Policy:
        with self._lock:
            if isinstance(known := self._known.get(choice), TablePolicy):
                return known
            context = self._reader.context(choice)
            return _OnDemand(context, partial(self._best, choice), partial(self._reader.covers, choice))  # type: ignore[return-value]

    def at_hand(self) -> Known:
        """The policies that cost no further run: those of the first moves, unless all are known."""
        with self._lock:
            if self._has_first and not self._is_whole:
                self._known |= self._reader.first_policies(self._options)
                self._has_first = False
            return dict(self._known)

    def tabulate(self, most_entries: int, most_seconds: float) -> Known:
        """Every policy, or a `TooLargeError` if they are too large or too slow to compute."""
        with self._lock:
            if not self._is_whole:
                self._known = self._reader.all_policies(most_entries, self._options.replace(max_seconds=most_seconds))
                self._is_whole = True
            return dict(self._known)

    @cached_property
    def _reader(self) -> PolicyReader:
        elimination, job = plan_meu(self._diagram, self._options)
        return PolicyReader(elimination, job.tables, {})

    def _best(self, choice: Choice, states: Mapping[int, int]) -> np.ndarray:
        def known() -> Policy | None:
            policy = (self.at_hand() if choice.group else self._known).get(choice)
            return policy if policy and states.keys() >= set(policy.context) and policy.covers(states) else None

        with self._lock:
            if self._is_eager and (choice.junction or choice.group) and not known():
                self._is_eager = False
                with contextlib.suppress(TooLargeError):
                    self.tabulate(EAGER_ENTRIES, EAGER_SECONDS)
            policy = known()
            return policy.best(states) if policy else self._reader.best_in(choice, states, self._options)
