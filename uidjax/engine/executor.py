"""Runs a plan on tables, freeing each result after its last reader."""

import contextlib
import math
import threading
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from uidjax.collector import collector_paused
from uidjax.engine import host
from uidjax.engine.operations import BINARY, IDENTITY, Array
from uidjax.engine.program import Blocks, Instruction, Program, Translator
from uidjax.plan.cost import work_of
from uidjax.plan.steps import Plan, Step, table_for

OnLookups = Callable[[int], None]
Executable = Callable[[Mapping[Hashable, Array]], list[np.ndarray]]


def executable(
    plan: Plan,
    *,
    dtype: str = "float64",
    compiled: Container[Step] = (),
    threads: int = 1,
    on_lookups: OnLookups | None = None,
) -> Executable:
    """A function from tables to the plan's outputs, each with its variables as axes in increasing order.

    The `compiled` steps go to XLA and the others run in NumPy. On the CPU, `threads` blocks of a loop run at once.
    `on_lookups` hears of the work as it is done.
    """
    with collector_paused():
        program = Translator(compiled.__contains__).translate(plan)

    def function(tables: Mapping[Hashable, Array]) -> list[np.ndarray]:
        inputs = {key: np.asarray(table_for(key, tables), dtype).ravel() for key in program.keys}
        results = _Run(plan, on_lookups).outputs(program, inputs, {}, 1 if plan.partial_caches else threads)
        return program.shaped([np.asarray(result) for result in results])

    return function


def evaluate(plan: Plan, tables: Mapping[Hashable, Array], **options: Any) -> list[np.ndarray]:
    """Runs a plan once, with the options of `executable`."""
    return executable(plan, **options)(tables)


class _Run:
    def __init__(self, plan: Plan, on_lookups: OnLookups | None) -> None:
        self.on_lookups = on_lookups
        self.caches = plan.partial_caches
        self.kept: dict[Step, dict[Hashable, Array]] = {step: {} for step in self.caches}
        self.stopped = False

    def outputs(
        self, program: Program, inputs: Mapping[Hashable, Array], states: Mapping[int, int], threads: int = 1
    ) -> list[Array]:
        values = {step: inputs[step.detail.key] for step in program.inputs}
        instructions, last_readers = program.instructions, program.plan.last_readers
        if self.caches:
            instructions, last_readers = self._after_hits(program, states, values)
        for step, action, compiled in instructions:
            operands = [values[operand] for operand in action.operands]
            if isinstance(action, Blocks):
                values[step] = self._loop(action, compiled, operands, states, threads)
            else:
                if compiled:
                    from uidjax.engine.devices import run_call

                    values[step] = run_call(action, operands)
                else:
                    values[step] = action.kernel(host, action.signature, *map(np.asarray, operands))
                if self.on_lookups:
                    self.on_lookups(math.prod(action.signature.lengths) * len(operands))
            if step in self.caches and len(self.kept[step]) < self.caches[step].blocks:
                self.kept[step][self._cache_key(program, step, states)] = values[step]
            for operand in action.operands:
                if last_readers.get(operand) is step:
                    values.pop(operand, None)
        return [values[output] for output in program.plan.outputs]

    def _loop(
        self, blocks: Blocks, compiled: bool, operands: Sequence[Array], states: Mapping[int, int], threads: int
    ) -> Array:
        if not compiled:
            arrays = [np.asarray(operand) for operand in operands]
            has_loops = any(isinstance(instruction.action, Blocks) for instruction in blocks.body.instructions)
            # A few long blocks would leave threads idle, so the threads go to the loops inside them.
            inner = threads if has_loops and blocks.block_count % threads and blocks.block_count < 4 * threads else 1

            def interpreted(index: int) -> Array:
                own = blocks.states_at(index)
                return self.outputs(blocks.body, blocks.inputs_at(own, arrays), {**states, **own}, inner)[0]

            return self._gathered(blocks, interpreted, arrays[0].dtype, threads // inner)
        from uidjax.engine import devices

        each = work_of(blocks.body.plan).lookups

        def on_blocks(count: int) -> None:
            if self.on_lookups:
                self.on_lookups(count * each)

        if devices.is_one_cpu():
            return self._gathered(
                blocks, devices.block_function(blocks, operands, on_blocks), operands[0].dtype, threads
            )
        return devices.run_loop(blocks, operands, on_blocks)

    def _gathered(self, blocks: Blocks, block_at: Callable[[int], Array], dtype: np.dtype, threads: int) -> Array:
        """A loop's result in the host's memory."""
        count, per_row, eliminate = blocks.block_count, math.prod(blocks.reduced.values()), BINARY[blocks.eliminate]
        total = host.aligned_empty((count // per_row, blocks.body.plan.outputs[0].size), dtype)
        if per_row > 1:
            total.fill(IDENTITY[blocks.eliminate])
        lock = threading.Lock() if per_row > 1 else contextlib.nullcontext()

        @np.errstate(all="ignore")
        def run_share(indices: range) -> None:
            for index in indices:
                if self.stopped:
                    return
                row, block = index // per_row, block_at(index)
                with lock:
                    total[row] = eliminate(host, total[row], block) if per_row > 1 else block

        if threads == 1:
            run_share(range(count))
        else:
            self._in_threads(
                run_share, [range(i * count // threads, (i + 1) * count // threads) for i in range(threads)]
            )
        return total.ravel()

    def _in_threads(self, function: Callable[[range], None], shares: list[range]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        # The blocks already fill the cores, so BLAS must not start threads of its own.
        with host.single_threaded_blas, ThreadPoolExecutor(len(shares)) as pool:
            try:
                list(pool.map(function, shares))
            except BaseException:
                self.stopped = True
                raise

    def _after_hits(
        self, program: Program, states: Mapping[int, int], values: dict[Step, Array]
    ) -> tuple[list[Instruction], dict[Step, Step]]:
        """Takes what the partial caches hold, and returns the instructions and last readers that remain."""
        needed, remaining, last_readers = set(program.plan.outputs), [], {}
        for instruction in reversed(program.instructions):
            step = instruction.step
            if step not in needed:
                continue
            if step in self.caches and (key := self._cache_key(program, step, states)) in self.kept[step]:
                values[step] = self.kept[step][key]
                continue
            remaining.append(instruction)
            last_readers.update({operand: step for operand in step.operands if operand not in needed})
            needed.update(step.operands)
        return remaining[::-1], last_readers

    def _cache_key(self, program: Program, step: Step, states: Mapping[int, int]) -> Hashable:
        return (program.layouts[step], *[states[variable] for variable in self.caches[step].context])
