"""Which tables a variable's bucket holds, and how a bucket that is too wide is partitioned."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from uidjax.bounds.mcdag.widths import Ordering, members
from uidjax.plan.steps import Scope, Step, by_scope


def span_of(tables: Iterable[Step]) -> Scope:
    return frozenset().union(*map(by_scope, tables))


@dataclass(frozen=True)
class Limit:
    """How many variables, and how many entries, a step may span."""

    variables: int
    entries: int
    sizes: Sequence[int]

    def allows(self, span: Collection[int]) -> bool:
        return len(span) <= self.variables and math.prod(map(self.sizes.__getitem__, span)) <= self.entries

    def allows_order(self, ordering: Ordering) -> bool:
        return ordering.width < self.variables and all(self.allows(list(members(span))) for span in ordering.spans)

    def holds(self, tables: Sequence[Step]) -> bool:
        """Whether the tables can be combined. A step that spans no more than one of its operands always can."""
        span = span_of(tables)
        return self.allows(span) or any(table.scope == span for table in tables)

    def partition(self, tables: Iterable[Step]) -> list[list[Step]]:
        """Mini-buckets: from the widest down, each table joins the one that it widens least."""
        groups: list[list[Step]] = []
        spans: list[Scope] = []
        for table in sorted(tables, key=lambda table: (-len(table.scope), table.number)):
            growths = sorted([(len(table.scope - span), at) for at, span in enumerate(spans)])
            at = next((at for new, at in growths if not new or self.allows(spans[at] | table.scope)), len(groups))
            if at == len(groups):
                groups.append([])
                spans.append(table.scope)
            groups[at].append(table)
            spans[at] |= table.scope
        return groups


class Buckets:
    """Tables, filed under those of their variables that are still to be eliminated."""

    def __init__(self, tables: Iterable[Step], variables: Iterable[int]) -> None:
        self._tables: dict[int, Step] = {}
        self._filed: dict[int, dict[int, Step]] = {variable: {} for variable in variables}
        self._changed = set(self._filed)
        self._count = 0
        self.add(tables)

    @property
    def tables(self) -> tuple[Step, ...]:
        return tuple(self._tables.values())

    def of(self, variable: int) -> list[Step]:
        return list(self._filed[variable].values())

    def add(self, tables: Iterable[Step]) -> None:
        # Under a running number, since the same table can be a factor twice.
        for table in tables:
            self._count += 1
            self._tables[self._count] = table
            for variable in self._filed.keys() & table.scope:
                self._filed[variable][self._count] = table
                self._changed.add(variable)

    def take(self, variable: int) -> list[Step]:
        """Removes a variable's bucket."""
        bucket = self._filed.pop(variable)
        for number, table in bucket.items():
            del self._tables[number]
            for other in self._filed.keys() & table.scope:
                del self._filed[other][number]
                self._changed.add(other)
        return list(bucket.values())

    def greedily(self, score: Callable[[int], tuple[int, ...]]) -> Iterator[int]:
        """Each time the variable with the lowest score. The caller takes its bucket before asking for the next."""
        scores: dict[int, tuple[int, ...]] = {}
        queue: list[tuple[int, ...]] = []
        while self._filed:
            for variable in self._filed.keys() & self._changed:
                scores[variable] = (*score(variable), variable)
                heapq.heappush(queue, scores[variable])
            self._changed.clear()
            entry = heapq.heappop(queue)
            if entry[-1] in self._filed and scores[entry[-1]] == entry:
                yield entry[-1]
