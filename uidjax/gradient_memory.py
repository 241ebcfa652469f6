"""Fits a plan and its backward pass into a memory limit."""

from uidjax import machine
from uidjax.engine.targets import xla_targets
from uidjax.errors import TooLargeError
from uidjax.model.network import Tables
from uidjax.options import Options
from uidjax.plan.caching import Allocation
from uidjax.plan.cost import extent, is_pair_product, work_of
from uidjax.plan.placement import Target, predict_seconds, rough_seconds
from uidjax.plan.scheduling import ARRAYS_PER_STEP, NEGLIGIBLE_REPETITION, schedule_elimination
from uidjax.plan.steps import INPUT, LOOP, Plan
from uidjax.units import format_bytes, format_seconds

TABLE_COPIES = 6
"""The argument, its renormalised form, the gradients of both, and working copies."""


def fit_with_gradient(plan: Plan, tables: Tables, options: Options, *, may_condition: bool = True) -> Plan:
    """The plan in tiles, or a conditioned form of it, whose value and gradient together keep to the limit."""
    target = xla_targets()[0]._replace(workers=1, devices=1)
    # Each host compiles by itself, so they need not agree on what is free.
    limit = options.gpu_limit(machine.gpu_memory) if target.platform == "gpu" else options.memory_limit()
    room = limit // options.itemsize - TABLE_COPIES * sum(table.size for table in tables.values())
    if (seconds := rough_seconds(plan, target).running) > options.time_limit:
        raise _too_slow(seconds, limit)
    tiled = schedule_elimination(plan, target).plan
    best = tiled if gradient_entries(tiled) <= room else _condition(plan, room, target) if may_condition else None
    if best is None:
        raise TooLargeError(
            f"The value and its gradient do not fit in {format_bytes(limit)}. "
            "Raise the memory limit, or compile an upper bound with ibound=."
        )
    if (seconds := predict_seconds(best, target).running) > options.time_limit:
        raise _too_slow(seconds, limit)
    return best


def gradient_entries(plan: Plan) -> int:
    """The most entries alive during a backward pass, which holds on to what the forward pass has read.

    A loop's blocks are computed again one at a time, so only one of them counts.
    """
    kept = scratch = 0
    for step in plan.steps:
        if step.op is INPUT:
            continue
        read = sum(operand.size for operand in step.operands)
        if step.op is LOOP:
            loop = step.detail
            sliced = sum(source.size for source in loop.body.steps if source.op is INPUT)
            # The blocks of a maximum are kept side by side, to find the one that won.
            kept += 2 * step.size + (0 if loop.eliminate == "add" else 2 * loop.blocks * loop.body.outputs[0].size)
            scratch = max(scratch, 2 * read + 2 * step.size + 3 * sliced + gradient_entries(loop.body))
        else:
            kept += 2 * step.size + (0 if is_pair_product(step) else step.work)
            scratch = max(scratch, 2 * read + (step.size if is_pair_product(step) else step.work * len(step.operands)))
    return kept + scratch


def _condition(plan: Plan, room: int, target: Target) -> Plan | None:
    """The quickest form found that fits. The forward pass gets ever less of the room, until both passes do."""

    def seconds(plan: Plan) -> float:
        return sum(predict_seconds(plan, target))

    widest = max((extent(step) for step in plan.steps if step.op is not INPUT), default=1)
    least_lookups, best, misses = work_of(plan).lookups, None, 0
    for power in reversed(range(min(widest, target.block, max(room, 0) // ARRAYS_PER_STEP).bit_length())):
        candidates = (each for share in (3, 12) for each in Allocation(plan, 2**power, room // share).plans("greedy"))
        found = min((each for each in candidates if gradient_entries(each) <= room), key=seconds, default=None)
        if found and (best is None or seconds(found) < seconds(best)):
            best = found
        elif best:
            misses += 1
        if best and (misses == 2 or work_of(best).lookups <= NEGLIGIBLE_REPETITION * least_lookups):
            break
    return best


def _too_slow(seconds: float, limit: int) -> TooLargeError:
    return TooLargeError(
        f"One value would take about {format_seconds(seconds)} within {format_bytes(limit)}. "
        "Compile an upper bound with ibound=, or give max_seconds=None."
    )
