"""What a report has to say: the solution or its bounds, and each analysis that fits."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from uidjax import analysis
from uidjax.analysis.choices import opening_of
from uidjax.analysis.results import Option
from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.plan.sdag import sdag_of
from uidjax.solving import Solution, solve
from uidjax.strategy import Strategy

if TYPE_CHECKING:
    from uidjax.bounds import Bounds

SECTION_SECONDS = 20.0
TORNADO_BARS = 10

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
        self._limits: dict[str, Any] = {"evidence": evidence, "memory": memory, "max_seconds": max_seconds}
        self.solution: Solution | None = if_it_fits(lambda: solve(diagram, **self._limits))

    @cached_property
    def bounds(self) -> "Bounds | None":
        from uidjax.bounds import bound

        limits = {**self._limits, "time": self._limits["max_seconds"]}
        del limits["max_seconds"]
        return if_it_fits(lambda: bound(self.diagram, **limits))

    @property
    def strategy(self) -> Strategy | None:
        answer = self.solution or self.bounds
        return answer.strategy if answer else None

    @cached_property
    def options(self) -> analysis.Options | None:
        if self.solution is None:
            return None
        opening = opening_of(self.solution.strategy.diagram, self.evidence)
        return self._analysed(analysis.options, solves=len(opening.moves) * max(1, len(opening.cases)))

    @property
    def first_moves(self) -> list[tuple[dict[str, str], float, list[Option]]]:
        """What may be seen first, how likely that is, and the best options then. Empty if the cases are too many."""
        if not self.options or not self.options.options:
            return []
        cases = [(case.seen, case.probability, case.options) for case in self.options.cases]
        cases = cases if self.options.unseen else [({}, 1.0, self.options.options)]
        return [(seen, share, [option for option in options if option.is_best]) for seen, share, options in cases]

    @cached_property
    def shares(self) -> analysis.Shares | None:
        return self._analysed(analysis.shares, solves=4)

    @cached_property
    def information(self) -> analysis.InformationValues | None:
        solves = 1 + sum(node.kind == "chance" for node in self.diagram)
        # Seeing a node can make solving far slower, so each gets only its share of the time.
        return self._analysed(analysis.value_of_information, solves, max_seconds=self._limits["max_seconds"] / solves)

    @cached_property
    def order(self) -> analysis.OrderValue | None:
        return self._analysed(analysis.value_of_order, solves=self.orders)

    @cached_property
    def orders(self) -> int:
        """In how many orders the decisions may need to be made."""
        return sdag_of(self.solution.strategy.diagram).path_count if self.solution else 0

    @cached_property
    def tornado(self) -> analysis.Tornado | None:
        return self._analysed(analysis.tornado, solves=8 * TORNADO_BARS, top=TORNADO_BARS)

    @cached_property
    def sweep(self) -> analysis.Sweep | None:
        """Of the weightiest number that can change the strategy, or else of the weightiest."""
        if not self.tornado or not self.tornado.bars:
            return None
        bar = max(self.tornado.bars, key=lambda bar: bar.switches)
        return self._analysed(analysis.sweep, solves=100, parameter=bar.parameter)

    @cached_property
    def risk(self) -> analysis.RiskProfile | None:
        return self._analysed(analysis.risk_profile, solves=4)

    def _analysed(self, analyse: Callable[..., Found], solves: int, **arguments: Any) -> Found | None:
        """An analysis that costs about as much as solving so many times."""
        if self.solution is None or solves > self._limits["max_seconds"] / self.solution.seconds:
            return None
        return if_it_fits(lambda: analyse(self.diagram, **(self._limits | arguments)))
