"""Hands out room in the arena, and takes it back."""


class Allocator:
    """Free neighbours are joined. A request takes the last freed hole of the smallest class that is sure to fit.

    >>> room = Allocator(top=10)
    >>> first, second, third = (room.take(size) for size in (3, 5, 2))
    >>> room.give_back(first, 3), room.give_back(second, 5), room.take(7), room.top
    (None, None, 10, 20)
    """

    def __init__(self, top: int) -> None:
        self.top = top
        self._classes: list[dict[int, int]] = [{} for _ in range(64)]
        """Holes by the bit length of their size: where each starts, and its size."""
        self._sizes: dict[int, int] = {}
        self._starts_by_end: dict[int, int] = {}

    def take(self, size: int) -> int:
        for holes in self._classes[size.bit_length() :]:
            if holes and holes[start := next(reversed(holes))] >= size:
                if rest := self._remove(start) - size:
                    self._add(start + size, rest)
                return start
        self.top += size
        return self.top - size

    def give_back(self, start: int, size: int) -> None:
        if start + size in self._sizes:
            size += self._remove(start + size)
        if start in self._starts_by_end:
            start = self._starts_by_end[start]
            size += self._remove(start)
        self._add(start, size)

    def _add(self, start: int, size: int) -> None:
        self._classes[size.bit_length()][start] = self._sizes[start] = size
        self._starts_by_end[start + size] = start

    def _remove(self, start: int) -> int:
        size = self._sizes.pop(start)
        del self._classes[size.bit_length()][start], self._starts_by_end[start + size]
        return size
