"""Hands out cache, in the two ways of section 8 of the UID paper."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Literal

from uidjax.plan.conditioning import Conditioning, EndlessError
from uidjax.plan.cost import lookups, peak_entries, runs_of
from uidjax.plan.steps import INPUT, LOOP, PartialCache, Plan, Step, by_size

Caching = Literal["greedy", "naive", "none"]


class Allocation:
    """The plans that one block size gives, under different caches that fit in `room` entries."""

    def __init__(self, plan: Plan, block: int, room: int, workers: int) -> None:
        self.original = plan
        self.block = block
        self.room = room
        self.workers = workers

    def plans(self, caching: Caching) -> Iterator[Plan]:
        """Plans that fit, to choose among. A plan with every cache that can be hit has no rival."""
        if caching != "none" and (full := self._fitting(set(self.original.steps))):
            yield full.plan
            return
        bare = self._conditioned(())
        if bare and peak_entries(bare.plan, self.workers) > self.room:
            return
        if bare:
            yield self._naive(bare) if caching == "naive" else bare.plan
        if caching == "greedy":
            candidates = [step for step in self.original.steps if self.block < step.size <= self.room]
            # Savings measured without any cache overrate the deepest steps of a long chain, so size is tried too.
            rankings = [sorted(candidates, key=by_size)]
            if bare:
                saved = self._lookups_saved(bare)
                rankings.append(sorted(filter(saved.get, candidates), key=lambda step: -saved[step] // step.size))
            yield from (best.plan for ranking in rankings if (best := _longest_prefix(ranking, self._fitting)))

    def _conditioned(self, cacheable: Container[Step]) -> Conditioning | None:
        try:
            return Conditioning(self.original, self.block, cacheable)
        except EndlessError:
            return None

    def _fitting(self, cacheable: Container[Step]) -> Conditioning | None:
        conditioning = self._conditioned(cacheable)
        return conditioning if conditioning and peak_entries(conditioning.plan, self.workers) <= self.room else None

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
        spare = min(wanted, self.room - peak_entries(bare.plan, self.workers))
        shares = {step: cache._replace(blocks=cache.blocks * spare // wanted) for step, cache in live.items()}
        return dataclasses.replace(bare.plan, partial_caches={s: share for s, share in shares.items() if share.blocks})


def lookups_by_origin(conditioning: Conditioning) -> Counter[Step]:
    """The lookups that a conditioned plan spends on each step of the original."""
    spent = Counter[Step]()
    for step, runs in runs_of(conditioning.plan):
        if step.op not in (LOOP, INPUT):
            spent[conditioning.variants[step].origin] += runs * lookups(step)
    return spent


def _longest_prefix(
    ranking: Sequence[Step], attempt: Callable[[set[Step]], Conditioning | None]
) -> Conditioning | None:
    best, fits, too_many = None, 0, len(ranking) + 1
    while too_many - fits > 1 + fits // 16:
        count = (fits + too_many) // 2
        if result := attempt(set(ranking[:count])):
            best, fits = result, count
        else:
            too_many = count
    return best
