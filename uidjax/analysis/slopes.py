"""Which numbers matter: all of them ranked from one gradient, and a tornado of the first few."""

from collections.abc import Mapping, Sequence

import numpy as np

from uidjax.analysis.common import ROUNDING, Evidence, Memory, Seconds, check_count, check_share, is_below
from uidjax.analysis.parameters import Parameter, derivatives, margins, parameter_named, parameters_of
from uidjax.analysis.playing import Play, value_and_gradient
from uidjax.analysis.results import Bar, Sensitivity, Slope, Tornado
from uidjax.analysis.variants import Variants
from uidjax.compiling.following import Route
from uidjax.engine.runner import HOUR, Runner
from uidjax.model import Diagram
from uidjax.model.network import network_of, tables_of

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
) -> Sensitivity:
    """The derivative of the MEU for every probability, utility and cost, ranked by its effect over a margin.

    At a tie, the derivatives are those of the strategy that `solve` returns.

    >>> from uidjax.examples import oil_wildcatter
    >>> first = sensitivity(oil_wildcatter()).slopes[0]
    >>> first.parameter, round(first.derivative, 6)
    ('Oil=dry', -121.0)
    """
    check_share("The spread", spread)
    meu, ranked = _ranked(Play(Runner(memory=memory, max_seconds=max_seconds), diagram, evidence, None, None), spread)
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
) -> Tornado:
    """The MEU with one parameter at a time at each end of its range, solved afresh.

    `ranges` gives the low and high end by label. Without it, the `top` widest bars for margins of `spread` are found.
    """
    check_share("The spread", spread)
    check_count("top", top)
    play = Play(Runner(memory=memory, max_seconds=max_seconds), diagram, evidence, None, None)
    diagram = play.conditioned.original
    if ranges:
        ends = [(parameter_named(diagram, label), low, high) for label, (low, high) in ranges.items()]
        for parameter, low, high in ends:
            parameter.check_range(low, high)
    else:
        ends = _likely_ends(_ranked(play, spread)[1], spread, CANDIDATES_PER_BAR * top)
    # The last variant is the diagram as it is.
    count = 2 * len(ends) + 1
    changes = {each.node.name: np.tile(each.node.table.ravel(), (count, 1)) for each, _, _ in ends}
    for index, (parameter, low, high) in enumerate(ends):
        changes[parameter.node.name][2 * index : 2 * index + 2] = parameter.tables_at(np.array([low, high], float))
    variants = Variants(play.runner, diagram, changes, count)
    meus, log_probability = variants.values(evidence), variants.log_probability(evidence)
    switches = is_below(variants.values(evidence, play.strategy), meus)
    bars = []
    for index, (parameter, low, high) in enumerate(ends):
        own = slice(2 * index, 2 * index + 2)
        parameter.check_possible(low, high, log_probability[own])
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


def _ranked(play: Play, spread: float) -> tuple[float, list[tuple[Parameter, Slope]]]:
    diagram, (meu, gradient) = play.conditioned.original, _gradient(play)
    ranked = []
    for node in diagram:
        slopes = derivatives(node, gradient[node.name])
        slopes[abs(slopes) <= ROUNDING * node.is_random * abs(gradient[node.name])] = 0.0
        effects = slopes * margins(node, node.table.ravel(), spread) + 0.0
        for parameter, slope, effect in zip(parameters_of(diagram, node), slopes.tolist(), effects.tolist()):
            ranked.append((parameter, Slope(parameter.label, node.name, parameter.value, slope, effect)))
    # Rounded, so that the two sides of a coin keep the order of their table.
    return meu, sorted(ranked, key=lambda pair: -float(f"{abs(pair[1].effect):.9e}"))


def _gradient(play: Play) -> tuple[float, dict[str, np.ndarray]]:
    """The value of the best strategy, and its gradient for the flat tables of the diagram before any evidence."""
    conditioned, diagram = play.conditioned, play.diagram
    flat = {node.name: node.table.ravel() for node in conditioned.original}
    floor = conditioned.floor(flat)
    tables = tables_of(diagram, conditioned.tables(flat, np, floor)[0])
    route = Route(diagram, network_of(diagram), play.strategy)
    meu, gradient = value_and_gradient(play.runner, route, tables, [node.name for node in diagram])
    gradient.update({node.name: -gradient[node.name] for node in diagram.decisions})
    return meu, conditioned.pull_back(flat, floor, gradient)
