"""What the analyses return: names and plain numbers, which print readably and convert to JSON."""

import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from uidjax.analysis.text import amount, columns, percent, when
from uidjax.strategy.text import plain
from uidjax.units import number

PRINTED_ROWS = 25


@dataclass(frozen=True)
class Result:
    """The base of every analysis's result."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return json.loads(json.dumps(dataclasses.asdict(self)))

    def lines(self) -> Iterator[str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n".join(map(plain, self.lines()))


@dataclass(frozen=True)
class Option:
    decision: str
    option: str
    value: float | None
    """The expected utility of taking this option next, and of acting best afterwards. None if it is forbidden."""
    is_best: bool


@dataclass(frozen=True)
class Case:
    """One outcome of the observations that come before the next decision."""

    seen: dict[str, str]
    probability: float
    options: tuple[Option, ...]


@dataclass(frozen=True)
class OptionValues(Result):
    meu: float
    options: tuple[Option, ...]
    """Each option of each decision that may come next, if it is taken whatever `unseen` shows. Best first."""
    decisions: dict[str, float | None]
    """The value of beginning with each of those decisions, with the best option for what is seen."""
    unseen: tuple[str, ...]
    """What is seen before the next decision, but is not in the evidence."""
    cases: tuple[Case, ...]
    """The options in each outcome of `unseen`. Empty if nothing is unseen, or if the outcomes are too many."""

    def lines(self) -> Iterator[str]:
        yield f"Maximum expected utility: {number(self.meu)}"
        if not self.options:
            yield "There is no decision left to make."
            return
        tables = [(f"{when(case.seen)} ({percent(case.probability)}):", case.options) for case in self.cases]
        whatever = f"Whatever is seen of {', '.join(self.unseen)}:" if self.unseen else "Next:"
        for heading, options in [*tables, (whatever, self.options)]:
            rows = [(f"{o.decision} = {o.option}", amount(o.value), "best" if o.is_best else "") for o in options]
            yield from ("", heading, *columns(("option", "expected utility", ""), rows))
        if len(self.decisions) > 1:
            rows_of_decisions = [(name, amount(value)) for name, value in self.decisions.items()]
            yield from ("", *columns(("next decision", "expected utility"), rows_of_decisions))


@dataclass(frozen=True)
class Shares(Result):
    total: float
    shares: dict[str, float]
    """The expectation of each utility node, and minus that of the cost of each decision that has one."""

    def lines(self) -> Iterator[str]:
        rows = [(name, number(value)) for name, value in [*self.shares.items(), ("total", self.total)]]
        yield from columns(("node", "expected utility"), rows)


@dataclass(frozen=True)
class Posteriors(Result):
    probabilities: dict[str, dict[str, float]]
    """By node and then by state."""

    def lines(self) -> Iterator[str]:
        rows = [
            (f"{name} = {state}", f"{probability:.6g}")
            for name, states in self.probabilities.items()
            for state, probability in states.items()
        ]
        yield from columns(("state", "probability"), rows)


@dataclass(frozen=True)
class Evaluation(Result):
    value: float
    meu: float | None
    loss: float | None
    """How far the value falls short of the MEU. Both are None if the MEU is out of reach."""
    strategy: str
    """What the decisions that were left free then do, as text."""

    def lines(self) -> Iterator[str]:
        yield f"Expected utility: {number(self.value)}"
        if self.meu is None or self.loss is None:
            yield "The maximum is out of reach. To compare, `uidjax bound` gives an interval around it."
        else:
            yield f"That is {number(self.loss)} below the maximum of {number(self.meu)}."
        if self.strategy:
            yield from ("", "The other decisions:", *self.strategy.split("\n"))


@dataclass(frozen=True)
class Gain:
    node: str
    gain: float
    meu: float
    """The MEU with the node observable."""


@dataclass(frozen=True)
class InformationValues(Result):
    meu: float
    gains: tuple[Gain, ...]
    """Largest first."""
    too_large: tuple[str, ...] = ()
    """The nodes with which the diagram no longer fits the limits."""

    def lines(self) -> Iterator[str]:
        yield from (f"Maximum expected utility: {number(self.meu)}", "")
        if self.gains:
            yield from columns(
                ("if seen", "gain", "MEU"), [(g.node, number(g.gain), number(g.meu)) for g in self.gains]
            )
        elif not self.too_large:
            yield "There is no hidden chance node."
        if self.too_large:
            yield f"Too large to solve if seen: {', '.join(self.too_large)}"


@dataclass(frozen=True)
class OrderValue(Result):
    meu: float
    """With the order free."""
    fixed_meu: float | None
    gain: float | None
    """Both are None if no fixed order can meet the constraints."""
    order: tuple[str, ...]
    """The best fixed order."""
    paths: int
    """How many orders the S-DAG holds."""

    def lines(self) -> Iterator[str]:
        yield f"With a free order:         {number(self.meu)}"
        if self.fixed_meu is None or self.gain is None:
            yield "No order that is fixed in advance can be sure to meet the constraints."
            return
        yield f"With the best fixed order: {number(self.fixed_meu)}  ({', '.join(self.order) or 'no decision'})"
        yield f"Value of the free order:   {number(self.gain)}  (the S-DAG's paths: {self.paths:,})"


@dataclass(frozen=True)
class Slope:
    parameter: str
    """One entry of a table, such as "Look=worn | Car=bad", "Profit | Car=bad, Buy=yes" or, for a cost, "Test=yes"."""
    node: str
    value: float
    derivative: float
    """Of the MEU. The rest of a probability's row moves in proportion."""
    effect: float
    """The derivative times the parameter's margin. It makes probabilities and utilities comparable."""


@dataclass(frozen=True)
class Sensitivity(Result):
    meu: float
    spread: float
    """A margin is this share of a utility or cost, or of a probability's distance to the nearer of 0 and 1."""
    slopes: tuple[Slope, ...]
    """By the size of the effect, largest first."""

    def lines(self) -> Iterator[str]:
        yield from (f"Maximum expected utility: {number(self.meu)}", "")
        shown = self.slopes[:PRINTED_ROWS]
        rows = [(s.parameter, number(s.value), number(s.derivative), number(s.effect)) for s in shown]
        yield from columns(("parameter", "value", "derivative", f"effect of +{percent(self.spread)}"), rows)
        if len(self.slopes) > len(shown):
            yield f"... and {len(self.slopes) - len(shown):,} more, which the JSON form holds."


@dataclass(frozen=True)
class Bar:
    parameter: str
    value: float
    low: float
    high: float
    meu_at_low: float
    meu_at_high: float
    switches: bool
    """Whether another strategy is better at either end."""


@dataclass(frozen=True)
class Tornado(Result):
    meu: float
    bars: tuple[Bar, ...]
    """Widest first."""

    def lines(self) -> Iterator[str]:
        yield from (f"Maximum expected utility: {number(self.meu)}", "")
        rows = [
            (b.parameter, *map(number, (b.low, b.high, b.meu_at_low, b.meu_at_high)), "switches" if b.switches else "")
            for b in self.bars
        ]
        yield from columns(("parameter", "low", "high", "MEU at low", "MEU at high", "strategy"), rows)


@dataclass(frozen=True)
class Segment:
    """A range of a parameter over which one strategy is best."""

    low: float
    high: float
    strategy: str


@dataclass(frozen=True)
class Sweep(Result):
    parameter: str
    value: float
    """The parameter's value in the diagram."""
    values: tuple[float, ...]
    """In increasing order, the switch points included."""
    meus: tuple[float, ...]
    switches: tuple[float, ...]
    """The values at which the best strategy changes."""
    segments: tuple[Segment, ...]

    def lines(self) -> Iterator[str]:
        meu_at = {value: number(meu) for value, meu in zip(self.values, self.meus)}
        yield f"{self.parameter} is now {number(self.value)}."
        yield f"The strategy switches at: {', '.join(map(number, self.switches)) or 'no value in this range'}"
        for segment in self.segments:
            meus = f"{meu_at[segment.low]} to {meu_at[segment.high]}"
            yield from ("", f"From {number(segment.low)} to {number(segment.high)}, with MEU {meus}:")
            yield from ("    " + line for line in segment.strategy.split("\n"))


@dataclass(frozen=True)
class Chance:
    decision: str
    option: str
    seen: dict[str, str]
    """The outcome of the observations that come first. Empty if there are none, or if the outcomes are too many."""
    probability: float
    """The share of the samples in which the option is best. A tie counts for each option in it."""
    regret: float | None
    """The mean loss against each sample's best option. None if the option is forbidden."""


@dataclass(frozen=True)
class Uncertainty(Result):
    meu: float
    """With the diagram's own tables."""
    mean: float
    deviation: float
    quantiles: dict[str, float]
    """Of the MEU over the samples, by level, such as "0.05"."""
    chances: tuple[Chance, ...]
    meus: tuple[float, ...] = dataclasses.field(repr=False)
    """One for each sample."""

    def lines(self) -> Iterator[str]:
        yield f"Maximum expected utility: {number(self.meu)}"
        yield f"Over {len(self.meus):,} samples: mean {number(self.mean)}, standard deviation {number(self.deviation)}"
        yield _quantile_line(self.quantiles)
        for heading in dict.fromkeys(when(chance.seen) for chance in self.chances):
            own = [chance for chance in self.chances if when(chance.seen) == heading]
            rows = [(f"{c.decision} = {c.option}", percent(c.probability), amount(c.regret)) for c in own]
            yield from ("", f"{heading or 'First'}:", *columns(("option", "is best", "mean regret"), rows))


@dataclass(frozen=True)
class RiskProfile(Result):
    mean: float
    variance: float
    deviation: float
    quantiles: dict[str, float]
    """By level, such as "0.05": the least total that has at least that probability at or below it."""
    level: float
    cvar: float
    """The mean of the worst outcomes that make up `level` of the probability."""
    is_exact: bool
    samples: int | None
    """How many histories were drawn, or None if the profile is exact."""
    utilities: tuple[float, ...] = dataclasses.field(repr=False)
    """Each total utility that occurs, in increasing order."""
    probabilities: tuple[float, ...] = dataclasses.field(repr=False)

    def lines(self) -> Iterator[str]:
        yield "Exact distribution of the total utility" if self.is_exact else f"Estimated from {self.samples:,} samples"
        yield f"Mean {number(self.mean)}, variance {number(self.variance)}, standard deviation {number(self.deviation)}"
        yield _quantile_line(self.quantiles)
        yield from (f"Mean of the worst {percent(self.level)} (CVaR): {number(self.cvar)}", "")
        if len(self.utilities) <= PRINTED_ROWS:
            rows = [(number(total), f"{chance:.6g}") for total, chance in zip(self.utilities, self.probabilities)]
            yield from columns(("utility", "probability"), rows)
        else:
            yield f"{len(self.utilities):,} outcomes, from {number(self.utilities[0])} to {number(self.utilities[-1])}."


def _quantile_line(quantiles: dict[str, float]) -> str:
    return "Quantiles: " + ", ".join(f"{percent(float(level))}: {number(value)}" for level, value in quantiles.items())
