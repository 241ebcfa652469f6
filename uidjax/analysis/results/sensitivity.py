"""The results of moving one or two parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uidjax.analysis.results.base import PRINTED_ROWS, Record, Result, records
from uidjax.analysis.text import columns, indented, percent
from uidjax.units import number


@dataclass(frozen=True)
class Slope:
    parameter: str
    """A name, or one entry of a table: "Look=worn | Car=bad", "Profit | Car=bad, Buy=yes", or the cost "Test=yes"."""
    node: str | None
    """None for a named parameter."""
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

    def rows(self) -> list[Record]:
        return records(self.slopes)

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
    advantage_at_low: float | None = None
    advantage_at_high: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        """The advantages if there is a comparator, and otherwise the MEUs."""
        if self.advantage_at_low is None or self.advantage_at_high is None:
            return self.meu_at_low, self.meu_at_high
        return self.advantage_at_low, self.advantage_at_high


@dataclass(frozen=True)
class Tornado(Result):
    meu: float
    bars: tuple[Bar, ...]
    """Widest first."""
    advantage: float | None = None
    """The value of the recommended strategy, which is held fixed, less that of the comparator."""

    @property
    def centre(self) -> float:
        return self.meu if self.advantage is None else self.advantage

    def rows(self) -> list[Record]:
        return [{key: cell for key, cell in row.items() if cell is not None} for row in records(self.bars)]

    def lines(self) -> Iterator[str]:
        yield f"Maximum expected utility: {number(self.meu)}"
        if self.advantage is not None:
            yield f"Advantage of the recommended strategy, held fixed, over the comparator: {number(self.advantage)}"
        if not self.bars:
            yield "No parameter moves the result over its range. One that is 0 needs a range to be tried."
            return
        what = "MEU" if self.advantage is None else "advantage"
        rows = [(b.parameter, *map(number, (b.low, b.high, *b.ends)), "switches" * b.switches) for b in self.bars]
        yield from ("", *columns(("parameter", "low", "high", f"{what} at low", f"{what} at high", "strategy"), rows))


@dataclass(frozen=True)
class Segment:
    """A range of a parameter over which one strategy is best."""

    low: float
    high: float
    strategy: str


@dataclass(frozen=True)
class OptionCurve:
    """The value of beginning with one option and acting best afterwards. None where that is forbidden."""

    decision: str
    option: str
    values: tuple[float | None, ...]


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
    resolution: float = 0.0
    """A strategy that is best over a narrower stretch than this may be missed. 0 if the sweep is exact."""
    curves: tuple[OptionCurve, ...] = ()
    """For a named parameter, one for each first option."""
    unit: str | None = None

    def rows(self) -> list[Record]:
        stretches = np.searchsorted(self.switches, self.values).tolist()
        return [
            {"value": value, "meu": self.meus[at], "segment": stretches[at] + 1}
            | {f"{own.decision} = {own.option}": own.values[at] for own in self.curves}
            for at, value in enumerate(self.values)
        ]

    def lines(self) -> Iterator[str]:
        meu_at = {value: number(meu) for value, meu in zip(self.values, self.meus)}
        yield f"{self.parameter} is now {number(self.value)}."
        yield f"The strategy switches at: {', '.join(map(number, self.switches)) or 'no value in this range'}"
        if self.resolution:
            yield f"The MEU is not linear in it. A stretch narrower than {self.resolution:.2g} may be missed."
        for segment in self.segments:
            meus = f"{meu_at[segment.low]} to {meu_at[segment.high]}"
            yield from ("", f"From {number(segment.low)} to {number(segment.high)}, with MEU {meus}:")
            yield from indented(segment.strategy)


@dataclass(frozen=True)
class Axis:
    parameter: str
    value: float
    """In the diagram."""
    values: tuple[float, ...]


@dataclass(frozen=True)
class TwoWaySweep(Result):
    first: Axis
    second: Axis
    meus: tuple[tuple[float, ...], ...]
    regions: tuple[tuple[int, ...], ...]
    """Both by the first parameter and then the second. A region counts `strategies` from 1, and 0 is any other."""
    strategies: tuple[str, ...]
    """By the size of their regions, largest first."""

    def rows(self) -> list[Record]:
        return [
            {"first": x, "second": y, "meu": self.meus[i][j], "strategy": self.regions[i][j]}
            for i, x in enumerate(self.first.values)
            for j, y in enumerate(self.second.values)
        ]

    def lines(self) -> Iterator[str]:
        regions, across = np.array(self.regions), self.first.values
        shown = np.unique(np.linspace(0, len(across) - 1, 21).round().astype(int))
        yield f"The best strategy. Across: {self.first.parameter}, from {number(across[0])} to {number(across[-1])}."
        rows = [
            (number(self.second.values[j]), " ".join([f"{at:X}" if at else "." for at in regions[shown, j]]))
            for j in shown[::-1]
        ]
        yield from ("", *columns((self.second.parameter, ""), rows))
        for at, strategy in enumerate(self.strategies, 1):
            yield from ("", f"{at:X}, in {percent((regions == at).mean())} of the area:", *indented(strategy))
        if not regions.all():
            yield from ("", f"Other strategies, shown as dots, share {percent((regions == 0).mean())}.")
