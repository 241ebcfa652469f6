"""Lowers a plan to a program: a list of kernel calls and loops, with every table's layout settled."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from uidjax.engine.layout import Call, Layout, call_for
from uidjax.plan.steps import INPUT, LOOP, Loop, Plan, Step


class Slice(NamedTuple):
    """How a loop's body gets one of its inputs: an operand of this `shape`, indexed by the cut variables named."""

    operand: int
    shape: tuple[int, ...]
    variables: tuple[int | None, ...]


class Blocks(NamedTuple):
    """How to compute a loop step. The result's slowest axes are the `stacked` variables, so a block is contiguous."""

    body: "Program"
    slices: dict[Hashable, Slice]
    stacked: dict[int, int]
    reduced: dict[int, int]
    """Both give each variable's number of states."""
    eliminate: str
    operands: Sequence[Step]
    layout: Layout


class Instruction(NamedTuple):
    step: Step
    action: Call | Blocks
    compiled: bool


@dataclass(frozen=True, eq=False)
class Program:
    plan: Plan
    inputs: list[Step]
    instructions: list[Instruction]
    layouts: dict[Step, Layout]


class Lowering:
    """Lowers a plan and the bodies of its loops. `is_compiled` says which steps go to XLA."""

    def __init__(self, is_compiled: Callable[[Step], bool]) -> None:
        self._is_compiled = is_compiled
        self._bodies: dict[Hashable, Program] = {}

    def lower(self, plan: Plan, input_layouts: dict[Hashable, Layout] | None = None) -> Program:
        layouts: dict[Step, Layout] = {}
        inputs, instructions = [], []
        for step in plan.steps:
            if step.op is INPUT:
                layouts[step] = step.detail.axes if input_layouts is None else input_layouts[step.detail.key]
                inputs.append(step)
                continue
            compiled = self._is_compiled(step)
            action: Call | Blocks
            if step.op is LOOP:
                action = self._blocks(step, layouts, plan.sizes)
            else:
                action = call_for(step, layouts, plan.sizes, compiled)
            layouts[step] = action.layout
            instructions.append(Instruction(step, action, compiled))
        return Program(plan, inputs, instructions, layouts)

    def _blocks(self, step: Step, layouts: dict[Step, Layout], sizes: Sequence[int]) -> Blocks:
        loop: Loop = step.detail
        slices, inner = {}, {}
        for key in (source.detail.key for source in loop.body.steps if source.op is INPUT):
            position, fixed = key
            layout = layouts[step.operands[position]]
            slices[key] = _slice(position, layout, fixed, sizes)
            inner[key] = tuple(variable for variable in layout if variable not in fixed)
        identity = (loop.body, *inner.values())
        if identity not in self._bodies:
            self._bodies[identity] = self.lower(loop.body, inner)
        body = self._bodies[identity]
        stacked = {variable: sizes[variable] for variable in loop.cut if variable in step.scope}
        reduced = {variable: sizes[variable] for variable in loop.cut if variable not in step.scope}
        layout = (*stacked, *body.layouts[loop.body.outputs[0]])
        return Blocks(body, slices, stacked, reduced, loop.eliminate, step.operands, layout)


def _slice(position: int, layout: Layout, fixed: Sequence[int], sizes: Sequence[int]) -> Slice:
    shape: list[int] = []
    variables: list[int | None] = []
    for variable in layout:
        if variable in fixed or not variables or variables[-1] is not None:
            shape.append(1)
            variables.append(variable if variable in fixed else None)
        shape[-1] *= sizes[variable]
    return Slice(position, tuple(shape), tuple(variables))
