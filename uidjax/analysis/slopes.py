"""Which numbers matter: all of them ranked from one gradient, and a tornado of the first few."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from uidjax.analysis.common import Seconds, check_share
from uidjax.analysis.parameters import Parameter, derivatives, margins, parameter_named, parameters_of
from uidjax.analysis.playing import Play
from uidjax.analysis.results import Bar, Sensitivity, Slope, Tornado
from uidjax.analysis.variants import Variants
from uidjax.expected import ROUNDING
from uidjax.graph import reachable
from uidjax.jobs import Gradient
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram
from uidjax.model.network import Tables
from uidjax.options import HOUR, Engine, Memory, Options, check_count
from uidjax.solving import solve_model
from uidjax.strategy import Strategy
from uidjax.strategy.evaluation import policy_inputs

SPREAD = 0.2
CANDIDATES_PER_BAR = 4
"""A slope misses what a switch of strategy would gain, so more parameters are solved for than are shown."""


def sensitivity(
    diagram: Diagram,
    *,
    spread: float = SPREAD,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Sensitivity:
    """The derivative of the MEU for every probability, utility and cost, ranked by its effect over a margin.

    At a tie, the derivatives are those of the strategy that `solve` returns.

    >>> from uidjax.examples import oil_wildcatter
    >>> first = sensitivity(oil_wildcatter()).slopes[0]
    >>> first.parameter, round(first.derivative, 6)
    ('Oil=dry', -121.0)
    """
    check_share("The spread", spread)
    meu, ranked = _rank(diagram, Options(memory=memory, max_seconds=max_seconds, engine=engine), evidence, spread)
    return Sensitivity(meu, spread, tuple(slope for _, slope in ranked))


def tornado(
    diagram: Diagram,
    *,
    top: int = 10,
    spread: float = SPREAD,
    ranges: Mapping[str, Sequence[float]] | None = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Tornado:
    """The MEU with one parameter at a time at each end of its range, solved afresh.

    `ranges` gives the low and high end by label. Without it, the `top` widest bars for margins of `spread` are found.
    """
    check_share("The spread", spread)
    check_count("top", top)
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    best = solve_model(lower(diagram, limits, evidence), limits).strategy
    if ranges:
        ends = [(parameter_named(diagram, label), low, high) for label, (low, high) in ranges.items()]
        for parameter, low, high in ends:
            parameter.check_range(low, high)
    else:
        ends = _likely_ends(_rank(diagram, limits, evidence, spread, best)[1], spread, CANDIDATES_PER_BAR * top)
    # The last variant is the diagram as it is.
    count = 2 * len(ends) + 1
    changes = {each.node.name: np.tile(each.node.table.ravel(), (count, 1)) for each, _, _ in ends}
    for index, (parameter, low, high) in enumerate(ends):
        changes[parameter.node.name][2 * index : 2 * index + 2] = parameter.tables_at(np.array([low, high], float))
    variants = Variants(diagram, changes, count, limits)
    optimal, log_evidence = variants.values(evidence), variants.log_evidence(evidence)
    meus, switches = optimal.value, variants.values(evidence, best).is_below(optimal)
    bars = []
    for index, (parameter, low, high) in enumerate(ends):
        own = slice(2 * index, 2 * index + 2)
        parameter.check_possible(low, high, log_evidence[own])
        parameter.check_allowed(low, high, meus[own])
        at_low, at_high = meus[own].tolist()
        bars.append(Bar(parameter.label, parameter.value, low, high, at_low, at_high, bool(switches[own].any())))
    meu = float(meus[-1])
    bars.sort(key=lambda bar: -np.ptp([bar.meu_at_low, meu, bar.meu_at_high]))
    return Tornado(meu, tuple(bars if ranges else bars[:top]))


def _likely_ends(
    ranked: Sequence[tuple[Parameter, Slope]], spread: float, most: int
) -> list[tuple[Parameter, float, float]]:
    ends, pairs = list[tuple[Parameter, float, float]](), set()
    for parameter, _ in ranked:
        node, value = parameter.node, parameter.value
        margin = float(margins(node, value, spread))
        if node.is_random:
            row = parameter.entry // len(node.states)
            # In a row with two possible states, either entry says all.
            if (node.name, row) in pairs:
                continue
            if margin and np.count_nonzero(node.table.reshape(-1, len(node.states))[row]) == 2:
                pairs.add((node.name, row))
        if margin:
            ends.append((parameter, value - margin, value + margin))
        if len(ends) == most:
            break
    return ends


def _rank(
    diagram: Diagram, limits: Options, evidence: Evidence, spread: float, best: Strategy | None = None
) -> tuple[float, list[tuple[Parameter, Slope]]]:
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
    ranked = []
    for node in nodes:
        slopes, noise = derivatives(node, own[node.name]), ROUNDING * node.is_random * abs(own[node.name])
        is_defined = np.isclose(slopes, derivatives(node, others[node.name]), rtol=1e-9, atol=noise)
        is_defined &= np.isfinite(entries := node.table.ravel())
        if node.is_random and node.name in with_fixed_zeros:
            is_defined &= (entries > 0) & (entries < 1)
        if node.name in diagram.with_zero_rows:
            is_defined &= node.table.reshape(-1, len(node.states)).any(axis=1).repeat(len(node.states))
        slopes = np.where(abs(slopes) <= noise, 0.0, slopes)
        effects = slopes * margins(node, entries, spread) + 0.0
        rows = zip(parameters_of(diagram, node), slopes.tolist(), effects.tolist())
        for parameter, slope, effect in compress(rows, is_defined):
            ranked.append((parameter, Slope(parameter.label, node.name, parameter.value, slope, effect)))
    # Rounded, so that the two sides of a coin keep the order of their table.
    return meu, sorted(ranked, key=lambda pair: -float(f"{abs(pair[1].effect):.9e}"))


def _fill_at_random(diagram: Diagram) -> Tables:
    rng, tables = np.random.default_rng(0), Tables()
    for name in sorted(diagram.with_zero_rows):
        rows = diagram[name].table.reshape(-1, len(diagram[name].states))
        tables[name] = np.where(rows.any(axis=1, keepdims=True), rows, rng.dirichlet(np.ones(rows.shape[1]), len(rows)))
    return tables
