"""A course of events as arrays of instructions, so that one compiled kernel can play any diagram."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from uidjax.model.network import Table

AXES_PER_READ = 4
"""The kernel finds a position in a table by a loop over groups of this many axes. Most tables need one pass."""


class Code(NamedTuple):
    """What the kernel reads."""

    instructions: np.ndarray
    """Rows of: where the table starts, the range of its reads, and a draw's slot, states and whether it is seen."""
    reads: np.ndarray
    """Groups of (slot, stride), which add up to a position in a table."""
    numbers: np.ndarray


class Draw(NamedTuple):
    variable: int
    table: Table
    """With the variable's states as a further, last axis."""
    is_shared: bool
    """Whether all the particles of a history get one state, as they must if it is seen."""


class StageDraft(NamedTuple):
    """What happens up to one choice: draws, then payoffs, then the sum of some tables for each option."""

    draws: list[Draw]
    payoffs: list[Table]
    by_option: Sequence[Table]
    options: int = 1
    sets: Mapping[int, np.ndarray] = MappingProxyType({})
    """The variables that the choice settles, with the state that each option gives them."""
    keeps: Sequence[int] = ()
    """Further variables whose slots must last until this stage."""


class Stage(NamedTuple):
    """A draft as the kernel reads it."""

    bounds: tuple[int, int, int, int]
    """Where the draws, the payoffs and the tables for each option start, and where the last of them end."""
    options: int
    sets: list[tuple[int, np.ndarray]]
    """The slots that the choice settles, with the state that each option gives them."""
    is_seeing: bool
    cost: int
    """Roughly, the passes over one array that it takes."""

    @property
    def draws(self) -> int:
        return self.bounds[1] - self.bounds[0]


class Rollout:
    """Stages, each of which comes after those that can precede it."""

    def __init__(self, drafts: Sequence[StageDraft]) -> None:
        draws = [draw for draft in drafts for draw in draft.draws]
        self.has_hidden = not all(draw.is_shared for draw in draws)
        self.most_options = max([draft.options for draft in drafts])
        highest = [int(states.max()) for draft in drafts for states in draft.sets.values()]
        self.dtype = np.min_scalar_type(max([0, *highest, *[draw.table.values.shape[-1] - 1 for draw in draws]]))
        self.slots = slots = _slots(drafts)
        self.slot_count = max(slots.values(), default=0) + 1
        instructions: list[tuple[int, ...]] = []
        reads: list[tuple[int, int]] = []
        numbers, start = list[np.ndarray](), 0

        def emit(table: Table, *draw: int) -> None:
            nonlocal start
            first, shape = len(reads) // AXES_PER_READ, table.values.shape
            reads.extend([(slots[v], math.prod(shape[axis + 1 :])) for axis, v in enumerate(table.axes)])
            reads.extend([(0, 0)] * (-len(reads) % AXES_PER_READ))
            instructions.append((start, first, len(reads) // AXES_PER_READ, *(draw or (0, 0, 0))))
            numbers.append(table.values)
            start += table.values.size

        self.stages = []
        for draws, plain, by_option, options, sets, _ in drafts:
            begun, read = len(instructions), len(reads)
            for variable, (axes, values), is_shared in draws:
                emit(Table(axes, _edges(values)), slots[variable], values.shape[-1], is_shared)
            for table in (*plain, *by_option):
                emit(table)
            bounds = (begun, begun + len(draws), len(instructions) - len(by_option), len(instructions))
            cost = (len(reads) - read) // 4 + 3 * len(draws) + len(plain) + self.most_options * (len(by_option) + 1)
            settled = [(slots[variable], states) for variable, states in sets.items()]
            is_seeing = any(draw.is_shared for draw in draws)
            self.stages.append(Stage(bounds, options, settled, is_seeing, cost + self.slot_count // 4))
        self.most_draws = max([1, *[stage.draws for stage in self.stages]])
        self.code = Code(
            np.array([*instructions, (0,) * 6], np.int32),
            np.array([*reads, *[(0, 0)] * AXES_PER_READ], np.int32).reshape(-1, AXES_PER_READ, 2),
            np.concatenate([*numbers, np.zeros(self.most_options)], axis=None),
        )


def _slots(drafts: Sequence[StageDraft]) -> dict[int, int]:
    """A row of the state for each variable, which a later one takes over when no stage touches it any more."""
    last_read: dict[int, int] = {}
    for index, draft in enumerate(drafts):
        for table in (*[draw.table for draw in draft.draws], *draft.payoffs, *draft.by_option):
            last_read.update(dict.fromkeys(table.axes, index))
        last_read.update(dict.fromkeys([*[draw.variable for draw in draft.draws], *draft.sets, *draft.keeps], index))
    slots: dict[int, int] = {}
    freed: dict[int, list[int]] = {}
    free, count = list[int](), 0
    for index, draft in enumerate(drafts):
        for variable in (*[draw.variable for draw in draft.draws], *draft.sets):
            if variable not in slots:
                slots[variable] = free.pop() if free else count
                count = max(count, slots[variable] + 1)
                freed.setdefault(last_read[variable], []).append(slots[variable])
        free += freed.pop(index, [])
    return slots


def _edges(probabilities: np.ndarray) -> np.ndarray:
    """Cumulative rows from exactly 0 to exactly 1."""
    edges = probabilities.cumsum(axis=-1)
    return np.concatenate([np.zeros_like(edges[..., :1]), edges / edges[..., -1:]], axis=-1)
