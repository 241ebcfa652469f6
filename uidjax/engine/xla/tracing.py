"""Runs a program's instructions on JAX arrays or tracers."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from uidjax.engine.operations import BINARY, IDENTITY
from uidjax.engine.xla.kernels import Kernel, run_kernel
from uidjax.engine.xla.program import Blocks, Instruction, Program, Store
from uidjax.engine.xla.tape import Tape, run_tape
from uidjax.engine.xla.views import Runs, Strides, apart, index_type, read
from uidjax.plan.steps import Step

View = tuple[Any, Any]
"""An array, and where a table starts in it."""


class Frame:
    """The tables of one run of a program. Those that are not in `views` are in the arena."""

    def __init__(self, program: Program, arena: Any, views: dict[Step, View]) -> None:
        self.program, self.arena, self.views = program, arena, views

    def view(self, step: Step) -> View:
        return self.views[step] if step in self.program.strides else (self.arena, self.program.homes[step].start)

    def read(self, step: Step, walk: Runs) -> jax.Array:
        return read(*self.view(step), walk)

    def run(self, instructions: Iterable[Instruction]) -> None:
        for each in instructions:
            match each:
                case Kernel(step, walks):
                    result = run_kernel(each, [self.read(*pair) for pair in zip(step.operands, walks)])
                    # Two fused copies of a step may round differently, and then no option would equal the maximum.
                    self.views[step] = apart(_same, result) if step in self.program.compared else result, 0
                case Store(step, walk, start):
                    self.arena = _write(self.arena, self.read(step, walk), start)
                case Tape(ops, code):
                    self.arena = _run_tape(ops, self.arena, code, 0, len(code.heads))
                case Blocks(step):
                    totals, count = empty_totals(each, self.arena.dtype), step.detail.blocks
                    self.keep(each, run_blocks(each, self.operands(each), totals, 0, count))

    def operands(self, blocks: Blocks) -> list[View]:
        """For each input of a loop's body, the table that it is a slice of."""
        return [self.view(operand) for operand, _ in blocks.slices.values()]

    def keep(self, blocks: Blocks, totals: Sequence[jax.Array]) -> None:
        self.views.update({each.step: (total, 0) for each, total in zip(blocks.totals, totals) if each.step})


def new_arena(program: Program, given: Sequence[Any], dtype: Any, size: int = 0, xp: Any = jnp) -> Any:
    parts = [program.constants.astype(dtype), *given]
    return xp.concatenate([*parts, xp.zeros((size or program.arena_size) - sum(map(len, parts)), dtype)])


def empty_totals(blocks: Blocks, dtype: Any) -> list[jax.Array]:
    return [jnp.full(total.size, IDENTITY[blocks.step.detail.eliminate], dtype) for total in blocks.totals]


def run_blocks(blocks: Blocks, operands: Sequence[View], totals: list[jax.Array], first: Any, last: Any) -> Any:
    """The totals after the blocks from `first` up to `last`."""

    def visit(index: jax.Array, totals: list[jax.Array]) -> list[jax.Array]:
        states = states_at(blocks, index)
        frame = Frame(blocks.body, new_arena(blocks.body, [], totals[0].dtype), slices_at(blocks, operands, states))
        frame.run(blocks.body.instructions)
        return add_block(blocks, frame, totals, states)

    kind = index_type(max([blocks.step.detail.blocks, *[array.size for array in (*totals, *[a for a, _ in operands])]]))
    return lax.fori_loop(jnp.asarray(first, kind), jnp.asarray(last, kind), visit, totals)


def states_at(blocks: Blocks, index: Any) -> dict[int, Any]:
    states: dict[int, Any] = {}
    for variable, size in reversed(blocks.cutset.items()):
        index, states[variable] = divmod(index, size) if isinstance(index, int) else _divide(index, size)
    return states


def slices_at(blocks: Blocks, operands: Sequence[View], states: Mapping[int, Any]) -> dict[Step, View]:
    """A slice is never copied. It only starts further on."""
    pairs = zip(blocks.slices.items(), operands)
    return {source: (array, _moved(start, fixed, states)) for (source, (_, fixed)), (array, start) in pairs}


def add_block(blocks: Blocks, frame: Frame, totals: Sequence[jax.Array], states: Mapping[int, Any]) -> list[jax.Array]:
    eliminate, updated = BINARY[blocks.step.detail.eliminate], []
    for (_, _, stacked, walk), output, total in zip(blocks.totals, blocks.body.plan.outputs, totals):
        part, start = frame.read(output, walk), _moved(0, stacked, states)
        if len(stacked) < len(blocks.cutset):
            part = eliminate(jnp, read(total, start, ((output.size, 1),)), part)
        updated.append(_write(total, part, start))
    return updated


_run_tape = jax.jit(run_tape, static_argnums=0, inline=True)


def _moved(start: Any, strides: Strides, states: Mapping[int, Any]) -> Any:
    return functools.reduce(lambda total, variable: total + strides[variable] * states[variable], strides, start)


def _divide(index: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    return lax.div(index, index.dtype.type(size)), lax.rem(index, index.dtype.type(size))


def _write(array: jax.Array, part: jax.Array, start: Any) -> jax.Array:
    return lax.dynamic_update_slice(array, part, (start,), allow_negative_indices=False)


def _same(array: jax.Array) -> jax.Array:
    return array
