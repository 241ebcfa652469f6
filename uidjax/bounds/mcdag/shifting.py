"""Eliminates one variable from a bucket that is split, after moment matching has shifted cost between its parts.

Every table holds logarithms, so that neither a small weight nor a long horizon can overflow or underflow.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from uidjax.model.network import Tables
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Builder, Op, Scope, Step

SUM_OF_PRODUCT = Op("add", "logaddexp")
MAX_OF_PRODUCT = MAX_SUM
MAX_OF_TOTAL = Op("logaddexp", "maximum")

LOG_OF_ZERO = -1e4
"""Finite, so that differences and gradients are never NaN. It stands for a number above zero, so bounds stay valid."""
LEAST_WEIGHT = 1e-6


def logarithm(table: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(table), LOG_OF_ZERO)


class Splits:
    """Makes the messages of split buckets. Each method takes one table for each mini-bucket.

    With `tunable`, weights and shifts are inputs of the plan, and any numbers in them give a valid bound.
    """

    def __init__(self, build: Builder, *, matching: bool, tunable: bool) -> None:
        self.build = build
        self.matching = matching
        self.tunable = tunable
        self.tables: Tables = {}
        """The inputs that these steps read, beside the model's."""
        self.free: list[Hashable] = []
        """The keys of those that can be tuned."""

    def sum_of_product(self, parts: Sequence[Step], variable: int) -> list[Step]:
        """Weighted sums, whose product is at least the sum of the parts' product by Hölder's inequality."""
        weights = self._weights(parts, variable)
        parts = self.matched_for_sum(parts, weights)
        return [self._weighted_sum(part, weight, frozenset([variable])) for part, weight in zip(parts, weights)]

    def max_of_product(self, parts: Sequence[Step], variable: int) -> list[Step]:
        return [self.build.step(MAX_OF_PRODUCT, [part], [variable]) for part in self.matched_for_max(parts)]

    def max_of_total(self, parts: Sequence[Step], variable: int) -> list[Step]:
        if not (self.matching or self.tunable):
            return [self.build.step(MAX_OF_TOTAL, [part], [variable]) for part in parts]
        scale, shares = self.matched_for_total(parts, variable)
        return [self._pair("log_plus", self.build.step(MAX_SUM, [share], [variable]), scale) for share in shares]

    def matched_for_sum(self, parts: Sequence[Step], weights: Sequence[Step]) -> Sequence[Step]:
        """Tables with the same product, whose weighted marginals agree on the variables that they share."""
        shared = _shared(parts)
        moments = [self._weighted_sum(part, weight, part.scope - shared) for part, weight in zip(parts, weights)]
        return self._shifted(parts, self._moved("sum", parts, moments), weights)

    def matched_for_max(self, parts: Sequence[Step]) -> Sequence[Step]:
        """Tables with the same product, whose max-marginals agree."""
        return self._shifted(parts, self._moved("max", parts, self._max_marginals(parts)), self._even(parts))

    def matched_for_total(self, parts: Sequence[Step], variable: int) -> tuple[Step, Sequence[Step]]:
        """A logarithmic scale, and plain tables in that unit with the same total, whose max-marginals rise alike.

        Each shift averages to zero over the variable. Moving a constant between parts would gain nothing, and could
        make a message negative, which would then have to be raised to zero.
        """
        build = self.build
        tops = [build.step(MAX_SUM, [moment], moment.scope) for moment in self._max_marginals(parts)]
        scale = build.step(Op("maximum", "maximum"), tops)
        shares = [self._pair("exp_difference", part, scale) for part in parts]
        per_state = self.constant(1 / build.sizes[variable])
        centred = [
            self._pair("subtract", moment, build.step(SUM_PRODUCT, [moment, per_state], [variable]))
            for moment in self._moved("total", shares, self._max_marginals(shares))
        ]
        return scale, self._shifted(shares, centred, self._even(parts))

    def constant(self, value: float) -> Step:
        return self.given(("constant", value), (), np.array(value))

    def given(self, key: Hashable, axes: tuple[int, ...], table: np.ndarray) -> Step:
        self.tables.setdefault(key, table)
        return self.build.input(key, axes)

    def _shifted(self, parts: Sequence[Step], moments: Sequence[Step], weights: Sequence[Step]) -> Sequence[Step]:
        """Takes each part's moment away, and gives it its share of all the moments."""
        if not moments:
            return parts
        pool = self.build.step(MAX_SUM, moments)
        return [
            self.build.step(MAX_SUM, [part, self._pair("subtract", self._pair("multiply", pool, weight), moment)])
            for part, moment, weight in zip(parts, moments, weights)
        ]

    def _moved(self, form: str, parts: Sequence[Step], moments: Sequence[Step]) -> Sequence[Step]:
        """What each part gives to the pool: its moment if they are matched, and a free table if they are tuned."""
        if not self.tunable:
            return moments if self.matching else []
        free = self._free((form, "shift"), parts, tuple(sorted(_shared(parts))), 0.0)
        return [self.build.step(MAX_SUM, pair) for pair in zip(moments, free)] if self.matching else free

    def _weights(self, parts: Sequence[Step], variable: int) -> list[Step]:
        if not self.tunable:
            return self._even(parts)
        roots = self._free((variable, "weight"), parts, (), 1.0)
        least = self.constant(LEAST_WEIGHT)
        raw = [self.build.step(MAX_SUM, [self._pair("multiply", root, root), least]) for root in roots]
        return [self._pair("divide", weight, self.build.step(MAX_SUM, raw)) for weight in raw]

    def _free(self, role: Hashable, parts: Sequence[Step], axes: tuple[int, ...], start: float) -> list[Step]:
        # Keys name the parts, so that equal buckets still share their steps.
        keys = [(role, position, *[part.number for part in parts]) for position in range(len(parts))]
        self.free += [key for key in keys if key not in self.tables]
        return [self.given(key, axes, np.full([self.build.sizes[v] for v in axes], start)) for key in keys]

    def _even(self, parts: Sequence[Step]) -> list[Step]:
        return [self.constant(1 / len(parts))] * len(parts)

    def _max_marginals(self, parts: Sequence[Step]) -> list[Step]:
        shared = _shared(parts)
        return [self.build.step(MAX_SUM, [part], part.scope - shared) for part in parts]

    def _weighted_sum(self, table: Step, weight: Step, variables: Scope) -> Step:
        if not variables:
            return table
        powers = self._pair("divide", table, weight)
        return self._pair("multiply", self.build.step(SUM_OF_PRODUCT, [powers], variables), weight)

    def _pair(self, name: str, first: Step, second: Step) -> Step:
        return self.build.step(Op(name, "add"), (first, second))


def _shared(parts: Sequence[Step]) -> Scope:
    return parts[0].scope.intersection(*[part.scope for part in parts])
