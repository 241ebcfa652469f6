"""Which numbers matter: the named parameters, or all entries of the tables from one gradient."""

import contextlib
from collections.abc import Sequence
from itertools import compress

import numpy as np

from uidjax.analysis.changes import Changes
from uidjax.analysis.common import Seconds, best_strategy, check_share
from uidjax.analysis.parameters import Varied, derivatives, entries_of, margin_of, margins, named_in, valid_towards
from uidjax.analysis.playing import Play
from uidjax.analysis.results import Sensitivity, Slope
from uidjax.analysis.variants import Variants
from uidjax.errors import ModelError
from uidjax.expected import ROUNDING
from uidjax.graph import reachable
from uidjax.jobs import Gradient
from uidjax.lowering import Evidence
from uidjax.model import Diagram
from uidjax.model.network import Tables
from uidjax.model.weighing import stored_weights, weight_of
from uidjax.options import HOUR, Engine, Memory, Options
from uidjax.strategy import Strategy
from uidjax.strategy.evaluation import policy_inputs

SPREAD = 0.2
STEP = 1e-5
"""For central differences, as a share of a parameter's margin."""

Ranked = list[tuple[Varied, Slope]]


def sensitivity(
    diagram: Diagram,
    *,
    spread: float = SPREAD,
    entries: bool = False,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Sensitivity:
    """The derivative of the MEU for every parameter, ranked by its effect over a margin.

    With `entries`, or if the diagram names no parameters, those are its single probabilities, utilities and costs.
    At a tie, the derivatives are those of the strategy that `solve` returns.

    >>> from uidjax.examples import oil_wildcatter
    >>> first = sensitivity(oil_wildcatter()).slopes[0]
    >>> first.parameter, round(first.derivative, 6)
    ('Oil=dry', -121.0)
    """
    check_share("The spread", spread)
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    rank = _rank_named if diagram.parameter_values and not entries else rank_entries
    meu, ranked = rank(diagram, limits, evidence, spread)
    return Sensitivity(meu, spread, tuple(slope for _, slope in ranked))


def side_by_side(ends: Sequence[tuple[Varied, float, float]]) -> Changes:
    """Two variants for each parameter, with it at either end, and last the diagram as it is."""
    changes = {each.key: np.tile(each.numbers, (2 * len(ends) + 1, 1)) for each, _, _ in ends}
    for index, (each, low, high) in enumerate(ends):
        changes[each.key][2 * index : 2 * index + 2] = each.at(np.array([low, high], float))
    return changes


def _rank_named(diagram: Diagram, limits: Options, evidence: Evidence, spread: float) -> tuple[float, Ranked]:
    """Central differences of the best strategy's value, which is smooth, all in one batch."""
    ends = []
    for each in named_in(diagram):
        step = STEP * (margin_of(each.value, 1) or 1)
        low, high = [valid_towards(diagram, each, each.value + own) for own in (-step, step)]
        # A step that makes a row of zeros reachable has no value.
        with contextlib.suppress(ModelError):
            if diagram.with_zero_rows:
                Variants(diagram, side_by_side([(each, low, high)]), 3, limits)
            ends += [(each, low, high)] if low < high else []
    best = best_strategy(diagram, limits, evidence)
    values, ranked = Variants(diagram, side_by_side(ends), 2 * len(ends) + 1, limits).values(evidence, best).value, []
    for (each, low, high), below, above in zip(ends, values[::2].tolist(), values[1::2].tolist()):
        # Leaving a zero may break a constraint, and then there is no derivative.
        if np.isfinite([below, above]).all():
            slope = (above - below) / (high - low) if abs(above - below) > ROUNDING * abs(above) else 0.0
            ranked.append((each, Slope(each.label, None, each.value, slope, slope * margin_of(each.value, spread))))
    return float(values[-1]), _by_effect(ranked)


def rank_entries(
    diagram: Diagram, limits: Options, evidence: Evidence, spread: float, best: Strategy | None = None
) -> tuple[float, Ranked]:
    play = Play(diagram, limits, evidence, strategy=best, any_numbers=True)
    model, nodes = play.model, [node for node in diagram if node.kind != "constraint"]
    # A strategy for optional actions has no plan for an impossible result, and a zero may be what keeps an option open.
    with_fixed_zeros = {model.network.names[result] for group in play.sdag.groups for result in group.results}
    at_risk = [parent for node in model.source if node.kind == "constraint" for parent in node.parents]
    with_fixed_zeros |= reachable(at_risk, lambda name: model.source[name].parents)
    job = play.evaluation(model.network, model.tables)
    tables = model.source_tables | policy_inputs(play.policies)
    gradient = Gradient(model.compose(job.plan), tables, [node.name for node in nodes], limits)
    meu, own = gradient.run()
    # A derivative that changes with what is put into a row of zeros has no meaning.
    others = gradient.run(tables | _fill_at_random(diagram))[1] if diagram.with_zero_rows else own
    ranked, weights = [], stored_weights(diagram)
    for node in nodes:
        slopes, noise = derivatives(node, own[node.name]), ROUNDING * node.is_random * abs(own[node.name])
        is_defined = np.isclose(slopes, derivatives(node, others[node.name]), rtol=1e-9, atol=noise)
        is_defined &= np.isfinite(entries := node.table.ravel())
        if node.is_random and (node.name in with_fixed_zeros or diagram.risk_tolerance):
            is_defined &= (entries > 0) & (entries < 1)
        if node.name in diagram.with_zero_rows:
            is_defined &= node.table.reshape(-1, len(node.states)).any(axis=1).repeat(len(node.states))
        slopes = np.where(abs(slopes) <= noise, 0.0, slopes) * (
            weight_of(diagram, node, weights) if node.is_reward else 1
        )
        effects = slopes * margins(node, entries, spread) + 0.0
        rows = zip(entries_of(diagram, node), slopes.tolist(), effects.tolist())
        for parameter, slope, effect in compress(rows, is_defined):
            ranked.append((parameter, Slope(parameter.label, node.name, parameter.value, slope, effect)))
    return meu, _by_effect(ranked)


def _by_effect(ranked: Ranked) -> Ranked:
    # Rounded, so that the two sides of a coin keep the order of their table.
    return sorted(ranked, key=lambda pair: -float(f"{abs(pair[1].effect):.9e}"))


def _fill_at_random(diagram: Diagram) -> Tables:
    rng, tables = np.random.default_rng(0), Tables()
    for name in sorted(diagram.with_zero_rows):
        rows = diagram[name].table.reshape(-1, len(diagram[name].states))
        tables[name] = np.where(rows.any(axis=1, keepdims=True), rows, rng.dirichlet(np.ones(rows.shape[1]), len(rows)))
    return tables
