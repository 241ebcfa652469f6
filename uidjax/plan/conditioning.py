"""Conditioning: rewrites a plan so that its wide steps run one block at a time.

This is the depth-first recursion of section 7 of the UID paper, with a block of configurations as its unit. A step
that is too wide loops over some of its variables, and the wide steps beneath it move into the loop with those
variables fixed. With blocks of one entry and no cache it is the paper's linear-space algorithm.

A step's context is its scope: an EU-context if a reward is beneath it, and otherwise a P-context. A full cache is a
step that stays outside the loops that would repeat it.
"""

import dataclasses
import heapq
import math
from collections import Counter
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from uidjax.plan.cost import ASTRONOMICAL, extent, traffic
from uidjax.plan.rates import BYTES_PER_STEP, PLAN_ALLOWANCE
from uidjax.plan.slicing import Region, copy_slices
from uidjax.plan.steps import INPUT, LOOP, Builder, Loop, Plan, Scope, Step, by_number

# Each level at least doubles the time, so nothing deeper would ever finish.
DEEPEST_NESTING = 48
MOST_REWRITTEN_STEPS = 100_000
"""Beyond a few for each of the plan's own. Loops that multiply further would not finish either."""
COPIES_OF_WIDE_STEP = 3
"""About the fewest steps that a loop makes of one: its slice, and those of its operands."""


class EndlessError(Exception):
    """The loops would nest or multiply beyond any time that a run could take."""


class Variant(NamedTuple):
    """A step of the original plan with some of its variables fixed."""

    origin: Step
    fixed: Scope


class Conditioning:
    """One rewriting of a plan, in which no step touches an array of more than `block` entries.

    Steps in `cacheable` are kept whole where, and only where, a loop would compute them more than once.
    The rewriting may take `memory` bytes besides the allowance for plans. Each outermost loop gets `least_blocks` or
    more if it has the variables for that, so that several devices can share it.
    """

    def __init__(
        self, plan: Plan, block: int, cacheable: Container[Step] = (), memory: float = math.inf, least_blocks: int = 1
    ) -> None:
        self.block = block
        self.least_blocks = least_blocks
        self.cacheable = cacheable
        self.variants: dict[Step, Variant] = {step: Variant(step, frozenset()) for step in plan.steps}
        affordable = (PLAN_ALLOWANCE + memory) / BYTES_PER_STEP
        self._most_variants = min(4 * len(plan.steps) + MOST_REWRITTEN_STEPS, affordable)
        self._cached: set[Step] = set()
        self._loops: dict[Hashable, Loop] = {}
        rewritten = self._rewrite(plan, depth=0)
        self.plan = dataclasses.replace(rewritten, full_caches=tuple(sorted(self._cached, key=by_number)), origin=plan)

    def _rewrite(self, plan: Plan, depth: int) -> Plan:
        wide = {step for step in plan.steps if step.op is not INPUT and extent(step) > self.block}
        if not wide:
            return plan
        if depth > DEEPEST_NESTING or len(self.variants) + COPIES_OF_WIDE_STEP * len(wide) > self._most_variants:
            raise EndlessError
        readers = Counter([operand for step in plan.steps for operand in set(step.operands)])
        stored = {step for step in plan.steps if step.op is INPUT or step.size <= self.block}.union(plan.outputs)
        loops = {}
        for step in reversed(plan.steps):
            if step in stored and step in wide:
                loops[step] = self._loop(step, stored, readers, plan.sizes, depth)

        build, made = Builder(plan.sizes), dict[Step, Step]()
        for step in filter(stored.__contains__, plan.steps):
            if step in loops:
                loop, operands = loops[step]
                made[step] = build.special(LOOP, tuple([made[operand] for operand in operands]), step.scope, loop)
            else:
                made[step] = build.copy(step, [made[operand] for operand in step.operands])
            self.variants.setdefault(made[step], self.variants[step])
        return build.plan(*[made[output] for output in plan.outputs])

    def _loop(
        self, root: Step, stored: set[Step], readers: Mapping[Step, int], sizes: Sequence[int], depth: int
    ) -> tuple[Loop, list[Step]]:
        """A loop that computes `root`, and the stored steps that it reads. New caches join `stored`."""
        cutset = self._cutset(root, stored, sizes, 1 if depth else self.least_blocks)
        inside, outside = self._region(root, cutset, stored, readers)
        operands = sorted(outside, key=by_number)
        key: tuple[Any, ...] = (
            self.variants[root],
            cutset,
            *[(self.variants[operand], *outside[operand]) for operand in operands],
        )
        if key not in self._loops:
            build, positions = Builder(sizes), {operand: position for position, operand in enumerate(operands)}

            def leaf(step: Step, fixed: Scope) -> Step | None:
                if step in inside:
                    return None
                return build.input((positions[step], tuple(sorted(fixed))), tuple(sorted(step.scope - fixed)))

            made = copy_slices(build, inside | outside, leaf)
            for (step, fixed), new in made.items():
                origin, fixed_before = self.variants[step]
                self.variants.setdefault(new, Variant(origin, fixed_before | fixed))
            body = self._rewrite(build.plan(made[root, cutset]), depth + 1)
            self._loops[key] = Loop(body, tuple(sorted(cutset)), root.op.eliminate, build.size(cutset))
        return self._loops[key], operands

    def _cutset(self, root: Step, stored: set[Step], sizes: Sequence[int], least_blocks: int) -> Scope:
        """Just enough variables for `root` to fit, each time the one that adds the least repeated work."""
        reach, reader = _reach(root, stored)
        is_kept = {step: step in stored or self.variants[step].origin in self.cacheable for step in reach}
        # A table that a variable misses is computed again for each of its states or, if it is kept, read again.
        weights = {step: float(min(step.size, ASTRONOMICAL)) if is_kept[step] else traffic(step) for step in reach}
        reach[root] = root.scope
        tables = [root.cluster] if extent(root) == root.work else [root.scope, *(o.scope for o in root.operands)]
        entries = {table: math.prod([sizes[variable] for variable in table]) for table in tables}
        cutset: set[int] = set()
        while too_large := [table for table, count in entries.items() if count > self.block] or [
            table for table in tables if table - cutset and math.prod([sizes[v] for v in cutset]) < least_blocks
        ]:
            missed = {v: 0.0 for table in too_large for v in sorted(table - cutset)}
            for step, weight in weights.items():
                for variable in missed.keys() - reach[step]:
                    missed[variable] += weight
            chosen = min(missed, key=lambda v: (missed[v] * (sizes[v] - 1) / math.log(sizes[v]), sizes[v]))
            cutset.add(chosen)
            entries = {table: count // sizes[chosen] if chosen in table else count for table, count in entries.items()}
            for step in list(weights):
                above = reader.get(step, root)
                if above is not root and (above not in weights or (is_kept[above] and not cutset <= reach[above])):
                    del weights[step]
                elif chosen not in reach[step]:
                    weights[step] *= sizes[chosen]
        return frozenset(cutset)

    def _region(
        self, root: Step, cutset: Scope, stored: set[Step], readers: Mapping[Step, int]
    ) -> tuple[Region, Region]:
        """The steps that move into the loop, and the stored steps that those read."""
        inside: Region = {}
        outside: Region = {}
        met: Region = {root: {cutset}}
        visits, queue = Counter[Step](), [(-root.number, root)]
        while queue:
            _, step = heapq.heappop(queue)
            is_repeated = met[step] != {cutset} or visits[step] < readers.get(step, 0)
            if is_repeated and step not in stored and self.variants[step].origin in self.cacheable:
                stored.add(step)
                self._cached.add(self.variants[step].origin)
            if step in stored and step is not root:
                outside[step] = met[step]
                continue
            inside[step] = met[step]
            for operand in set(step.operands):
                if operand not in met:
                    heapq.heappush(queue, (-operand.number, operand))
                met.setdefault(operand, set()).update([fixed & operand.scope for fixed in met[step]])
                visits[operand] += 1
        return inside, outside


def _reach(root: Step, stored: set[Step]) -> tuple[dict[Step, Scope], dict[Step, Step]]:
    """For the steps beneath `root`, down to stored ones: the variables of `root` that reach each, and a reader."""
    reach, reader, queue = {root: root.cluster}, dict[Step, Step](), [(-root.number, root)]
    while queue:
        _, step = heapq.heappop(queue)
        for operand in step.operands:
            if operand not in reach and operand not in stored:
                heapq.heappush(queue, (-operand.number, operand))
            reach[operand] = reach.get(operand, operand.scope) & reach[step]
            reader.setdefault(operand, step)
    return reach, reader
