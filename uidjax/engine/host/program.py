"""Translates a plan to a program: a list of kernel calls and loops, with every table's layout settled."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from uidjax.engine.host.layout import Call, Layout, call_for
from uidjax.engine.operations import Array
from uidjax.plan.steps import INPUT, LOOP, Loop, Plan, Step

FREE = -1
"""Stands for a run of variables that a slice keeps."""


class Slice(NamedTuple):
    """How a loop's body gets one of its inputs: an operand of this `shape`, indexed by the cutset's variables named."""

    operand: int
    shape: tuple[int, ...]
    variables: tuple[int, ...]


class HostLoop(NamedTuple):
    """How to compute a loop step. The result's slowest axes are the `stacked` variables, so a block is contiguous."""

    body: "HostProgram"
    slices: dict[Hashable, Slice]
    stacked: dict[int, int]
    reduced: dict[int, int]
    """Both give each variable's number of states."""
    eliminate: str
    operands: Sequence[Step]
    layout: Layout

    @property
    def block_count(self) -> int:
        return math.prod(self.stacked.values()) * math.prod(self.reduced.values())

    def states_at(self, index: int) -> dict[int, int]:
        """The state of each variable of the cutset in a block."""
        states = {}
        for variable, size in reversed({**self.stacked, **self.reduced}.items()):
            index, states[variable] = index // size, index % size
        return states

    def inputs_at(self, states: Mapping[int, int], operands: Sequence[Array]) -> dict[Hashable, Array]:
        return {
            key: operands[operand].reshape(shape)[tuple([states.get(v, slice(None)) for v in variables])].ravel()
            for key, (operand, shape, variables) in self.slices.items()
        }


class HostInstruction(NamedTuple):
    step: Step
    action: Call | HostLoop


@dataclass(frozen=True, eq=False)
class HostProgram:
    plan: Plan
    inputs: list[Step]
    instructions: list[HostInstruction]
    layouts: dict[Step, Layout]

    @property
    def keys(self) -> list[Hashable]:
        return [step.detail.key for step in self.inputs]

    def shaped(self, results: Sequence[Array]) -> list[Array]:
        """The flat results with one axis for each variable, in increasing order."""
        layouts = [self.layouts[output] for output in self.plan.outputs]
        return [
            result.reshape([self.plan.sizes[v] for v in layout]).transpose([layout.index(v) for v in sorted(layout)])
            for result, layout in zip(results, layouts)
        ]


class HostTranslator:
    """Translates a plan and the bodies of its loops."""

    def __init__(self) -> None:
        self._bodies: dict[Hashable, HostProgram] = {}

    def translate(self, plan: Plan, input_layouts: dict[Hashable, Layout] | None = None) -> HostProgram:
        layouts: dict[Step, Layout] = {}
        inputs, instructions = [], []
        for step in plan.steps:
            if step.op is INPUT:
                layouts[step] = step.detail.axes if input_layouts is None else input_layouts[step.detail.key]
                inputs.append(step)
                continue
            action: Call | HostLoop = (self._blocks if step.op is LOOP else call_for)(step, layouts, plan.sizes)
            layouts[step] = action.layout
            instructions.append(HostInstruction(step, action))
        return HostProgram(plan, inputs, instructions, layouts)

    def _blocks(self, step: Step, layouts: dict[Step, Layout], sizes: Sequence[int]) -> HostLoop:
        loop: Loop = step.detail
        slices, inner = {}, {}
        for key in (source.detail.key for source in loop.body.steps if source.op is INPUT):
            position, fixed = key
            layout = layouts[step.operands[position]]
            slices[key] = _slice(position, layout, fixed, sizes)
            inner[key] = tuple(variable for variable in layout if variable not in fixed)
        identity = (loop.body, *inner.values())
        if identity not in self._bodies:
            self._bodies[identity] = self.translate(loop.body, inner)
        body = self._bodies[identity]
        stacked = {variable: sizes[variable] for variable in loop.cutset if variable in step.scope}
        reduced = {variable: sizes[variable] for variable in loop.cutset if variable not in step.scope}
        layout = (*stacked, *body.layouts[loop.body.outputs[0]])
        return HostLoop(body, slices, stacked, reduced, loop.eliminate, step.operands, layout)


def _slice(position: int, layout: Layout, fixed: Sequence[int], sizes: Sequence[int]) -> Slice:
    shape: list[int] = []
    variables: list[int] = []
    for variable in layout:
        if variable in fixed or not variables or variables[-1] != FREE:
            shape.append(1)
            variables.append(variable if variable in fixed else FREE)
        shape[-1] *= sizes[variable]
    return Slice(position, tuple(shape), tuple(variables))
