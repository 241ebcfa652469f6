"""The results of drawing the parameters."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from uidjax.analysis.results.base import Record, Result
from uidjax.analysis.text import amount, columns, indented, percent, quantile_line, when, with_error
from uidjax.units import number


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
class Estimate:
    value: float
    error: float
    """The standard error from sampling."""

    def __str__(self) -> str:
        return with_error(self.value, self.error)


@dataclass(frozen=True)
class Acceptability:
    strategy: str
    probability: Estimate
    """The share of the samples in which nothing beats this whole strategy. A tie counts for each strategy in it."""
    mean: float | None
    """Its mean value over the samples. None if it breaks a constraint in some."""


@dataclass(frozen=True)
class PartialValue:
    parameters: tuple[str, ...]
    evppi: Estimate
    """The gain from learning these before the first decision, while the others stay uncertain."""


@dataclass(frozen=True)
class AcceptabilityCurve:
    """One strategy that is efficient with the parameters at their own values."""

    number: int
    """Its place in the result of `cost_effectiveness`, from 1."""
    first_move: str
    probabilities: tuple[float, ...]
    errors: tuple[float, ...]
    """Both for each willingness to pay."""
    costs: tuple[float, ...] = dataclasses.field(repr=False)
    effects: tuple[float, ...] = dataclasses.field(repr=False)
    """Both for each of the first samples: its cloud in the cost-effectiveness plane."""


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
    drawn: tuple[str, ...] = ()
    """The parameters that were drawn. Empty if whole tables were."""
    strategies: tuple[Acceptability, ...] = ()
    """The recommended strategy, and then rivals. Empty if the strategy is too large to hold fixed."""
    evpi: float | None = None
    evpi_error: float | None = None
    evpi_is_upper: bool = False
    """Whether the best strategy under uncertainty was sought only among `strategies`, so that EVPI may be less."""
    evppi: tuple[PartialValue, ...] = ()
    wtps: tuple[float, ...] = ()
    curves: tuple[AcceptabilityCurve, ...] = ()
    cost_unit: str | None = None
    effect_unit: str | None = None

    def rows(self) -> list[Record]:
        """The acceptability curves if there are any, and otherwise the strategies."""
        return [
            {"wtp": wtp, "strategy": own.number, "first_move": own.first_move, "probability": share, "error": error}
            for own in self.curves
            for wtp, share, error in zip(self.wtps, own.probabilities, own.errors)
        ] or [
            {"strategy": s.strategy, "probability": s.probability.value, "error": s.probability.error, "mean": s.mean}
            for s in self.strategies
        ]

    def lines(self) -> Iterator[str]:
        yield f"Maximum expected utility: {number(self.meu)}"
        if self.drawn:
            yield f"Parameters drawn independently: {len(self.drawn)}. All other numbers are held fixed."
        yield f"Over {len(self.meus):,} samples: mean {number(self.mean)}, standard deviation {number(self.deviation)}"
        yield quantile_line(self.quantiles)
        yield from self._strategy_lines()
        for heading in dict.fromkeys(when(chance.seen) for chance in self.chances):
            own = [chance for chance in self.chances if when(chance.seen) == heading]
            rows = [(f"{c.decision} = {c.option}", percent(c.probability), amount(c.regret)) for c in own]
            yield from ("", f"{heading or 'First'}, with the later decisions made afresh in each sample:")
            yield from columns(("option", "is best", "mean regret"), rows)
        if self.curves:
            yield from ("", "How often each efficient strategy is best, numbered as by `cost-effectiveness`:")
            shares = zip(self.wtps, *[own.probabilities for own in self.curves])
            table = [(number(wtp), *[f"{share:.0%}" for share in row]) for wtp, *row in shares]
            yield from columns(("willingness to pay", *[str(own.number) for own in self.curves]), table)
            yield f"The standard errors are at most {max([max(own.errors) for own in self.curves]):.1%}."

    def _strategy_lines(self) -> Iterator[str]:
        if self.evpi is None or self.evpi_error is None:
            return
        names = ["recommended", *[f"rival {at}" for at in range(1, len(self.strategies))]]
        rows = [
            (name, with_error(100 * own.probability.value, 100 * own.probability.error) + "%", amount(own.mean))
            for name, own in zip(names, self.strategies)
        ]
        yield from ("", "Whole strategies, each held fixed (± is the standard error):")
        yield from columns(("strategy", "is best", "mean"), rows)
        for name, own in list(zip(names, self.strategies))[1:2]:
            yield from ("", f"{name.capitalize()}:", *indented(own.strategy))
        evpi = "at most " * self.evpi_is_upper + with_error(self.evpi, self.evpi_error)
        yield from ("", f"EVPI, the gain from learning all that is drawn before deciding: {evpi}")
        for each in self.evppi:
            yield f"EVPPI of {', '.join(each.parameters)}, with the others still uncertain: {each.evppi}"
