"""Ever tighter mini-bucket bounds, with tables as large as the memory and the time allow."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

from uidjax.bounds.mcdag.bounding import McDagBounds, relax_information
from uidjax.bounds.penalties import penalised
from uidjax.bounds.schedule.deadline import Deadline
from uidjax.bounds.schedule.descent import ENTRY_SECONDS, STEP_SECONDS, descend_until
from uidjax.errors import TooLargeError
from uidjax.lowering import Model
from uidjax.model.network import Network, Tables
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.cost import peak_entries
from uidjax.plan.scheduling import ARRAYS_PER_STEP

MOST_STEPS = 150_000
"""Where the diagram's own plan needs more, which is some ten seconds, its information relaxation takes its place."""
LEAST_NARROWING = 4
"""Each attempt to fit costs a whole plan, so it shrinks the tables by at least this factor."""
RUN_SHARE = 0.5
"""A run that is cut short gives nothing, so it is planned to take only this share of the time that is left."""
RUNS_TO_TUNE, RUNS_TO_TUNE_LEAN = 16, 6
"""Tuning is not worth starting without the time for this many runs of the plan itself."""


def mini_bucket_bounds(model: Model, options: Options, deadline: Deadline) -> Iterator[float]:
    """Ever tighter upper bounds on the MEU, which may exceed the trivial one. There is none if nothing ends in time.

    The first is the untuned one. With a finite deadline, the information relaxation is bounded too, and the better of
    the two is tuned first.
    """
    (network, tables), is_timed = penalised(model.network, model.tables), math.isfinite(deadline.at)
    relaxation = relax_information(network)

    def fit(network: Network, most_steps: float = math.inf) -> list[FittedBuckets]:
        with contextlib.suppress(TooLargeError):
            return [FittedBuckets(network, tables, options, deadline.later(), most_steps)]
        return []

    if relaxation is network:
        own, relaxed = fit(network), []
    elif is_timed:
        # The relaxation is the cheaper, and may be the only one to end.
        relaxed, own = fit(relaxation), fit(network, MOST_STEPS)
    else:
        own = fit(network, MOST_STEPS)
        relaxed = [] if own else fit(relaxation)
    if not own + relaxed:
        return
    yield (best := (own + relaxed)[0].value)
    if not is_timed or (own and own[0].is_exact):
        return
    for buckets in sorted(own + relaxed, key=lambda each: each.value):
        for value in itertools.chain([buckets.value], buckets.tune(deadline)):
            if value < best:
                yield (best := value)


class FittedBuckets:
    """The mini-buckets of one network, narrowed until their plan fits in the memory and in the time."""

    def __init__(
        self, network: Network, tables: Tables, options: Options, deadline: Deadline, most_steps: float = math.inf
    ) -> None:
        self._options, watch = options, _watch_steps(deadline, most_steps)
        bounds = McDagBounds(network, tables, deadline.check)
        self._within = partial(bounds.within, matching=options.matching)
        room = max(1, options.entry_limit - sum([table.size for table in bounds.tables.values()]))
        most_entries = max(1, room // ARRAYS_PER_STEP)
        while True:
            self._limit = WidthLimit.of(options.ibound, most_entries)
            bound, self.is_exact = self._within(self._limit, watch=watch)
            works = [step.work for step in bound.plan.steps]
            watch(len(works))
            affordable = RUN_SHARE * max(STEP_SECONDS, deadline.left - STEP_SECONDS * len(works)) / ENTRY_SECONDS
            excess = max(peak_entries(bound.plan) / room, sum(works) / affordable)
            if excess <= 1 or most_entries == 1:
                break
            most_entries = max(1, int(min(most_entries, max(works)) / max(excess, LEAST_NARROWING)))
        self.value = bound.evaluate(deadline.limit(options))
        """The untuned bound."""

    def tune(self, deadline: Deadline) -> Iterator[float]:
        """Bounds from tuned weights and shifts: those of every split if they fit, or else of the lean plan."""
        for lean in () if self.is_exact else (False, True):
            most_steps = deadline.left / ((RUNS_TO_TUNE_LEAN if lean else RUNS_TO_TUNE) * STEP_SECONDS)
            try:
                bound, _ = self._within(self._limit, lean=lean, tunable=True, watch=_watch_steps(deadline, most_steps))
            except TooLargeError:
                continue
            value = None
            for value, _ in descend_until(bound, self._options, deadline):
                yield value
            if value is not None:
                return


def _watch_steps(deadline: Deadline, most_steps: float) -> Callable[[int], None]:
    def watch(steps: int) -> None:
        if steps > most_steps or STEP_SECONDS * steps > deadline.left:
            raise TooLargeError("The plan has grown past its deadline or past its number of steps.")

    return watch
