"""Remembers what has been compiled, by the structure of the plan. Other numbers and other names need nothing new."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from uidjax.plan.placement import Target
from uidjax.plan.steps import INPUT, LOOP, Constant, Plan

Kept = TypeVar("Kept")

MOST_KEPT = 32
MOST_KEPT_STEPS = 200_000
"""Besides the newest. A step's program and tape take a few kilobytes."""


class _Entry(NamedTuple):
    made: Any
    steps: int
    origin: Hashable
    """The key of the plan before it was tiled or conditioned."""


_kept: OrderedDict[Hashable, _Entry] = OrderedDict()
_structures: weakref.WeakKeyDictionary[Plan, Hashable] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def remember(plan: Plan, target: Target, dtype: str, make: Callable[[], Kept]) -> Kept:
    key = _key(plan, target, dtype)
    with _lock:
        entry = _kept.pop(key, None)
    entry = entry or _Entry(make(), _weight(plan), _key(plan.origin or plan, target, dtype))
    with _lock:
        while len(_kept) >= MOST_KEPT or sum([each.steps for each in _kept.values()]) > MOST_KEPT_STEPS:
            _kept.popitem(last=False)
        _kept[key] = entry
    return entry.made


def has_run(plan: Plan, target: Target, dtype: str) -> bool:
    """Whether this plan has been compiled, or if it has no loops, some tiling of it."""
    if target.platform == "numpy" or not _kept:
        return False
    key = _key(plan, target, dtype)
    with _lock:
        return key in _kept or any(each.origin == key for each in _kept.values())


def has_any() -> bool:
    return bool(_kept)


def _weight(plan: Plan) -> int:
    """The plan's steps, of which one that makes many entries on a tape counts as several."""
    return sum([1 + min(step.size, 2**20) // 2**13 for step in plan.steps])


def _key(plan: Plan, target: Target, dtype: str) -> Hashable:
    if plan not in _structures:
        _structures[plan] = tuple(plan.sizes), _structure(plan, is_body=False)
    return target.platform, target.devices, dtype, _structures[plan]


def _structure(plan: Plan, *, is_body: bool) -> Hashable:
    positions, parts = {step: position for position, step in enumerate(plan.steps)}, []
    for step in plan.steps:
        detail = step.detail
        if step.op is LOOP:
            detail = _structure(detail.body, is_body=True), detail.cutset, detail.eliminate
        elif step.op is INPUT and not is_body and not isinstance(detail.key, Constant):
            detail = detail.axes
        parts.append((step.op, step.scope, detail, *[positions[operand] for operand in step.operands]))
    return (*parts, *[positions[output] for output in plan.outputs])
