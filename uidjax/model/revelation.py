"""Revelation, spelt out with observables.

A revealed node stays hidden. For each way in which it can become known there is a *view*: an observable that copies it
if the revealer is in a listed state, and is "not seen" otherwise. A view has no arc into a decision, so gives no order.
"""

import dataclasses
from collections import deque
from collections.abc import Container, Sequence

import numpy as np

from uidjax.errors import ModelError
from uidjax.model.diagram import Diagram
from uidjax.model.node import Node
from uidjax.model.partial_order import partial_order_of

UNSEEN, SHOWN_BY = "not seen", " as shown by "
MOST_VIEWS_EACH = 32
"""On average. Nodes that all reveal one another have a view for each path between them."""


def with_views(diagram: Diagram) -> tuple[Diagram, dict[str, str]]:
    """The diagram without `revealed_by`, and for each view the node that it shows."""
    if not (revealed := [node for node in diagram if node.revealed_by]):
        return diagram, {}
    nodes = {node.name: dataclasses.replace(node, revealed_by=()) if node.revealed_by else node for node in diagram}
    shown_by: dict[str, list[tuple[Node, tuple[str, ...]]]] = {}
    for node in revealed:
        for revealer, states in node.revealed_by:
            shown_by.setdefault(revealer, []).append((node, states))
    known, views = diagram.known_without_revelation, dict[str, str]()
    # Each way to know a revealer: the variable that is seen, and the nodes that were revealed on the way.
    ways = deque[tuple[Node, tuple[str, ...]]]([(diagram[name], (name,)) for name in shown_by if name in known])
    while ways:
        source, path = ways.popleft()
        for node, states in shown_by.get(path[-1], ()):
            if node.name not in path:
                view = _view(unused_name(f"{node.name}{SHOWN_BY}{path[-1]}", nodes), node, source, states)
                nodes[view.name], views[view.name] = view, node.name
                ways.append((view, (*path, node.name)))
        if len(views) > MOST_VIEWS_EACH * len(revealed):
            raise ModelError(f"There are too many ways in which {path[-1]!r} can be revealed. Remove some revealers.")
    return _waiting_for_informed(diagram.with_only(nodes.values()), list(views)), views


def unused_name(name: str, taken: Container[str]) -> str:
    """The name, with primes added until it is not taken."""
    while name in taken:
        name += "'"
    return name


def _view(name: str, node: Node, source: Node, states: Sequence[str]) -> Node:
    count, shows = len(node.states), np.isin(source.states, states)
    table = np.where(shows[:, None, None], np.eye(count, count + 1), np.eye(1, count + 1, count))
    return Node(name, "observable", (*node.states, unused_name(UNSEEN, node.states)), (source.name, node.name), table)


def _waiting_for_informed(diagram: Diagram, views: Sequence[str]) -> Diagram:
    """A revealer that only an arc makes known is seen later than its ancestors say, and so must its views be."""
    if not (late := [diagram[name] for name in views if diagram[diagram[name].parents[0]].kind == "chance"]):
        return diagram
    precedence, nodes, changed = partial_order_of(diagram), diagram.sorted_nodes, dict[str, Node]()
    waits = {nodes[variable].name: own for variable, own in precedence.waits.items()}
    for view in late:
        awaited = [nodes[precedence.decisions[bit]] for bit in precedence.latest(waits[view.parents[0]])]
        # A node with one state passes on the order and nothing else.
        marks = [
            Node(unused_name(f"{each.name} is made", diagram), "chance", ("yes",), (each.name,), [1] * len(each.states))
            for each in awaited
        ]
        changed.update({mark.name: mark for mark in marks})
        parents = (*view.parents, *[mark.name for mark in marks])
        changed[view.name] = dataclasses.replace(view, parents=parents, table=view.table.ravel())
    return diagram.with_nodes(*changed.values())
