"""How large a file may be, and how much it may ask for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from uidjax.errors import ModelError

MOST_BYTES = 2**30
MOST_NESTING = 100
MOST_ENTRIES = 10**8
MOST_COUNTED_STATES = 10**6


@dataclass
class Allowance:
    """What one file may still ask for without spelling it out. Each request is made before allocating."""

    entries: int = MOST_ENTRIES
    states: int = MOST_COUNTED_STATES

    def would_allow(self, name: str, shape: Iterable[int]) -> int:
        """The number of entries in a table, unless that is too many."""
        if (entries := math.prod(shape)) > self.entries:
            raise ModelError(
                f"Node {name!r} takes the tables past the limit of {MOST_ENTRIES:,} entries. Give it fewer parents."
            )
        return entries

    def take_table(self, name: str, shape: Iterable[int]) -> None:
        self.entries -= self.would_allow(name, shape)

    def take_states(self, name: str, count: int) -> None:
        self.states -= max(count, 0)
        if self.states < 0:
            raise ModelError(f"Node {name!r} takes the file past the limit of {MOST_COUNTED_STATES:,} states.")

    def numbered_states(self, name: str, count: int, first: int = 0) -> tuple[str, ...]:
        self.take_states(name, count)
        return tuple(map(str, range(first, first + count)))


def nested_too_deeply(what: str = "The file") -> ModelError:
    return ModelError(f"{what} is nested past the limit of {MOST_NESTING} levels. Flatten it.")
