"""How often whole strategies are best among sampled numbers, and the expected value of perfect information."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from uidjax.analysis.common import best_strategy, meu_of
from uidjax.analysis.economics import frontier
from uidjax.analysis.learning import with_draws
from uidjax.analysis.regions import contenders
from uidjax.analysis.results import Acceptability, AcceptabilityCurve, Estimate, Uncertainty
from uidjax.analysis.variants import Variants
from uidjax.errors import UidjaxError
from uidjax.expected import Expected
from uidjax.lowering import Evidence
from uidjax.model.criteria import COST, EFFECT, unit_of
from uidjax.model.parameters import finite
from uidjax.model.weighing import side_weights
from uidjax.options import Options
from uidjax.strategy.advice import bare_text
from uidjax.strategy.opening import first_move

MOST_RIVALS, MOST_CURVES, CURVE_POINTS, CLOUD_POINTS = 5, 8, 21, 1_000
RARE = 0.01
"""Rivals turn up by their shares of the draws, so the search ends at the first with less than this."""
BLIND_SECONDS = 1
"""Unknown parameters can make the whole history matter. That may cost this much more than the rest of the analysis."""


def with_strategies(result: Uncertainty, variants: Variants, evidence: Evidence, optimal: Expected) -> Uncertainty:
    first = next(coming := contenders(variants, evidence, optimal, np.arange(variants.count)))
    rivals = takewhile(lambda rival: rival.is_best.mean() >= RARE, islice(coming, MOST_RIVALS))
    found, tolerance = [first, *sorted(rivals, key=lambda each: -each.is_best.sum())], variants.diagram.risk_tolerance
    means = [_mean(each.values, tolerance) for each in found]
    strategies = [
        Acceptability(bare_text(each.strategy), _share(each.is_best), mean if mean > -math.inf else None)
        for each, mean in zip(found, means)
    ]
    result, blind, is_upper = replace(result, strategies=tuple(strategies)), max(means), not first.is_best.all()
    if blind == -math.inf:
        return result
    informed = _mean(optimal.value, tolerance) if is_upper else blind
    with contextlib.suppress(UidjaxError):
        if is_upper:
            limits: Options = variants.options.replace(
                max_seconds=min(BLIND_SECONDS + variants.seconds, variants.options.time_limit)
            )
            blind, is_upper = meu_of(with_draws(variants, evidence)[0], limits, evidence).value, False
    regrets = _influence(optimal.value, tolerance) - _influence(found[np.argmax(means)].values, tolerance)
    error = 0.0 if first.is_best.all() else float(regrets.std() / math.sqrt(variants.count))
    return replace(result, evpi=max(0.0, float(informed - blind)), evpi_error=error, evpi_is_upper=is_upper)


def with_curves(
    result: Uncertainty, variants: Variants, evidence: Evidence, wtps: Sequence[float] | None
) -> Uncertainty:
    """The curves of those efficient strategies that are best over the widest stretches of the `wtps`."""
    diagram, limits = variants.diagram, variants.options
    _, thresholds, own_wtps = frontier(diagram, limits, evidence)
    grid = _round_grid(variants, thresholds) if wtps is None else [finite(wtp, "A willingness to pay") for wtp in wtps]
    if not grid:
        return result
    edges = np.clip([0, *thresholds, math.inf], min(grid), max(grid))
    widest = np.argsort(
        -np.diff(edges) - np.isin(range(len(own_wtps)), np.searchsorted(thresholds, grid)), kind="stable"
    )
    optimal = [variants.values(evidence, weights=side_weights(diagram, -1, wtp, variants.weights)) for wtp in grid]
    curves = []
    for index in sorted(widest[:MOST_CURVES].tolist()):
        strategy = best_strategy(diagram.with_wtp(own_wtps[index]), limits, evidence)
        saving, effect = sides = [
            variants.values(evidence, strategy, weights=side_weights(diagram, *side, variants.weights))
            for side in ((-1, 0), (0, 1))
        ]
        if np.isinf(saving.value).any():
            continue
        shares = [_share(~_net_benefit(sides, wtp, best).is_below(best)) for wtp, best in zip(grid, optimal)]
        values, errors = tuple([own.value for own in shares]), tuple([own.error for own in shares])
        costs, effects = [tuple(own[:CLOUD_POINTS].tolist()) for own in (0.0 - saving.value, effect.value)]
        curves.append(AcceptabilityCurve(index + 1, first_move(strategy), values, errors, costs, effects))
    cost_unit, effect_unit = (unit_of(diagram.criteria, side) for side in (COST, EFFECT))
    return replace(result, wtps=tuple(grid), curves=tuple(curves), cost_unit=cost_unit, effect_unit=effect_unit)


def _net_benefit(sides: Sequence[Expected], wtp: float, best: Expected) -> Expected:
    saving, effect = sides
    return Expected(saving.value + wtp * effect.value, best.rewards, lambda: best.magnitude)


def _round_grid(variants: Variants, thresholds: Sequence[float]) -> list[float]:
    """From 0 to about twice the diagram's own willingness to pay, in round steps."""
    effects = [(name, own.scale) for name, own in variants.diagram.criteria.items() if own.side == EFFECT and own.scale]
    own = float(np.mean(variants.weights[effects[0][0]])) / effects[0][1]
    rough = 2 * max(own, thresholds[0] if thresholds else 0) / (CURVE_POINTS - 1) or 1
    step = min(
        each for each in 10.0 ** math.floor(math.log10(rough)) * np.array([1, 2, 2.5, 3, 5, 10]) if each >= rough
    )
    return (step * np.arange(CURVE_POINTS)).tolist()


def _share(is_best: np.ndarray) -> Estimate:
    share = float(is_best.mean())
    return Estimate(share, math.sqrt(share * (1 - share) / len(is_best)))


def _mean(values: np.ndarray, tolerance: float | None) -> float:
    """Under a risk tolerance, the certain equivalent."""
    if not tolerance or np.isneginf(values).any():
        return float(values.mean())
    return float(-tolerance * (np.logaddexp.reduce(-values / tolerance) - math.log(len(values))))


def _influence(values: np.ndarray, tolerance: float | None) -> np.ndarray:
    """Terms whose plain mean varies as `_mean` does, by the delta method."""
    return -tolerance * np.exp((_mean(values, tolerance) - values) / tolerance) if tolerance else values
