"""The results of cost-effectiveness analysis."""

from collections.abc import Iterator
from dataclasses import dataclass

from uidjax.analysis.results.base import Record, Result, records
from uidjax.analysis.text import columns, indented, with_unit
from uidjax.units import number

MOST_PRINTED_STRATEGIES = 20


@dataclass(frozen=True)
class Efficient:
    cost: float
    effect: float
    icer: float | None
    """The extra cost for each extra unit of effect, against the strategy before it. None for the first."""
    wtp: float
    """A willingness to pay at which it is best."""
    first_move: str
    strategy: str | None
    """As text, if the strategies are few. `solve` gives any of them at its `wtp`."""


@dataclass(frozen=True)
class CostEffectiveness(Result):
    strategies: tuple[Efficient, ...]
    """Those that are best at some willingness to pay, cheapest first. All others are dominated, perhaps by a mix."""
    thresholds: tuple[float, ...]
    """Their ICERs, at each of which the next becomes best."""
    cost_unit: str | None
    effect_unit: str | None

    def rows(self) -> list[Record]:
        return records(self.strategies)

    def lines(self) -> Iterator[str]:
        names = with_unit("cost", self.cost_unit), with_unit("effect", self.effect_unit)
        rows = [
            (
                f"{at}. {own.first_move}",
                number(own.cost),
                number(own.effect),
                "" if own.icer is None else number(own.icer),
            )
            for at, own in enumerate(self.strategies, 1)
        ]
        yield from columns(("strategy and first action", *names, "ICER"), rows)
        yield from ("", "Each is best for a willingness to pay from its own ICER to the next one.")
        if self.strategies[0].strategy is None:
            yield "`uidjax solve --wtp W` prints the one that is best at W."
        for at, own in enumerate(self.strategies, 1):
            yield from ("", f"Strategy {at}:", *indented(own.strategy)) if own.strategy else ()
