"""From formulas and criteria to plain tables of utility, for one set of numbers or for many."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.model.criteria import COST, EFFECT
from uidjax.model.diagram import Diagram
from uidjax.model.formulas import Formula
from uidjax.model.node import Node
from uidjax.model.parameters import values_of

Weights = Mapping[str | None, Any]
"""By criterion. None stands for the amounts that have none."""


def plain_numbers(diagram: Diagram) -> Diagram:
    """The diagram without parameters or criteria, whose rewards simply add up."""
    if not diagram.parameters and not diagram.criteria:
        return diagram
    weights = stored_weights(diagram)
    nodes = [
        dataclasses.replace(node, table=weighted(diagram, node, node.table, weights), criterion=None, formulas=None)
        for node in diagram
    ]
    return Diagram(nodes, risk_tolerance=diagram.risk_tolerance)


def objective_of(diagram: Diagram) -> str:
    """What the MEU is called."""
    return "Maximum certain equivalent" if diagram.risk_tolerance else "Maximum expected utility"


def stored_weights(diagram: Diagram, given: Mapping[str, Any] | None = None, xp: Any = np) -> dict[str | None, Any]:
    """The criteria's own weights, under other values of some parameters. Refuses weights that mean nothing."""
    values, moved = values_of(diagram.parameters, given or {}, xp)
    weights: dict[str | None, Any] = {None: 1.0}
    for name, own in diagram.criteria.items():
        weights[name] = own.weight
        if isinstance(own.weight, str):
            with np.errstate(all="ignore"):
                weights[name] = (formula := Formula.read(own.weight)).at(values, xp if formula.names & moved else np)
    if not given:
        _check_weights(diagram, weights)
    return {name: 0.0 if weight is None else weight for name, weight in weights.items()}


def side_weights(diagram: Diagram, cost: Any, effect: Any, others: Weights) -> Weights:
    """Weights for `cost` times the cost plus `effect` times the effect. What is on neither side offsets the cost."""
    factors = {COST: cost, EFFECT: effect}
    sides = {name: factors[own.side] * own.scale for name, own in diagram.criteria.items() if own.side}
    return {name: -cost * weight for name, weight in others.items()} | sides  # type: ignore[operator]


def weight_of(diagram: Diagram, node: Node, weights: Weights) -> Any:
    """The factor of a reward's own table. A decision's is subtracted later, so its sign is turned."""
    criterion = diagram.criterion_of(node)
    return -weights[criterion] if node.kind == "decision" and criterion else weights[criterion]


def weighted(diagram: Diagram, node: Node, table: np.ndarray, weights: Weights) -> np.ndarray:
    """An infinite entry forbids, whatever its weight. With a weight for each variant, the table must be flat."""
    if not node.is_reward or np.array_equal(weight := weight_of(diagram, node, weights), 1):
        return table
    weight = weight[:, None] if np.ndim(weight) else weight
    with np.errstate(all="ignore"):
        return np.where(np.isinf(table), table, table * weight + 0.0)


def _check_weights(diagram: Diagram, weights: Weights) -> None:
    used = {diagram.criterion_of(node) for node in diagram if node.is_reward and (node.formulas or node.table.any())}
    sides = {
        side: [name for name, own in diagram.criteria.items() if own.side == side and name in used]
        for side in (COST, EFFECT)
    }
    advice = (
        "Give a willingness to pay with --wtp (with_wtp in Python), "
        "or compare the strategies with `uidjax cost-effectiveness`."
    )
    if missing := [name for name in sides[EFFECT] if weights[name] is None]:
        raise ModelError(f"The effect {listing(missing)} has no weight, so there is no MEU. {advice}")
    costs, effects = ([name for name in names if weights[name] > 0] for names in sides.values())
    if costs and effects:
        raise ModelError(
            f"The stored weights add the cost {listing(costs)} to the effect {listing(effects)}, "
            f"so there is no MEU. {advice}"
        )
    for name in (name for name, weight in weights.items() if weight is not None and not np.isfinite(weight)):
        raise ModelError(f"The weight of the criterion {name!r} is not a finite number.")
