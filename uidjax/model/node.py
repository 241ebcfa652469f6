"""One node of a diagram, and the five functions that make one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from numpy.typing import ArrayLike

from uidjax.errors import ModelError, listing, suggest

if TYPE_CHECKING:
    from uidjax.model.table_formulas import TableFormulas

Kind = Literal["chance", "observable", "decision", "utility", "constraint"]
KINDS: tuple[Kind, ...] = get_args(Kind)
STATELESS = ("utility", "constraint")
StateLists = tuple[tuple[str, tuple[str, ...]], ...]
"""Nodes, each with some of its states."""


class FromParents(NamedTuple):
    """A table that is made from the parents' nodes, once a diagram has them."""

    make: Callable[..., ArrayLike]


Entries = ArrayLike | Mapping[Any, Any] | Callable[..., Any] | FromParents
"""A table: by position, by label, or as a function of the parents' states. An entry is a number or a formula."""


class After(NamedTuple):
    """Among a diagram's nodes: if `later` is a decision, it gets an arc from each earlier decision or observable."""

    later: str
    earlier: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Node:
    """A named variable, utility or constraint.

    `table` holds probabilities, utilities, a constraint's booleans or, for a decision, the cost of each option.
    Inside a `Diagram` it is a read-only array whose axes are the parents as listed and then the node's own states.
    """

    name: str
    kind: Kind
    states: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    table: Any = field(default=None, repr=False)
    revealed_by: StateLists = field(default=(), repr=False)
    criterion: str | None = field(default=None, repr=False)
    formulas: "TableFormulas | None" = field(default=None, repr=False)
    """Those that `table` was worked out from."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ModelError(f"A node's name must be text that is not empty, but one is {self.name!r}.")
        if self.kind not in KINDS:
            hint = suggest(self.kind, KINDS, f"Use one of {listing(KINDS)}.")
            raise ModelError(f"Node {self.name!r} has the unknown kind {self.kind!r}. {hint}")
        object.__setattr__(self, "states", self._distinct_names(self.states, "state"))
        object.__setattr__(self, "parents", self._distinct_names(self.parents, "parent"))
        if self.kind in STATELESS and self.states:
            raise ModelError(
                f"{self.kind.title()} {self.name!r} has states. Remove them: it has only parents and a table."
            )
        if self.kind not in STATELESS and not self.states:
            raise ModelError(f"Node {self.name!r} has no states. List at least one.")
        if self.criterion is not None and (self.kind != "utility" or not isinstance(self.criterion, str)):
            raise ModelError(f"Node {self.name!r} has the criterion {self.criterion!r}. Only a utility may name one.")
        if self.revealed_by != ():
            revealers = listed_states(self.revealed_by or {}, f"The 'revealed_by' of {self.name!r}")
            # An observable is seen whatever its revealers are, so that making a node observable needs no other edit.
            object.__setattr__(self, "revealed_by", () if self.kind == "observable" else revealers)
            if self.revealed_by and self.kind != "chance":
                raise ModelError(f"Node {self.name!r} is a {self.kind}, and only a chance node can be revealed.")

    @property
    def is_random(self) -> bool:
        """Whether the table holds probabilities."""
        return self.kind in ("chance", "observable")

    @property
    def is_reward(self) -> bool:
        """Whether the table holds amounts of utility or cost."""
        return self.kind in ("decision", "utility")

    @property
    def axes(self) -> tuple[str, ...]:
        """The variables of the table, slowest first."""
        if self.kind == "decision":
            return (self.name,)
        return self.parents if self.kind in STATELESS else (*self.parents, self.name)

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


def listed_states(given: Any, owner: str) -> StateLists:
    """A mapping from names to one state or several, in a form that can be hashed."""
    pairs = given.items() if isinstance(given, Mapping) else given if isinstance(given, tuple) else [given]
    found = []
    for pair in pairs:
        name, states = pair if isinstance(pair, tuple) and len(pair) == 2 else (None, None)
        states = [states] if type(states) in (str, int, float) else states
        if not isinstance(name, str) or not isinstance(states, list | tuple) or not states:
            raise ModelError(f'{owner} needs nodes with their states, such as {{"Test": ["yes"]}}, but has {given!r}.')
        if odd := [state for state in states if type(state) not in (str, int, float)]:
            raise ModelError(f"{owner} has the state {odd[0]!r}, which is not text. Put it in quotes.")
        found.append((name, tuple(dict.fromkeys(map(str, states)))))
    return tuple(found)


def chance(
    name: str,
    states: Sequence[str],
    table: Entries,
    *,
    parents: Sequence[str] = (),
    revealed_by: Mapping[str, str | Sequence[str]] | None = None,
) -> Node:
    """A random variable that stays hidden, unless a decision has it as a parent.

    It is also seen as soon as its ancestor decisions are made and a node of `revealed_by` is known to be in one of
    the states listed for it.
    """
    return _node(name, "chance", states, parents, table, revealed_by or ())


def observable(name: str, states: Sequence[str], table: Entries, *, parents: Sequence[str] = ()) -> Node:
    """A random variable that is seen as soon as all its ancestor decisions are made."""
    return _node(name, "observable", states, parents, table)


def decision(name: str, states: Sequence[str], *, cost: Entries | None = None, parents: Sequence[str] = ()) -> Node:
    """A choice among options, made after its parents are known. The chosen option's cost is subtracted."""
    return _node(name, "decision", states, parents, cost)


def utility(name: str, table: Entries, *, parents: Sequence[str] = (), criterion: str | None = None) -> Node:
    """One part of the total utility, with an entry for each combination of the parents' states."""
    return _node(name, "utility", (), parents, table, (), criterion)


def constraint(name: str, allowed: Entries, *, parents: Sequence[str] = ()) -> Node:
    """A boolean for each combination of the parents' states. No strategy may risk one that is False."""
    return _node(name, "constraint", (), parents, allowed)


def _node(
    name: str, kind: Kind, states: Any, parents: Any, table: Any, revealed_by: Any = (), criterion: Any = None
) -> Node:
    # `Node` checks the sequences before it makes tuples of them, so that a bare string is not split into letters.
    return Node(name, kind, states, parents, table, revealed_by, criterion)
