"""The joint posterior of the variables above some findings, as new tables for them.

The order of elimination comes from sizes alone, and the arithmetic is written against an array namespace `xp`, so
the same steps serve NumPy, batches of tables on leading axes, and JAX's gradients.
"""

import heapq
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uidjax.errors import TooLargeError
from uidjax.units import format_bytes

LARGEST_POSTERIOR = 2**24
CROWDED = 16

Axes = tuple[str, ...]


class Bucket(NamedTuple):
    """The factors that hold a variable when its turn comes. Their message is the factor with the bucket's number."""

    axes: Axes
    """The variable itself is last."""
    keys: list[Hashable]


class Posterior:
    """Bucket elimination. Each bucket, normalised, is its variable's table given those eliminated after it.

    It works in logarithms, since hundreds of unlikely findings would underflow a product.
    """

    def __init__(self, factors: Mapping[str, Axes], sizes: Mapping[str, int]) -> None:
        self.axes: dict[Hashable, Axes] = dict(factors.items())
        self.buckets = list(self._in_order(sizes))

    def run(self, factors: Mapping[str, Any], xp: Any, floor: Any) -> tuple[dict[str, Any], list[Any], Any]:
        """Each variable's new table, the logarithm of each bucket's message, and that of the findings' probability.

        Zeros in the factors count as `floor`.
        """
        tables, messages = {}, list[Any]()

        def log_product(keys: Sequence[Hashable], axes: Axes) -> Any:
            given = [_spread(factors[key], self.axes[key], axes) for key in keys if isinstance(key, str)]
            made = [_spread(messages[key], self.axes[key], axes) for key in keys if isinstance(key, int)]
            logs = [*(_log(stack, xp, floor) for stack in _stacks(given, xp)), *_stacks(made, xp)]
            return sum(stack.sum(axis=0) for stack in logs)

        for axes, keys in self.buckets:
            joint = log_product(keys, axes)
            peak = xp.max(joint, axis=-1, keepdims=True)
            # A row that the evidence rules out becomes uniform, and its message stays at minus infinity.
            weights = xp.exp(xp.where(xp.isfinite(peak), joint - xp.where(xp.isfinite(peak), peak, 0), 0))
            total = weights.sum(axis=-1, keepdims=True)
            tables[axes[-1]] = weights / total
            messages.append((peak + xp.log(total))[..., 0])
        return tables, messages, log_product([key for key, axes in self.axes.items() if not axes], ())

    def pull_back(self, tables: Mapping[str, np.ndarray], slopes: Mapping[str, np.ndarray]) -> dict[Hashable, Any]:
        """A gradient for the factors' logarithms, from one for the tables that `run` made of them."""
        found: dict[Hashable, Any] = {key: 0.0 for key, axes in self.axes.items() if not axes}
        for number, (axes, keys) in reversed(list(enumerate(self.buckets))):
            table = tables[axes[-1]]
            slope = slopes[axes[-1]].reshape(table.shape)
            joint = table * (slope - (table * slope).sum(axis=-1, keepdims=True) + np.expand_dims(found[number], -1))
            for key in keys:
                found[key] = np.einsum(joint, range(len(axes)), [axes.index(name) for name in self.axes[key]])
        return found

    def sources(self, key: Hashable) -> set[str]:
        """The given factors that went into a message."""
        found, stack = set(), [key]
        while stack:
            if isinstance(key := stack.pop(), int):
                stack += self.buckets[key].keys
            else:
                found.add(str(key))
        return found

    def _in_order(self, sizes: Mapping[str, int]) -> Iterator[Bucket]:
        """The smallest bucket first."""
        waiting: dict[str, dict[Hashable, None]] = {}
        for key, axes in self.axes.items():
            for name in axes:
                waiting.setdefault(name, {})[key] = None

        def span(name: str) -> Axes:
            return (*{other: None for key in waiting[name] for other in self.axes[key] if other != name}, name)

        def size(name: str) -> int:
            return math.prod(sizes[other] for other in span(name))

        queue, number = sorted((size(name), name) for name in waiting), 0
        while queue:
            entries, name = heapq.heappop(queue)
            if name not in waiting:
                continue
            if size(name) > entries:
                heapq.heappush(queue, (size(name), name))
                continue
            if size(name) > LARGEST_POSTERIOR:
                raise TooLargeError(
                    f"The evidence ties so many variables to {name!r} that their posterior would take "
                    f"{format_bytes(8 * size(name))}, and the limit is {format_bytes(8 * LARGEST_POSTERIOR)}."
                )
            bucket = Bucket(span(name), list(waiting.pop(name)))
            self.axes[number] = bucket.axes[:-1]
            for other in bucket.axes[:-1]:
                for key in bucket.keys:
                    waiting[other].pop(key, None)
                waiting[other][number] = None
                # Sizing a crowded bucket after each of its neighbours would take quadratic time, so it keeps its place.
                if len(waiting[other]) <= CROWDED:
                    heapq.heappush(queue, (size(other), other))
            number += 1
            yield bucket


def _stacks(parts: Sequence[Any], xp: Any) -> list[Any]:
    """One stack for each shape, since XLA takes minutes to compile the same few operations hundreds of times over."""
    by_shape: dict[tuple[int, ...], list[Any]] = {}
    for part in parts:
        by_shape.setdefault(part.shape, []).append(part)
    return [xp.stack(same) for same in by_shape.values()]


def _log(table: Any, xp: Any, floor: Any) -> Any:
    # Adding the floor, and not just putting it in, lets a gradient reach a zero.
    raised = xp.where(table == 0, table + floor, table)
    return xp.where(raised > 0, xp.log(xp.where(raised > 0, raised, 1)), -xp.inf)


def _spread(table: Any, own: Axes, axes: Sequence[str]) -> Any:
    batch = table.ndim - len(own)
    ordered = table.transpose([*range(batch), *(batch + own.index(name) for name in axes if name in own)])
    return ordered[(..., *(slice(None) if name in own else None for name in axes))]
