"""One parameter from end to end, with the exact points at which the best strategy changes.

A strategy's value times the probability of the evidence is a straight line in the parameter, and the best of them
is their upper envelope. Solving where two known lines cross either confirms a corner or finds a new line.
"""

from itertools import pairwise

import numpy as np

from uidjax.analysis.common import ROUNDING, Evidence, Memory, Seconds, check_count
from uidjax.analysis.parameters import Parameter, parameter_named
from uidjax.analysis.results import Segment, Sweep
from uidjax.analysis.variants import Variants
from uidjax.engine.runner import HOUR, Runner
from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.solving import Solution, prepared, solve_with

MOST_SWITCHES = 200
EDGE = 1e-9
"""A probability's default range stops this short of an end at which the evidence is impossible."""


_Line = np.ndarray
"""A strategy's value at the two ends of the range."""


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
) -> Sweep:
    """The MEU as one parameter goes from `low` to `high`, and the strategy that is best in each stretch.

    The parameter is a label as `sensitivity` gives it. The switch points are exact, whatever the number of `points`.

    >>> from uidjax.examples import oil_wildcatter
    >>> [round(cost, 6) for cost in sweep(oil_wildcatter(), "Test=yes").switches]
    [12.5]
    """
    check_count("points", points, least=2)
    runner = Runner(memory=memory, max_seconds=max_seconds)
    diagram = prepared(diagram, None, runner)
    swept = parameter_named(diagram, parameter)
    envelope = _Envelope(runner, diagram, evidence, swept, *_range(runner, diagram, evidence, swept, low, high))
    lines = envelope.lines()
    switches = [envelope.crossing(left, right) for left, right in pairwise(lines)]
    values = sorted({*np.linspace(envelope.low, envelope.high, points).tolist(), *switches})
    return Sweep(
        swept.label,
        swept.value,
        tuple(values),
        tuple(max(envelope.value(line, value) for line in lines) for value in values),
        tuple(switches),
        tuple(
            Segment(start, end, str(envelope.solved((start + end) / 2).strategy))
            for start, end in pairwise([envelope.low, *switches, envelope.high])
        ),
    )


def _range(
    runner: Runner, diagram: Diagram, evidence: Evidence, swept: Parameter, low: float | None, high: float | None
) -> tuple[float, float]:
    if swept.node.is_random:
        ends = Variants(runner, diagram, {swept.node.name: swept.tables_at(np.array([0.0, 1.0]))}, 2)
        at_zero, at_one = np.isfinite(ends.log_probability(evidence))
        default = (0.0 if at_zero else EDGE, 1.0 if at_one else 1 - EDGE)
    else:
        reach = max(abs(swept.value), float(np.ptp(swept.node.table))) or 1.0
        default = (swept.value - reach, swept.value + reach)
    low, high = default[0] if low is None else low, default[1] if high is None else high
    swept.check_range(low, high)
    return float(low), float(high)


class _Envelope:
    def __init__(
        self, runner: Runner, diagram: Diagram, evidence: Evidence, swept: Parameter, low: float, high: float
    ) -> None:
        self.low, self.high = low, high
        self._runner, self._diagram, self._evidence, self._swept = runner, diagram, evidence, swept
        self._ends = Variants(runner, diagram, {swept.node.name: swept.tables_at(np.array([low, high]))}, 2)
        logs = self._ends.log_probability(evidence)
        swept.check_possible(low, high, logs)
        self._masses = np.maximum(np.exp(logs - logs.max()), 1e-300)

    def solved(self, at: float) -> Solution:
        table = self._swept.tables_at(np.array([at]))[0]
        return solve_with(self._runner, self._diagram.with_tables({self._swept.node.name: table}), self._evidence)

    def value(self, line: _Line, at: float) -> float:
        weights = self._masses * [self.high - at, at - self.low]
        return float(weights / weights.sum() @ line)

    def crossing(self, left: _Line, right: _Line) -> float:
        lead, lag = self._masses * abs(left - right)
        return float(self.low + (self.high - self.low) * lead / (lead + lag))

    def lines(self) -> list[_Line]:
        """The strategies that are best over some stage, from low to high."""
        found, waiting = [self._line(self.low)], [self._line(self.high)]
        noise = 10 * ROUNDING * max(abs(found[0]).max(), abs(waiting[0]).max())
        while waiting:
            left, right = found[-1], waiting[-1]
            lead, lag = (left - right) * [1, -1]
            if lag <= noise:
                waiting.pop()
            elif lead <= noise:
                found[-1] = waiting.pop()
            else:
                at = self.crossing(left, right)
                between = self._line(at)
                if self.value(between, at) > max(self.value(left, at), self.value(right, at)) + noise:
                    waiting.append(between)
                else:
                    found.append(waiting.pop())
                    # A strategy that is best only where two others cross has no stretch of its own.
                    if len(found) > 2 and self.value(left, at) <= self.value(found[-3], at) + noise:
                        del found[-2]
            if len(found) + len(waiting) > MOST_SWITCHES + 1:
                raise TooLargeError(f"The strategy switches more than {MOST_SWITCHES} times. Narrow the range.")
        return found

    def _line(self, at: float) -> _Line:
        return self._ends.values(self._evidence, self.solved(at).strategy)
