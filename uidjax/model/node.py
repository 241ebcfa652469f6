"""One node of a diagram, and the four functions that make one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from numpy.typing import ArrayLike

from uidjax.errors import ModelError, listing, suggest

Kind = Literal["chance", "observable", "decision", "utility"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True, eq=False)
class Node:
    """A named variable or utility.

    `table` holds a probability table, a utility table or, for a decision, the cost of each option. Inside a
    `Diagram` it is a read-only float64 array whose axes are the parents as listed and then the node's own states.
    """

    name: str
    kind: Kind
    states: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    table: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ModelError(f"A node's name must be text that is not empty, but one is {self.name!r}.")
        if self.kind not in KINDS:
            hint = suggest(self.kind, KINDS, f"Use one of {listing(KINDS)}.")
            raise ModelError(f"Node {self.name!r} has the unknown kind {self.kind!r}. {hint}")
        object.__setattr__(self, "states", self._distinct_names(self.states, "state"))
        object.__setattr__(self, "parents", self._distinct_names(self.parents, "parent"))
        if self.kind == "utility" and self.states:
            raise ModelError(f"Utility {self.name!r} has states. Remove them: a utility has only parents and a table.")
        if self.kind != "utility" and not self.states:
            raise ModelError(f"Node {self.name!r} has no states. List at least one.")

    @property
    def is_random(self) -> bool:
        """Whether the table holds probabilities."""
        return self.kind in ("chance", "observable")

    @property
    def axes(self) -> tuple[str, ...]:
        """The variables of the table, slowest first."""
        if self.kind == "decision":
            return (self.name,)
        return self.parents if self.kind == "utility" else (*self.parents, self.name)

    def index(self, state: str) -> int:
        """The position of a state, or an error that offers the right spelling."""
        if state not in self.states:
            hint = suggest(state, self.states, f"Its states are {listing(self.states)}.")
            raise ModelError(f"Node {self.name!r} has no state {state!r}. {hint}")
        return self.states.index(state)

    def _distinct_names(self, given: Any, what: str) -> tuple[str, ...]:
        if not isinstance(given, Sequence) or isinstance(given, str | bytes):
            raise ModelError(f"Node {self.name!r} needs a list of names as its {what}s, but has {given!r}.")
        names = tuple(str(name) if type(name) in (int, float) else name for name in given)
        for name in names:
            if not isinstance(name, str):
                raise ModelError(f"Node {self.name!r} has the {what} {name!r}, which is not text. Put it in quotes.")
        if len(set(names)) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise ModelError(f"Node {self.name!r} lists the {what} {repeated!r} twice. Remove or rename one.")
        return names


def chance(name: str, states: Sequence[str], table: ArrayLike, *, parents: Sequence[str] = ()) -> Node:
    """A random variable that stays hidden, unless a decision has it as a parent."""
    return _node(name, "chance", states, parents, table)


def observable(name: str, states: Sequence[str], table: ArrayLike, *, parents: Sequence[str] = ()) -> Node:
    """A random variable that is seen as soon as all its ancestor decisions are made."""
    return _node(name, "observable", states, parents, table)


def decision(name: str, states: Sequence[str], *, cost: ArrayLike | None = None, parents: Sequence[str] = ()) -> Node:
    """A choice among options, made after its parents are known. The chosen option's cost is subtracted."""
    return _node(name, "decision", states, parents, cost)


def utility(name: str, table: ArrayLike, *, parents: Sequence[str] = ()) -> Node:
    """One part of the total utility, with an entry for each combination of the parents' states."""
    return _node(name, "utility", (), parents, table)


def _node(name: str, kind: Kind, states: Any, parents: Any, table: ArrayLike | None) -> Node:
    # `Node` checks the sequences before it makes tuples of them, so that a bare string is not split into letters.
    return Node(name, kind, states, parents, table)
