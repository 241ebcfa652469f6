"""Tables that are written by label, as nested dictionaries or as a function of the parents' states."""

import inspect
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from uidjax.errors import ModelError, listing, suggest
from uidjax.model.formulas import quoted
from uidjax.model.node import Node

OTHERWISE = "*"
"""A key for all the states that have none of their own."""


def by_position(table: Any, axes: Sequence[Node], node: Node, rows: Mapping[str, int | None]) -> Any:
    """Nested lists in place of dictionaries, a function, and the names of parameters that are whole `rows`."""
    if callable(table):
        return _from_function(table, axes, node, rows)

    def unfolded(part: Any, case: tuple[str, ...]) -> Any:
        left = axes[len(case) :]
        if isinstance(part, str) and len(left) == 1 and (length := rows.get(part)):
            return [f"{quoted(part)}[{position}]" for position in range(length)]
        if isinstance(part, Mapping) and left:
            entries = _by_state(part, case, axes, node)
            return [unfolded(entries[state], (*case, state)) for state in left[0].states]
        if isinstance(part, list | tuple) and len(left) > 1 and part and not isinstance(part[0], int | float):
            if len(part) == len(left[0].states):
                return [unfolded(own, (*case, state)) for own, state in zip(part, left[0].states)]
            return [unfolded(row, ("",) * (len(axes) - 1)) for row in part]
        return part

    return unfolded(table, ())


def _from_function(function: Any, axes: Sequence[Node], node: Node, rows: Mapping[str, int | None]) -> list[Any]:
    given = axes[: len(axes) - node.is_random]
    try:
        inspect.signature(function).bind(*given)
    except TypeError:
        names = listing(axis.name for axis in given) or "nothing"
        raise ModelError(
            f"Node {node.name!r} has a function as its table, which must take a state of {names}."
        ) from None
    cases = {case: function(*case) for case in product(*[axis.states for axis in given])}
    for case in (case for case, entry in cases.items() if entry is None):
        raise ModelError(f"Node {node.name!r} has a function that returns nothing for {_words(case, axes)}.")
    return by_position(cases if given else cases[()], axes, node, rows)


def _by_state(part: Mapping[Any, Any], case: tuple[str, ...], axes: Sequence[Node], node: Node) -> dict[str, Any]:
    """What a dictionary has for each state of the next axis. A key may be a tuple, for several axes at once."""
    axis, entries = axes[len(case)], dict[str, Any]()
    where = f" under {_words(case, axes)}" if case and all(case) else ""
    for key, entry in part.items():
        first, *others = key if isinstance(key, tuple) and key else [key]
        if (state := str(first)) not in (*axis.states, OTHERWISE):
            hint = suggest(state, axis.states, f"Its states are {listing(axis.states)}.")
            raise ModelError(
                f"Node {node.name!r} has a surplus row{where}: {state!r} is no state of {axis.name!r}. {hint}"
            )
        if others and isinstance(inner := entries.setdefault(state, _Rows()), _Rows):
            inner[tuple(others)] = entry
        elif entries.setdefault(state, entry) is not entry or others:
            raise ModelError(f"Node {node.name!r} has two rows for {_words((*case, state), axes)}. Remove one.")
    for state in (state for state in axis.states if state not in entries and OTHERWISE not in entries):
        raise ModelError(f"Node {node.name!r} has nothing for {_words((*case, state), axes)}. Add that to its table.")
    return {state: entries[state if state in entries else OTHERWISE] for state in axis.states}


class _Rows(dict[Any, Any]):
    """The entries whose keys begin with one state."""


def _words(case: Sequence[str], axes: Sequence[Node]) -> str:
    return ", ".join(f"{axis.name} = {state}" for axis, state in zip(axes, case) if state)
