"""Turns a sum of a product of many tables into steps."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from uidjax.graph import greedy_order
from uidjax.plan.ordering import ContractionTree, OrderSearch
from uidjax.plan.rates import MULTIPLY_ADDS_PER_ENTRY, STEP_TRAFFIC, TINY_WORK, TRIAL_TRAFFIC
from uidjax.plan.steps import SUM_PRODUCT, Builder, Op, Scope, Step, by_scope, by_size, cluster_of

SEARCH_SHARE = 0.25
"""The search for an order stops once it has cost this share of the best order that it has found."""
MOST_OPERANDS = 32
MOST_SEARCHED_TABLES = 1_000
WATCHED_STEPS = 200
"""Small contractions are reported once in this many steps, which is some milliseconds."""
HOPELESS_SIZE = 2**50
"""No order can save a plan that needs a table this large, so the search stops for good."""


@dataclass
class Effort:
    """A budget for order searches. Planning again with a larger one resumes the searches that it cut short."""

    trials: int = 30_000
    """For each contraction. All of them together get `TOTAL` times as many."""
    cap: int = 2**62
    """Tables with more entries than this are avoided where that is cheap."""
    searches: dict[tuple[int, ...], OrderSearch] = field(default_factory=dict)
    watch: Callable[[int, int], None] = lambda entries, steps: None
    """Hears the size of a contraction's result and the number of steps so far. It may raise to end planning."""
    spent: int = 0
    fell_short: bool = False

    TOTAL: ClassVar[int] = 8

    def raised(self) -> "Effort":
        return Effort(4 * self.trials, self.cap, self.searches, self.watch)

    def best_tree(self, search: OrderSearch) -> ContractionTree:
        # Repeated stages have the same masks, and so share one search.
        search = self.searches.setdefault((*search.tables, search.output), search)
        before = search.trials
        while search.trials < SEARCH_SHARE * search.least / TRIAL_TRAFFIC:
            if search.trials and (search.trials >= self.trials or self.spent >= self.TOTAL * self.trials):
                self.fell_short = True
                break
            search.improve()
        self.spent += search.trials - before
        return search.best


class Contractor:
    """Plans contractions, and spends on each as much search as its size repays."""

    def __init__(self, build: Builder, effort: Effort) -> None:
        self.build = build
        self.effort = effort
        self._is_hopeless = False
        self._next_watch = 0

    def contract(self, factors: Sequence[Step], summed: Collection[int]) -> Step:
        """The product of the factors, summed over these variables."""
        if len(factors) <= 2:
            return self.build.step(SUM_PRODUCT, factors, summed)
        if len(factors) >= MOST_OPERANDS or self.build.step_count >= self._next_watch:
            self._next_watch = self.build.step_count + WATCHED_STEPS
            self.effort.watch(self.build.size(cluster_of(factors).difference(summed)), self.build.step_count)
        if self._is_hopeless and (whole := self.build.step(SUM_PRODUCT, factors, summed)).size > HOPELESS_SIZE**2:
            # Ordering thousands of tables could take many minutes, and the only use of this step is to be refused.
            return whole
        quick, traffic = self._by_buckets(factors, summed)
        self._is_hopeless |= quick.size > HOPELESS_SIZE
        is_cheap = traffic < 30 * len(factors) * TRIAL_TRAFFIC / SEARCH_SHARE
        if is_cheap or len(factors) > MOST_SEARCHED_TABLES or self._is_hopeless:
            return quick
        self.effort.watch(quick.size, self.build.step_count)
        search = OrderSearch([factor.scope for factor in factors], frozenset(summed), self.build.sizes, self.effort.cap)
        return self._follow(self.effort.best_tree(search), factors, search)

    def fold(self, op: Op, operands: Sequence[Step], drop: Collection[int] = ()) -> Step:
        """Combines tables, small ones first, and eliminates `drop` in the last step."""
        build = self.build
        if len(operands) <= 2 or (len(operands) < MOST_OPERANDS and self._is_tiny(operands)):
            return build.step(op, operands, drop)
        if op != SUM_PRODUCT and len(operands) < MOST_OPERANDS and len(set(map(by_scope, operands))) == 1:
            return build.step(op, operands, drop)
        if len(operands) >= MOST_OPERANDS:
            alike: dict[Scope, Step] = {}
            for operand in operands:
                earlier = alike.get(operand.scope)
                alike[operand.scope] = build.step(op, (earlier, operand)) if earlier else operand
            operands = list(alike.values())
        rest = sorted(operands, key=by_size, reverse=True)
        while len(rest) > 2:
            small = rest.pop()
            partner = min(rest[:-33:-1], key=lambda other: other.size * build.size(small.scope - other.scope))
            rest.remove(partner)
            rest.append(build.step(op, (small, partner)))
            rest.sort(key=by_size, reverse=True)
        return build.step(op, rest, drop)

    def _is_tiny(self, operands: Sequence[Step]) -> bool:
        return self.build.size(cluster_of(operands)) <= TINY_WORK

    def _by_buckets(self, factors: Sequence[Step], summed: Collection[int]) -> tuple[Step, int]:
        """Variable elimination, smallest bucket first, and its rough cost in memory traffic."""
        size = self.build.size
        if len(factors) < MOST_OPERANDS and self._is_tiny(factors):
            return self.build.step(SUM_PRODUCT, factors, summed), 0
        buckets: dict[int, list[Step]] = {variable: [] for variable in summed}
        around: dict[int, set[int]] = {variable: set() for variable in summed}
        for factor in factors:
            for variable in factor.scope:
                if variable in buckets:
                    buckets[variable].append(factor)
                    around[variable] |= factor.scope
        weights = {variable: size(cluster) for variable, cluster in around.items()}
        alive, traffic, stale = dict.fromkeys(factors), 0, set[int]()
        for chosen in greedy_order(weights, lambda variable: (weights[variable], -variable), stale):
            weight, cluster, drop = weights[chosen], around[chosen], [chosen]
            bucket = [factor for factor in buckets[chosen] if factor in alive]
            touched = [variable for variable in cluster if variable in weights and variable != chosen]
            limit = max(weight, TINY_WORK)
            # Neighbours that add nothing, or leave the step tiny, go in the same step.
            for variable in touched:
                if weights[variable] <= limit:
                    extra = around[variable] - cluster
                    if not extra or (weight * size(extra) <= TINY_WORK and len(bucket) < MOST_OPERANDS // 4):
                        cluster |= extra
                        weight *= size(extra)
                        touched += [other for other in extra if other in weights]
                        bucket += [factor for factor in buckets[variable] if factor in alive and factor not in bucket]
                        drop.append(variable)
            message = self.fold(SUM_PRODUCT, bucket, drop)
            traffic += weight + weight // MULTIPLY_ADDS_PER_ENTRY + 2 * message.size + STEP_TRAFFIC
            for factor in bucket:
                del alive[factor]
            for variable in drop:
                del weights[variable]
            alive[message] = None
            for variable in touched:
                if variable in weights:
                    buckets[variable].append(message)
                    cluster = around[variable]
                    cluster |= message.scope
                    cluster.difference_update(drop)
                    weights[variable] = size(cluster)
                    stale.add(variable)
        result = self.fold(SUM_PRODUCT, list(alive))
        return result, traffic + 2 * result.size

    def _follow(self, tree: ContractionTree, factors: Sequence[Step], search: OrderSearch) -> Step:
        """Builds a tree's steps, the larger operand first, so that few large tables are alive at once."""
        order, stack = [], [len(tree.scopes) - 1]
        while stack:
            if (node := stack.pop()) >= tree.leaves:
                order.append(node)
                stack += sorted(tree.children[node], key=lambda child: -tree.scopes[child].bit_count())
        steps = dict(enumerate(factors))
        for node in reversed(order):
            left, right = (steps[child] for child in tree.children[node])
            drop = [variable for variable in left.scope | right.scope if not search.masks[variable] & tree.scopes[node]]
            steps[node] = self.build.step(SUM_PRODUCT, (left, right), drop)
        return steps[order[0]]
