"""Minus infinity in a utility, or an infinite cost, as a constraint beside a finite table."""

import dataclasses

import numpy as np

from uidjax.model import Diagram, constraint
from uidjax.model.revelation import unused_name


def without_infinities(diagram: Diagram) -> tuple[Diagram, dict[str, str]]:
    """The diagram with 0 in place of each infinity, and for each new constraint the node that it comes from."""
    nodes, origins = [], {}
    for node in map(diagram.__getitem__, diagram.with_infinities):
        is_finite, name = np.isfinite(node.table), unused_name(f"{node.name} is finite", diagram)
        nodes.append(dataclasses.replace(node, table=finite_part(node.table)))
        nodes.append(constraint(name, is_finite, parents=node.axes))
        origins[name] = node.name
    return diagram.with_nodes(*nodes), origins


def finite_part(table: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(table), 0, table)
