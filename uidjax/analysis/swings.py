"""The tornado: how far the result swings as one parameter at a time goes to the ends of its range."""

from collections.abc import Mapping, Sequence

import numpy as np

from uidjax.analysis.common import Seconds, best_strategy, check_share
from uidjax.analysis.parameters import Varied, margins, named_in, own_range, parameter_named
from uidjax.analysis.playing import PolicyRules
from uidjax.analysis.results import Bar, Tornado
from uidjax.analysis.slopes import SPREAD, Ranked, rank_entries, side_by_side
from uidjax.analysis.variants import Variants
from uidjax.errors import InfeasibleError
from uidjax.expected import ROUNDING
from uidjax.lowering import Evidence
from uidjax.model import Diagram
from uidjax.options import HOUR, Engine, Memory, Options, check_count

CANDIDATES_PER_BAR = 4
"""A slope misses what a switch of strategy would gain, so more entries are solved for than are shown."""


def tornado(
    diagram: Diagram,
    *,
    top: int = 10,
    spread: float = SPREAD,
    ranges: Mapping[str, Sequence[float]] | None = None,
    comparator: PolicyRules = None,
    entries: bool = False,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Tornado:
    """The MEU with one parameter at a time at each end of its range, solved afresh.

    Args:
        ranges: The low and high end by label. Without it, the `top` widest bars are found. A named parameter has its
            own range, or else the middle 95% of its distribution. Anything else has a margin of `spread`.
        comparator: A policy, such as {"Test": "no"}. The bars then show the recommended strategy's advantage over it.
        entries: Whether to move single entries of tables, although the diagram names parameters.
    """
    check_share("The spread", spread)
    check_count("top", top)
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    best, is_named = best_strategy(diagram, limits, evidence), diagram.parameter_values and not entries
    if ranges:
        ends = [(parameter_named(diagram, label), low, high) for label, (low, high) in ranges.items()]
        for each, low, high in ends:
            each.check_range(low, high)
    elif is_named:
        # In a row of two, either entry says all.
        named = [each for each in named_in(diagram) if (each.row_length, each.entry) != (2, 1)]
        ends = [(each, *own_range(diagram, each, spread)) for each in named]
    else:
        ranked = rank_entries(diagram, limits, evidence, spread, best)[1]
        ends = _likely_ends(diagram, ranked, spread, CANDIDATES_PER_BAR * top)
    variants = Variants(diagram, side_by_side(ends), 2 * len(ends) + 1, limits)
    optimal, kept, logs = variants.values(evidence), variants.values(evidence, best), variants.log_evidence(evidence)
    other = variants.values(evidence, policy=comparator).value if comparator else None
    switches, bars = kept.is_below(optimal), []
    for index, (each, low, high) in enumerate(ends):
        own, at = slice(2 * index, 2 * index + 2), np.array([low, high])
        each.check_possible(at, logs[own])
        each.check_allowed(at, optimal.value[own])
        for end in at[np.isneginf(np.minimum(kept.value, other)[own])] if other is not None else ():
            raise InfeasibleError(
                f"The recommended strategy or the comparator breaks a constraint where {each.label!r} is {end:g}. "
                "Narrow the range."
            )
        (at_low, at_high), leads = (
            optimal.value[own].tolist(),
            [] if other is None else (kept.value - other)[own].tolist(),
        )
        bars.append(Bar(each.label, each.value, low, high, at_low, at_high, bool(switches[own].any()), *leads))
    meu = float(optimal.value[-1])
    advantage = None if other is None else float(kept.value[-1] - other[-1])
    widths = {bar: np.ptp([*bar.ends, meu if advantage is None else advantage]) for bar in bars}
    bars.sort(key=lambda bar: -widths[bar])
    if is_named and not ranges:
        bars = [bar for bar in bars if bar.switches or widths[bar] > ROUNDING * abs(meu)]
    return Tornado(meu, tuple(bars if ranges else bars[:top]), advantage)


def _likely_ends(diagram: Diagram, ranked: Ranked, spread: float, most: int) -> list[tuple[Varied, float, float]]:
    ends, pairs = list[tuple[Varied, float, float]](), set()
    for each, _ in ranked:
        margin = float(margins(diagram[each.key], each.value, spread))
        if each.row_length:
            row = each.entry // each.row_length
            # In a row with two possible states, either entry says all.
            if (each.key, row) in pairs:
                continue
            if margin and np.count_nonzero(each.numbers.reshape(-1, each.row_length)[row]) == 2:
                pairs.add((each.key, row))
        if margin:
            ends.append((each, each.value - margin, each.value + margin))
        if len(ends) == most:
            break
    return ends
