"""The diagram: an immutable, checked collection of nodes."""

import dataclasses
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from uidjax.display import Drawable
from uidjax.errors import ModelError, suggest
from uidjax.graph import reachable
from uidjax.model.node import STATELESS, After, Kind, Node, StateLists
from uidjax.model.tables import check_table, has_zero_row
from uidjax.model.traced import is_tracer

Structure = tuple[tuple[str, Kind, tuple[str, ...], tuple[str, ...], StateLists, bytes], ...]
Piece = Node | After | Sequence[Node | After]
"""A node, or what a shorthand such as `optional_test` returns."""


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Diagram(Drawable):
    """An influence diagram, whose decisions need not be ordered. Every edit returns a new diagram.

    It is a JAX pytree whose leaves are its tables of numbers, and those may be tracers.

    >>> from uidjax.model import chance, decision, utility
    >>> picnic = Diagram([
    ...     chance("Rain", ["yes", "no"], [0.3, 0.7]),
    ...     decision("Go", ["yes", "no"]),
    ...     utility("Joy", [[-5, 0], [10, 0]], parents=["Rain", "Go"]),
    ... ])
    >>> picnic.with_tables({"Rain": [80, 20]})["Rain"].table.tolist()
    [0.8, 0.2]
    """

    nodes: tuple[Node, ...]
    """The nodes in the order given."""
    sorted_nodes: tuple[Node, ...]
    """The same nodes with every parent before its children."""
    with_zero_rows: frozenset[str]
    """The nodes that have a row of zeros. Solving checks that no such row can be reached."""
    traced: tuple[str, ...]
    """The nodes whose tables are JAX tracers. Only a compiled function can take such a diagram."""
    _by_name: Mapping[str, Node]

    def __init__(self, nodes: Iterable[Piece]) -> None:
        given = _by_distinct_name(nodes, {})
        by_name = {
            name: dataclasses.replace(node, table=check_table(node, _parents(node, given)))
            for name, node in given.items()
        }
        object.__setattr__(self, "nodes", tuple(by_name.values()))
        object.__setattr__(self, "sorted_nodes", _parents_first(self.nodes))
        object.__setattr__(self, "with_zero_rows", frozenset(node.name for node in self.nodes if has_zero_row(node)))
        object.__setattr__(self, "traced", tuple([node.name for node in self.nodes if is_tracer(node.table)]))
        object.__setattr__(self, "_by_name", by_name)
        if revealed := [node for node in self.nodes if node.revealed_by]:
            _check_revealers(self, revealed)

    @classmethod
    def from_leaves(cls, structure: Structure, leaves: Iterable[Any]) -> "Diagram":
        """JAX puts anything into a pytree, such as gradients, so the leaves are checked only once a node is needed."""
        diagram = object.__new__(cls)
        vars(diagram).update(structure=structure, leaves=tuple(leaves))
        return diagram

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self.__dataclass_fields__ or "leaves" not in vars(self):
                raise AttributeError(f"'Diagram' object has no attribute {name!r}")
            leaves = iter(self.leaves)
            self.__init__(
                Node(*fields, np.frombuffer(allowed, bool) if allowed else next(leaves), revealed_by)
                for *fields, revealed_by, allowed in self.structure
            )
            return vars(self)[name]

    @cached_property
    def structure(self) -> Structure:
        """Each node's name, kind, states, parents and revealers, and a constraint's table."""
        return tuple(
            [
                (
                    n.name,
                    n.kind,
                    n.states,
                    n.parents,
                    n.revealed_by,
                    n.table.tobytes() if n.kind == "constraint" else b"",
                )
                for n in self.nodes
            ]
        )

    @cached_property
    def leaves(self) -> tuple[Any, ...]:
        return tuple([node.table for node in self.nodes if node.kind != "constraint"])

    @cached_property
    def with_infinities(self) -> list[str]:
        """The utilities and the costs that forbid something."""
        rewards = [node for node in self.nodes if node.is_reward and node.name not in self.traced]
        is_finite = np.isfinite(np.concatenate([[0.0], *[node.table for node in rewards]], axis=None)).all()
        return [] if is_finite else [node.name for node in rewards if np.isinf(node.table).any()]

    @property
    def named_leaves(self) -> Iterator[tuple[str, Any]]:
        return zip([name for name, kind, *_ in self.structure if kind != "constraint"], self.leaves)

    @property
    def known_without_revelation(self) -> set[str]:
        """The decisions, the observables, and the chance nodes that have an arc into a decision."""
        informing = {parent for node in self.decisions for parent in node.parents}
        return informing.union([node.name for node in self.nodes if node.kind in ("decision", "observable")])

    def __reduce__(self) -> tuple[Any, ...]:
        if "nodes" not in vars(self):
            return Diagram.from_leaves, (self.structure, self.leaves)
        # Pickle would make the tables writable.
        return Diagram, (self.nodes,)

    def __getitem__(self, name: str) -> Node:
        if name not in self._by_name:
            raise ModelError(f"The diagram has no node {name!r}. {suggest(name, self._by_name)}".strip())
        return self._by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __repr__(self) -> str:
        decisions = sum([kind == "decision" for _, kind, *_ in self.structure])
        return f"<Diagram of {len(self.structure)} nodes, {decisions} of them decisions>"

    @property
    def decisions(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.kind == "decision")

    @property
    def tables(self) -> dict[str, Any]:
        """Each table of numbers, and for a decision its cost: a read-only pytree, the argument of a compiled diagram.

        The arrays are JAX's if its `jax_enable_x64` option is on, and otherwise NumPy's. Either way they are float64.
        """
        from uidjax.model.pytree import TableTree

        return TableTree.frozen(dict(self.named_leaves))

    def with_nodes(self, *nodes: Piece) -> "Diagram":
        """A diagram in which these nodes replace those of the same name, or are added."""
        return Diagram(_by_distinct_name(nodes, self._by_name).values())

    def with_changes(self, name: str, **fields: Any) -> "Diagram":
        """A diagram in which one node has another `kind`, `states`, `parents`, `table` or `revealed_by`."""
        return self.with_nodes(dataclasses.replace(self[name], **fields))

    def with_tables(self, tables: Mapping[str, ArrayLike]) -> "Diagram":
        """A diagram with other numbers for the named nodes."""
        return self.with_nodes(*(dataclasses.replace(self[name], table=table) for name, table in tables.items()))

    def with_order(self, order: Sequence[str]) -> "Diagram":
        """A diagram with an arc from each listed decision to the next."""
        if isinstance(order, str):
            raise ModelError(f"The order must be a list of decisions, such as {order.split(',')!r}.")
        for name in order:
            if self[name].kind != "decision":
                raise ModelError(f"The order lists {name!r}, which is not a decision.")
        if len(set(order)) < len(order):
            raise ModelError(f"The order lists {max(order, key=order.count)!r} twice.")
        unlinked = [(earlier, self[later]) for earlier, later in pairwise(order) if earlier not in self[later].parents]
        return self.with_nodes(*(dataclasses.replace(node, parents=(*node.parents, name)) for name, node in unlinked))


def _by_distinct_name(pieces: Iterable[Piece], earlier: Mapping[str, Node]) -> dict[str, Node]:
    """The earlier nodes, with the pieces added or in their place."""
    by_name, orders = dict[str, Node](), list[After]()
    for piece in pieces:
        for node in piece if type(piece) in (list, tuple) else [piece]:  # type: ignore[union-attr]
            if isinstance(node, After):
                orders.append(node)
            elif not isinstance(node, Node):
                raise ModelError(f"A diagram is made of nodes, such as uidjax.chance(...), but was given {piece!r}.")
            elif node.name in by_name:
                raise ModelError(f"Two nodes are named {node.name!r}. Rename or remove one.")
            else:
                by_name[node.name] = node
    by_name = {**earlier, **by_name}
    for later, names in orders:
        if later in by_name and (node := by_name[later]).kind == "decision":
            # An arc from a chance node would make it known.
            seen = [name for name in names if name in by_name and by_name[name].kind in ("decision", "observable")]
            by_name[later] = dataclasses.replace(node, parents=tuple(dict.fromkeys([*node.parents, *seen])))
    return by_name


def _check_revealers(diagram: Diagram, revealed: Sequence[Node]) -> None:
    reveals: dict[str, list[str]] = {}
    for node in revealed:
        for name, states in node.revealed_by:
            try:
                if diagram[name].kind in STATELESS or name == node.name:
                    raise ModelError("A revealer is a decision, an observable or another revealed node.")
                for state in states:
                    diagram[name].index(state)
            except ModelError as error:
                raise ModelError(f"Node {node.name!r} is revealed by {name!r}. {error}") from None
            reveals.setdefault(name, []).append(node.name)
    known = reachable(diagram.known_without_revelation, lambda name: reveals.get(name, ()))
    for name in (name for name in reveals if name not in known):
        raise ModelError(
            f"Node {reveals[name][0]!r} is revealed by {name!r}, which is itself never known. "
            f"Make {name!r} observable, or let a decision reveal it."
        )


def _parents(node: Node, by_name: Mapping[str, Node]) -> list[Node]:
    for parent in node.parents:
        if parent not in by_name:
            hint = suggest(parent, by_name, "Add that node or remove the parent.")
            raise ModelError(f"Node {node.name!r} has parent {parent!r}, which is not in the diagram. {hint}")
        if (kind := by_name[parent].kind) in STATELESS:
            raise ModelError(f"Node {node.name!r} has the {kind} {parent!r} as a parent. A {kind} has no children.")
    return [by_name[parent] for parent in node.parents]


def _parents_first(nodes: Sequence[Node]) -> tuple[Node, ...]:
    """A topological order that keeps the given one wherever it can."""
    children: dict[str, list[int]] = {node.name: [] for node in nodes}
    for position, node in enumerate(nodes):
        for parent in node.parents:
            children[parent].append(position)
    missing = [len(node.parents) for node in nodes]
    ready = [position for position, count in enumerate(missing) if not count]
    ordered = []
    while ready:
        ordered.append(nodes[heapq.heappop(ready)])
        for child in children[ordered[-1].name]:
            missing[child] -= 1
            if not missing[child]:
                heapq.heappush(ready, child)
    if len(ordered) < len(nodes):
        import networkx as nx

        cycle = nx.find_cycle(nx.DiGraph([(parent, node.name) for node in nodes for parent in node.parents]))
        path = " -> ".join(repr(name) for name in [cycle[0][0], *(head for _, head in cycle)])
        raise ModelError(f"The arcs {path} form a cycle. Remove or reverse one of them.")
    return tuple(ordered)
