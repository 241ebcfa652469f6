"""Cost-effectiveness analysis. Net benefit is linear in the willingness to pay, so the frontier is an envelope."""

from itertools import pairwise

import numpy as np

from uidjax.analysis.changes import weighted_tables
from uidjax.analysis.common import Seconds, best_strategy, meu_in
from uidjax.analysis.envelope import Envelope
from uidjax.analysis.results import CostEffectiveness, Efficient
from uidjax.analysis.results.economics import MOST_PRINTED_STRATEGIES
from uidjax.analysis.variants import meu_job
from uidjax.errors import ModelError
from uidjax.expected import Expected, ordinary_size
from uidjax.jobs import Gradient
from uidjax.lowering import Evidence, lower
from uidjax.lowering.infinities import finite_part
from uidjax.model import Diagram
from uidjax.model.criteria import COST, EFFECT, unit_of
from uidjax.model.weighing import side_weights, stored_weights
from uidjax.options import HOUR, Engine, Memory, Options
from uidjax.plan.steps import Builder
from uidjax.strategy.advice import bare_text
from uidjax.strategy.opening import first_move

MOST_THRESHOLDS = 5_000


def cost_effectiveness(
    diagram: Diagram,
    *,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> CostEffectiveness:
    """The efficient strategies, each with its expected cost and effect, and the ICERs between them."""
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    points, thresholds, wtps = frontier(diagram, limits, evidence)
    found = []
    for (cost, effect), icer, wtp in zip(points, [None, *thresholds], wtps):
        strategy = best_strategy(diagram.with_wtp(wtp), limits, evidence)
        text = bare_text(strategy) if len(points) <= MOST_PRINTED_STRATEGIES else None
        found.append(Efficient(cost, effect, icer, wtp, first_move(strategy), text))
    units = [unit_of(diagram.criteria, side) for side in (COST, EFFECT)]
    return CostEffectiveness(tuple(found), tuple(thresholds), *units)


def frontier(
    diagram: Diagram, limits: Options, evidence: Evidence
) -> tuple[list[tuple[float, float]], list[float], list[float]]:
    """Each efficient strategy's cost and effect, the thresholds between them, and a willingness to pay for each."""
    if diagram.risk_tolerance:
        raise ModelError("Under a risk tolerance, cost and effect have no separate values. Remove it, or use `solve`.")
    if not diagram.has_cost_and_effect:
        raise ModelError("Cost-effectiveness needs an effect. Give some utility the criterion 'effect'.")
    others = stored_weights(diagram.with_wtp(1))
    savings, effects = [
        {
            name: finite_part(own)
            for name, own in weighted_tables(diagram, {}, side_weights(diagram, *side, others)).items()
        }
        for side in ((-1, 0), (0, 1))
    ]
    # At this willingness to pay, neither side takes digits from the other.
    even = (ordinary_size(savings.values()) or 1) / (ordinary_size(effects.values()) or 1)
    meu_in(model := lower(diagram.with_wtp(even), limits, evidence), limits)
    plan = model.compose(meu_job(model, limits, model.tables).plan)
    gradient = Gradient(Builder(plan.sizes).plan(plan.outputs[0]), model.source_tables, savings, limits)
    rewards = [own * sign for own in (*savings.values(), *[even * own for own in effects.values()]) for sign in (1, -1)]

    def best_line(share: float) -> Expected:
        """The MEU's gradient for a reward is the probability of each of its cases, under a best strategy."""
        tables = {name: (1 - share) * savings[name] + share * even * effects[name] for name in savings}
        chances = gradient.run({**model.source_tables, **tables})[1]
        terms = np.array([np.concatenate([chances[name] * side[name] for name in side]) for side in (savings, effects)])
        sizes = abs(terms).sum(axis=1) * [1, even]
        return Expected(terms.sum(axis=1) * [1, even], rewards, lambda: sizes)

    lines = Envelope(best_line, 0, 1, np.array([1.0, 0]), np.array([-1.0, 1])).lines(MOST_THRESHOLDS)
    points = [(float(-line.value[0]) + 0.0, float(line.value[1] / even) + 0.0) for line in lines]
    thresholds = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in pairwise(points)]
    edges = [0, *thresholds, 3 * thresholds[-1] if thresholds else 2 * even]
    return points, thresholds, [(low + high) / 2 for low, high in pairwise(edges)]
