"""What a report has to say: the solution or its bounds, and each analysis that fits."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from uidjax import analysis
from uidjax.analysis.choices import opening_of
from uidjax.analysis.learning import distributions_in
from uidjax.analysis.results import Option
from uidjax.analysis.variants import meu_job
from uidjax.errors import ModelError, TooLargeError
from uidjax.lowering import lower
from uidjax.model import Diagram
from uidjax.options import Options
from uidjax.plan.batching import add_batch_axis
from uidjax.plan.placement import ONE_CORE, rough_seconds
from uidjax.solving import solve
from uidjax.strategy import Strategy
from uidjax.strategy.advice import declines_of
from uidjax.strategy.opening import first_actions

if TYPE_CHECKING:
    from uidjax.bounds import Bounds

SECTION_SECONDS = 20.0
TORNADO_BARS = 10
SOLVES_PER_SWITCH = 8
DRAWS, RUNS_OF_DRAWS = (2_000, 500, 200), 60
"""The first number of draws that fits is taken. The curves, the options and EVPPI solve them about so often."""
MOST_LEARNT = 4
"""EVPPI is found for this many of the weightiest parameters."""

Found = TypeVar("Found")


def if_it_fits(find: Callable[[], Found]) -> Found | None:
    try:
        return find()
    except TooLargeError:
        return None


class Study:
    """Each finding is None if it is too large for the limits."""

    def __init__(self, diagram: Diagram, evidence: dict[str, Any], memory: str | None, max_seconds: float) -> None:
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
        # An action may wait for others to be declined.
        if not all(best):
            strategy = self.strategy
            if (tree := if_it_fits(lambda: [strategy.advice(depth=1)])) is None:
                return []
            later = [[Option(*move, None, True) for move in first_actions(tree[0], seen)] for seen, _, _ in cases]
            if any(len(moves) > 1 for own, moves in zip(best, later) if not own):
                return []
            best = [own or moves for own, moves in zip(best, later)]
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
        found = self._analyse(analysis.tornado, solves=12 * TORNADO_BARS, top=TORNADO_BARS)
        return found and replace(
            found, bars=tuple([b for b in found.bars if b.switches or len({*b.ends, found.meu}) > 1])
        )

    @property
    def has_effects(self) -> bool:
        """Whether the tornado has a bar of any width."""
        return bool(self.tornado and self.tornado.bars)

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
    def regions(self) -> analysis.TwoWaySweep | None:
        """Of the two weightiest named parameters, with those that can change the strategy first."""
        bars = sorted(self.tornado.bars if self.tornado else (), key=lambda bar: not bar.switches)
        names = [bar.parameter for bar in bars if bar.parameter in self.diagram.parameters]
        if len(names) < 2 or not bars[0].switches:
            return None
        # Each is valid over its own range, but the two together may not be.
        with contextlib.suppress(ModelError):
            ranges = [(bar.low, bar.high) for name in names[:2] for bar in bars if bar.parameter == name]
            return self._analyse(analysis.two_way_sweep, 200, first=names[0], second=names[1], ranges=ranges, points=61)
        return None

    @cached_property
    def cost_effectiveness(self) -> analysis.CostEffectiveness | None:
        return self._analyse(analysis.cost_effectiveness, solves=100)

    @cached_property
    def uncertainty(self) -> analysis.Uncertainty | None:
        drawn = distributions_in(self.diagram)
        ranked = [bar.parameter.partition("[")[0] for bar in self.tornado.bars] if self.tornado else []
        learnt = [name for name in dict.fromkeys(ranked) if name in drawn][:MOST_LEARNT]
        if self.solution is None:
            return None
        model, limits = lower(self.diagram, self.limits, self.evidence), self.limits.replace(fewest_grouped=2)
        if (job := if_it_fits(lambda: meu_job(model, limits, model.tables))) is None:
            return None
        batch = add_batch_axis(job.plan, model.tables, DRAWS[0])
        affordable = self.limits.time_limit / (RUNS_OF_DRAWS * sum(rough_seconds(batch, ONE_CORE)))
        for draws in (draws for draws in DRAWS if draws <= affordable * DRAWS[0]):
            if learnt and draws == DRAWS[0] and (found := self._analyse(analysis.uncertainty, 100, evppi=learnt)):
                return found
            return self._analyse(analysis.uncertainty, 100, samples=draws)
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
