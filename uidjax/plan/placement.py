"""Where a plan may run, and how long it will take there."""

from typing import Literal, NamedTuple

from uidjax.plan.cost import ASTRONOMICAL, LEAST_SEGMENT, peak_entries, runs_of, traffic, work_of
from uidjax.plan.rates import NUMPY, Rates
from uidjax.plan.steps import INPUT, LOOP, Plan

# Cores share their memory, and in NumPy also the interpreter.
SCALING = 0.8
TILING_OVERHEAD = 1.25
CPU_BLOCK = 2**18
"""Tables of this size stay in a core's cache."""
XLA_BLOCK = 2**17
"""XLA has less overhead for each step, and so gains from smaller ones."""
LARGEST_TAPED = 2**19
"""With more work than this, a step repays a kernel of its own within some dozens of runs."""
MOST_KERNELS = 512
"""They take about a quarter of a minute to compile. Any more steps go on a tape, whatever their size."""
ENTRIES_PER_TAPE_WORD = 4
"""While a tape is written, it takes about one number for this many entries that its steps make."""
BLOCKS_PER_DEVICE = 4
"""With this many each, an uneven share leaves no device idle for long."""


class Target(NamedTuple):
    """A back end and its processors. A run has one."""

    platform: Literal["numpy", "cpu", "gpu"]
    """The last two through XLA."""
    rates: Rates
    block: int
    """The size of table that it handles best."""
    workers: int = 1
    """How many blocks of a loop are in the same memory at once."""
    devices: int = 1
    """How many share the blocks of each outermost loop, on all hosts together."""

    @property
    def lanes(self) -> float:
        """How many times as fast a loop runs as on one of its processors."""
        return self.workers**SCALING * max(1, self.devices / self.workers)

    @property
    def least_blocks(self) -> int:
        return BLOCKS_PER_DEVICE * self.devices if self.devices > 1 else 1


ONE_CORE = Target("numpy", NUMPY, CPU_BLOCK)


class Prediction(NamedTuple):
    preparing: float
    """To start the back end and compile. A plan of the same structure does not need it again."""
    running: float


def predict_seconds(plan: Plan, target: Target, tiling: float = 1) -> Prediction:
    """`tiling` is the factor by which tiles that the plan does not have yet will change its kernels' time."""
    rates, preparing, running = target.rates, 0.0, 0.0
    if target.platform == "numpy":
        if plan.partial_caches:
            return Prediction(0, work_of(plan).seconds(rates))
        for step in plan.steps:
            if step.op is LOOP:
                running += work_of(Plan((step,), (step,), plan.sizes)).seconds(rates, target.lanes)
            elif step.op is not INPUT:
                running += rates.prepare + rates.call + traffic(step) * rates.entry
        return Prediction(0, running)
    largest = largest_taped(plan)
    for step, count in runs_of(plan):
        runs = min(count, ASTRONOMICAL // 10**100)
        if step.op is LOOP:
            preparing += 3 * rates.prepare
            running += runs * min(step.detail.blocks, ASTRONOMICAL // 10**100) * rates.call / target.lanes
        elif step.work * count > largest:
            preparing += rates.prepare * max(1, len(step.operands) - 1)
            running += runs * (rates.call + traffic(step) * rates.entry) * (1 / target.lanes if runs > 1 else tiling)
        else:
            preparing += rates.taped_step * len(step.operands)
            running += runs * (rates.call + min(step.work + step.size, 10**100) * rates.taped_entry)
    moved = min(10**100, sum([step.size for step in (*plan.outputs, *[s for s in plan.steps if s.op is INPUT])]))
    return Prediction(rates.start + rates.interpreter + preparing, running + moved * rates.transfer)


def rough_seconds(plan: Plan, target: Target) -> Prediction:
    """For a plan without loops, about what `predict_seconds` will say once it is tiled."""
    if target.platform == "numpy":
        total = sum([traffic(step) for step in plan.steps if step.op is not INPUT])
        return Prediction(0, TILING_OVERHEAD * total * target.rates.entry / target.lanes)
    return predict_seconds(plan, target, TILING_OVERHEAD / target.lanes)


def peak_on(plan: Plan, target: Target) -> int:
    if target.platform == "numpy":
        return peak_entries(plan, target.workers)
    largest = largest_taped(plan)
    taped = sum([step.size for step, runs in runs_of(plan) if step.op is not LOOP and step.work * runs <= largest])
    # A short tape is part of the plan, which comes on top of the limit.
    return peak_entries(plan, target.workers, is_compiled=True) + max(0, taped // ENTRIES_PER_TAPE_WORD - LEAST_SEGMENT)


def largest_taped(plan: Plan, batch: int = 1, most_kernels: int = MOST_KERNELS) -> int:
    """On XLA, the most work that a step may have over all its runs and still go on a tape."""
    works = sorted([step.work * runs * batch for step, runs in runs_of(plan) if step.op is not LOOP], reverse=True)
    # Steps that are barely larger than thousands of others would gain nothing that shows.
    return max(LARGEST_TAPED, 2 * works[most_kernels] if len(works) > most_kernels else 0)
