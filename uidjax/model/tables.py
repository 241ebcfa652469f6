"""Checks a node's numbers where they enter, and gives them their shape."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uidjax.errors import ModelError
from uidjax.model.labelled import align_labels
from uidjax.model.node import FromParents, Node
from uidjax.model.rows import renormalise
from uidjax.model.traced import holds_tracer, is_tracer

# NumPy broadcasts over at most 32 axes. Only one-state parents can give a table more, and then it stays flat.
MOST_AXES = 32


def check_table(node: Node, parents: Sequence[Node]) -> Any:
    """The node's table as a read-only array of the right shape, with rows of probabilities that sum to 1 or 0."""
    axes = [node] if node.kind == "decision" else [*parents, node] if node.is_random else list(parents)
    shape = tuple(len(axis.states) for axis in axes)
    if node.table is not None:
        given = node.table.make(*parents) if isinstance(node.table, FromParents) else node.table
        table = (_booleans if node.kind == "constraint" else _numbers)(node, align_labels(given, axes, node.name))
    elif node.kind == "decision":
        table = np.zeros(shape)
    else:
        raise ModelError(f"Node {node.name!r} has no table. Give it one of shape {shape}.")
    _check_shape(node, table, axes, shape)
    if is_tracer(table):
        return table.reshape(shape if len(shape) <= MOST_AXES else -1)
    if node.is_random:
        table = renormalise(table.reshape(-1, shape[-1]), node.name, lambda row: describe_row(row, parents))
    table = table.reshape(shape if len(shape) <= MOST_AXES else -1)
    table.flags.writeable = False
    return table


def has_zero_row(node: Node) -> bool:
    # Every other row sums to 1.
    return node.is_random and not is_tracer(node.table) and node.table.sum() < node.table.size // len(node.states) - 0.5


def describe_row(row: int, parents: Sequence[Node]) -> str:
    """Words for one row of a probability table, such as "the row for Rain = yes"."""
    findings = []
    for parent in reversed(parents):
        row, state = divmod(row, len(parent.states))
        findings.append(f"{parent.name} = {parent.states[state]}")
    return "the row for " + ", ".join(reversed(findings)) if findings else "its only row"


def never_of(node: Node) -> float:
    """The entry by which a utility or a cost forbids."""
    return math.inf if node.kind == "decision" else -math.inf


def _booleans(node: Node, entries: ArrayLike) -> np.ndarray:
    try:
        given = np.asarray(entries)
    except (ValueError, TypeError):
        raise ModelError(f"Constraint {node.name!r} needs plain booleans, in rows of equal length.") from None
    if given.dtype.kind not in "iufb" or (given.dtype != bool and not np.isin(given, (0, 1)).all()):
        raise ModelError(f"Constraint {node.name!r} has an entry that is neither true nor false. Use no quotes.")
    return np.array(given, dtype=bool, order="C")


def _numbers(node: Node, entries: ArrayLike) -> Any:
    what = "cost" if node.kind == "decision" else "table"
    try:
        given = np.asarray(entries)
        if given.dtype.kind == "U" and node.is_reward:
            # JSON has no number for infinity.
            given = np.array(entries, object)
            given[given == str(never_of(node))] = never_of(node)
        # Python integers past 64 bits arrive as objects.
        is_numeric = given.dtype.kind in "iufb" or all(type(entry) in (int, float) for entry in given.flat)
        table = np.array(given, dtype=np.float64, order="C") if is_numeric else None
    except OverflowError:
        table = None
    except TypeError:
        if not holds_tracer(entries):
            raise
        import jax.numpy as jnp

        return jnp.asarray(entries)
    except ValueError:
        raise ModelError(f"Node {node.name!r} has a {what} whose rows differ in length or depth.") from None
    if table is None or not (np.isfinite(table).all() or (node.is_reward and _are_amounts(table, never_of(node)))):
        raise ModelError(
            f"Node {node.name!r} has an entry in its {what} that is not a finite number. "
            "Write each as a plain number, such as 0.25, without quotes."
        )
    return table


def _are_amounts(table: np.ndarray, never: float) -> bool:
    return bool((np.isfinite(table) | (table == never)).all())


def _check_shape(node: Node, table: np.ndarray, axes: Sequence[Node], shape: tuple[int, ...]) -> None:
    entries = math.prod(shape)
    if table.shape != shape and (table.ndim > 1 or table.size != entries):
        what = "cost" if node.kind == "decision" else "table"
        order = f", with axes in the order {', '.join(axis.name for axis in axes)}," if axes else ","
        raise ModelError(
            f"Node {node.name!r} has a {what} of shape {table.shape}. "
            f"It needs shape {shape}{order} or a flat list of {entries} numbers."
        )
