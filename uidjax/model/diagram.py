"""The diagram: an immutable, checked collection of nodes."""

import dataclasses
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from uidjax.display import Drawable
from uidjax.errors import ModelError, suggest
from uidjax.model.node import Kind, Node
from uidjax.model.tables import check_table, has_zero_row
from uidjax.model.traced import is_tracer

Structure = tuple[tuple[str, Kind, tuple[str, ...], tuple[str, ...]], ...]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Diagram(Drawable):
    """An influence diagram, whose decisions need not be ordered. Every edit returns a new diagram.

    It is a JAX pytree whose leaves are its tables, and those may be tracers.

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

    def __init__(self, nodes: Iterable[Node]) -> None:
        given = _by_distinct_name(nodes)
        by_name = {
            name: dataclasses.replace(node, table=check_table(node, _parents(node, given)))
            for name, node in given.items()
        }
        object.__setattr__(self, "nodes", tuple(by_name.values()))
        object.__setattr__(self, "sorted_nodes", _parents_first(self.nodes))
        object.__setattr__(self, "with_zero_rows", frozenset(node.name for node in self.nodes if has_zero_row(node)))
        object.__setattr__(self, "traced", tuple([node.name for node in self.nodes if is_tracer(node.table)]))
        object.__setattr__(self, "_by_name", by_name)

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
            self.__init__([Node(*fields, leaf) for fields, leaf in zip(self.structure, self.leaves)])
            return vars(self)[name]

    @cached_property
    def structure(self) -> Structure:
        """Each node's name, kind, states and parents."""
        return tuple([(node.name, node.kind, node.states, node.parents) for node in self.nodes])

    @cached_property
    def leaves(self) -> tuple[Any, ...]:
        return tuple([node.table for node in self.nodes])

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
        decisions = sum([kind == "decision" for _, kind, _, _ in self.structure])
        return f"<Diagram of {len(self.structure)} nodes, {decisions} of them decisions>"

    @property
    def decisions(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.kind == "decision")

    @property
    def tables(self) -> dict[str, Any]:
        """Each node's table, and for a decision its cost: a read-only pytree, the argument of a compiled diagram.

        The arrays are JAX's if its `jax_enable_x64` option is on, and otherwise NumPy's. Either way they are float64.
        """
        from uidjax.model.pytree import TableTree

        return TableTree.frozen({name: leaf for (name, *_), leaf in zip(self.structure, self.leaves)})

    def with_nodes(self, *nodes: Node) -> "Diagram":
        """A diagram in which these nodes replace those of the same name, or are added."""
        return Diagram({**self._by_name, **_by_distinct_name(nodes)}.values())

    def with_changes(self, name: str, **fields: Any) -> "Diagram":
        """A diagram in which one node has another `kind`, `states`, `parents` or `table`."""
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


def _by_distinct_name(nodes: Iterable[Node]) -> dict[str, Node]:
    by_name: dict[str, Node] = {}
    for node in nodes:
        if not isinstance(node, Node):
            raise ModelError(f"A diagram is made of nodes, such as uidjax.chance(...), but was given {node!r}.")
        if node.name in by_name:
            raise ModelError(f"Two nodes are named {node.name!r}. Rename or remove one.")
        by_name[node.name] = node
    return by_name


def _parents(node: Node, by_name: Mapping[str, Node]) -> list[Node]:
    for parent in node.parents:
        if parent not in by_name:
            hint = suggest(parent, by_name, "Add that node or remove the parent.")
            raise ModelError(f"Node {node.name!r} has parent {parent!r}, which is not in the diagram. {hint}")
        if by_name[parent].kind == "utility":
            raise ModelError(f"Node {node.name!r} has the utility {parent!r} as a parent. A utility has no children.")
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
