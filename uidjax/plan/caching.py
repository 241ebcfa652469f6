"""Hands out cache, in the two ways of section 8 of the UID paper."""

import dataclasses
import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence

from uidjax.options import Caching
from uidjax.plan.conditioning import MOST_REWRITTEN_STEPS, Conditioning, EndlessError
from uidjax.plan.cost import lookups, runs_of
from uidjax.plan.placement import ONE_CORE, Target, peak_on
from uidjax.plan.steps import INPUT, LOOP, PartialCache, Plan, Step, by_size


class Allocation:
    """The plans that one block size gives, under different caches that fit in `room` entries."""

    def __init__(
        self, plan: Plan, block: int, room: int, target: Target = ONE_CORE, patience: float = math.inf
    ) -> None:
        self.original = plan
        self.block = block
        self.room = room
        self.target = target
        self.patience = patience
        """No further attempt is made once `rewritten_steps` is past this."""
        self.rewritten_steps = 0
        """The work that the attempts so far have taken."""

    def plans(self, caching: Caching) -> Iterator[Plan]:
        """Plans that fit, to choose among. A plan with every cache that can be hit has no rival."""
        if small_tables_peak(self.original, self.block) > self.room:
            return
        if caching != "none" and (full := self._fitting(set(self.original.steps))):
            yield full.plan
            return
        bare = self._condition(())
        if bare and peak_on(bare.plan, self.target) > self.room:
            return
        if bare:
            yield self._naive(bare) if caching == "naive" and self.target.platform == "numpy" else bare.plan
        if caching == "greedy":
            candidates = [step for step in self.original.steps if self.block < step.size <= self.room]
            if bare:
                saved = self._lookups_saved(bare)
                yield from self._prefixes(sorted(filter(saved.get, candidates), key=lambda s: -saved[s] // s.size))
            # Savings measured without any cache overrate the deepest steps of a long chain, so size is tried too.
            yield from self._prefixes(sorted(candidates, key=by_size))

    def _prefixes(self, ranking: Sequence[Step]) -> Iterator[Plan]:
        """Bisects for the most caches that fit, taking them in this order."""
        fits, too_many = 0, len(ranking) + 1
        while too_many - fits > 1 + fits // 16:
            count = (fits + too_many) // 2
            if conditioning := self._fitting(set(ranking[:count])):
                fits = count
                yield conditioning.plan
            else:
                too_many = count

    def _condition(self, cacheable: Container[Step]) -> Conditioning | None:
        if self.rewritten_steps > self.patience:
            return None
        try:
            conditioning = Conditioning(self.original, self.block, cacheable, 4 * self.room, self.target.least_blocks)
        except EndlessError:
            self.rewritten_steps += MOST_REWRITTEN_STEPS
            return None
        self.rewritten_steps += len(conditioning.variants)
        return conditioning

    def _fitting(self, cacheable: Container[Step]) -> Conditioning | None:
        conditioning = self._condition(cacheable)
        return conditioning if conditioning and peak_on(conditioning.plan, self.target) <= self.room else None

    def _lookups_saved(self, bare: Conditioning) -> dict[Step, int]:
        """For each step, the lookups in it and beneath it that a full cache would save."""
        spent = lookups_by_origin(bare)
        readers = Counter([operand for step in self.original.steps for operand in step.operands])
        beneath: dict[Step, int] = {}
        saved = {}
        for step in self.original.steps:
            if spent[step] and step.size > self.block:
                beneath[step] = spent[step] + sum(beneath.get(o, 0) // readers[o] for o in step.operands)
                saved[step] = beneath[step] * max(0, spent[step] - lookups(step)) // spent[step]
        return saved

    def _naive(self, bare: Conditioning) -> Plan:
        """Every cache that can be hit gets the same share of its full size."""
        live = {}
        for step, runs in runs_of(bare.plan):
            origin, fixed = bare.variants[step]
            context = tuple(sorted(fixed & origin.scope))
            contexts = math.prod([self.original.sizes[variable] for variable in context])
            if fixed <= origin.scope and runs > contexts:
                live[step] = PartialCache(context, contexts, origin)
        wanted = sum(step.size * cache.blocks for step, cache in live.items())
        spare = min(wanted, self.room - peak_on(bare.plan, self.target))
        shares = {step: cache._replace(blocks=cache.blocks * spare // wanted) for step, cache in live.items()}
        return dataclasses.replace(bare.plan, partial_caches={s: share for s, share in shares.items() if share.blocks})


def small_tables_peak(plan: Plan, block: int) -> int:
    """What the tables that are never split need by themselves: a quick reason to try a smaller block."""
    alive, peak, last_readers = 0, 0, plan.last_readers
    for step in plan.steps:
        if step.op is not INPUT and step.size <= block:
            alive += step.size
            peak = max(peak, alive)
        for operand in set(step.operands):
            if operand.size <= block and operand.op is not INPUT and last_readers.get(operand) is step:
                alive -= operand.size
    return peak


def lookups_by_origin(conditioning: Conditioning) -> Counter[Step]:
    """The lookups that a conditioned plan spends on each step of the original."""
    spent = Counter[Step]()
    for step, runs in runs_of(conditioning.plan):
        if step.op not in (LOOP, INPUT):
            spent[conditioning.variants[step].origin] += runs * lookups(step)
    return spent
