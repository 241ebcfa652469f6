"""A diagram in the making: what the readers of other tools' formats fill in, piece by piece."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from uidjax.errors import ModelError, suggest
from uidjax.formats.axes import aligned, flattened
from uidjax.formats.classical import unused
from uidjax.formats.estimates import Estimates
from uidjax.formats.limits import Allowance
from uidjax.formats.super_values import Combination, additive_utilities
from uidjax.model import Criterion, Diagram, Node, constraint
from uidjax.model.node import Kind

TableOrder = Literal["node fastest", "first fastest", "node slowest"]
"""For a node X with parents A and B, the axes from slowest to fastest are A B X, or B A X, or X A B."""


def bayesian_network() -> ModelError:
    return ModelError(
        "The model is a Bayesian network, with no decisions or utilities. Add them to make an influence diagram."
    )


class DiagramDraft:
    """Declare every node first, and then give tables, links and combinations in any order."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.sizes: dict[str, int] = {}
        self.combinations: dict[str, Combination] = {}
        self.allowance = Allowance()
        self.estimates = Estimates(self.nodes)

    def __getitem__(self, name: str) -> Node:
        if name not in self.nodes:
            hint = suggest(name, self.nodes, "Declare it, or check whether the file is cut off.")
            raise ModelError(f"The node {name!r} is used but not declared. {hint}")
        return self.nodes[name]

    def declare(self, name: str, kind: Kind, states: Sequence[str] = ()) -> None:
        """Adds a node. The dummy state that some tools give a utility is dropped."""
        if name in self.nodes:
            raise ModelError(f"The node {name!r} is declared twice. Rename or remove one.")
        self.nodes[name] = Node(name, kind, () if kind == "utility" else tuple(states))
        self.change(name)

    def change(self, name: str, **fields: object) -> None:
        node = self.nodes[name] = dataclasses.replace(self[name], **fields)  # type: ignore[arg-type]
        # With a size of 1, a utility can be listed as an axis of its table just as a chance node is.
        self.sizes[name] = len(node.states) or 1

    def reserve(self, name: str, parents: Sequence[str]) -> list[str]:
        """The axes of a table that is about to be made, once it is known to be allowed."""
        if self[name].kind == "decision":
            raise ModelError(f"Decision {name!r} has a table, which would impose a policy. Remove the table.")
        for parent in parents:
            if self[parent].kind == "utility":
                raise ModelError(f"Node {name!r} has a table over the utility {parent!r}. Use a sum or a product.")
        axes = [*parents, name]
        if len(set(axes)) < len(axes):
            raise ModelError(f"The table of {name!r} lists {max(axes, key=axes.count)!r} twice. Remove one.")
        self.allowance.take_table(name, (self.sizes[axis] for axis in axes))
        return axes

    def align(self, name: str, numbers: np.ndarray, given: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
        """Numbers from the table of `name`, checked and shaped to broadcast over the `wanted` axes."""
        for axis in given:
            if axis not in wanted or given.count(axis) > 1:
                raise ModelError(f"A part of the table of {name!r} has {axis!r} as an extra variable. Remove it.")
        if numbers.size != (entries := math.prod(self.sizes[axis] for axis in given)):
            raise ModelError(
                f"The table of {name!r} has {numbers.size} entries, but its states and parents call for {entries}. "
                "Check that none is missing, and that numbers have a decimal point and not a comma."
            )
        return aligned(numbers, given, wanted, self.sizes)

    def set_numbers(self, name: str, parents: Sequence[str], numbers: np.ndarray, order: TableOrder) -> None:
        axes = self.reserve(name, parents)
        given = {"node fastest": axes, "first fastest": [*parents[::-1], name], "node slowest": [name, *parents]}
        self.set_table(axes, self.align(name, numbers, given[order], axes))

    def set_table(self, axes: Sequence[str], table: np.ndarray) -> None:
        """Gives the last of the reserved axes its aligned table."""
        self._check_undefined(axes[-1])
        self.change(axes[-1], parents=axes[:-1], table=flattened(table, axes, self.sizes))

    def constrain(self, title: str, axes: Sequence[str], allowed: np.ndarray) -> None:
        """Adds a constraint with an aligned table, under a name that is still free."""
        name = unused(title, self.nodes)
        self.nodes[name], self.sizes[name] = constraint(name, flattened(allowed, axes, self.sizes), parents=axes), 1

    def combine(self, name: str, combination: Combination) -> None:
        self._check_undefined(name)
        for member in (name, *combination.parents):
            if self[member].kind != "utility":
                raise ModelError(f"Node {name!r} combines utilities, but {member!r} is not one. Use a table instead.")
        self.combinations[name] = combination

    def link(self, tails: Sequence[str], head: str) -> None:
        """Adds arcs that no table has given. Call it after the tables, which do not vary along such an arc."""
        node = self[head]
        tails = [self[tail].name for tail in dict.fromkeys(tails) if tail not in node.parents]
        if node.kind == "decision":
            self.change(head, parents=(*node.parents, *tails))
        elif tails and node.is_random and node.table is not None:
            # The arc still says which decisions come before the node.
            axes = self.reserve(head, [*node.parents, *tails])
            table = aligned(node.table, [*node.parents, head], axes, self.sizes)
            self.change(head, parents=axes[:-1], table=flattened(table, axes, self.sizes))

    def check_hidden_nodes_inform_nobody(self) -> None:
        """For files that mark what is observable, where an arc into a decision must not reveal anything else."""
        for node in self.nodes.values():
            for parent in node.parents if node.kind == "decision" else ():
                if self[parent].kind == "chance":
                    raise ModelError(
                        f"Node {parent!r} is never observed, yet has a link into decision {node.name!r}. "
                        "Remove the link or make the node observable."
                    )

    def diagram(self, criteria: Mapping[str, Criterion] | None = None) -> Diagram:
        if all(node.is_random for node in self.nodes.values()):
            raise bayesian_network() if self.nodes else ModelError("The file declares no nodes. It may be cut off.")
        for name, node in self.nodes.items():
            if node.kind != "decision" and node.table is None and name not in self.combinations:
                raise ModelError(f"Node {name!r} has no table. Give it one, or check whether the file is cut off.")
        tables = {name: node for name, node in self.nodes.items() if node.kind == "utility" and node.table is not None}
        terms = additive_utilities(tables, self.combinations, self.sizes, self.allowance)
        nodes = [
            dataclasses.replace(node, parents=terms[name].parents, table=terms[name].table) if name in terms else node
            for name, node in self.nodes.items()
            if node.kind != "utility" or name in terms
        ]
        return Diagram(nodes, parameters=self.estimates.parameters, criteria=criteria)

    def _check_undefined(self, name: str) -> None:
        if self[name].table is not None or name in self.combinations:
            raise ModelError(f"Node {name!r} has two tables. Remove one.")
