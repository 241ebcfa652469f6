"""Small algorithms on graphs and sets, which several layers share."""

import heapq
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)
Item = TypeVar("Item")

FEW_ITEMS = 32
"""Up to this many, a plain scan is quicker than keeping an index."""


def reachable(starts: Iterable[Vertex], neighbours: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    """The starts and all that they lead to: their ancestors, if `neighbours` gives parents.

    >>> sorted(reachable([12], lambda n: [n // 2]))
    [0, 1, 3, 6, 12]
    """
    found = set(starts)
    stack = list(found)
    while stack:
        for neighbour in neighbours(stack.pop()):
            if neighbour not in found:
                found.add(neighbour)
                stack.append(neighbour)
    return found


def bits(mask: int) -> Iterator[int]:
    """The members of a set that is held as a bit mask, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def greedy_order(left: Collection[int], score: Callable[[int], Any], stale: set[int]) -> Iterator[int]:
    """An elimination order: each time the variable of `left` with the lowest score, and then the lowest number.

    Before it asks for the next, the caller takes what it has eliminated out of `left`, and puts the variables whose
    scores that has changed into `stale`.
    """
    entries = {variable: (score(variable), variable) for variable in left}
    queue = sorted(entries.values())
    stale.clear()
    while left:
        entry = heapq.heappop(queue)
        if entry[1] in left and entries[entry[1]] is entry:
            yield entry[1]
            for variable in stale:
                if variable in left:
                    entries[variable] = entry = (score(variable), variable)
                    heapq.heappush(queue, entry)
            stale.clear()


def nest(
    items: Sequence[tuple[frozenset[int], Item]], may_join: Callable[[Item, Item], bool] | None = None
) -> list[list[Item]]:
    """Groups items, which come with their scopes and largest first, so that a group's first has all its variables.

    `may_join(item, first)` can keep an item out of a group.

    >>> nest([(frozenset({1, 2}), "a"), (frozenset({3}), "b"), (frozenset({2}), "c")])
    [['a', 'c'], ['b']]
    """
    groups: list[tuple[frozenset[int], list[Item]]] = []
    index: dict[int, list[tuple[frozenset[int], list[Item]]]] = {}
    is_indexed = len(items) > FEW_ITEMS
    for scope, item in items:
        for host, members in index.get(max(scope), ()) if is_indexed and scope else groups:
            if scope <= host and (may_join is None or may_join(item, members[0])):
                members.append(item)
                break
        else:
            groups.append((scope, [item]))
            for variable in scope if is_indexed else ():
                index.setdefault(variable, []).append(groups[-1])
    return [members for _, members in groups]
