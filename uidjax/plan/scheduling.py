"""Chooses the quickest form of a plan that fits in memory."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from uidjax.errors import TooLargeError
from uidjax.options import Options
from uidjax.plan.caching import Allocation, small_tables_peak
from uidjax.plan.conditioning import Conditioning, EndlessError
from uidjax.plan.cost import Work, extent, work_of
from uidjax.plan.placement import CPU_BLOCK, Prediction, Target, peak_on, predict_seconds, rough_seconds
from uidjax.plan.rates import BYTES_PER_STEP, MOST_UNROLLED, PLAN_ALLOWANCE
from uidjax.plan.steps import INPUT, LOOP, Plan
from uidjax.units import format_bytes

# One step holds its operands, their copies, its result and two partial results, and a loop adds its slices.
ARRAYS_PER_STEP = 8
NEGLIGIBLE_REPETITION = 1.1
SECONDS_PER_REWRITTEN_STEP = 6e-5
MOST_FRUITLESS_STEPS = 180_000
"""Unless the user insists, the search ends after rewriting this many, some seconds, if nothing fits the limits."""
MOST_PROBED_STEPS = 1_000
"""Finding the least limit that would do takes longer than a refusal should for a larger plan."""
XLA_RESERVE = 2**28
"""Where NumPy would do, these bytes of the limit are left to XLA, so that the process stays near the limit."""
MOST_LOOPS = 64
"""Each loop is compiled by itself, so XLA takes larger tiles if there would be more than this."""
SMALLEST_SHARED_BLOCK = 2**15
"""On smaller blocks, threads only wait for the interpreter."""


@dataclass(frozen=True)
class Schedule:
    """A plan that is ready to run, and its price."""

    plan: Plan
    method: Literal["ve", "sc"]
    target: Target
    work: Work
    peak: int
    """In entries, without the plan's inputs."""
    predicted: Prediction

    @property
    def seconds(self) -> float:
        return sum(self.predicted)


def schedule_plan(plan: Plan, target: Target, options: Options, limit: int, resident: int) -> Schedule:
    """The best way found to run a plan within `limit` bytes, of which its inputs take `resident`.

    If elimination was asked for, or nothing would end in time, the schedule may need more.
    """
    room = (limit - resident - plan_excess(len(plan.steps))) // options.itemsize
    if target.platform == "cpu" and options.chosen_engine == "auto" and target.devices == 1:
        room -= XLA_RESERVE // options.itemsize
    if room > 0 and (rough := rough_seconds(plan, target)).running > options.time_limit:
        return replace(price_plan(plan, "ve", target), predicted=rough)
    plain = None
    if options.method == "ve" or (options.method == "auto" and small_tables_peak(plan, target.block) <= room):
        plain = schedule_elimination(plan, target, room)
        if plain.peak > room:
            plain = min(plain, price_plan(plan, "ve", target), key=lambda schedule: schedule.peak)
        if plain.peak <= room or options.method == "ve":
            return plain
    block = min(options.block_size or target.block, room // (ARRAYS_PER_STEP * target.workers))
    narrow = target._replace(workers=1) if block < SMALLEST_SHARED_BLOCK and target.platform == "numpy" else target
    if found := schedule_conditioning(plan, narrow, room, options):
        return found
    if len(plan.steps) <= MOST_PROBED_STEPS and (least := least_room(plan, narrow, options.block_size)) > room:
        advice = f"the least that would do is {format_bytes(resident + least * options.itemsize)}"
    else:
        enough = plain.peak if plain else peak_on(plan, target._replace(workers=1))
        advice = f"no way to run the rest was found. {format_bytes(resident + enough * options.itemsize)} would do"
    raise TooLargeError(
        f"The memory limit of {format_bytes(limit)} is too small: the model's own tables take "
        f"{format_bytes(resident)}, and {advice}."
    )


def plan_excess(steps: int) -> int:
    """The bytes that a plan of this length takes from the memory limit."""
    return max(0, steps * BYTES_PER_STEP - PLAN_ALLOWANCE)


def price_plan(plan: Plan, method: Literal["ve", "sc"], target: Target) -> Schedule:
    return Schedule(plan, method, target, work_of(plan), peak_on(plan, target), predict_seconds(plan, target))


def schedule_elimination(plan: Plan, target: Target, room: float = math.inf) -> Schedule:
    """Elimination, which repeats no work. Chains of wide steps run tile by tile, so that their tables stay in cache."""
    blocks = [target.block if target.devices == 1 else min(target.block, max(CPU_BLOCK, _widest(plan) // 16))]
    # A loop fixes whole variables. One with many states can leave tiles so small that larger ones are far quicker.
    if max(plan.sizes, default=1) > MOST_UNROLLED:
        widest = min(_widest(plan), target.block * max(plan.sizes))
        while blocks[-1] < widest:
            blocks.append(4 * blocks[-1])
    schedules = []
    for block in blocks:
        try:
            tiled = Conditioning(plan, block, set(plan.steps), 4 * room, target.least_blocks).plan
        except EndlessError:
            tiled = plan
        schedules.append(price_plan(tiled, "ve", target))
        loops = sum([step.op is LOOP for step in tiled.steps])
        if target.platform != "numpy" and block == blocks[-1] and loops > MOST_LOOPS:
            blocks.append(4 * block)
    return min(schedules, key=lambda schedule: (max(schedule.peak, room), schedule.seconds))


def schedule_conditioning(plan: Plan, target: Target, room: int, options: Options) -> Schedule | None:
    """The quickest conditioned plan found that fits in `room` entries, with the options' block size or a good one."""
    least_lookups, block = work_of(plan).lookups, options.block_size
    best, rewritten, patience = None, 0, math.inf if options.max_seconds is None else MOST_FRUITLESS_STEPS
    for size in [] if room <= 0 else [block] if block else _block_sizes(plan, target, room):
        allocation, before = Allocation(plan, size, room, target, patience - rewritten), best
        for candidate in allocation.plans(options.caching):
            schedule = price_plan(candidate, "sc", target)
            if schedule.peak <= room and (best is None or schedule.seconds < best.seconds):
                best = schedule
            if best and best.seconds <= options.time_limit:
                allocation.patience = patience = math.inf
            planning_seconds = (rewritten + allocation.rewritten_steps) * SECONDS_PER_REWRITTEN_STEP
            if best and not block and best.seconds < planning_seconds:
                return best
        rewritten += allocation.rewritten_steps
        # Smaller blocks leave more room for caches, which is worth trying only while much work is repeated.
        if best and (best is before or best.work.lookups <= NEGLIGIBLE_REPETITION * least_lookups):
            break
        if rewritten > patience:
            break
    return best


def least_room(plan: Plan, target: Target, block: int | None) -> int:
    """The fewest entries in which `schedule_conditioning` finds a plan."""
    block = block or 1
    while True:
        try:
            return max(
                price_plan(Conditioning(plan, block, least_blocks=target.least_blocks).plan, "sc", target).peak,
                ARRAYS_PER_STEP * block // 2,
            )
        except EndlessError:
            block *= 16


def _block_sizes(plan: Plan, target: Target, room: int) -> list[int]:
    largest = max(1, min(target.block, 2 * _widest(plan), 2 * room // (ARRAYS_PER_STEP * target.workers)))
    return [2**power for power in reversed(range(largest.bit_length()))]


def _widest(plan: Plan) -> int:
    return max((extent(step) for step in plan.steps if step.op is not INPUT), default=1)
