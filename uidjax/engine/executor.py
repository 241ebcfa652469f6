"""Runs a plan on tables, freeing each result after its last reader."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from uidjax.engine import host
from uidjax.engine.operations import BINARY, IDENTITY, Array
from uidjax.engine.program import Blocks, Instruction, Lowering, Program
from uidjax.plan.cost import work_of
from uidjax.plan.steps import Plan, Step

OnLookups = Callable[[int], None]


def evaluate(
    plan: Plan,
    tables: Mapping[Hashable, Array],
    *,
    dtype: str = "float64",
    is_compiled: Callable[[Step], bool] = lambda step: False,
    threads: int = 1,
    on_lookups: OnLookups | None = None,
) -> list[np.ndarray]:
    """The plan's outputs, each with its variables as axes in increasing order.

    Steps for which `is_compiled` holds go to XLA, and the others run in NumPy, an outermost loop on `threads` threads.
    `on_lookups` hears of the work as it is done.
    """
    program = Lowering(is_compiled).lower(plan)
    inputs = {key: np.asarray(tables[key], dtype).ravel() for key in program.keys}
    results = _Run(plan, on_lookups).outputs(program, inputs, {}, 1 if plan.partial_caches else threads)
    return program.shaped([np.asarray(result) for result in results])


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
        if compiled:
            from uidjax.engine.devices import run_loop

            each = work_of(blocks.body.plan).lookups
            return run_loop(blocks, operands, lambda count: self.on_lookups and self.on_lookups(count * each))
        operands = [np.asarray(operand) for operand in operands]
        count, per_row, eliminate = blocks.block_count, math.prod(blocks.reduced.values()), BINARY[blocks.eliminate]
        total = np.empty((count // per_row, blocks.body.plan.outputs[0].size), operands[0].dtype)
        if per_row > 1:
            total.fill(IDENTITY[blocks.eliminate])
        lock = threading.Lock()

        def run_share(indices: range) -> None:
            for index in indices:
                if self.stopped:
                    return
                own = blocks.states_at(index)
                (block,) = self.outputs(blocks.body, blocks.inputs_at(own, operands), {**states, **own})
                with lock:
                    row = index // per_row
                    total[row] = eliminate(host, total[row], block) if per_row > 1 else block

        if threads == 1:
            run_share(range(count))
        else:
            self._in_threads(
                run_share, [range(i * count // threads, (i + 1) * count // threads) for i in range(threads)]
            )
        return total.ravel()

    def _in_threads(self, function: Callable[[range], None], shares: list[range]) -> None:
        from threadpoolctl import threadpool_limits

        # The blocks already fill the cores, so BLAS must not start threads of its own.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(shares)) as pool:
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
