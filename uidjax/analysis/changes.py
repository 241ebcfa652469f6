"""Many sets of other numbers for one diagram."""

from collections.abc import Mapping

import numpy as np

from uidjax.model import Diagram
from uidjax.model.parameters import values_of
from uidjax.model.tables import check_results
from uidjax.model.weighing import Weights, stored_weights, weighted

Changes = Mapping[str, np.ndarray]
"""By the name of a node or a parameter, its flat table or its value, with one row for each variant."""


def tables_under(diagram: Diagram, changes: Changes) -> tuple[dict[str, np.ndarray], Weights]:
    """The tables that differ, with their formulas worked out and checked, and the criteria's weights."""
    parameters = diagram.parameters
    given = {name: own if parameters[name].length else own[:, 0] for name, own in changes.items() if name in parameters}
    tables, (values, moved) = (
        {name: own for name, own in changes.items() if name in diagram},
        values_of(parameters, given),
    )
    for node in diagram:
        if not node.formulas or not node.formulas.names & moved:
            continue

        def when(variant: int, read: frozenset[str] = node.formulas.names & moved) -> str:
            return " when " + " and ".join(f"{name} is {values[name][variant].round(6)}" for name in sorted(read)[:5])

        table = node.formulas.at(values)
        if node.name in tables:
            table = np.where(tables[node.name] != node.table.ravel(), tables[node.name], table)
        check_results(node, [diagram[name] for name in node.parents], node.formulas, table, when)
        tables[node.name] = table
    return tables, stored_weights(diagram, given)


def weighted_tables(diagram: Diagram, tables: Changes, weights: Weights) -> dict[str, np.ndarray]:
    """These tables and those of all rewards, in plain numbers."""
    own = {node.name: node.table.ravel() for node in diagram if node.is_reward} | dict(tables)
    return {name: weighted(diagram, diagram[name], table, weights) for name, table in own.items()}


def variant_of(diagram: Diagram, changes: Changes, index: int) -> Diagram:
    """One variant as a diagram of its own."""
    own = {name: numbers[index : index + 1] for name, numbers in changes.items()}
    tables = {name: with_infinities(diagram, name, table[0]) for name, table in tables_under(diagram, own)[0].items()}
    values = {name: row[0] if row.size > 1 else row.item() for name, row in own.items() if name not in diagram}
    return diagram.with_tables(tables).with_parameters(values) if values else diagram.with_tables(tables)


def with_infinities(diagram: Diagram, name: str, table: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(own := diagram[name].table.ravel()), own, table)
