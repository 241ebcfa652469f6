"""Runs a plan in NumPy, freeing each result after its last reader."""

import contextlib
import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np

from uidjax.collector import collector_paused
from uidjax.engine.host.blas import single_threaded_blas
from uidjax.engine.host.program import HostInstruction, HostLoop, HostProgram, HostTranslator
from uidjax.engine.indices import equal_shares
from uidjax.engine.operations import BINARY, IDENTITY, Array
from uidjax.engine.progress import OnLookups, lookup_counter
from uidjax.options import Progress
from uidjax.plan.steps import Plan, Step, table_for


def executable(
    plan: Plan, threads: int, dtype: str, progress: Progress | None
) -> Callable[[Mapping[Hashable, Array]], list[np.ndarray]]:
    """`threads` blocks of a loop run at once."""
    with collector_paused():
        program = HostTranslator().translate(plan)

    def function(tables: Mapping[Hashable, Array]) -> list[np.ndarray]:
        inputs = {key: np.asarray(table_for(key, tables), dtype).ravel() for key in program.keys}
        run = _Run(plan, progress and lookup_counter(plan, progress))
        return program.shaped(run.outputs(program, inputs, {}, 1 if plan.partial_caches else threads))

    return function


class _Run:
    def __init__(self, plan: Plan, on_lookups: OnLookups | None) -> None:
        self.on_lookups = on_lookups
        self.caches = plan.partial_caches
        self.kept: dict[Step, dict[Hashable, Array]] = {step: {} for step in self.caches}
        self.stopped = False

    def outputs(
        self, program: HostProgram, inputs: Mapping[Hashable, Array], states: Mapping[int, int], threads: int = 1
    ) -> list[Array]:
        values = {step: inputs[step.detail.key] for step in program.inputs}
        instructions, last_readers = program.instructions, program.plan.last_readers
        if self.caches:
            instructions, last_readers = self._after_hits(program, states, values)
        for step, action in instructions:
            operands = [values[operand] for operand in action.operands]
            if isinstance(action, HostLoop):
                values[step] = self._loop(action, operands, states, threads)
            else:
                values[step] = action.kernel(action.signature, *operands)
                if self.on_lookups:
                    self.on_lookups(math.prod(action.signature.lengths) * len(operands))
            if step in self.caches and len(self.kept[step]) < self.caches[step].blocks:
                self.kept[step][self._cache_key(program, step, states)] = values[step]
            for operand in action.operands:
                if last_readers.get(operand) is step:
                    values.pop(operand, None)
        return [values[output] for output in program.plan.outputs]

    def _loop(self, blocks: HostLoop, operands: Sequence[Array], states: Mapping[int, int], threads: int) -> Array:
        has_loops = any(isinstance(instruction.action, HostLoop) for instruction in blocks.body.instructions)
        # A few long blocks would leave threads idle, so the threads go to the loops inside them.
        inner = threads if has_loops and blocks.block_count % threads and blocks.block_count < 4 * threads else 1

        def block_at(index: int) -> Array:
            own = blocks.states_at(index)
            return self.outputs(blocks.body, blocks.inputs_at(own, operands), {**states, **own}, inner)[0]

        return self._gathered(blocks, block_at, operands[0].dtype, threads // inner)

    def _gathered(self, blocks: HostLoop, block_at: Callable[[int], Array], dtype: np.dtype, threads: int) -> Array:
        count, per_row, eliminate = blocks.block_count, math.prod(blocks.reduced.values()), BINARY[blocks.eliminate]
        total = np.empty((count // per_row, blocks.body.plan.outputs[0].size), dtype)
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
                    total[row] = eliminate(np, total[row], block) if per_row > 1 else block

        if threads == 1:
            run_share(range(count))
        else:
            self._in_threads(run_share, equal_shares(count, threads))
        return total.ravel()

    def _in_threads(self, function: Callable[[range], None], shares: list[range]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        # The blocks already fill the cores, so BLAS must not start threads of its own.
        with single_threaded_blas, ThreadPoolExecutor(len(shares)) as pool:
            try:
                list(pool.map(function, shares))
            except BaseException:
                self.stopped = True
                raise

    def _after_hits(
        self, program: HostProgram, states: Mapping[int, int], values: dict[Step, Array]
    ) -> tuple[list[HostInstruction], dict[Step, Step]]:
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

    def _cache_key(self, program: HostProgram, step: Step, states: Mapping[int, int]) -> Hashable:
        return (program.layouts[step], *[states[variable] for variable in self.caches[step].context])
