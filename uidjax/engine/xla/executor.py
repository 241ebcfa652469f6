"""Runs a plan on XLA. Plans of the same structure share their compiled segments."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial

import jax
import numpy as np

from uidjax.collector import collector_paused
from uidjax.engine import compiled
from uidjax.engine.operations import Array
from uidjax.engine.progress import lookup_counter
from uidjax.engine.xla import devices
from uidjax.engine.xla.program import Slot, Translator
from uidjax.engine.xla.segments import Pacer, Segments
from uidjax.engine.xla.tape import round_size
from uidjax.engine.xla.tracing import Frame, new_arena
from uidjax.errors import OutOfMemoryError
from uidjax.options import Progress
from uidjax.plan.cost import segment_entries
from uidjax.plan.pairing import in_pairs
from uidjax.plan.placement import Target, largest_taped
from uidjax.plan.steps import Plan

LEAST_ARENA = 2**14


@contextlib.contextmanager
def on_device() -> Iterator[None]:
    """64-bit numbers for the calls inside alone, and our own error if the device runs out of memory."""
    try:
        with jax.enable_x64(True):
            yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error) and "out of memory" not in str(error).lower():
            raise
        raise OutOfMemoryError("The device ran out of memory. Give a lower --memory.") from error


def executable(
    plan: Plan, target: Target, dtype: str, progress: Progress | None
) -> Callable[[Mapping[Hashable, Array]], list[np.ndarray]]:
    sources = plan.given_steps
    starts = [0, *itertools.accumulate(step.size for step in (*sources, *plan.outputs))]
    writes = [Slot(start, tuple(sorted(output.scope))) for start, output in zip(starts[len(sources) :], plan.outputs)]

    @collector_paused()
    def translate() -> Segments:
        reads, pairs = {step.detail: start for step, start in zip(sources, starts)}, in_pairs(plan)
        entries = segment_entries(plan)
        translator = Translator(largest_taped(pairs), target.rates.pass_overhead)
        program = translator.translate(pairs, reads, writes, starts[-1], shortest_tape=1)
        return Segments(program, target.rates, entries, is_shared=target.devices > 1)

    segments = compiled.remember(plan, target, dtype, translate)
    program, share = segments.program, partial(devices.share_blocks, target) if target.lanes > 1 else None

    def function(tables: Mapping[Hashable, Array]) -> list[np.ndarray]:
        given = [np.asarray(tables[step.detail.key], dtype).ravel() for step in sources]
        arena = new_arena(program, given, dtype, round_size(program.arena_size, LEAST_ARENA), np)
        pacer = Pacer(lookup_counter(program.plan, progress) if progress else lambda count: None)
        with on_device():
            frame = Frame(program, jax.device_put(arena, devices.local_devices(target)[0]), {})
            del given, arena
            segments.run(frame, pacer, share)
            pacer.wait()
            results = np.asarray(frame.arena)[len(program.constants) :]
        return [
            results[start : start + output.size].reshape([plan.sizes[variable] for variable in axes]).copy()
            for (start, axes), output in zip(writes, plan.outputs)
        ]

    return function
