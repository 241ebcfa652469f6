"""Criteria: the kinds of amount, such as cost and effect, whose weighted sum is the total utility."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from uidjax.errors import ModelError
from uidjax.model.formulas import Formula
from uidjax.model.parameters import blaming, check_text, fields_of, finite

COST, EFFECT = "cost", "effect"


@dataclass(frozen=True)
class Criterion:
    """
    Args:
        weight: A number or a formula. A cost has -1 by default, an effect none, and anything else 1.
        side: Whether it counts as a cost or an effect. The criteria of those two names do.
        scale: Its factor within that side, of which 0 leaves it out.
    """

    weight: float | str | None = None
    unit: str | None = None
    side: Literal["cost", "effect"] | None = None
    scale: float = 1.0

    def at_wtp(self, wtp: float) -> "Criterion":
        return dataclasses.replace(self, weight=self.scale * (-1 if self.side == COST else wtp)) if self.side else self


def check_criteria(given: Any, lengths: Mapping[str, int | None]) -> dict[str, Criterion]:
    """Each is a `Criterion`, a dictionary of its fields, or just its weight. `lengths` has the parameters."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise ModelError(f'Criteria are given by name, such as {{"cost": {{"unit": "EUR"}}}}, and not as {given!r}.')
    criteria = {}
    for name, fields in given.items():
        with blaming(f"Criterion {name!r}"):
            own = fields_of(Criterion, fields, "weight")
            check_text(own.unit, "Its unit")
            if (side := own.side or (name if name in (COST, EFFECT) else None)) not in (COST, EFFECT, None):
                raise ModelError(f"Its side must be {COST!r} or {EFFECT!r}, not {side!r}.")
            scale, weight = finite(own.scale, "Its scale"), own.weight
            if isinstance(weight, str):
                Formula.read(weight).check_names(lengths)
            elif weight is not None:
                weight = finite(weight, "Its weight")
            elif side != EFFECT:
                weight = -scale if side else 1.0
            criteria[name] = Criterion(weight, own.unit, side, scale)
    return criteria


def unit_of(criteria: Mapping[str, Criterion], side: str) -> str | None:
    return next((own.unit for own in criteria.values() if own.side == side and own.scale == 1 and own.unit), None)


def total_unit(criteria: Mapping[str, Criterion]) -> str | None:
    """That of a criterion which counts as it stands, and first that of the costs."""
    plain = [own for own in criteria.values() if own.unit and own.weight in (1, -1)]
    return min(plain, key=lambda own: own.side != COST).unit if plain else None
