"""The entries of a table that are formulas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from uidjax.errors import ModelError
from uidjax.model.formulas import REST, Formula
from uidjax.model.parameters import blaming

ROW_TOLERANCE = 1e-6
"""A row of formulas must sum to 1 by itself, since no rounding of theirs is written down."""


@dataclass(frozen=True, eq=False)
class TableFormulas:
    """They belong to one array, so that a node which is given another table loses them."""

    table: Any
    positions: Mapping[str, Sequence[int]]
    """For each formula, where it stands in the flat table."""
    row_length: int
    """0 unless the table holds probabilities."""

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*[Formula.read(text).names for text in self.positions]) - {REST}

    def check_names(self, owner: str, lengths: Mapping[str, int | None]) -> None:
        for text in self.positions:
            with blaming(f"Node {owner!r} has the entry {text[:80]!r}"):
                if REST in Formula.read(text).names and not self.row_length:
                    raise ModelError(f"Only a probability can be the {REST}.")
                Formula.read(text).check_names({**lengths, REST: None})

    def written(self) -> np.ndarray:
        """The table with each formula in its place."""
        entries = self.table.astype(object)
        for text, positions in self.positions.items():
            entries.flat[positions] = text
        return entries

    @np.errstate(all="ignore")
    def at(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """The flat table. Values may have a leading axis of variants, and then so has the table."""
        fixed, formulas = np.array(self.table, float).ravel(), list(map(Formula.read, self.positions))
        fixed[np.concatenate([*self.positions.values()])] = 0
        table = _filled(
            fixed, {(*self.positions[f.text],): f.at(values, xp) for f in formulas if REST not in f.names}, xp
        )
        if last := [formula for formula in formulas if REST in formula.names]:
            rests = 1 - table.reshape(*table.shape[:-1], -1, self.row_length).sum(axis=-1)
            rests = np.where(abs(rests) < 1e-14, 0, rests) if xp is np else rests
            places = [(formula, position) for formula in last for position in self.positions[formula.text]]
            own = {(at,): formula.at({**values, REST: rests[..., at // self.row_length]}, xp) for formula, at in places}
            table = table + _filled(np.zeros(len(fixed)), own, xp)
        return table


def _filled(fixed: np.ndarray, entries: Mapping[Any, Any], xp: Any) -> Any:
    """By a gather, which both NumPy and JAX can do."""
    if not entries:
        return fixed
    sources = np.zeros(len(fixed), int) - 1
    for number, positions in enumerate(entries):
        sources[list(positions)] = number
    return xp.where(sources < 0, fixed, xp.stack(xp.broadcast_arrays(*entries.values()), axis=-1)[..., sources])
