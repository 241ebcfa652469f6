"""Lowers an MCDAG to a plan, with mini-buckets wherever a cluster is too wide.

A message that one table cannot hold stays a total of products. No table is negative, so every cluster is monotone in
its parts, and upper bounds on them bound the whole. Mini-buckets are due to Dechter and Rish (2003), and their weights
to Liu and Ihler (2011).
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from uidjax.bounds.mcdag.clusters import Cluster, McDag
from uidjax.bounds.mcdag.shifting import LOG_OF_ZERO, MAX_OF_PRODUCT, MAX_OF_TOTAL, SUM_OF_PRODUCT, Splits, logarithm
from uidjax.bounds.mcdag.widths import Ordering, ordering_of
from uidjax.collector import collector_paused
from uidjax.graph import bits, nest
from uidjax.plan.buckets import Buckets, WidthLimit
from uidjax.plan.steps import INPUT, MAX_OF_BRANCHES, MAX_SUM, SUM_PRODUCT, Builder, Scope, Step, cluster_of

Factors = tuple[Step, ...]
Message = list[Factors]

MINOR_ODDS = 0.01
"""In a sum without evidence, a mini-bucket's weight against that of the one with the variable's own table."""


class MiniBuckets:
    """A plan for the logarithm of an upper bound on an MCDAG's value, from the logarithms of its tables.

    With `lean`, a probability table that is alone in its mini-bucket takes the whole weight and so drops out. That is
    about as tight as other fixed weights and needs far fewer steps, but leaves little to tune.
    `watch` hears how many steps there are so far, and may raise.
    """

    @collector_paused()
    def __init__(
        self,
        mcdag: McDag,
        *,
        limit: WidthLimit,
        matching: bool = True,
        tunable: bool = False,
        lean: bool = True,
        watch: Callable[[int], None] = lambda steps: None,
    ) -> None:
        self._sizes = list(mcdag.network.sizes)
        self._random = frozenset(mcdag.network.random)
        self._build = Builder(self._sizes)
        self._limit = limit
        self._lean = lean
        self._watch = watch
        self._branch_variables: dict[int, int] = {}
        self.splits = Splits(self._build, matching=matching, tunable=tunable)
        self.is_exact = True
        """Whether no bucket was split."""
        messages: dict[Cluster, Message] = {}
        for cluster in mcdag.clusters:
            messages[cluster] = self._message(cluster, [messages[part] for part in cluster.parts])
            watch(self._build.step_count)
        self.plan = self._build.plan(
            self._table(messages[mcdag.clusters[-1]]) if messages else self._build.constant(LOG_OF_ZERO)
        )

    def _message(self, cluster: Cluster, parts: list[Message]) -> Message:
        if cluster.source:
            return [(self._build.input(*cluster.source),)]
        if cluster.kind != "combine" and self._is_narrow(cluster):
            return [(self._eliminate_exactly(cluster, [self._table(part) for part in parts]),)]
        if cluster.op == MAX_OF_BRANCHES:
            return self._best_branch(parts)
        if cluster.op == SUM_PRODUCT:
            products = [tuple(itertools.chain(*choice)) for choice in itertools.product(*parts)]
            if not cluster.eliminated:
                return products
            return self._add_nested(self._sum(product, cluster.eliminated) for product in products)
        message, left = list(itertools.chain(*parts)), set(cluster.eliminated)
        while left:
            scopes = [cluster_of(product) for product in message]
            decision = min(left, key=lambda d: (len(frozenset().union(*[s for s in scopes if d in s])), d))
            left.remove(decision)
            others = [product for product, scope in zip(message, scopes) if decision not in scope]
            bucket = [product for product, scope in zip(message, scopes) if decision in scope]
            message = others + (self._maximise(bucket, decision) if bucket else [])
        return message

    def _is_narrow(self, cluster: Cluster) -> bool:
        scopes = (each.scope for each in (cluster, *cluster.parts))
        return all(map(self._allows, scopes)) and self._allows_order(cluster.ordering)

    def _eliminate_exactly(self, cluster: Cluster, tables: Sequence[Step]) -> Step:
        if cluster.op == SUM_PRODUCT:
            return self._product(self._sum_in_order(Buckets(tables, cluster.eliminated), cluster.ordering.variables))
        op, buckets = MAX_OF_TOTAL if cluster.op == MAX_SUM else cluster.op, Buckets(tables, cluster.eliminated)
        for decision in cluster.ordering.variables:
            if bucket := buckets.take(decision):
                buckets.add([self._build.step(op, bucket, [decision])])
        return self._build.step(op, buckets.tables)

    def _sum(self, product: Factors, variables: Scope) -> Factors:
        """Factors whose product bounds the sum of a product."""
        product, variables = self._without_barren(product, variables)
        buckets = Buckets(product, variables)
        if self._allows(cluster_of(product) - variables):
            ordering = ordering_of([factor.scope for factor in product], variables)
            if self._allows_order(ordering):
                return self._sum_in_order(buckets, [*ordering.variables, *variables.difference(ordering.variables)])
        # Without evidence, children go before their parents: each table then sums to 1, and no probability is inflated.
        is_causal = variables.issuperset({self._child_of(factor) for factor in product} - {None})

        def score(variable: int) -> tuple[int, ...]:
            bucket = buckets.of(variable)
            if not is_causal:
                return (len(cluster_of(bucket)),)
            waits = any(self._child_of(factor) not in (None, variable) for factor in bucket)
            # If a bucket has to be split, the widest one leaves the most room for the others.
            return (waits, 0, len(cluster_of(bucket))) if self._holds(bucket) else (waits, 1, -len(cluster_of(bucket)))

        return self._sum_in_order(buckets, buckets.greedily(score), is_causal)

    def _sum_in_order(self, buckets: Buckets, order: Iterable[int], is_causal: bool = False) -> Factors:
        for variable in order:
            bucket = buckets.take(variable)
            own = [factor for factor in bucket if self._child_of(factor) == variable]
            if not bucket:
                buckets.add([self._build.constant(math.log(self._sizes[variable]))])
            elif bucket == own[:1]:
                continue
            elif self._holds(bucket):
                buckets.add([self._build.step(SUM_OF_PRODUCT, bucket, [variable])])
            else:
                buckets.add(self._split_sum(bucket, variable, own[0] if own and is_causal else None))
        return buckets.tables

    def _split_sum(self, bucket: list[Step], variable: int, leader: Step | None) -> Sequence[Step]:
        """The mini-bucket of the `leader` gets nearly all the weight. Without one, the weights are even."""
        groups = self._partition(bucket)
        if self._lean and leader and [leader] in groups:
            return self._max_of_product(_without(bucket, [leader]), variable)
        odds = [1 if leader is None or leader in group else MINOR_ODDS for group in groups]
        return self.splits.sum_of_product([self._product(group) for group in groups], variable, odds)

    def _without_barren(self, product: Factors, variables: Scope) -> tuple[Factors, Scope]:
        """Leaves out the tables of summed variables on which no other factor depends, and those variables too."""
        barren: dict[int, Step] = {}
        kept = []
        for factor in product:
            if (child := self._child_of(factor)) is not None and child in variables and child not in barren:
                barren[child] = factor
            else:
                kept.append(factor)
        for factor in kept:
            kept += [barren.pop(variable) for variable in barren.keys() & factor.scope]
        return tuple(kept), variables.difference(barren)

    def _maximise(self, bucket: Message, decision: int) -> Message:
        """Bounds the maximum of products that all depend on a decision."""
        common = tuple(set(bucket[0]).intersection(*bucket))
        outside = tuple(sorted([f for f in common if decision not in f.scope], key=lambda factor: factor.number))
        tables, maxima = [], list[Factors]()
        for product in bucket:
            rest = _without(product, outside)
            if len(bucket) > 1 and self._holds(rest):
                tables.append(self._product(rest))
            else:
                self.is_exact &= len(bucket) == 1
                maxima.append(self._max_of_product(rest, decision))
        totals = [self._build.step(MAX_OF_TOTAL, group) for group in self._partition(tables)]
        maxima += self._max_of_total(totals, decision)
        return [outside + product for product in maxima]

    def _max_of_product(self, product: Sequence[Step], variable: int) -> Factors:
        groups = self._partition([factor for factor in product if variable in factor.scope])
        others = [factor for factor in product if variable not in factor.scope]
        if len(groups) > 1:
            return (*others, *self.splits.max_of_product([self._product(group) for group in groups], variable))
        return (*others, *[self._build.step(MAX_OF_PRODUCT, group, [variable]) for group in groups])

    def _max_of_total(self, tables: Sequence[Step], variable: int) -> Message:
        if len(tables) > 1:
            return [(table,) for table in self.splits.max_of_total(tables, variable)]
        return [(self._build.step(MAX_OF_TOTAL, [table], [variable]),) for table in tables]

    def _best_branch(self, branches: Sequence[Message]) -> Message:
        """The choice of branch as one more decision, with no more mini-buckets than one branch has products.

        If each product kept its own, their number would grow with the number of paths through the S-DAG.
        """
        if self._holds([factor for branch in branches for product in branch for factor in product]):
            return [(self._build.step(MAX_OF_BRANCHES, [self._table(branch) for branch in branches]),)]
        self.is_exact = False
        count, most = len(branches), max(map(len, branches))
        choice = self._branch_variable(count)
        scopes: list[Scope] = []
        totals: list[list[Step]] = []
        for position, branch in enumerate(branches):
            taken = self._build.vector(choice, logarithm(np.eye(count)[position]).tolist())
            for product in branch:
                own = cluster_of(product)
                at = max(range(len(scopes)), key=lambda at: self._affinity(scopes[at], own), default=0)
                if not scopes or (len(scopes) < most and not self._allows(scopes[at] | own)):
                    at = len(scopes)
                    scopes.append(frozenset([choice]))
                    totals.append([])
                for variable in sorted(own - scopes[at]):
                    if self._allows(scopes[at] | {variable}):
                        scopes[at] |= {variable}
                    else:
                        product = self._max_of_product(product, variable)
                totals[at].append(self._product((*product, taken)))
        return self._max_of_total([self._build.step(MAX_OF_TOTAL, total) for total in totals], choice)

    def _affinity(self, scope: Scope, other: Scope) -> tuple[bool, int]:
        return self._allows(scope | other), len(scope & other)

    def _branch_variable(self, count: int) -> int:
        if count not in self._branch_variables:
            self._branch_variables[count] = len(self._sizes)
            self._sizes.append(count)
        return self._branch_variables[count]

    def _add_nested(self, products: Iterable[Factors]) -> Message:
        """Adds up products where one table has all their variables already, which loses nothing."""
        message, tables = Message(), []
        for product in sorted(products, key=lambda product: -len(cluster_of(product))):
            scope = cluster_of(product)
            if scope and all(factor.scope != scope for factor in product):
                message.append(product)
            else:
                tables.append((scope, self._product(product)))
        return message + [(self._build.step(MAX_OF_TOTAL, group),) for group in nest(tables)]

    def _partition(self, tables: Sequence[Step]) -> list[list[Step]]:
        """Mini-buckets: from the widest down, each table joins the one that it widens least."""
        groups: list[list[Step]] = []
        scopes: list[Scope] = []
        for table in sorted(tables, key=lambda table: (-len(table.scope), table.number)):
            growths = sorted([(len(table.scope - scope), at) for at, scope in enumerate(scopes)])
            at = next((at for new, at in growths if not new or self._allows(scopes[at] | table.scope)), len(groups))
            if at == len(groups):
                groups.append([])
                scopes.append(table.scope)
            groups[at].append(table)
            scopes[at] |= table.scope
        if len(groups) > 1:
            self.is_exact = False
            self._watch(self._build.step_count)
        return groups

    def _allows(self, cluster: Collection[int]) -> bool:
        return self._limit.allows(cluster, self._sizes)

    def _allows_order(self, ordering: Ordering) -> bool:
        return ordering.width < self._limit.variables and all(self._allows([*bits(c)]) for c in ordering.clusters)

    def _holds(self, tables: Collection[Step]) -> bool:
        """Whether the tables can be combined. A step that is no wider than one of its operands always can."""
        cluster = cluster_of(tables)
        return self._allows(cluster) or any(table.scope == cluster for table in tables)

    def _table(self, message: Message) -> Step:
        return self._build.step(MAX_OF_TOTAL, [self._product(product) for product in message])

    def _product(self, factors: Sequence[Step]) -> Step:
        return self._build.step(MAX_OF_PRODUCT, factors) if factors else self._build.constant(0.0)

    def _child_of(self, factor: Step) -> int | None:
        """The variable whose probability table this is, if it is one."""
        return factor.detail.key if factor.op is INPUT and factor.detail.key in self._random else None


def _without(product: Sequence[Step], factors: Sequence[Step]) -> list[Step]:
    rest = list(product)
    for factor in factors:
        rest.remove(factor)
    return rest
