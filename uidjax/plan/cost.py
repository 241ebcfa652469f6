"""What a plan will cost, before any table exists."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from uidjax.plan.rates import MOST_UNROLLED, MULTIPLY_ADDS_PER_ENTRY, Rates
from uidjax.plan.steps import INPUT, LOOP, SUM_PRODUCT, Plan, Step

# Costs past this are all the same to the user, and must still fit in a float.
ASTRONOMICAL = 10**200
LEAST_SEGMENT = 2**24
"""A segment on XLA may always make this many entries, less than JAX itself takes. Equal kernels in it compile once."""


@dataclass(frozen=True)
class Work:
    """Totals over every run of every step. A lookup is one table entry read by a step."""

    lookups: int = 0
    traffic: float = 0
    calls: float = 0
    steps: int = 0

    def seconds(self, rates: Rates, lanes: float = 1) -> float:
        return self.steps * rates.prepare + self.run_seconds(rates, lanes)

    def run_seconds(self, rates: Rates, lanes: float = 1) -> float:
        return self.calls * rates.call + self.traffic * rates.entry / lanes


def lookups(step: Step) -> int:
    return step.work * len(step.operands)


def traffic(step: Step) -> float:
    """The memory traffic of one run of a step that is not a loop, with arithmetic converted to the same unit."""
    if step.work > ASTRONOMICAL:
        return ASTRONOMICAL
    touched = step.size
    for operand in step.operands:
        touched += operand.size
    if is_pair_product(step):
        return touched + step.work / MULTIPLY_ADDS_PER_ENTRY
    return touched + step.work * (len(step.operands) - 1) / 2


def extent(step: Step) -> int:
    """The entries of the largest array that a step reads or makes."""
    return max(_working_size(step), *[operand.size for operand in step.operands])


def runs_of(plan: Plan) -> Iterator[tuple[Step, int]]:
    """Each step of the plan and of its loops, readers first, with the number of times that it runs."""
    entered = {plan: 1}
    for body in reversed(_bodies(plan)):
        runs, demand = entered[body], dict.fromkeys(body.outputs, entered[body])
        for step in reversed(body.steps):
            if step.op is INPUT:
                continue
            if plan.partial_caches:
                runs = _misses(plan, step, demand[step], body)
                for operand in step.operands:
                    demand[operand] = max(demand.get(operand, 0), runs)
            if step.op is LOOP:
                entered[step.detail.body] = entered.get(step.detail.body, 0) + runs * step.detail.blocks
            yield step, runs


def work_of(plan: Plan) -> Work:
    """Exact wherever each cache is full or empty. Partial caches are taken to be hit evenly."""
    total_lookups, total_traffic, calls, steps = 0, 0.0, 0.0, 0
    for step, runs in runs_of(plan):
        times = min(runs, ASTRONOMICAL // 10**100)
        if step.op is LOOP:
            times *= min(step.detail.blocks, ASTRONOMICAL // 10**100)
            total_traffic += times * float(min(_sliced_entries(step), 10**100))
        else:
            total_lookups += runs * lookups(step)
            total_traffic += times * float(traffic(step))
        calls += times
        steps += 1
    return Work(total_lookups, total_traffic, calls, steps)


def peak_entries(plan: Plan, workers: int = 1, *, is_compiled: bool = False) -> int:
    """The most entries alive at once, working copies included and the plan's inputs not.

    `workers` blocks of an outermost loop are under way together. XLA orders the steps of a body or a segment as it
    likes, so if the plan `is_compiled`, none of their tables counts as freed before the end.
    """
    peaks: dict[Plan, int] = {}
    for body in _bodies(plan):
        if is_compiled and body is not plan:
            peaks[body] = held_entries(body.steps)
            continue
        alive = peak = 0
        last_readers = body.last_readers
        for step in body.steps:
            if step.op is INPUT:
                continue
            alive += step.size
            if step.op is LOOP:
                block = peaks[step.detail.body] + _sliced_entries(step)
                totals = step.size * workers if is_compiled else 0
                peak = max(peak, alive + totals + block * (workers if body is plan else 1))
            else:
                peak = max(peak, alive + _scratch(step))
            for operand in set(step.operands):
                if last_readers.get(operand) is step and operand.op is not INPUT:
                    alive -= operand.size
        peaks[body] = peak
    if is_compiled:
        # Inputs and outputs are copied to the arena, on the host and then on the device.
        copied = sum([step.size for step in plan.steps if step.op is INPUT]) + sum([s.size for s in plan.outputs])
        return peaks[plan] + peaks[plan] // 2 + 2 * copied
    return peaks[plan] + sum(step.size * cache.blocks for step, cache in plan.partial_caches.items())


def segment_entries(plan: Plan) -> int:
    """How many entries one compiled segment may make, for which `peak_entries` leaves room."""
    return max(LEAST_SEGMENT, peak_entries(plan) // 2)


def held_entries(steps: Iterable[Step]) -> int:
    """The entries that these steps make, with the working copies of the one that needs most."""
    made = scratch = 0
    for step in steps:
        if step.op is not INPUT:
            made += step.size
            scratch = max(scratch, held_entries(step.detail.body.steps) if step.op is LOOP else _scratch(step))
    return made + scratch


def _bodies(plan: Plan, found: dict[Plan, None] | None = None) -> dict[Plan, None]:
    """The plan and the bodies of its loops at any depth, each after those inside it."""
    found = {} if found is None else found
    for step in plan.steps:
        if step.op is LOOP and step.detail.body not in found:
            _bodies(step.detail.body, found)
    found[plan] = None
    return found


def _misses(plan: Plan, step: Step, demand: int, body: Plan) -> int:
    if (cache := plan.partial_caches.get(step)) is None:
        return demand
    contexts = 1
    for variable in cache.context:
        contexts *= body.sizes[variable]
    return min(demand, cache.blocks + demand * (contexts - cache.blocks) // contexts)


def _sliced_entries(loop: Step) -> int:
    """What one block copies: its slices of the operands, and its result into the total."""
    body = loop.detail.body
    return body.outputs[0].size + sum(step.size for step in body.steps if step.op is INPUT and step.detail.key[1])


def is_pair_product(step: Step) -> bool:
    return step.op == SUM_PRODUCT and len(step.operands) == 2


def _working_size(step: Step) -> int:
    is_spelt_out = step.work > MOST_UNROLLED * step.size and len(step.operands) > 1 and not is_pair_product(step)
    return step.work if is_spelt_out else step.size


def _scratch(step: Step) -> int:
    """A rearranged copy of each operand, and two partial results."""
    return sum([operand.size for operand in step.operands]) + 2 * _working_size(step)
