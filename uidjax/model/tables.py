"""Checks a node's numbers where they enter, and gives them their shape."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uidjax.errors import ModelError
from uidjax.model.keyed import by_position
from uidjax.model.labelled import align_labels
from uidjax.model.node import FromParents, Node
from uidjax.model.rows import renormalise
from uidjax.model.table_formulas import ROW_TOLERANCE, TableFormulas
from uidjax.model.traced import holds_tracer, is_tracer

# NumPy broadcasts over at most 32 axes. Only one-state parents can give a table more, and then it stays flat.
MOST_AXES = 32


def check_table(node: Node, parents: Sequence[Node]) -> Any:
    """The table of a node without formulas, as `check_node` gives it."""
    return check_node(node, parents, {}, {}).table


def check_node(
    node: Node, parents: Sequence[Node], lengths: Mapping[str, int | None], values: Mapping[str, Any]
) -> Node:
    """The node with a read-only table of the right shape, whose rows of probabilities sum to 1 or 0.

    `lengths` and `values` are those of the parameters.
    """
    axes = [node] if node.kind == "decision" else [*parents, node] if node.is_random else list(parents)
    shape, positions = tuple(len(axis.states) for axis in axes), dict[str, Any]()
    if node.formulas and node.formulas.table is node.table:
        table, positions = node.table, dict(node.formulas.positions)
    elif node.table is not None:
        given = node.table.make(*parents) if isinstance(node.table, FromParents) else node.table
        given = (
            given
            if type(given) is np.ndarray
            else align_labels(by_position(given, axes, node, lengths), axes, node.name)
        )
        table = _booleans(node, given) if node.kind == "constraint" else _numbers(node, given, positions, axes)
    elif node.kind == "decision":
        table = np.zeros(shape)
    else:
        raise ModelError(f"Node {node.name!r} has no table. Give it one of shape {shape}.")
    _check_shape(node, table, axes, shape)
    row_length, formulas = len(node.states) * node.is_random, None
    if positions:
        (formulas := TableFormulas(table, positions, row_length)).check_names(node.name, lengths)
        check_results(node, parents, formulas, table := formulas.at(values))
    if node.is_random and not is_tracer(table):
        table = renormalise(table.reshape(-1, shape[-1]), node.name, lambda row: describe_row(row, parents))
    table = table.reshape(shape if len(shape) <= MOST_AXES else -1)
    if not is_tracer(table):
        table.flags.writeable = False
    return dataclasses.replace(node, table=table, formulas=formulas and dataclasses.replace(formulas, table=table))


def check_results(
    node: Node,
    parents: Sequence[Node],
    formulas: TableFormulas,
    tables: np.ndarray,
    when: Callable[[int], str] = lambda variant: "",
) -> None:
    """Refuses what formulas have made of a flat table, or of one for each variant, unless it suits the node."""
    tables, length = tables.reshape(-1, tables.shape[-1]), formulas.row_length
    for text, positions in formulas.positions.items():
        own = tables[:, positions]
        if (is_wrong := ~((own >= 0) & (own <= 1 + ROW_TOLERANCE) if length else np.isfinite(own))).any():
            variant, at = np.argwhere(is_wrong)[0]
            what = (
                f"a probability, in {describe_row(positions[at] // length, parents)}" if length else "a finite number"
            )
            raise ModelError(
                f"Node {node.name!r} has the entry {text[:80]!r}, which is {own[variant, at]:g}{when(variant)}. "
                f"It must be {what}."
            )
    if length:
        rows = np.unique(np.concatenate([*formulas.positions.values()]) // length)
        sums = tables.reshape(len(tables), -1, length)[:, rows].sum(axis=-1)
        for variant, at in np.argwhere(abs(sums - 1) > ROW_TOLERANCE)[:1]:
            raise ModelError(
                f"Node {node.name!r} has probabilities that sum to {sums[variant, at]:.8g} in "
                f"{describe_row(int(rows[at]), parents)}{when(variant)}. Write one of them as 'rest'."
            )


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


def _numbers(node: Node, entries: Any, formulas: dict[str, list[int]], axes: Sequence[Node]) -> Any:
    """Where an entry is a formula, the table has 0 and its position goes into `formulas`."""
    what = "cost" if node.kind == "decision" else "table"
    try:
        given = np.asarray(entries)
        if given.dtype.kind in "UO":
            given = np.array(entries, object)
            for position, entry in enumerate(given.flat):
                # JSON has no number for infinity.
                if isinstance(entry, str) and entry.strip() not in ("inf", "-inf"):
                    formulas.setdefault(str(entry).strip(), []).append(position)
                    given.flat[position] = 0
                elif isinstance(entry, str | np.number):
                    given.flat[position] = float(entry)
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
        where = _odd_row(entries, axes)
        raise ModelError(f"Node {node.name!r} has a {what} whose rows differ in length or depth.{where}") from None
    if table is None or not (np.isfinite(table).all() or (node.is_reward and _are_amounts(table, never_of(node)))):
        raise ModelError(
            f"Node {node.name!r} has an entry in its {what} that is not a finite number. "
            "Write each as a plain number, such as 0.25, or as a formula in quotes."
        )
    return table


def _are_amounts(table: np.ndarray, never: float) -> bool:
    return bool((np.isfinite(table) | (table == never)).all())


def _odd_row(entries: Any, axes: Sequence[Node], case: tuple[str, ...] = ()) -> str:
    """A sentence on the first list that has too many or too few entries for its axis."""
    if len(case) == len(axes) or not isinstance(entries, list | tuple):
        return ""
    if len(entries) != len((axis := axes[len(case)]).states):
        where = "For " + ", ".join(f"{own.name} = {state}" for own, state in zip(axes, case)) + ", it" if case else "It"
        return f" {where} has {len(entries)} entries, and {axis.name!r} has {len(axis.states)} states."
    return next(filter(None, [_odd_row(own, axes, (*case, state)) for own, state in zip(entries, axis.states)]), "")


def _check_shape(node: Node, table: np.ndarray, axes: Sequence[Node], shape: tuple[int, ...]) -> None:
    entries, width = math.prod(shape), len(node.states) or 1
    if table.shape in (shape, (entries,), (entries // width, width)) or (not table.ndim and entries == 1):
        return
    what, hint = "cost" if node.kind == "decision" else "table", ""
    if table.ndim == 2 and table.shape[1] == width and node.kind != "decision":
        surplus, parents = len(table) - entries // width, axes[: len(axes) - node.is_random]
        last = describe_row(min(len(table), entries // width - 1), parents)
        hint = f" It has {surplus} too many after {last}." if surplus > 0 else f" Its rows end before {last}."
    order = f", with axes in the order {', '.join(axis.name for axis in axes)}," if axes else ","
    raise ModelError(
        f"Node {node.name!r} has a {what} of shape {table.shape}. "
        f"It needs shape {shape}{order} or a flat list of {entries} numbers.{hint}"
    )
