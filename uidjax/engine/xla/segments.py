"""A program as a few compiled segments, whose tables stay on the device.

A segment ends where it has made enough tables to matter for the memory, or has run for long enough to report
progress. The host sends the next one while the last is still running, and waits only for the one before.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from uidjax.engine.indices import equal_shares
from uidjax.engine.xla import tracing
from uidjax.engine.xla.kernels import Kernel
from uidjax.engine.xla.program import Blocks, Instruction, Program
from uidjax.engine.xla.tape import Tape, run_tape, standardised
from uidjax.engine.xla.tracing import Frame, View
from uidjax.plan.cost import Work, held_entries, lookups, traffic, work_of
from uidjax.plan.rates import Rates
from uidjax.plan.steps import Plan, Step

SEGMENT_SECONDS = 0.25
"""Ctrl-C is heard between segments."""
LONGEST_BLOCK = 4 * SEGMENT_SECONDS
MOST_INSTRUCTIONS = 64
"""Some of the compiler's passes take quadratic time."""

Share = Callable[["LoopSegment", list[View], "Pacer"], list[jax.Array]]
"""Runs all the blocks of a loop, on whatever devices there are."""

_run_tape = jax.jit(run_tape, static_argnums=0, donate_argnums=1)


class Pacer:
    """Keeps the host one segment ahead of a device. `on_lookups` hears of each that ends, and may raise."""

    def __init__(self, on_lookups: Callable[[int], None]) -> None:
        self.on_lookups = on_lookups
        self._sent: deque[tuple[jax.Array, int]] = deque()

    def sent(self, token: jax.Array, count: int) -> None:
        self._sent.append((token, count))
        self.wait(ahead=1)

    def wait(self, ahead: int = 0) -> None:
        while len(self._sent) > ahead:
            token, count = self._sent.popleft()
            wait_for(token)
            self.on_lookups(count)


def wait_for(array: Any) -> None:
    """Waits in Python, where Ctrl-C is heard."""
    started = time.perf_counter()
    while not array.is_ready():
        time.sleep(min(0.02, (time.perf_counter() - started) / 50))
    array.block_until_ready()


class Segments:
    """Each makes at most `entries` in all, unless one step does. With `is_shared`, every loop is one of its own."""

    def __init__(self, program: Program, rates: Rates, entries: int, *, is_shared: bool = False) -> None:
        self.program = program
        last_reads = {step: at for at, each in enumerate(program.instructions) for step in _reads(each)}
        last_reads.update(dict.fromkeys(program.plan.outputs, len(program.instructions)))
        self._segments: list[tuple[AnySegment, list[Step]]] = []
        for start, stop, is_alone in _cuts(program, rates, entries, is_shared):
            own = program.instructions[start:stop]
            segment: AnySegment
            if isinstance(own[0], Tape):
                segment = TapeSegment(own[0], rates)
            elif isinstance(own[0], Blocks) and is_alone:
                segment = LoopSegment(own[0], rates, entries)
            else:
                kept = [step for each in own for step in _makes(each) if last_reads.get(step, 0) >= stop]
                segment = KernelSegment(program, own, kept)
            self._segments.append((segment, [s for each in own for s in _reads(each) if last_reads[s] < stop]))

    def run(self, frame: Frame, pacer: Pacer, share: Share | None = None) -> None:
        for segment, dead in self._segments:
            if share and isinstance(segment, LoopSegment):
                frame.keep(segment.blocks, share(segment, frame.operands(segment.blocks), pacer))
            else:
                segment.run(frame, pacer)
            for step in dead:
                frame.views.pop(step, None)


class KernelSegment:
    def __init__(self, program: Program, instructions: Sequence[Instruction], kept: Sequence[Step]) -> None:
        made = {step for each in instructions for step in _makes(each)}
        reads = dict.fromkeys(step for each in instructions for step in _reads(each))
        self._given = given = [step for step in reads if step in program.strides and step not in made]
        self._kept, self._lookups = kept, sum([_work(each).lookups for each in instructions])

        def segment(arena: jax.Array, views: list[View]) -> Any:
            frame = Frame(program, arena, _with_known_starts(given, views))
            frame.run(instructions)
            results = [frame.views[step][0] for step in kept]
            return frame.arena, results, _token([frame.arena, *results][-1])

        self.function = jax.jit(segment, donate_argnums=0)

    def run(self, frame: Frame, pacer: Pacer) -> None:
        frame.arena, results, token = self.function(frame.arena, [frame.views[step] for step in self._given])
        frame.views.update({step: (result, 0) for step, result in zip(self._kept, results)})
        pacer.sent(token, self._lookups)


class TapeSegment:
    def __init__(self, tape: Tape, rates: Rates) -> None:
        self._tape, self._tiles, self._lookups = standardised(tape), len(tape.code.heads), _work(tape).lookups
        self._parts = 1 + int(sum([step.work for step in tape.steps]) * rates.taped_entry / SEGMENT_SECONDS)
        self._on_device: dict[Any, Any] = {}

    def run(self, frame: Frame, pacer: Pacer) -> None:
        if (device := frame.arena.device) not in self._on_device:
            self._on_device[device] = jax.device_put(self._tape.code, device)
        for tiles, count in zip(equal_shares(self._tiles, self._parts), equal_shares(self._lookups, self._parts)):
            frame.arena = _run_tape(self._tape.ops, frame.arena, self._on_device[device], tiles.start, tiles.stop)
            pacer.sent(_token(frame.arena), len(count))


class LoopSegment:
    """A loop that is run some blocks at a time. If even one takes long, its body is cut into segments too."""

    def __init__(self, blocks: Blocks, rates: Rates, entries: int) -> None:
        self.blocks, work = blocks, work_of(blocks.body.plan)
        self._lookups, seconds = work.lookups, work.run_seconds(rates)
        self._at_once = max(1, int(SEGMENT_SECONDS / max(seconds, rates.call)))
        self._body = Segments(blocks.body, rates, entries) if seconds > LONGEST_BLOCK else None
        outputs = [step for step in blocks.body.plan.outputs if step in blocks.body.strides]

        def some(totals: list[jax.Array], operands: list[View], first: Any, last: Any) -> Any:
            totals = tracing.run_blocks(blocks, operands, totals, first, last)
            return totals, _token(totals[0])

        def add(totals: list[jax.Array], arena: jax.Array, views: list[View], index: Any) -> Any:
            frame = Frame(blocks.body, arena, dict(zip(outputs, views)))
            totals = tracing.add_block(blocks, frame, totals, tracing.states_at(blocks, index))
            return totals, _token(totals[0])

        self._outputs, self.function = outputs, jax.jit(add if self._body else some, donate_argnums=0)

    def run(self, frame: Frame, pacer: Pacer) -> None:
        every = range(self.blocks.step.detail.blocks)
        frame.keep(self.blocks, self.totals_over(every, frame.operands(self.blocks), pacer))

    def totals_over(self, indices: range, operands: list[View], pacer: Pacer) -> list[jax.Array]:
        """What these blocks add up to, on the device that has the operands."""
        blocks, device, dtype = self.blocks, operands[0][0].device, operands[0][0].dtype
        with jax.default_device(device):
            totals = jax.device_put(tracing.empty_totals(blocks, dtype), device)
        for first in indices[:: self._at_once]:
            if self._body is None:
                last = min(first + self._at_once, indices.stop)
                totals, token = self.function(totals, operands, first, last)
                pacer.sent(token, (last - first) * self._lookups)
                continue
            arena = jax.device_put(tracing.new_arena(blocks.body, [], dtype, xp=np), device)
            frame = Frame(blocks.body, arena, tracing.slices_at(blocks, operands, tracing.states_at(blocks, first)))
            self._body.run(frame, pacer)
            totals, token = self.function(totals, frame.arena, [frame.views[s] for s in self._outputs], np.int64(first))
            pacer.sent(token, 0)
        return totals


AnySegment = KernelSegment | TapeSegment | LoopSegment


def _cuts(program: Program, rates: Rates, entries: int, is_shared: bool) -> Iterator[tuple[int, int, bool]]:
    """The range of each segment's instructions, and whether it is one that needs a segment to itself."""
    start, made, seconds = 0, 0, 0.0
    for at, each in enumerate(program.instructions):
        own_seconds = _work(each).run_seconds(rates)
        own = 0 if isinstance(each, Tape) else held_entries([each.step])
        is_alone = isinstance(each, Tape) or (isinstance(each, Blocks) and (is_shared or own_seconds > SEGMENT_SECONDS))
        is_full = made + own > entries or seconds + own_seconds > SEGMENT_SECONDS or at - start == MOST_INSTRUCTIONS
        if at > start and (is_alone or is_full):
            yield start, at, False
            start, made, seconds = at, 0, 0.0
        if is_alone:
            yield at, at + 1, True
            start = at + 1
        else:
            made, seconds = made + own, seconds + own_seconds
    if start < len(program.instructions):
        yield start, len(program.instructions), False


def _reads(instruction: Instruction) -> Sequence[Step]:
    if isinstance(instruction, Kernel | Blocks):
        return instruction.step.operands
    return () if isinstance(instruction, Tape) else (instruction.step,)


def _makes(instruction: Instruction) -> list[Step]:
    if isinstance(instruction, Blocks):
        return [total.step for total in instruction.totals if total.step]
    return [instruction.step] if isinstance(instruction, Kernel) else []


def _work(instruction: Instruction) -> Work:
    match instruction:
        case Blocks(step):
            return work_of(Plan((step,), (step,), ()))
        case Kernel(step):
            return Work(lookups(step), traffic(step), 1, 1)
        case Tape(_, _, steps):
            return Work(sum([lookups(step) for step in steps if step.number >= 0]))
    return Work()


def _with_known_starts(steps: Sequence[Step], views: Sequence[View]) -> dict[Step, View]:
    """A table that is no slice starts at 0, and XLA can then read it where it lies."""
    return {step: (array, 0 if step.size == array.size else start) for step, (array, start) in zip(steps, views)}


@jax.jit
def _token(array: jax.Array) -> jax.Array:
    """Something to wait for. The array itself may have been given to the next segment by then."""
    return array[0]
