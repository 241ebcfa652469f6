"""Chooses the quickest form of a plan that fits in memory."""

from dataclasses import dataclass
from typing import Literal

from uidjax.plan.caching import Allocation, Caching
from uidjax.plan.conditioning import Conditioning, EndlessError
from uidjax.plan.cost import Work, extent, peak_entries, work_of
from uidjax.plan.placement import Target, place
from uidjax.plan.steps import INPUT, Plan, Step

# One step holds its operands, their copies, its result and two partial results, and a loop adds its slices.
ARRAYS_PER_STEP = 8
NEGLIGIBLE_REPETITION = 1.1
SECONDS_PER_REWRITTEN_STEP = 6e-5


@dataclass(frozen=True)
class Schedule:
    """A plan that is ready to run, and its price."""

    plan: Plan
    method: Literal["ve", "sc"]
    target: Target
    work: Work
    peak: int
    """In entries, without the plan's inputs."""
    compiled: frozenset[Step]
    seconds: float


def priced(plan: Plan, method: Literal["ve", "sc"], target: Target) -> Schedule:
    placement = place(plan, target)
    peak = peak_entries(plan, target.workers, placement.compiled)
    return Schedule(plan, method, target, work_of(plan), peak, *placement)


def eliminating(plan: Plan, target: Target) -> Schedule:
    """Elimination, which repeats no work. Chains of wide steps run tile by tile, so that their tables stay in cache."""
    try:
        return priced(Conditioning(plan, target.block, set(plan.steps)).plan, "ve", target)
    except EndlessError:
        return priced(plan, "ve", target)


def conditioning(plan: Plan, target: Target, room: int, caching: Caching, block: int | None) -> Schedule | None:
    """The quickest conditioned plan found that fits in `room` entries, with the given block size or a good one."""
    least_lookups = work_of(plan).lookups
    best, rewritten = None, 0
    for size in [block] if block else _block_sizes(plan, target, room):
        allocation, before = Allocation(plan, size, room, target.workers), best
        for candidate in allocation.plans(caching):
            schedule = priced(candidate, "sc", target)
            if schedule.peak <= room and (best is None or schedule.seconds < best.seconds):
                best = schedule
            planning_seconds = (rewritten + allocation.rewritten_steps) * SECONDS_PER_REWRITTEN_STEP
            if best and not block and best.seconds < planning_seconds:
                return best
        rewritten += allocation.rewritten_steps
        # Smaller blocks leave more room for caches, which is worth trying only while much work is repeated.
        if best and (best is before or best.work.lookups <= NEGLIGIBLE_REPETITION * least_lookups):
            break
    return best


def least_room(plan: Plan, target: Target, block: int | None) -> int:
    """The fewest entries in which `conditioning` finds a plan."""
    block = block or 1
    while True:
        try:
            return max(priced(Conditioning(plan, block).plan, "sc", target).peak, ARRAYS_PER_STEP * block // 2)
        except EndlessError:
            block *= 16


def _block_sizes(plan: Plan, target: Target, room: int) -> list[int]:
    widest = max((extent(step) for step in plan.steps if step.op is not INPUT), default=1)
    largest = max(1, min(target.block, 2 * widest, 2 * room // (ARRAYS_PER_STEP * target.workers)))
    return [2**power for power in reversed(range(largest.bit_length()))]
