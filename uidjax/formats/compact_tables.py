"""Expands tables that a file gives in a short form. Arrays are aligned over axes that the draft has reserved."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from uidjax.errors import ModelError
from uidjax.formats.draft import DiagramDraft
from uidjax.model.rows import renormalise
from uidjax.model.tables import describe_row


def indicator(draft: DiagramDraft, variable: str, states: Sequence[str], axes: Sequence[str]) -> np.ndarray:
    """True where a variable is in one of the states."""
    chosen = np.zeros(draft.sizes[variable], dtype=bool)
    chosen[[draft[variable].index(state) for state in states]] = True
    return draft.align(axes[-1], chosen, [variable], axes)


def deterministic(draft: DiagramDraft, axes: Sequence[str], results: Sequence[str]) -> np.ndarray:
    """The table of a node that has one certain state for each combination of its parents, the last one fastest."""
    node = draft[axes[-1]]
    position = {state: node.index(state) for state in dict.fromkeys(results)}
    chosen = draft.align(node.name, np.array([position[state] for state in results]), axes[:-1], axes)
    return (chosen == draft.align(node.name, np.arange(len(node.states)), axes[-1:], axes)).astype(np.float64)


@np.errstate(over="ignore", invalid="ignore")
def noisy_max(
    draft: DiagramDraft, axes: Sequence[str], causes: Mapping[str, np.ndarray], leak: np.ndarray
) -> np.ndarray:
    """Each parent draws a state from its row in `causes`, so does the leak, and the earliest state wins."""
    name = axes[-1]
    # Only the written rows show how they were rounded. Their products have many digits.
    causes = {p: renormalise(draws, name, partial(describe_row, parents=[draft[p]])) for p, draws in causes.items()}
    (leak,) = renormalise(leak[None], name, lambda _: "its leak")
    # The winner is state k or a later one exactly when every draw is.
    no_earlier = math.prod(
        (draft.align(name, _tail_sums(draws), [parent, name], axes) for parent, draws in causes.items()),
        start=draft.align(name, _tail_sums(leak), [name], axes),
    )
    return no_earlier if len(leak) == 1 else 0 - np.diff(no_earlier, append=0)


def tree(
    draft: DiagramDraft, axes: Sequence[str], top: str, branches: Sequence[tuple[Sequence[str], np.ndarray]]
) -> np.ndarray:
    """The table that equals each branch's table where `top` is in one of that branch's states."""
    name = axes[-1]
    if not branches or sorted(state for states, _ in branches for state in states) != sorted(draft[top].states):
        raise ModelError(f"The tree of {name!r} must have each state of {top!r} in exactly one branch.")
    masks = [indicator(draft, top, states, axes) for states, _ in branches]
    shape = np.broadcast_shapes(masks[0].shape, *{table.shape for _, table in branches})
    draft.allowance.take_table(name, shape)
    merged = np.empty(shape, np.result_type(*[table for _, table in branches]))
    for mask, (_, table) in zip(masks, branches):
        np.copyto(merged, table, where=mask)
    return merged


def _tail_sums(rows: np.ndarray) -> np.ndarray:
    return rows[..., ::-1].cumsum(axis=-1)[..., ::-1]
