"""Solves a group of optional actions as one table of states, without the S-DAG's junctions.

    V(s) = max(T(s), max over moves m of the sum of V(s') over the ways s' in which m can turn out)

T is the value of stopping. It holds every reward that the group bears on, costs included, and is weighted by the
probability of the state, so a move needs no probabilities of its own.

The table has an axis for each chunk of actions, and is made in blocks: those states of each chunk that are the same
number of moves from the start. A block needs only the blocks that are one move further, and each of those through a
product with a small matrix of zeros and ones. So every entry is computed once, and by ordinary steps.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from uidjax.graph import reachable
from uidjax.model.chunks import Chunk
from uidjax.model.groups import Group
from uidjax.plan.contraction import Contractor
from uidjax.plan.steps import INPUT, MAX_OF_BRANCHES, SUM_PRODUCT, Builder, Constant, Op, Plan, Step, by_number

Levels = tuple[int, ...]
"""A block, as the number of moves that are made in each chunk."""
WIDEST_SELECTION = 2**8
"""The combinations of a table's variables that one matrix selects from."""


class BlockValues(NamedTuple):
    """T and V for one block. Both are minus infinity where the constraints cannot be met."""

    stopping: Step
    best: Step


class StateTable:
    """`whole` has a variable for all the states of each chunk. Those for blocks and moves are added to `sizes`."""

    def __init__(self, group: Group, chunks: Sequence[Chunk], whole: Sequence[int], sizes: list[int]) -> None:
        self.group, self.chunks, self.whole = group, chunks, whole
        self.blocks: dict[Levels, BlockValues] = {}

        def new_axis(size: int) -> tuple[int, ...]:
            sizes.extend([size] * (size > 1))
            return (len(sizes) - 1,) * (size > 1)

        self.level_axes = [[new_axis(level.size) for level in chunk.levels] for chunk in chunks]
        self._move_axes = [[new_axis(level.moves) for level in chunk.levels] for chunk in chunks]
        self._slices: dict[tuple[Step, Levels], Step] = {}

    def select(self, build: Builder, table: Step) -> Step:
        """A table over the group's variables as one over its states, each as it stands after stopping there."""
        for chunk, axis in zip(self.chunks, self.whole):
            left = sorted(table.scope.intersection(chunk.ends.variables))
            while left:
                run = [left.pop()]
                while left and build.size([*run, left[-1]]) <= WIDEST_SELECTION:
                    run.append(left.pop())
                matrix = build.input(Constant(chunk.selection(run, build.sizes)), (axis, *run))
                table = build.step(SUM_PRODUCT, [table, matrix], run)
        return table

    def solve(self, contractor: Contractor, stopping: Step, violation: Step | None) -> tuple[Step, Step | None]:
        """The value at the start from T, and where no strategy is allowed from where stopping is not."""
        build = contractor.build
        values, violations, never = dict[Levels, Step](), dict[Levels, Step](), build.constant(-math.inf)
        # By the number of moves, so that only two layers of blocks are alive.
        for levels in sorted(product(*[range(len(chunk.levels)) for chunk in self.chunks]), key=sum, reverse=True):
            stop, moves = self._slice(build, stopping, levels), []
            barred = [self._slice(build, violation, levels)] if violation else []
            for chunk, axes, level in zip(self.chunks, self.level_axes, levels):
                if cannot_stop := chunk.levels[level].cannot_stop:
                    barred.append(build.input(Constant(cannot_stop), axes[level]))
            if barred:
                stop = build.pair("forbid", stop, build.step(MAX_OF_BRANCHES, barred))
            for index, following in self.following(levels):
                level, axes = levels[index], self.level_axes[index]
                move, summed = self._move_axes[index][level], axes[level + 1]
                matrix = build.input(Constant(self.chunks[index].levels[level].successors), move + axes[level] + summed)
                tables = [values[following], *([violations[following]] if violation else [])]
                sums = [build.step(SUM_PRODUCT, [matrix, table], summed) for table in tables]
                moves.append(build.step(Op("forbid", "maximum") if violation else MAX_OF_BRANCHES, sums, move))
            values[levels] = best = build.step(MAX_OF_BRANCHES, [stop, *moves])
            self.blocks[levels] = BlockValues(stop, best)
            contractor.effort.watch(best.size, build.step_count)
            if violation:
                violations[levels] = build.pair("equal", best, never)
                values[levels] = build.pair("clear", best, violations[levels])
        return values[levels], violations.get(levels)

    def following(self, levels: Levels) -> Iterator[tuple[int, Levels]]:
        """Each chunk that has a move left, and the block to which it leads."""
        for index, level in enumerate(levels):
            if level + 1 < len(self.chunks[index].levels):
                yield index, (*levels[:index], level + 1, *levels[index + 1 :])

    def at_states(self, plan: Plan, rows: Sequence[Sequence[int]]) -> Plan:
        """A plan over the whole table for some states alone, given by chunk. The first chunk's variable lists them."""
        sizes, by_axis = list(plan.sizes), dict(zip(self.whole, rows))
        sizes[self.whole[0]] = len(rows[0])

        def restrict(build: Builder, step: Step, operands: list[Step]) -> Step | None:
            if step.op is not INPUT or step.scope.isdisjoint(by_axis):
                return None
            (key, (axis, *others)), width = step.detail, build.size(step.detail.axes[1:])
            entries = b"".join([key.entries[row * width : (row + 1) * width] for row in by_axis[axis]])
            return build.input(Constant(entries), (self.whole[0], *others))

        return plan.rewrite(restrict, Builder(sizes))

    def _slice(self, build: Builder, whole: Step, levels: Levels) -> Step:
        """One block of a step over the whole table. No step sums over states, so it is the same step on blocks."""
        made = self._slices

        def key(step: Step) -> tuple[Step, Levels]:
            return step, tuple([level for axis, level in zip(self.whole, levels) if axis in step.scope])

        def missing(steps: Sequence[Step]) -> list[Step]:
            return [step for step in steps if not step.scope.isdisjoint(self.whole) and key(step) not in made]

        for step in sorted(reachable(missing([whole]), lambda step: missing(step.operands)), key=by_number):
            if step.op is INPUT:
                index, others = self.whole.index(step.detail.axes[0]), step.detail.axes[1:]
                start, stop = [build.size(others) * row for row in self.chunks[index].starts[levels[index] :][:2]]
                axes = self.level_axes[index][levels[index]] + others
                made[key(step)] = build.input(Constant(step.detail.key.entries[start:stop]), axes)
            else:
                made[key(step)] = build.copy(step, [made.get(key(operand), operand) for operand in step.operands])
        return made.get(key(whole), whole)
