"""Translates a plan for XLA: large steps become kernels, and the small ones between them tapes."""

import bisect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uidjax.engine.xla.arena import Allocator
from uidjax.engine.xla.kernels import Kernel, kernel_for
from uidjax.engine.xla.tape import Home, Tape, tile_key, write_tape
from uidjax.engine.xla.views import Runs, Strides, dense_strides, runs_over, slowest_first
from uidjax.plan.rates import KERNELS_PER_TAPE
from uidjax.plan.steps import INPUT, LOOP, MAX_OF_BRANCHES, RESULT, Constant, Input, Plan, Step

WINDOW = 2**18
"""A tape reorders steps to fill its tiles, but only among neighbours that make this many entries together."""
STRETCH = 2**22
"""Likewise for moving small steps past large ones. Both bound the memory that reordering can cost."""


class Store(NamedTuple):
    """Copies a table into the arena."""

    step: Step
    walk: Runs
    start: int


class Total(NamedTuple):
    """One result of a loop. Each block's part is contiguous, and the stacked variables say where it goes."""

    step: Step | None
    size: int
    stacked: Strides
    walk: Runs
    """Through the body's output."""


class Blocks(NamedTuple):
    step: Step
    body: "Program"
    cutset: dict[int, int]
    """Each variable's number of states."""
    slices: dict[Step, tuple[Step, Strides]]
    """For each input of the body, its operand and the strides of the variables that are fixed in it."""
    totals: list[Total]


Instruction = Kernel | Tape | Store | Blocks


class _Placed:
    homes: dict[Step, Home]
    strides: dict[Step, Strides]

    def strides_of(self, step: Step) -> Strides:
        return self.strides[step] if step in self.strides else self.homes[step].strides


@dataclass(frozen=True, eq=False)
class Program(_Placed):
    plan: Plan
    instructions: list[Instruction]
    homes: dict[Step, Home]
    """The tables in the arena."""
    strides: dict[Step, Strides]
    """The tables in arrays of their own. One that is in both is read from here."""
    constants: np.ndarray
    """What the arena begins with. The caller's tables follow."""
    arena_size: int
    compared: set[Step]
    """The tables whose entries are tested for equality, and so must be computed only once."""


class Slot(NamedTuple):
    """A place in the caller's part of the arena, for a table with these axes."""

    start: int
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Translator:
    """Steps with at most `largest_taped` work over all their runs go on tapes, whose passes cost `overhead` entries."""

    largest_taped: float
    overhead: float

    def translate(
        self, plan: Plan, reads: Mapping[Input, int], writes: Sequence[Slot], reserved: int, shortest_tape: int
    ) -> Program:
        """A program that finds its inputs, and leaves its outputs, among `reserved` entries after the constants."""
        draft = _Draft(self, plan, 1)
        base = len(draft.constants)
        for step in plan.given_steps:
            draft.settle(step, Slot(base + reads[step.detail], step.detail.axes))
        copies = [Step(-1, MAX_OF_BRANCHES, (out,), out.scope, out.scope, out.size, out.size) for out in plan.outputs]
        for copy, (start, axes) in zip(copies, writes):
            draft.settle(copy, Slot(base + start, axes))
        return draft.finish([*plan.steps, *copies], base + reserved, shortest_tape)


class _Draft(_Placed):
    def __init__(self, translator: Translator, plan: Plan, runs: float) -> None:
        self.translator, self.plan, self.runs, self.sizes = translator, plan, runs, plan.sizes
        self.homes, self.strides = {}, {}
        constants = [1.0]
        for step in plan.steps:
            if step.op is INPUT and isinstance(step.detail.key, Constant):
                self.settle(step, Slot(len(constants), step.detail.axes))
                constants += step.detail.key.entries
        self.constants = np.array(constants)
        self._siblings = {(step.operands[0], step.detail): step for step in plan.steps if step.op is RESULT}

    def settle(self, step: Step, slot: Slot) -> None:
        self.homes[step] = Home(slot.start, dense_strides(slot.axes, self.sizes))

    def finish(self, steps: Sequence[Step], top: int, shortest_tape: int) -> Program:
        self._room, fixed = Allocator(top), {*self.homes, *self.plan.outputs}
        phases = self._phases([step for step in steps if step.op is not INPUT], shortest_tape)
        order = [group for _, groups in phases for group in groups]
        last_readers = {operand: at for at, group in enumerate(order) for step in group for operand in step.operands}
        instructions: list[Instruction] = []
        positions = itertools.count()
        for is_tape, groups in phases:
            if is_tape:
                own = {step for group in groups for step in group}
                operands = dict.fromkeys(operand for group in groups for step in group for operand in step.operands)
                instructions += [self._store(each) for each in operands if each not in own and each not in self.homes]
            for group, position in zip(groups, positions):
                for step in group:
                    if not is_tape:
                        instructions += self._compiled(step)
                    elif step not in self.homes:
                        self._house(step, self._tape_layout(step))
                for operand in dict.fromkeys(operand for step in group for operand in step.operands):
                    if last_readers[operand] == position and operand in self.homes and operand not in fixed:
                        self._room.give_back(self.homes[operand].start, operand.size)
            if is_tape:
                instructions.append(
                    write_tape(groups, self.homes, self.sizes, self.translator.overhead, self._room.top)
                )
        compared = {operand for step in steps if step.op.combine == "equal" for operand in step.operands}
        compared = {step for step in compared if step.op.eliminate != "maximum" or len(step.operands) > 1}
        return Program(self.plan, instructions, self.homes, self.strides, self.constants, self._room.top, compared)

    def _phases(self, steps: Sequence[Step], shortest_tape: int) -> list[tuple[bool, list[list[Step]]]]:
        """Whether each phase is a tape, and its groups of steps."""
        largest, runs = self.translator.largest_taped / self.runs, list[tuple[bool, list[Step]]]()
        for stretch in _stretches(steps, STRETCH):
            for is_small, run in _by_kind(stretch, largest):
                if runs and runs[-1][0] == is_small:
                    runs[-1][1].extend(run)
                elif run:
                    runs.append((is_small, run))
        taped = [(is_small and len(run) >= shortest_tape, run) for is_small, run in runs]
        return [(is_tape, self._levels(run) if is_tape else [[step] for step in run]) for is_tape, run in taped]

    def _levels(self, steps: Sequence[Step]) -> list[list[Step]]:
        groups: dict[tuple, list[Step]] = {}
        levels, highest = dict[Step, int](), 0
        for window in _stretches(steps, WINDOW):
            floor = highest
            for step in window:
                level = levels[step] = 1 + max([floor, *[levels.get(operand, 0) for operand in step.operands]])
                highest = max(highest, level)
                groups.setdefault((level, tile_key(step)), []).append(step)
        return [groups[key] for key in sorted(groups)]

    def _tape_layout(self, step: Step) -> list[int]:
        """The order of the larger operand, in which its entries are then read."""
        first, last = step.operands[0], step.operands[-1]
        own = self.homes[first if first.size >= last.size else last].strides
        return [*sorted(step.scope - own.keys()), *slowest_first(step.scope & own.keys(), own)]

    def _house(self, step: Step, layout: Sequence[int]) -> None:
        self.homes[step] = Home(self._room.take(step.size), dense_strides(layout, self.sizes))

    def _store(self, step: Step) -> Store:
        layout = slowest_first(strides := self.strides[step], strides)
        self._house(step, layout)
        return Store(step, runs_over(layout, strides, self.sizes), self.homes[step].start)

    def _compiled(self, step: Step) -> list[Instruction]:
        if step.op is RESULT:
            return []
        if step.op is LOOP:
            return [self._blocks(step)]
        strides = [self.strides_of(operand) for operand in step.operands]
        if home := self.homes.get(step):
            walk = runs_over(slowest_first(home.strides, home.strides), strides[0], self.sizes)
            return [Store(step.operands[0], walk, home.start)]
        kernel = kernel_for(step, strides, self.sizes)
        self.strides[step] = dense_strides(kernel.layout, self.sizes)
        return [kernel]

    def _blocks(self, step: Step) -> Blocks:
        loop, sizes, slices, totals = step.detail, self.sizes, dict[Step, tuple[Step, Strides]](), []
        draft = _Draft(self.translator, loop.body, self.runs * loop.blocks)
        for source in loop.body.given_steps:
            position, fixed = source.detail.key
            strides = self.strides_of(step.operands[position])
            draft.strides[source] = {variable: strides[variable] for variable in source.scope}
            slices[source] = step.operands[position], {variable: strides[variable] for variable in fixed}
        body = draft.finish(loop.body.steps, len(draft.constants), KERNELS_PER_TAPE)
        for position, (output, scope) in enumerate(zip(loop.body.outputs, (step.scope, *loop.further))):
            inner = slowest_first(own := body.strides_of(output), own)
            stacked = sorted(scope - output.scope)
            strides = dense_strides([*stacked, *inner], sizes)
            if result := self._siblings.get((step, position)) if position else step:
                self.strides[result] = strides
            size = strides[stacked[0]] * sizes[stacked[0]] if stacked else output.size
            totals.append(Total(result, size, {v: strides[v] for v in stacked}, runs_over(inner, own, sizes)))
        cutset = {variable: sizes[variable] for variable in sorted(loop.cutset, key=lambda v: v not in step.scope)}
        return Blocks(step, body, cutset, slices, totals)


def _stretches(steps: Sequence[Step], most_entries: int) -> Iterator[Sequence[Step]]:
    start = entries = 0
    for position, step in enumerate(steps):
        if (entries := entries + step.size) > most_entries and position > start:
            yield steps[start:position]
            start, entries = position, step.size
    yield steps[start:]


def _by_kind(steps: Sequence[Step], largest: float) -> Iterator[tuple[bool, list[Step]]]:
    """Runs of large steps and of small ones in turn, and whether each is small. Large steps keep their order.

    Small steps wait until a large one needs any of them, and then all that can run do, so that tapes are few.
    """
    large, counts, cuts = list[Step](), dict[Step, int](), [-1]
    # For each small step, how many large ones must have run before it.
    needs: dict[Step, int] = {}
    for step in steps:
        if step.op is LOOP or step.op is RESULT or step.work > largest:
            if any(needs.get(operand, -1) > cuts[-1] for operand in step.operands):
                cuts.append(len(large))
            large.append(step)
            counts[step] = len(large)
        else:
            needs[step] = max([needs.get(operand) or counts.get(operand, 0) for operand in step.operands])
    cuts = [*cuts[1:], len(large)]
    tapes = [list[Step]() for _ in cuts]
    for step, count in needs.items():
        tapes[bisect.bisect_left(cuts, count)].append(step)
    for start, stop, small in zip([0, *cuts], cuts, tapes):
        yield False, large[start:stop]
        yield True, small
