"""The results that explain one solution."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from uidjax.analysis.results.base import PRINTED_ROWS, Record, Result, records
from uidjax.analysis.text import amount, columns, percent, quantile_line, when
from uidjax.units import number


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

    def rows(self) -> list[Record]:
        cases = [*[(when(case.seen), case.options) for case in self.cases], ("", self.options)]
        return [{"case": case, **row} for case, options in cases for row in records(options)]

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

    def rows(self) -> list[Record]:
        return [{"node": name, "share": share} for name, share in self.shares.items()]

    def lines(self) -> Iterator[str]:
        rows = [(name, number(value)) for name, value in [*self.shares.items(), ("total", self.total)]]
        yield from columns(("node", "expected utility"), rows)


@dataclass(frozen=True)
class Posteriors(Result):
    probabilities: dict[str, dict[str, float]]
    """By node and then by state."""

    def rows(self) -> list[Record]:
        by_node = self.probabilities.items()
        return [{"node": name, "state": state, "probability": p} for name, own in by_node for state, p in own.items()]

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
    before: str | None = None
    """The decision just before which each node is seen, if one was chosen."""

    def rows(self) -> list[Record]:
        return records(self.gains)

    def lines(self) -> Iterator[str]:
        yield f"Maximum expected utility: {number(self.meu)}"
        if self.before:
            yield f"Each node is seen just before {self.before}, which comes as late as it can."
        yield ""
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

    def rows(self) -> list[Record]:
        return [{"utility": total, "probability": p} for total, p in zip(self.utilities, self.probabilities)]

    def lines(self) -> Iterator[str]:
        yield "Exact distribution of the total utility" if self.is_exact else f"Estimated from {self.samples:,} samples"
        yield f"Mean {number(self.mean)}, variance {number(self.variance)}, standard deviation {number(self.deviation)}"
        yield quantile_line(self.quantiles)
        yield from (f"Mean of the worst {percent(self.level)} (CVaR): {number(self.cvar)}", "")
        if len(self.utilities) <= PRINTED_ROWS:
            rows = [(number(total), f"{chance:.6g}") for total, chance in zip(self.utilities, self.probabilities)]
            yield from columns(("utility", "probability"), rows)
        else:
            yield f"{len(self.utilities):,} outcomes, from {number(self.utilities[0])} to {number(self.utilities[-1])}."
