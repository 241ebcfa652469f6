"""A diagram's course of events as arrays of instructions, so that one compiled kernel can play any diagram."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.bounds.problem import Problem, Table

AXES_PER_READ = 4


class Code(NamedTuple):
    """What the kernel reads."""

    instructions: np.ndarray
    """Rows of: where the table starts, the range of its reads, and a draw's slot, states and whether it is seen."""
    reads: np.ndarray
    """Groups of (slot, stride), which add up to a position in a table."""
    numbers: np.ndarray


class Stage(NamedTuple):
    """All that happens up to one decision, or after the last."""

    bounds: tuple[int, int, int, int]
    """Where the draws, the payoffs and the tables for each option start, and where the last of them end."""
    options: int
    slot: int
    """Where the decision's option goes."""
    is_seeing: bool
    cost: int
    """Roughly, the passes over one array that it takes."""

    @property
    def draws(self) -> int:
        return self.bounds[1] - self.bounds[0]


class _Draft(NamedTuple):
    draws: list[tuple[int, Table, bool]]
    payoffs: list[Table]
    by_option: list[Table]
    decision: int | None


class Script:
    """Plays along `problem.path` and adds up `payoffs`, each as soon as it can.

    With `scores`, these are what each decision gets for its options. Without, it gets the payoffs that it completes,
    and every observation that can tell something about a payoff is made.
    """

    def __init__(
        self, problem: Problem, payoffs: Sequence[Table], scores: Mapping[int, Sequence[Table]] | None = None
    ) -> None:
        drafts = _drafts(problem, payoffs, scores)
        sizes = problem.network.sizes
        self.has_hidden = any(not is_seen for draft in drafts for _, _, is_seen in draft.draws)
        self.most_options = max([sizes[draft.decision] for draft in drafts if draft.decision is not None], default=1)
        self.dtype = np.uint8 if max(sizes, default=1) <= 256 else np.int32
        slots = _slots(drafts)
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
        for draws, plain, by_option, decision in drafts:
            begun, read = len(instructions), len(reads)
            for variable, table, is_seen in draws:
                emit(Table(table.axes, _edges(table.values)), slots[variable], sizes[variable], is_seen)
            for table in (*plain, *by_option):
                emit(table)
            options, slot = (1, 0) if decision is None else (sizes[decision], slots[decision])
            bounds = (begun, begun + len(draws), len(instructions) - len(by_option), len(instructions))
            cost = (len(reads) - read) // 4 + 3 * len(draws) + len(plain) + self.most_options * (len(by_option) + 1)
            is_seeing = any(is_seen for _, _, is_seen in draws)
            self.stages.append(Stage(bounds, options, slot, is_seeing, cost + self.slot_count // 4))
        self.most_draws = max([1, *[stage.draws for stage in self.stages]])
        self.code = Code(
            np.array([*instructions, (0,) * 6], np.int32),
            np.array([*reads, *[(0, 0)] * AXES_PER_READ], np.int32).reshape(-1, AXES_PER_READ, 2),
            np.concatenate([*numbers, np.zeros(self.most_options)], axis=None),
        )


def _drafts(problem: Problem, payoffs: Sequence[Table], scores: Mapping[int, Sequence[Table]] | None) -> list[_Draft]:
    network, waits = problem.network, problem.network.precedence.waits
    moves: list[tuple[list[int], int | None]] = []
    seen = list(problem.path.first_observations)
    for branch in problem.path.forwards():
        for own in (decision for decision in branch.decisions if network.sizes[decision] > 1):
            moves.append((seen, own))
            seen = []
        seen += branch.observations
    moves.append((seen, None))

    # A variable can be drawn once its ancestor decisions are made, and waits for any seen ancestor too.
    earliest = [0] * len(network.sizes)
    for index, (seen, decision) in enumerate(moves):
        for variable in seen:
            earliest[variable] = index
        if decision is not None:
            earliest[decision] = index + 1
    for variable in network.random:
        if variable not in waits:
            earliest[variable] = max([earliest[parent] for parent in network.axes[variable]])

    drafts = [_Draft([], [], list(scores.get(d, ())) if scores and d is not None else [], d) for _, d in moves]
    for axes, values in payoffs:
        index = max([earliest[variable] for variable in axes], default=0)
        decision = moves[index - 1][1]
        if scores is None and decision in axes and sum([earliest[variable] == index for variable in axes]) == 1:
            rest = tuple([variable for variable in axes if variable != decision])
            drafts[index - 1].by_option.append(Table(rest, np.moveaxis(values, axes.index(decision), -1)))
        else:
            drafts[index].payoffs.append(Table(axes, values))
    while len(drafts) > 1 and not drafts[-1].payoffs and not drafts[-1].by_option:
        drafts.pop()

    read = [[v for table in (*draft.payoffs, *draft.by_option) for v in table.axes] for draft in drafts]
    wanted, drawn = set(problem.undrawn([variable for each in read for variable in each], set())), set[int]()
    for draft, (seen, _), needed in zip(drafts, moves, read):
        # What is seen after the last decision informs nobody.
        is_telling = scores is None and draft.decision is not None
        shown = {v for v in seen if network.sizes[v] > 1 and (is_telling or v in wanted)}
        for variable in sorted(shown & drawn):
            draft.draws.append((variable, Table((variable,), np.eye(network.sizes[variable])), True))
        for variable in problem.undrawn([*shown, *needed], drawn):
            axes, values = problem.table(variable)
            draft.draws.append((variable, Table(axes[:-1], values), variable in shown))
            drawn.add(variable)
    return drafts


def _slots(drafts: Sequence[_Draft]) -> dict[int, int]:
    """A row of the state for each variable, which a later one takes over when nothing reads it any more."""
    last_read: dict[int, int] = {}
    for index, draft in enumerate(drafts):
        for table in (*[table for _, table, _ in draft.draws], *draft.payoffs, *draft.by_option):
            last_read.update(dict.fromkeys(table.axes, index))
    slots: dict[int, int] = {}
    freed: dict[int, list[int]] = {}
    free, count = list[int](), 0
    for index, draft in enumerate(drafts):
        for variable in (*[variable for variable, _, _ in draft.draws], draft.decision):
            if variable is not None and variable not in slots:
                slots[variable] = free.pop() if free else count
                count = max(count, slots[variable] + 1)
                freed.setdefault(last_read.get(variable, index), []).append(slots[variable])
        free += freed.pop(index, [])
    return slots


def _edges(probabilities: np.ndarray) -> np.ndarray:
    """Cumulative rows from exactly 0 to exactly 1."""
    edges = probabilities.cumsum(axis=-1)
    return np.concatenate([np.zeros_like(edges[..., :1]), edges / edges[..., -1:]], axis=-1)
