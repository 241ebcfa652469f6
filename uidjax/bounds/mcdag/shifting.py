"""Eliminates one variable from a bucket that is split, after moment matching has shifted cost between its parts.

Every table holds logarithms, so that neither a small weight nor a long horizon can overflow or underflow. Matching
follows Ihler, Flerova, Dechter and Otten, "Join-graph based cost-shifting schemes" (2012).
"""

from collections.abc import Hashable, Sequence

import numpy as np

from uidjax.model.network import Tables
from uidjax.plan.steps import MAX_SUM, Builder, Op, Scope, Step

SUM_OF_PRODUCT = Op("add", "logaddexp")
MAX_OF_PRODUCT = MAX_SUM
MAX_OF_TOTAL = Op("logaddexp", "maximum")

LOG_OF_ZERO = -1e4
"""Finite, so that differences and gradients are never NaN. It stands for a number above zero, so bounds stay valid."""
LEAST_WEIGHT = 1e-6
"""A sum with this weight is a maximum to six digits, and dividing by it still cannot overflow."""
WEIGHT_RATE = 0.2
"""As a share of each weight's root, so that a few dozen rounds can take a weight anywhere."""
SHIFT_RATE = 0.015
"""Matching starts the shifts near their best, so they move by only a few per cent of a table in a round."""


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
        self.rates: dict[Hashable, float] = {}
        """For each of those that can be tuned, how far its entries should move in one round."""
        self.weight_keys: dict[Hashable, None] = {}

    def sum_of_product(self, parts: Sequence[Step], variable: int, odds: Sequence[float]) -> list[Step]:
        """Weighted sums, whose product is at least the sum of the parts' product by Hölder's inequality.

        The weights are, or start, in proportion to `odds`.
        """
        weights = self._weights(parts, variable, odds)
        # The smaller a weight, the more its mini-bucket feels a shift.
        parts = self.match_for_sum(parts, weights, SHIFT_RATE * min(odds) ** 0.5)
        return [self._weighted_sum(part, weight, frozenset([variable])) for part, weight in zip(parts, weights)]

    def max_of_product(self, parts: Sequence[Step], variable: int) -> list[Step]:
        return [self.build.step(MAX_OF_PRODUCT, [part], [variable]) for part in self.match_for_max(parts)]

    def max_of_total(self, parts: Sequence[Step], variable: int) -> list[Step]:
        if not (self.matching or self.tunable):
            return [self.build.step(MAX_OF_TOTAL, [part], [variable]) for part in parts]
        scale, shares = self.match_for_total(parts)
        return [self.build.pair("log_plus", self.build.step(MAX_SUM, [share], [variable]), scale) for share in shares]

    def match_for_sum(self, parts: Sequence[Step], weights: Sequence[Step], rate: float = SHIFT_RATE) -> Sequence[Step]:
        """Tables with the same product, whose weighted marginals agree on the variables that they share."""
        shared = _shared(parts)
        moments = [self._weighted_sum(part, weight, part.scope - shared) for part, weight in zip(parts, weights)]
        return self._shift(parts, self._gifts("sum", parts, moments, rate), weights)

    def match_for_max(self, parts: Sequence[Step]) -> Sequence[Step]:
        """Tables with the same product, whose max-marginals agree."""
        return self._shift(parts, self._gifts("max", parts, self._max_marginals(parts)), self._even(parts))

    def match_for_total(self, parts: Sequence[Step]) -> tuple[Step, Sequence[Step]]:
        """A logarithmic scale, and plain tables in that unit with the same total, whose max-marginals agree in shape.

        Each moment is counted from its own top. Levelling the tops too would gain nothing, and would make more
        entries of a message negative, which then have to be raised to zero.
        """
        moments = self._max_marginals(parts)
        tops = [self.build.step(MAX_SUM, [moment], moment.scope) for moment in moments]
        scale = self.build.step(Op("maximum", "maximum"), tops)

        def plain(table: Step) -> Step:
            return self.build.pair("exp_difference", table, scale)

        dips = [self.build.pair("subtract", plain(moment), plain(top)) for moment, top in zip(moments, tops)]
        return scale, self._shift(list(map(plain, parts)), self._gifts("total", parts, dips), self._even(parts))

    def _shift(self, parts: Sequence[Step], moments: Sequence[Step], weights: Sequence[Step]) -> Sequence[Step]:
        """Takes each part's moment away, and gives it its share of all the moments."""
        if not moments:
            return parts
        pool = self.build.step(MAX_SUM, moments)
        return [
            self.build.step(
                MAX_SUM, [part, self.build.pair("subtract", self.build.pair("multiply", pool, weight), moment)]
            )
            for part, moment, weight in zip(parts, moments, weights)
        ]

    def _gifts(
        self, form: str, parts: Sequence[Step], moments: Sequence[Step], rate: float = SHIFT_RATE
    ) -> Sequence[Step]:
        """What each part gives to the pool: its moment if they are matched, and a free table if they are tuned."""
        if not self.tunable:
            return moments if self.matching else []
        axes = tuple(sorted(_shared(parts)))
        zeros = np.zeros([self.build.sizes[variable] for variable in axes])
        free = [self._free((form, at), parts, zeros, rate, axes) for at in range(len(parts))]
        return [self.build.step(MAX_SUM, pair) for pair in zip(moments, free)] if self.matching else free

    def _weights(self, parts: Sequence[Step], variable: int, odds: Sequence[float]) -> list[Step]:
        if not self.tunable:
            return [self.build.constant(each / sum(odds)) for each in odds]
        # Squares keep the weights positive, and unlike exponentials cannot underflow.
        starts = enumerate(np.sqrt(odds))
        roots = [self._free(("weight", variable, at), parts, root, WEIGHT_RATE * root) for at, root in starts]
        self.weight_keys.update(dict.fromkeys(root.detail.key for root in roots))
        least = self.build.constant(LEAST_WEIGHT)
        raw = [self.build.step(MAX_SUM, [self.build.pair("multiply", root, root), least]) for root in roots]
        return [self.build.pair("divide", weight, self.build.step(MAX_SUM, raw)) for weight in raw]

    def _free(
        self, role: Hashable, parts: Sequence[Step], start: np.ndarray, rate: float, axes: tuple[int, ...] = ()
    ) -> Step:
        # The key names the parts, so that equal buckets still share their steps.
        key = (role, *[part.number for part in parts])
        self.rates[key], self.tables[key] = rate, start
        return self.build.input(key, axes)

    def _even(self, parts: Sequence[Step]) -> list[Step]:
        return [self.build.constant(1 / len(parts))] * len(parts)

    def _max_marginals(self, parts: Sequence[Step]) -> list[Step]:
        shared = _shared(parts)
        return [self.build.step(MAX_SUM, [part], part.scope - shared) for part in parts]

    def _weighted_sum(self, table: Step, weight: Step, variables: Scope) -> Step:
        if not variables:
            return table
        powers = self.build.pair("divide", table, weight)
        return self.build.pair("multiply", self.build.step(SUM_OF_PRODUCT, [powers], variables), weight)


def _shared(parts: Sequence[Step]) -> Scope:
    return parts[0].scope.intersection(*[part.scope for part in parts])
