"""Turns the lookups that a run has done into the share that a user is told."""

from collections.abc import Callable

from uidjax.options import Progress
from uidjax.plan.cost import work_of
from uidjax.plan.steps import Plan

OnLookups = Callable[[int], None]


def lookup_counter(plan: Plan, progress: Progress) -> OnLookups:
    done, total = 0, max(1, work_of(plan).lookups)

    def on_lookups(count: int) -> None:
        nonlocal done
        done += count
        progress(min(1, done / total))

    return on_lookups
