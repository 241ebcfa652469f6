"""One parameter from end to end, with the exact points at which the best strategy changes.

A strategy's value times the probability of the evidence is a straight line in the parameter, and the best of them
is their upper envelope. Solving where two known lines cross either confirms a corner or finds a new line.
"""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from uidjax.analysis.common import Seconds
from uidjax.analysis.parameters import Parameter, parameter_named
from uidjax.analysis.results import Segment, Sweep
from uidjax.analysis.variants import Variants
from uidjax.errors import TooLargeError
from uidjax.expected import Expected, ordinary_size
from uidjax.lowering import Evidence, lower
from uidjax.lowering.infinities import finite_part
from uidjax.model import Diagram
from uidjax.options import HOUR, Engine, Memory, Options, check_count
from uidjax.solving import solve_model
from uidjax.strategy import Strategy

MOST_SWITCHES = 200
EDGE = 1e-9
"""A probability's default range stops this short of an end at which the evidence is impossible."""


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

    The parameter is a label as `sensitivity` gives it. The switch points are exact, whatever the number of `points`.

    >>> from uidjax.examples import oil_wildcatter
    >>> [round(cost, 6) for cost in sweep(oil_wildcatter(), "Test=yes").switches]
    [12.5]
    """
    check_count("points", points, least=2)
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    lower(diagram, limits, evidence)
    swept = parameter_named(diagram, parameter)
    low, high = _range(diagram, limits, evidence, swept, low, high)
    envelope = _Envelope(diagram, limits, evidence, swept, low, high)
    lines = envelope.lines()
    switches = [envelope.crossing(left, right) for left, right in pairwise(lines)]
    values = sorted({*np.linspace(low, high, points).tolist(), *switches})
    return Sweep(
        swept.label,
        swept.value,
        tuple(values),
        tuple(float(envelope.value(lines[bisect_left(switches, at)], at)) for at in values),
        tuple(switches),
        tuple(Segment(a, b, str(envelope.best_at((a + b) / 2))) for a, b in pairwise([low, *switches, high])),
    )


def _range(
    diagram: Diagram, limits: Options, evidence: Evidence, swept: Parameter, low: float | None, high: float | None
) -> tuple[float, float]:
    if not swept.node.is_random:
        entries = swept.node.table.ravel()
        ordinary = entries[
            abs(entries) <= ordinary_size([finite_part(node.table) for node in diagram if node.is_reward])
        ]
        reach = max(abs(swept.value), float(np.ptp(ordinary)) if len(ordinary) else 0) or 1.0
        default = (swept.value - reach, swept.value + reach)
    elif evidence and (low is None or high is None):
        ends = np.array([0.0 if low is None else swept.value, 1.0 if high is None else swept.value])
        logs = Variants(diagram, {swept.node.name: swept.tables_at(ends)}, 2, limits).log_evidence(evidence)
        default = (0.0 if np.isfinite(logs[0]) else EDGE, 1.0 if np.isfinite(logs[1]) else 1 - EDGE)
    else:
        default = (0.0, 1.0)
    low, high = default[0] if low is None else low, default[1] if high is None else high
    swept.check_range(low, high)
    if swept.node.is_random and lower(diagram, limits).network.constraints:
        # The MEU may jump where a risk vanishes, and then no line leads there.
        low, high = max(low, EDGE * min(1, high)), min(high, 1 - EDGE * min(1, 1 - low))
    return float(low), float(high)


class _Envelope:
    """A line is a strategy's value in two variants. With the parameter at t, they have the weights `start + t slope`.

    For a probability, they are the ends of the range. For an amount, which may range far past the others, one has it at
    zero and the other has nothing but one unit of it, so that a large end takes no digits from a small switch point.
    """

    def __init__(
        self, diagram: Diagram, limits: Options, evidence: Evidence, swept: Parameter, low: float, high: float
    ) -> None:
        self._low, self._high = low, high
        self._diagram, self._limits, self._evidence, self._swept = diagram, limits, evidence, swept
        if swept.node.is_random:
            self._variants = Variants(diagram, {swept.node.name: swept.tables_at(np.array([low, high]))}, 2, limits)
            swept.check_possible(low, high, logs := self._variants.log_evidence(evidence))
            chances = np.maximum(np.exp(logs - logs.max()), 1e-300)
            self._start, self._slope = chances * [high, -low], chances * [-1, 1]
        else:
            changes = {node.name: np.outer([1, 0], finite_part(node.table)) for node in diagram if node.is_reward}
            changes[swept.node.name][:, swept.entry] = 0, 1
            self._variants = Variants(diagram, changes, 2, limits)
            self._start, self._slope = np.eye(2)

    def best_at(self, at: float) -> Strategy:
        diagram = self._diagram.with_tables({self._swept.node.name: self._swept.tables_at(np.array([at]))[0]})
        return solve_model(lower(diagram, self._limits, self._evidence), self._limits).strategy

    def value(self, line: Expected, at: float) -> Expected:
        weights, rewards = self._start + at * self._slope, [*line.rewards]
        if self._swept.node.is_random:
            weights /= weights.sum()
        else:
            rewards.append(np.array([at, -at]))
        return Expected(weights @ line.value, rewards, lambda: abs(weights) @ line.magnitude)

    def crossing(self, left: Expected, right: Expected) -> float:
        lead = left.value - right.value
        return float(np.clip(-(self._start @ lead) / (self._slope @ lead), self._low, self._high)) + 0.0

    def lines(self) -> list[Expected]:
        """The strategies that are best over some stretch, from low to high."""

        def is_below(line: Expected, other: Expected, at: float) -> bool:
            return bool(self.value(line, at).is_below(self.value(other, at)))

        found, waiting = [self._line(self._low)], [self._line(self._high)]
        while waiting:
            left, right = found[-1], waiting[-1]
            if not is_below(left, right, self._high):
                waiting.pop()
            elif not is_below(right, left, self._low):
                found[-1] = waiting.pop()
            else:
                between = self._line(at := self.crossing(left, right))
                if is_below(left, between, at) and is_below(right, between, at):
                    waiting.append(between)
                else:
                    found.append(waiting.pop())
                    # A strategy that is best only where two others cross has no stretch of its own.
                    if len(found) > 2 and not is_below(found[-3], left, at):
                        del found[-2]
            if len(found) + len(waiting) > MOST_SWITCHES + 1:
                raise TooLargeError(f"The strategy switches more than {MOST_SWITCHES} times. Narrow the range.")
        return found

    def _line(self, at: float) -> Expected:
        return self._variants.values(self._evidence, self.best_at(at))
