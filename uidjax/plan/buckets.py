"""The buckets of bucket elimination, and the limit on their width."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from uidjax.graph import greedy_order
from uidjax.plan.steps import Step


@dataclass(frozen=True)
class WidthLimit:
    """The most variables, and the most entries, that a step's cluster may have."""

    variables: float = math.inf
    entries: float = math.inf

    @staticmethod
    def of(ibound: int | None, entries: float = math.inf) -> "WidthLimit":
        return WidthLimit(math.inf if ibound is None else ibound + 1, entries)

    def allows(self, cluster: Collection[int], sizes: Sequence[int]) -> bool:
        return len(cluster) <= self.variables and math.prod(map(sizes.__getitem__, cluster)) <= self.entries


class Buckets:
    """Tables, filed under those of their variables that are still to be eliminated."""

    def __init__(self, tables: Iterable[Step], variables: Iterable[int]) -> None:
        self._tables: dict[int, Step] = {}
        self._filed: dict[int, dict[int, Step]] = {variable: {} for variable in variables}
        self._stale: set[int] = set()
        self._count = 0
        self.add(tables)

    @property
    def tables(self) -> tuple[Step, ...]:
        return tuple(self._tables.values())

    def of(self, variable: int) -> Collection[Step]:
        return self._filed[variable].values()

    def add(self, tables: Iterable[Step]) -> None:
        # Under a running number, since the same table can be a factor twice.
        for table in tables:
            self._count += 1
            self._tables[self._count] = table
            for variable in self._filed.keys() & table.scope:
                self._filed[variable][self._count] = table
                self._stale.add(variable)

    def take(self, variable: int) -> list[Step]:
        """Removes a variable's bucket."""
        bucket = self._filed.pop(variable)
        for number, table in bucket.items():
            del self._tables[number]
            for other in self._filed.keys() & table.scope:
                del self._filed[other][number]
                self._stale.add(other)
        return list(bucket.values())

    def greedily(self, score: Callable[[int], Any]) -> Iterator[int]:
        """Each time the variable with the lowest score. The caller takes its bucket before asking for the next."""
        return greedy_order(self._filed, score, self._stale)
