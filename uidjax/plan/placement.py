"""Decides which steps are worth compiling, and so how long a plan will take."""

from typing import NamedTuple

from uidjax.plan.cost import Work, traffic, work_of
from uidjax.plan.rates import NUMPY, Rates
from uidjax.plan.steps import INPUT, LOOP, Plan, Step

# Cores share their memory, and in NumPy also the interpreter.
SCALING = 0.8
TILING_OVERHEAD = 1.25


class Target(NamedTuple):
    """Where a plan may run."""

    block: int
    """The size of table that it handles best."""
    workers: int
    """How many blocks of a loop are in the same memory at once."""
    xla: Rates | None
    """What compiled steps cost there, or None if all must run in NumPy."""
    compiles_all: bool = False
    is_sharded: bool = False


class Placement(NamedTuple):
    compiled: frozenset[Step]
    """The outermost steps that go to XLA. A loop takes its whole body along."""
    seconds: float


def place(plan: Plan, target: Target) -> Placement:
    if plan.partial_caches and not target.compiles_all:
        return Placement(frozenset(), work_of(plan).seconds(NUMPY))
    in_numpy, mixed, compiled = 0.0, 0.0, set()
    for step in plan.steps:
        if step.op is INPUT:
            continue
        if step.op is LOOP:
            work, lanes = work_of(Plan((step,), (step,), plan.sizes)), target.workers**SCALING
        else:
            work, lanes = Work(0, traffic(step), 1, 1), 1
        seconds = work.seconds(NUMPY, lanes)
        in_numpy += seconds
        is_forced = target.compiles_all or (target.is_sharded and step.op is LOOP)
        if target.xla and (is_forced or work.seconds(target.xla, lanes) < seconds):
            seconds = work.seconds(target.xla, lanes)
            compiled.add(step)
        mixed += seconds
    if target.xla and compiled and (target.compiles_all or target.is_sharded or target.xla.start + mixed < in_numpy):
        return Placement(frozenset(compiled), target.xla.start + mixed)
    return Placement(frozenset(), in_numpy)


def rough_seconds(plan: Plan, target: Target) -> float:
    """About how long a plan without loops will take once it is tiled."""
    total = TILING_OVERHEAD * sum([traffic(step) for step in plan.steps if step.op is not INPUT])
    return total * (target.xla or NUMPY).entry / target.workers**SCALING
