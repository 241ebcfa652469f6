"""Checks a node's numbers where they enter, and gives them their shape."""

import math
from collections.abc import Sequence

import numpy as np

from uidjax.errors import ModelError
from uidjax.model.node import Node

ROW_TOLERANCE = 0.02
# NumPy broadcasts over at most 32 axes. Only one-state parents can give a table more, and then it stays flat.
MOST_AXES = 32


def checked_table(node: Node, parents: Sequence[Node]) -> np.ndarray:
    """The node's table as a read-only array of the right shape, with rows of probabilities that sum to 1 or 0."""
    axes = [node] if node.kind == "decision" else [*parents, node] if node.is_random else list(parents)
    shape = tuple(len(axis.states) for axis in axes)
    if node.table is not None:
        table = _numbers(node)
    elif node.kind == "decision":
        table = np.zeros(shape)
    else:
        raise ModelError(f"Node {node.name!r} has no table. Give it one of shape {shape}.")
    _check_shape(node, table, axes, shape)
    if node.is_random:
        table = _normalised(table.reshape(-1, shape[-1]), node, parents)
    table = table.reshape(shape if len(shape) <= MOST_AXES else -1)
    table.flags.writeable = False
    return table


def has_zero_row(node: Node) -> bool:
    # Every other row sums to 1.
    return node.is_random and node.table.sum() < node.table.size // len(node.states) - 0.5


def describe_row(row: int, parents: Sequence[Node]) -> str:
    """Words for one row of a probability table, such as "the row for Rain = yes"."""
    findings = []
    for parent in reversed(parents):
        row, state = divmod(row, len(parent.states))
        findings.append(f"{parent.name} = {parent.states[state]}")
    return "the row for " + ", ".join(reversed(findings)) if findings else "its only row"


def _numbers(node: Node) -> np.ndarray:
    what = "cost" if node.kind == "decision" else "table"
    try:
        given = np.asarray(node.table)
        # Python integers past 64 bits arrive as objects.
        is_numeric = given.dtype.kind in "iufb" or all(type(entry) in (int, float) for entry in given.flat)
        table = np.array(given, dtype=np.float64, order="C") if is_numeric else None
    except OverflowError:
        table = None
    except ValueError:
        raise ModelError(f"Node {node.name!r} has a {what} whose rows differ in length or depth.") from None
    if table is None or not np.isfinite(table).all():
        raise ModelError(
            f"Node {node.name!r} has an entry in its {what} that is not a finite number. "
            "Write each as a plain number, such as 0.25, without quotes."
        )
    return table


def _check_shape(node: Node, table: np.ndarray, axes: Sequence[Node], shape: tuple[int, ...]) -> None:
    entries = math.prod(shape)
    if table.shape != shape and (table.ndim > 1 or table.size != entries):
        what = "cost" if node.kind == "decision" else "table"
        order = f", with axes in the order {', '.join(axis.name for axis in axes)}," if axes else ","
        raise ModelError(
            f"Node {node.name!r} has a {what} of shape {table.shape}. "
            f"It needs shape {shape}{order} or a flat list of {entries} numbers."
        )


def _normalised(rows: np.ndarray, node: Node, parents: Sequence[Node]) -> np.ndarray:
    if rows.min() < 0:
        where = describe_row(int(rows.argmin()) // rows.shape[1], parents)
        raise ModelError(f"Node {node.name!r} has the negative probability {rows.min():g} in {where}.")
    sums = np.einsum("rs->r", rows)
    # Rows that are right to rounding keep their bits, so that saving and loading changes nothing.
    off = (abs(sums - 1) > 1e-14) & (sums > 0)
    if not off.any():
        return rows
    slack = ROW_TOLERANCE + 1e-12
    wrong = off & (abs(sums - 1) > slack) & (abs(sums / 100 - 1) > slack)
    if wrong.any():
        row = int(wrong.argmax())
        raise ModelError(
            f"Node {node.name!r} has probabilities that sum to {sums[row]:g} in {describe_row(row, parents)}. "
            "Each row must sum to 1, or to 100 in per cent. The node's own states are the last axis."
        )
    return rows / np.where(off, sums, 1)[:, None]
