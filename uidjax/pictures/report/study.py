"""What a report has to say: the solution or its bounds, and each analysis that fits."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from uidjax import analysis
from uidjax.analysis.choices import opening_of
from uidjax.analysis.results import Option
from uidjax.errors import TooLargeError
from uidjax.lowering import lower
from uidjax.model import Diagram
from uidjax.options import Options
from uidjax.solving import solve
from uidjax.strategy import Strategy
from uidjax.strategy.advice import declines_of

if TYPE_CHECKING:
    from uidjax.bounds import Bounds

SECTION_SECONDS = 20.0
TORNADO_BARS = 10
SOLVES_PER_SWITCH = 8

Found = TypeVar("Found")


def if_it_fits(find: Callable[[], Found]) -> Found | None:
    try:
        return find()
    except TooLargeError:
        return None


class Study:
    """Each finding is None if it is too large for the limits."""

    def __init__(self, diagram: Diagram, evidence: dict[str, str], memory: str | None, max_seconds: float) -> None:
        self.diagram, self.evidence = diagram, evidence
        self.limits = Options(memory=memory, max_seconds=max_seconds)
        self.solution = if_it_fits(lambda: solve(diagram, evidence=evidence, memory=memory, max_seconds=max_seconds))

    @cached_property
    def bounds(self) -> "Bounds | None":
        from uidjax.bounds import bound

        memory, seconds = self.limits.memory, self.limits.max_seconds
        return if_it_fits(lambda: bound(self.diagram, evidence=self.evidence, memory=memory, time=seconds))

    @property
    def strategy(self) -> Strategy | None:
        answer = self.solution or self.bounds
        return answer.strategy if answer else None

    @cached_property
    def options(self) -> analysis.OptionValues | None:
        if self.solution is None:
            return None
        opening = opening_of(lower(self.diagram, self.limits, self.evidence), self.limits)
        return self._analyse(analysis.options, solves=len(opening.moves) * max(1, len(opening.cases)))

    @property
    def first_moves(self) -> list[tuple[dict[str, str], float, list[Option]]]:
        """What may be seen first, how likely that is, and the best actions then. Empty if the cases are too many."""
        if not self.strategy or not self.options or not self.options.options:
            return []
        cases = [(case.seen, case.probability, case.options) for case in self.options.cases]
        cases = cases if self.options.unseen else [({}, 1.0, self.options.options)]
        nodes = self.strategy.nodes
        declines = {(nodes[d].name, nodes[d].states[option]) for d, option in declines_of(self.strategy)}
        best = [[o for o in options if o.is_best and (o.decision, o.option) not in declines] for _, _, options in cases]
        return [(seen, share, own) for (seen, share, _), own in zip(cases, best)]

    @cached_property
    def shares(self) -> analysis.Shares | None:
        return self._analyse(analysis.shares, solves=4)

    @cached_property
    def information(self) -> analysis.InformationValues | None:
        count = 1 + sum(node.kind == "chance" for node in self.diagram)
        # Seeing a node often doubles the time, and can do far worse, so each gets only its share.
        share = self.limits.time_limit / count
        return self._analyse(analysis.value_of_information, solves=2 * count, max_seconds=share)

    @cached_property
    def order(self) -> analysis.OrderValue | None:
        return self._analyse(analysis.value_of_order, solves=self.orders)

    @cached_property
    def orders(self) -> int:
        """In how many orders the decisions may need to be made."""
        return self.solution.strategy.sdag.path_count if self.solution else 0

    @cached_property
    def tornado(self) -> analysis.Tornado | None:
        return self._analyse(analysis.tornado, solves=12 * TORNADO_BARS, top=TORNADO_BARS)

    @property
    def has_effects(self) -> bool:
        """Whether the tornado has a bar of any width."""
        tornado = self.tornado
        return tornado is not None and any(b.meu_at_low != b.meu_at_high or b.switches for b in tornado.bars)

    @cached_property
    def sweep(self) -> analysis.Sweep | None:
        """Of the weightiest number that can change the strategy, or else of the weightiest."""
        if not self.solution or not self.tornado or not self.has_effects:
            return None
        bar = max(self.tornado.bars, key=lambda bar: bar.switches)
        started = time.perf_counter()
        str(self.solution.strategy)
        # Each switch costs a few solves and the printing of a strategy. A short range holds fewer of them.
        per_switch = SOLVES_PER_SWITCH + (time.perf_counter() - started) / self.solution.seconds
        for switches, ends in ((100, {}), (25, {"low": bar.low, "high": bar.high})):
            if sweep := self._analyse(analysis.sweep, switches * per_switch, parameter=bar.parameter, **ends):
                return sweep
        return None

    @cached_property
    def risk(self) -> analysis.RiskProfile | None:
        return self._analyse(analysis.risk_profile, solves=4)

    def _analyse(self, analyse: Callable[..., Found], solves: float, **arguments: Any) -> Found | None:
        """An analysis that costs about as much as solving so many times."""
        if self.solution is None or solves > self.limits.time_limit / self.solution.seconds:
            return None
        arguments = {"memory": self.limits.memory, "max_seconds": self.limits.max_seconds, **arguments}
        return if_it_fits(lambda: analyse(self.diagram, evidence=self.evidence, **arguments))
