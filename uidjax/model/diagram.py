"""The diagram: an immutable, checked collection of nodes."""

import dataclasses
import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uidjax.display import Drawable
from uidjax.errors import ModelError, suggest
from uidjax.graph import reachable
from uidjax.model.criteria import COST, EFFECT, Criterion, check_criteria
from uidjax.model.node import STATELESS, After, Kind, Node, StateLists
from uidjax.model.parameters import Parameter, check_parameters, finite, lengths_of, parameter_called, values_of
from uidjax.model.tables import check_node, has_zero_row
from uidjax.model.traced import is_tracer

Structure = tuple[tuple[str, Kind, tuple[str, ...], tuple[str, ...], StateLists, str | None, bytes], ...]
Piece = Node | After | Sequence[Node | After]
"""A node, or what a shorthand such as `optional_test` returns."""


class Terms(NamedTuple):
    """What a diagram has besides its nodes, in a form that can be hashed."""

    parameters: tuple[tuple[str, Parameter], ...] = ()
    criteria: tuple[tuple[str, Criterion], ...] = ()
    risk_tolerance: float | None = None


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
    terms: Terms
    _by_name: Mapping[str, Node]

    def __init__(
        self,
        nodes: Iterable[Piece],
        *,
        parameters: Mapping[str, Any] | None = None,
        criteria: Mapping[str, Any] | None = None,
        risk_tolerance: float | None = None,
    ) -> None:
        """`parameters` and `criteria` map names to a `Parameter` or a `Criterion`, or to the value or weight alone."""
        given, parameters = _by_distinct_name(nodes, {}), check_parameters({} if parameters is None else parameters)
        lengths, values = lengths_of(parameters), values_of(parameters, {})[0] if parameters else {}
        criteria = check_criteria({} if criteria is None else criteria, lengths)
        if risk_tolerance is not None and not (risk_tolerance := finite(risk_tolerance, "The risk tolerance")) > 0:
            raise ModelError(f"The risk tolerance must be above 0, not {risk_tolerance:g}.")
        _check_names(given, parameters, criteria)
        by_name = {name: check_node(node, _parents(node, given), lengths, values) for name, node in given.items()}
        object.__setattr__(self, "terms", Terms(tuple(parameters.items()), tuple(criteria.items()), risk_tolerance))
        object.__setattr__(self, "nodes", tuple(by_name.values()))
        object.__setattr__(self, "sorted_nodes", _parents_first(self.nodes))
        object.__setattr__(self, "with_zero_rows", frozenset(node.name for node in self.nodes if has_zero_row(node)))
        object.__setattr__(self, "traced", tuple([node.name for node in self.nodes if is_tracer(node.table)]))
        object.__setattr__(self, "_by_name", by_name)
        if revealed := [node for node in self.nodes if node.revealed_by]:
            _check_revealers(self, revealed)

    @classmethod
    def from_leaves(cls, static: tuple[Structure, Terms], leaves: Iterable[Any]) -> "Diagram":
        """JAX puts anything into a pytree, such as gradients, so the leaves are checked only once a node is needed."""
        diagram = object.__new__(cls)
        vars(diagram).update(structure=static[0], terms=static[1], leaves=tuple(leaves))
        return diagram

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self.__dataclass_fields__ or "leaves" not in vars(self):
                raise AttributeError(f"'Diagram' object has no attribute {name!r}")
            leaves = iter(self.leaves)
            nodes = [
                Node(*fields, np.frombuffer(allowed, bool) if allowed else next(leaves), revealed_by, criterion)
                for *fields, revealed_by, criterion, allowed in self.structure
            ]
            vars(self).update(vars(self.with_only(nodes)))
            return vars(self)[name]

    @cached_property
    def structure(self) -> Structure:
        """Each node's name, kind, states, parents, revealers and criterion, and a constraint's table."""
        rules = [node.table.tobytes() if node.kind == "constraint" else b"" for node in self.nodes]
        return tuple(
            [(n.name, n.kind, n.states, n.parents, n.revealed_by, n.criterion, r) for n, r in zip(self.nodes, rules)]
        )

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return MappingProxyType(dict(self.terms.parameters))

    @property
    def parameter_values(self) -> dict[str, Any]:
        """Those that no formula defines, as a compiled diagram takes them."""
        return {name: np.array(own.value)[()] for name, own in self.terms.parameters if not own.is_derived}

    @property
    def criteria(self) -> Mapping[str, Criterion]:
        return MappingProxyType(dict(self.terms.criteria))

    @property
    def risk_tolerance(self) -> float | None:
        return self.terms.risk_tolerance

    @property
    def has_cost_and_effect(self) -> bool:
        """Whether some amount counts as an effect, so that there is a willingness to pay."""
        used = {node.criterion for node in self.nodes}
        return any(own.side == EFFECT and own.scale and name in used for name, own in self.terms.criteria)

    def criterion_of(self, node: Node) -> str | None:
        return COST if node.kind == "decision" and COST in self.criteria else node.criterion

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
            return Diagram.from_leaves, ((self.structure, self.terms), self.leaves)
        # Pickle would make the tables writable.
        return _made, (self.nodes, self.terms)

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
        return self.with_only(_by_distinct_name(nodes, self._by_name).values())

    def with_only(self, nodes: Iterable[Piece]) -> "Diagram":
        """A diagram of these nodes, with the same parameters, criteria and risk tolerance."""
        return _made(nodes, self.terms)

    def with_parameters(self, changes: Mapping[str, Any]) -> "Diagram":
        """Other values for some parameters. A `Parameter`, or a dictionary of its fields, replaces one or is added."""
        parameters = dict(self.parameters)
        for name, own in changes.items():
            is_whole = isinstance(own, Parameter | Mapping)
            parameters[name] = own if is_whole else dataclasses.replace(parameter_called(parameters, name), value=own)
        return _made(self.nodes, self.terms._replace(parameters=tuple(parameters.items())))

    def with_wtp(self, wtp: float) -> "Diagram":
        """The diagram whose total is the net benefit: `wtp` times the effect, less the cost."""
        if not self.has_cost_and_effect:
            raise ModelError("A willingness to pay needs an effect. Give some utility the criterion 'effect'.")
        if (wtp := finite(wtp, "The willingness to pay")) < 0:
            raise ModelError(f"The willingness to pay must be at least 0, not {wtp:g}.")
        criteria = tuple([(name, own.at_wtp(wtp)) for name, own in self.terms.criteria])
        return _made(self.nodes, self.terms._replace(criteria=criteria))

    def with_risk_tolerance(self, tolerance: float | None) -> "Diagram":
        """The diagram whose objective is the expectation of -exp(-total / tolerance), or with None, of the total."""
        return _made(self.nodes, self.terms._replace(risk_tolerance=tolerance))

    def with_changes(self, name: str, **fields: Any) -> "Diagram":
        """A diagram in which one node has another `kind`, `states`, `parents`, `table` or `revealed_by`."""
        return self.with_nodes(dataclasses.replace(self[name], **fields))

    def with_tables(self, tables: Mapping[str, ArrayLike]) -> "Diagram":
        """A diagram with other entries for the named nodes, in place of any formulas."""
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


def _made(nodes: Iterable[Piece], terms: Terms) -> Diagram:
    parameters, criteria, tolerance = terms
    return Diagram(nodes, parameters=dict(parameters), criteria=dict(criteria), risk_tolerance=tolerance)


def _check_names(nodes: Mapping[str, Node], parameters: Mapping[str, Any], criteria: Mapping[str, Any]) -> None:
    for name in filter(nodes.__contains__, parameters):
        raise ModelError(f"A parameter and a node are both named {name!r}. Rename one.")
    for node in (node for node in nodes.values() if node.criterion is not None and node.criterion not in criteria):
        hint = suggest(node.criterion, criteria, "Add it to the diagram's criteria.")
        raise ModelError(f"Node {node.name!r} has the criterion {node.criterion!r}, which is not declared. {hint}")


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
