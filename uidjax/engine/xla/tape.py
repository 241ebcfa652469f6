"""Small steps as data. One loop runs them all, so compiling takes no longer for a million of them than for ten.

Their tables lie in one array, the arena. A step is cut into rows of at most `lanes` neighbouring entries, and rows
that do the same operation and do not wait for each other are run together, as a tile.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from uidjax.engine.operations import BINARY
from uidjax.engine.xla.views import Runs, Strides, index_type, offsets, runs_over, slowest_first, take
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Op, Step

SHAPES = ((16, 32), (4, 16), (16, 256), (64, 1024), (512, 1024))
"""The rows and the lanes of a tile. Few shapes make it likely that an interpreter is compiled already."""
USUAL_PASSES = 5_000
"""A tape that takes no longer than this many passes, some milliseconds, keeps to the first shape."""
ROW_ENTRIES = 8
"""Writing a row down and fetching it costs about as much as this many entries."""
USUAL_OPS = (SUM_PRODUCT, MAX_SUM, MAX_OF_BRANCHES)
ONE = 0
"""Where the arena holds the number 1."""


class Home(NamedTuple):
    """Where a table lies in the arena."""

    start: int
    strides: Strides


class TapeCode(NamedTuple):
    """What the interpreter reads."""

    heads: np.ndarray
    """For each tile, its operation and its number of passes: one for each state of the eliminated variables."""
    rows: np.ndarray
    """Tiles by fields by rows. For each operand its start, lane pattern and pass pattern; then a start and a length."""
    lane_patterns: np.ndarray
    pass_patterns: np.ndarray


class Tape(NamedTuple):
    ops: tuple[Op, ...]
    code: TapeCode
    steps: Sequence[Step]


def tile_key(step: Step) -> tuple[Op, int]:
    """What the steps of one tile have in common. A lone operand is multiplied by 1, or compared with itself."""
    passes, (combine, eliminate) = step.work // step.size, step.op
    if len(step.operands) == 1:
        combine = "multiply" if eliminate == "add" else "maximum"
    if passes == 1:
        eliminate = "add" if combine == "multiply" else "maximum"
    return Op(combine, eliminate), passes


def write_tape(
    groups: Sequence[Sequence[Step]], homes: Mapping[Step, Home], sizes: Sequence[int], overhead: float, arena: int
) -> Tape:
    """A tape that runs one group of steps after another. A pass costs `overhead` entries, however few it does."""
    keys = [tile_key(group[0]) for group in groups]
    height, lanes = _best_shape(groups, [passes for _, passes in keys], overhead)
    ops, patterns = tuple(sorted({op for op, _ in keys})), _Patterns(lanes)
    # For each step, and for the padding after each group: its template, its rows and the starts of its three tables.
    records: list[tuple[int, ...]] = []
    tiles = []
    for group, (op, _) in zip(groups, keys):
        count = 0
        for step in group:
            start, strides = homes[step]
            first = homes[step.operands[0]]
            second = Home(ONE, {}) if len(step.operands) == 1 and op == SUM_PRODUCT else homes[step.operands[-1]]
            template, rows = patterns.template(step, strides, first.strides, second.strides, sizes)
            records.append((template, rows, first.start, second.start, start))
            count += rows
        records.append((-1, -count % height, 0, 0, 0))
        tiles.append(-(-count // height))
    kind, table = index_type(arena), np.array(records)
    counts, templates = table[:, 1], np.concatenate([*patterns.templates, np.zeros((height, 8), int)]).astype(kind)
    firsts = np.where(table[:, 0] < 0, len(templates) - height, table[:, 0])
    rows = templates[np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())]
    rows[:, [0, 3, 6]] += np.repeat(table[:, 2:].astype(kind), counts, axis=0)
    code = TapeCode(
        np.repeat(np.array([(ops.index(op), passes) for op, passes in keys], kind), tiles, axis=0),
        np.ascontiguousarray(rows.reshape(-1, height, 8).swapaxes(1, 2)),
        np.array(patterns.lanes, kind),
        np.concatenate(patterns.passes).astype(kind),
    )
    return Tape(ops, code, [step for group in groups for step in group])


def standardised(tape: Tape) -> Tape:
    """The tape with round sizes and the usual operations, so that many plans share one compiled interpreter."""
    ops = (*USUAL_OPS, *[op for op in tape.ops if op not in USUAL_OPS])
    heads = tape.code.heads.copy()
    heads[:, 0] = np.array([ops.index(op) for op in tape.ops])[heads[:, 0]]
    code, least = tape.code._replace(heads=heads), (2**10, 2**10, 2**10, 2**13)
    padded = [
        np.zeros((round_size(len(each), fewest), *each.shape[1:]), each.dtype) for each, fewest in zip(code, least)
    ]
    for whole, each in zip(padded, code):
        whole[: len(each)] = each
    return Tape(ops, TapeCode(*padded), tape.steps)


def round_size(size: int, least: int) -> int:
    """`least` or four, sixteen or sixty-four times as much. Past that, compiling is the smaller waste."""
    return next((least * factor for factor in (1, 4, 16, 64) if size <= least * factor), size)


def run_tape(ops: tuple[Op, ...], arena: jax.Array, code: TapeCode, first: Any, last: Any) -> jax.Array:
    """The arena after the tiles from `first` up to `last`."""
    heads, rows, lane_patterns, pass_patterns = map(jnp.asarray, code)
    lanes = lane_patterns.shape[1]

    def tile(index: jax.Array, arena: jax.Array) -> jax.Array:
        (op, passes), fields = heads[index], rows[index]

        def operand(at: int, state: Any) -> jax.Array:
            starts = fields[at] + take(pass_patterns, (fields[at + 2] + state)[:, None])
            across = take(lane_patterns.reshape(-1), fields[at + 1][:, None] * lanes, lanes)
            # An idle lane may point past the arena's end.
            return take(arena, jnp.minimum(starts[:, None] + across, len(arena) - 1)[..., None])

        def compute(op: Op) -> jax.Array:
            combine, eliminate = BINARY[op.combine], BINARY[op.eliminate]

            def one_pass(state: jax.Array, total: jax.Array) -> jax.Array:
                part = combine(jnp, operand(0, state), operand(3, state))
                return jnp.where(state == 0, part, eliminate(jnp, total, part))

            return lax.fori_loop(passes * 0, passes, one_pass, jnp.zeros((fields.shape[1], lanes), arena.dtype))

        result = lax.switch(op, [functools.partial(compute, each) for each in ops])
        lane = lax.iota(fields.dtype, lanes)
        positions = jnp.where(lane < fields[7][:, None], fields[6][:, None] + lane, len(arena))
        return arena.at[positions].set(result, mode="drop", wrap_negative_indices=False)

    return lax.fori_loop(first, last, tile, arena)


class _Patterns:
    """The rows of each shape of step, and the offsets along their lanes and passes. Equal ones are kept once."""

    def __init__(self, lanes: int) -> None:
        self.lanes: list[np.ndarray] = []
        self.passes: list[np.ndarray] = []
        self.templates: list[np.ndarray] = []
        self._width, self._row_count, self._pass_count = lanes, 0, 0
        self._templates: dict[tuple, tuple[int, int]] = {}
        self._lanes: dict[Runs, int] = {}
        self._passes: dict[Runs, int] = {}

    def template(self, step: Step, own: Strides, a: Strides, b: Strides, sizes: Sequence[int]) -> tuple[int, int]:
        """Where the step's rows begin among the templates, and how many there are."""
        kept = tuple([(sizes[v], a.get(v, 0), b.get(v, 0)) for v in slowest_first(own, own)])
        summed = sorted(step.eliminated) if step.work > step.size else ()
        key = kept, runs_over(summed, a, sizes), runs_over(summed, b, sizes)
        if key not in self._templates:
            self.templates.append(rows := self._rows(*key))
            self._templates[key] = self._row_count, len(rows)
            self._row_count += len(rows)
        return self._templates[key]

    def _rows(self, kept: Sequence[tuple[int, int, int]], *passes: Runs) -> np.ndarray:
        """The lanes take the last variables whole, and as many states of the one before as still fit."""
        axes, cut, inner = [(1, 0, 0), *kept], len(kept), 1
        while cut and inner * axes[cut][0] <= self._width:
            inner, cut = inner * axes[cut][0], cut - 1
        length = axes[cut][0]
        part = min(length, self._width // inner)
        parts = -(-length // part)
        fields: list[Any] = []
        for at, walk in zip((1, 2), passes):
            runs = [(axis[0], axis[at]) for axis in axes]
            across = ((part, runs[cut][1]), *runs[cut + 1 :])
            fields += offsets((*runs[:cut], (parts, part * runs[cut][1]))), self._lane(across), self._pass(walk)
        lengths = np.resize(inner * np.minimum(part, length - part * np.arange(parts)), len(fields[0]))
        rows = np.empty((len(lengths), 8), np.int64)
        for column, field in enumerate((*fields, lengths.cumsum() - lengths, lengths)):
            rows[:, column] = field
        return rows

    def _lane(self, runs: Runs) -> int:
        if runs not in self._lanes:
            self._lanes[runs] = len(self.lanes)
            self.lanes.append(np.resize(offsets(runs), self._width))
        return self._lanes[runs]

    def _pass(self, runs: Runs) -> int:
        if runs not in self._passes:
            self._passes[runs] = self._pass_count
            self.passes.append(offsets(runs))
            self._pass_count += len(self.passes[-1])
        return self._passes[runs]


def _best_shape(groups: Sequence[Sequence[Step]], passes: Sequence[int], overhead: float) -> tuple[int, int]:
    sizes = np.array([step.size for group in groups for step in group])
    starts = np.cumsum([0, *map(len, groups[:-1])])

    def cost(shape: tuple[int, int]) -> float:
        # A row is about three quarters full.
        rows = np.add.reduceat(np.where(sizes <= shape[1], 1, np.ceil(sizes / shape[1] / 0.75)), starts)
        tiles = np.ceil(rows / shape[0])
        return tiles @ np.add(passes, 1) * (overhead + math.prod(shape)) + ROW_ENTRIES * shape[0] * tiles.sum()

    return SHAPES[0] if cost(SHAPES[0]) <= USUAL_PASSES * overhead else min(SHAPES, key=cost)
