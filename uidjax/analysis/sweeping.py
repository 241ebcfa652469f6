"""One parameter from end to end, with the points at which the best strategy changes.

Where a strategy's value times the probability of the evidence is linear in the parameter, the points are the corners
of an envelope. Elsewhere they are bracketed on a grid, and each bracket is then narrowed.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uidjax.analysis.changes import tables_under, variant_of, weighted_tables
from uidjax.analysis.choices import opening_of
from uidjax.analysis.common import Seconds, best_strategy
from uidjax.analysis.envelope import Envelope
from uidjax.analysis.parameters import Varied, nodes_moved_by, own_range, parameter_named
from uidjax.analysis.results import OptionCurve, Segment, Sweep
from uidjax.analysis.variants import Variants
from uidjax.errors import ModelError, TooLargeError
from uidjax.expected import ROUNDING, Expected, ordinary_size
from uidjax.lowering import Evidence, lower
from uidjax.lowering.infinities import finite_part
from uidjax.model import Diagram
from uidjax.options import HOUR, Engine, Memory, Options, check_count
from uidjax.strategy import Strategy
from uidjax.strategy.advice import bare_text

MOST_SWITCHES = 200
EDGE = 1e-9
"""A probability's default range stops this short of an end at which the evidence is impossible."""
GRID, ZOOM, ZOOMS = 200, 64, 4
"""Steps in the first grid and in each finer one, and how many finer ones there are."""


def sweep(
    diagram: Diagram,
    parameter: str,
    *,
    low: float | None = None,
    high: float | None = None,
    points: int = 41,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Sweep:
    """The MEU as one parameter goes from `low` to `high`, and the strategy that is best in each stretch.

    The parameter is a name, or an entry's label as `sensitivity` gives it. Where the MEU is linear in it, the switch
    points are exact, whatever the number of `points`. Elsewhere the result states its `resolution`.

    >>> from uidjax.examples import oil_wildcatter
    >>> [round(cost, 6) for cost in sweep(oil_wildcatter(), "Test=yes").switches]
    [12.5]
    """
    check_count("points", points, least=2)
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    lower(diagram, limits, evidence)
    swept = _Swept(diagram, limits, evidence, varied := parameter_named(diagram, parameter))
    low, high = range_of(diagram, limits, evidence, varied, low, high)
    grid, steps = np.linspace(low, high, points).tolist(), max(GRID, points - 1)
    if envelope := swept.envelope(low, high):
        lines = envelope.lines(MOST_SWITCHES)
        switches = [envelope.crossing(left, right) for left, right in pairwise(lines)]
        values = sorted({*grid, *switches})
        meus = [float(envelope.value(lines[bisect_left(switches, at)], at)) for at in values]
    else:
        switches = swept.roots(np.linspace(low, high, steps + 1))
        meus = swept.variants(values := sorted({*grid, *switches})).values(evidence).value.tolist()
    named = diagram.parameters.get(varied.key)
    return Sweep(
        varied.label,
        varied.value,
        tuple(values),
        tuple(meus),
        tuple(switches),
        tuple(Segment(a, b, bare_text(swept.best_at((a + b) / 2))) for a, b in pairwise([low, *switches, high])),
        0.0 if envelope else (high - low) / steps,
        swept.curves(values) if named else (),
        named.unit if named else None,
    )


def range_of(
    diagram: Diagram, limits: Options, evidence: Evidence, swept: Varied, low: float | None, high: float | None
) -> tuple[float, float]:
    """The given ends, with a default for any that is None."""
    if not (moved := nodes_moved_by(diagram, swept)):
        raise ModelError(f"No table or weight reads {swept.label!r}. A willingness to pay replaces the stored weights.")
    if swept.key not in diagram:
        default = own_range(diagram, swept, 1.0) if low is None or high is None else (low, high)
        if default[0] == default[1] and low is None and high is None:
            raise ModelError(f"{swept.label!r} has no range. Give it one, or give the ends with the command.")
    elif not swept.row_length:
        rewards = [finite_part(node.table) for node in diagram if node.is_reward]
        ordinary = swept.numbers[abs(swept.numbers) <= ordinary_size(rewards)]
        reach = max(abs(swept.value), float(np.ptp(ordinary)) if len(ordinary) else 0) or 1.0
        default = (swept.value - reach, swept.value + reach)
    elif evidence and (low is None or high is None):
        ends = np.array([0.0 if low is None else swept.value, 1.0 if high is None else swept.value])
        logs = Variants(diagram, {swept.key: swept.at(ends)}, 2, limits).log_evidence(evidence)
        default = (0.0 if np.isfinite(logs[0]) else EDGE, 1.0 if np.isfinite(logs[1]) else 1 - EDGE)
    else:
        default = (0.0, 1.0)
    low, high = default[0] if low is None else low, default[1] if high is None else high
    swept.check_range(low, high)
    # The MEU may jump where a risk vanishes, and then no line leads there.
    may_jump = any(node.is_random for node in moved) and lower(diagram, limits).network.constraints
    if may_jump and not swept.row_length:
        low, high = low + EDGE * (high - low), high - EDGE * (high - low)
    elif may_jump:
        low, high = max(low, EDGE * min(1, high)), min(high, 1 - EDGE * min(1, 1 - low))
    return float(low), float(high)


@dataclass(frozen=True)
class _Swept:
    diagram: Diagram
    limits: Options
    evidence: Evidence
    varied: Varied

    def variants(self, values: Sequence[float] | np.ndarray) -> Variants:
        return Variants(self.diagram, {self.varied.key: self.varied.at(np.array(values))}, len(values), self.limits)

    def best_at(self, at: float) -> Strategy:
        variant = variant_of(self.diagram, {self.varied.key: self.varied.at(np.array([at]))}, 0)
        return best_strategy(variant, self.limits, self.evidence)

    def envelope(self, low: float, high: float) -> Envelope | None:
        """None unless the strategies' values are lines."""
        diagram, varied = self.diagram, self.varied

        def line(at: float) -> Expected:
            return variants.values(self.evidence, self.best_at(at))

        if diagram.risk_tolerance or (varied.key not in diagram and not self._is_linear(low, high)):
            return None
        if varied.key in diagram and not varied.row_length:
            # An amount may range far past the others. So one variant has it at zero and the other has nothing but one
            # unit of it, and a large end takes no digits from a small switch point.
            changes = {node.name: np.outer([1, 0], finite_part(node.table)) for node in diagram if node.is_reward}
            changes[varied.key][:, varied.entry] = 0, 1
            variants = Variants(diagram, changes, 2, self.limits)
            return Envelope(line, low, high, np.array([1.0, 0]), np.array([0, 1.0]), is_mean=False)
        variants = self.variants([low, high])
        varied.check_possible(np.array([low, high]), logs := variants.log_evidence(self.evidence))
        chances = np.maximum(np.exp(logs - logs.max()), 1e-300)
        return Envelope(line, low, high, chances * [high, -low], chances * [-1, 1])

    def roots(self, grid: np.ndarray) -> list[float]:
        """Each point past which the strategy that was best so far is beaten."""
        variants, switches = self.variants(grid), list[float]()
        self.varied.check_possible(grid, variants.log_evidence(self.evidence))
        self.varied.check_allowed(grid, (optimal := variants.values(self.evidence)).value)
        # A strategy is taken from a little past each switch, where it is in no tie with the one before.
        nudge = (grid[1] - grid[0]) / ZOOM
        while (start := [grid[0], *switches][-1] + nudge) < grid[-1]:
            strategy = self.best_at(start)
            beaten = np.flatnonzero(variants.values(self.evidence, strategy).is_below(optimal) & (grid > start))
            if not len(beaten):
                break
            below, above = max(start, grid[beaten[0] - 1]), grid[beaten[0]]
            for _ in range(ZOOMS):
                finer = self.variants(values := np.linspace(below, above, ZOOM + 1))
                is_beaten = finer.values(self.evidence, strategy).is_below(finer.values(self.evidence))
                below, above = values[(first := np.r_[is_beaten[1:-1], True].argmax()) : first + 2]
            switches += [float(below + above) / 2]
            if len(switches) > MOST_SWITCHES:
                raise TooLargeError(f"The strategy switches more than {MOST_SWITCHES} times. Narrow the range.")
        return [switch for switch in switches if switch < grid[-1] - nudge / ZOOM]

    def curves(self, values: Sequence[float]) -> tuple[OptionCurve, ...]:
        variants, curves = self.variants(values), []
        for name, option in opening_of(lower(self.diagram, self.limits, self.evidence), self.limits).moves:
            own = variants.values({**(self.evidence or {}), name: option}).value.tolist()
            curves.append(OptionCurve(name, option, tuple([None if value == -np.inf else value for value in own])))
        return tuple(curves)

    def _is_linear(self, low: float, high: float) -> bool:
        """Whether the tables move along straight lines, and either only amounts move or only one node's rows do."""
        shares, diagram, moved = np.linspace(0, 1, GRID + 1), self.diagram, []
        changes = {self.varied.key: self.varied.at(low * (1 - shares) + high * shares)}
        for name, table in weighted_tables(diagram, *tables_under(diagram, changes)).items():
            if table.ndim == 2:
                own = finite_part(table)
                line = np.outer(1 - shares, own[0]) + np.outer(shares, own[-1])
                if (abs(own - line) > 10 * ROUNDING * abs(own).max(axis=0)).any():
                    return False
                moved.append(diagram[name])
        if not any(node.is_random for node in moved):
            return True
        return len(moved) == 1 and not lower(diagram, self.limits).network.constraints
