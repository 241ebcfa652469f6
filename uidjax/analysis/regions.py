"""Where each whole strategy is best: among any variants, and on a grid of two parameters."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from uidjax.analysis.common import Seconds, best_strategy
from uidjax.analysis.parameters import nodes_moved_by, parameter_named
from uidjax.analysis.results import Axis, TwoWaySweep
from uidjax.analysis.sweeping import range_of
from uidjax.analysis.variants import Variants
from uidjax.errors import ModelError
from uidjax.expected import Expected
from uidjax.lowering import Evidence
from uidjax.model import Diagram
from uidjax.options import HOUR, Engine, Memory, Options, check_count
from uidjax.strategy import Strategy
from uidjax.strategy.advice import bare_text

MOST_REGIONS = 12
MOST_POINTS = 1_000


class Contender(NamedTuple):
    strategy: Strategy
    values: np.ndarray
    is_best: np.ndarray


def contenders(variants: Variants, evidence: Evidence, optimal: Expected, order: np.ndarray) -> Iterator[Contender]:
    """The diagram's own best strategy, and then each time that of the first variant in `order` where none is best."""
    strategy, is_open = best_strategy(variants.diagram, variants.options, evidence), np.ones(variants.count, bool)
    while True:
        values = variants.values(evidence, strategy)
        yield Contender(strategy, values.value, is_best := ~values.is_below(optimal))
        if not (is_open := is_open & ~is_best).any():
            return
        strategy = variants.best_in(index := order[is_open[order].argmax()], evidence)
        is_open[index] = False


def two_way_sweep(
    diagram: Diagram,
    first: str,
    second: str,
    *,
    ranges: Sequence[Sequence[float] | None] = (None, None),
    points: int = 101,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> TwoWaySweep:
    """The best strategy on a grid of `points` values of each of two parameters, over their own `ranges` by default."""
    check_count("points", points, least=2)
    if points > MOST_POINTS:
        raise ModelError(f"A grid has at most {MOST_POINTS:,} points each way, not {points:,}.")
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    x, y = pair = [parameter_named(diagram, label) for label in (first, second)]
    is_one_row = x.key == y.key and x.entry // (x.row_length or 1) == y.entry // (y.row_length or 1)
    read = [
        node.name for each in pair if each.key not in diagram for node in nodes_moved_by(diagram, each) if node.formulas
    ]
    if is_one_row or x.key in read or y.key in read:
        raise ModelError(f"{x.label!r} and {y.label!r} cannot move independently. Choose another pair.")
    ends = [range_of(diagram, limits, evidence, each, *(own or (None, None))) for each, own in zip(pair, ranges)]
    xs, ys = axes = [np.linspace(low, high, points) for low, high in ends]
    across, down = np.repeat(xs, points), np.tile(ys, points)
    changes = {x.key: x.at(across)}
    changes[y.key] = np.where((moved := y.at(down)) != y.numbers, moved, changes.get(y.key, moved))
    variants = Variants(diagram, changes, points**2, limits)
    x.check_possible(across, variants.log_evidence(evidence))
    x.check_allowed(across, (optimal := variants.values(evidence)).value)
    # In a random order, large regions are likely to come first, and ties along an edge last.
    order = np.random.default_rng(0).permutation(points**2)
    found = islice(contenders(variants, evidence, optimal, order), MOST_REGIONS)
    regions, strategies = np.zeros(points**2, int), []
    for each in sorted(found, key=lambda each: -each.is_best.sum()):
        if (is_new := each.is_best & (regions == 0)).any():
            strategies.append(bare_text(each.strategy))
            regions[is_new] = len(strategies)
    one, other = [Axis(each.label, each.value, tuple(values.tolist())) for each, values in zip(pair, axes)]
    meus, numbers = [tuple(map(tuple, own.reshape(points, points).tolist())) for own in (optimal.value, regions)]
    return TwoWaySweep(one, other, meus, numbers, tuple(strategies))
