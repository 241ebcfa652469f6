"""Probabilistic sensitivity analysis: the diagram solved for thousands of sampled tables at once."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uidjax.analysis.acceptability import with_curves, with_strategies
from uidjax.analysis.choices import Opening, opening_of
from uidjax.analysis.common import LEVELS, Seconds, listed, meu_in
from uidjax.analysis.learning import check_groups, distributions_in, partial_value
from uidjax.analysis.results import Chance, Uncertainty
from uidjax.analysis.variants import Variants
from uidjax.errors import InfeasibleError, ModelError, TooLargeError
from uidjax.expected import ROUNDING, Expected
from uidjax.lowering import Evidence, lower
from uidjax.lowering.infinities import finite_part
from uidjax.model import Diagram, Node, decision
from uidjax.model.distributions import draw_rows
from uidjax.model.tables import check_table
from uidjax.options import HOUR, Engine, Memory, Options, check_count
from uidjax.units import format_bytes

SAMPLE_COPIES = 4
"""As drawn, under evidence, as the plan reads them, and one while it is made."""


def uncertainty(
    diagram: Diagram,
    *,
    samples: int = 2_000,
    concentration: float = 50.0,
    spread: float = 0.1,
    nodes: Sequence[str] | None = None,
    tables: Mapping[str, ArrayLike] | None = None,
    evppi: Sequence[str | Sequence[str]] = (),
    wtps: Sequence[float] | None = None,
    seed: int = 0,
    engine: Engine = "auto",
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
) -> Uncertainty:
    """How often the recommended strategy is best when the numbers are uncertain, and what certainty would be worth.

    The parameters that have a distribution are drawn. If none has, or if `nodes` are given, whole tables are.

    Args:
        concentration: A row of probabilities is drawn from a Dirichlet, as if it came from this many cases.
        spread: A utility or cost is drawn from a normal, whose standard deviation is this share of its size.
        nodes: The nodes whose tables are drawn. The default is all.
        tables: Your own samples in place of those, by node, stacked along a first axis.
        evppi: Parameters, or groups of them, for each of which to find the value of learning just that.
        wtps: Where to give the acceptability curves, if the diagram has cost and effect.
    """
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine, seed=seed)
    model = lower(diagram, limits, evidence)
    drawn = {} if tables or nodes else distributions_in(diagram)
    groups = check_groups(diagram, drawn, evppi)
    if tables:
        changes, samples = _check_samples(diagram, tables)
    else:
        check_count("samples", samples, least=2)
        if not (0 < concentration < math.inf and 0 <= spread < math.inf):
            raise ModelError("The concentration must be above 0, and the spread at least 0.")
        uncertain = [diagram[name] for name in dict.fromkeys(listed(nodes))] or list(diagram)
        uncertain = [node for node in uncertain if node.kind != "constraint" and (node.formulas or not drawn)]
        _check_room(limits, samples * (len(drawn) + sum(node.table.size for node in uncertain)))
        random = np.random.default_rng(seed)
        changes = {name: own.draw(random, samples).reshape(samples, -1) for name, own in drawn.items()}
        changes = changes or {node.name: _draw(node, samples, concentration, spread, random) for node in uncertain}
    meu, variants = meu_in(model, limits), Variants(diagram, changes, samples, limits)
    optimal, chances = _solve_cases(variants, opening_of(model, limits), dict(evidence or {}))
    if np.isneginf(meus := optimal.value).any():
        raise InfeasibleError(f"No strategy meets the constraints in sample {meus.argmin()}.")
    result = Uncertainty(
        float(meu),
        float(meus.mean()),
        float(meus.std(ddof=samples > 1)),
        {str(level): float(value) for level, value in zip(LEVELS, np.quantile(meus, LEVELS))},
        tuple(chances),
        tuple(meus.tolist()),
        tuple(drawn),
        evppi=tuple([partial_value(diagram, limits, evidence, drawn, group, samples) for group in groups]),
    )
    # A strategy can be far too large to hold fixed, although its value is quick to find.
    with contextlib.suppress(TooLargeError):
        result = with_strategies(result, variants, evidence, optimal)
        if wtps is not None or (diagram.has_cost_and_effect and not diagram.risk_tolerance):
            result = with_curves(result, variants, evidence, wtps)
    return result


def _solve_cases(variants: Variants, opening: Opening, known: dict[str, Any]) -> tuple[Expected, list[Chance]]:
    """Each sample's MEU, and how each first option fares in each case."""
    log_evidence, (moves, unseen, cases, _) = variants.log_evidence(known), opening
    if not np.isfinite(log_evidence).all():
        raise ModelError(f"The evidence is impossible in sample {log_evidence.argmin()}.")
    parts, shares, chances = [], [], []
    for seen in [seen for seen, _ in cases] or ([{}] if moves else []):
        logs = variants.log_evidence({**known, **seen}) - log_evidence
        if not (possible := np.isfinite(logs)).any():
            continue
        values = [variants.values({**known, **seen, name: option}) for name, option in moves]
        winners = np.argmax([own.value for own in values], axis=0, keepdims=True)
        best = Expected.combine(partial(_pick, winners), values)
        parts.append(best)
        shares.append(np.exp(logs))
        found = []
        for move, own in zip(moves, values):
            is_best, regret = ~own.is_below(best)[possible], None
            if np.isfinite(own.value[possible]).all():
                regret = float(np.where(is_best, 0, best.value[possible] - own.value[possible]).mean())
            found.append(Chance(*move, opening.named(seen), float(is_best.mean()), regret))
        chances += sorted(found, key=lambda chance: (-chance.probability, chance.regret is None, chance.regret))
    # The cases add up to the MEU, which saves the largest run, unless some of them were left out.
    is_complete = parts and (cases or not unseen) and (abs(np.sum(shares, axis=0) - 1) <= ROUNDING).all()
    if not is_complete or (cases and variants.diagram.risk_tolerance):
        return variants.values(known), chances
    weights = np.array(shares)
    return Expected.combine(lambda own: (weights * np.where(weights > 0, own, 0)).sum(axis=0), parts), chances


def _pick(rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    return np.take_along_axis(table, rows, 0)[0]


def _draw(node: Node, samples: int, concentration: float, spread: float, random: np.random.Generator) -> np.ndarray:
    if not node.is_random:
        return finite_part(node.table.ravel()) * random.normal(1, spread, (samples, node.table.size))
    return draw_rows(concentration * node.table.reshape(-1, len(node.states)), samples, random).reshape(samples, -1)


def _check_samples(diagram: Diagram, tables: Mapping[str, ArrayLike]) -> tuple[dict[str, np.ndarray], int]:
    """Checks the user's samples as one table, which has the sample as a further parent."""
    first = np.shape(next(iter(tables.values())))
    sample = decision("sample", [str(index) for index in range(first[0] if first and first[0] else 1)])
    changes = {}
    for name, table in tables.items():
        if (node := diagram[name]).kind == "constraint":
            raise ModelError(f"{name!r} is a constraint, which has no numbers to draw.")
        # The labels of a DataFrame's rows name no states here.
        table = table.reset_index(drop=True) if hasattr(table, "columns") else table  # type: ignore[union-attr]
        parents = [node] if node.kind == "decision" else [diagram[parent] for parent in node.parents]
        stacked = Node(name, "chance", node.states, (), table) if node.is_random else Node(name, "utility", table=table)
        changes[name] = check_table(stacked, [sample, *parents]).reshape(len(sample.states), -1)
        if (np.isinf(changes[name]) != np.isinf(node.table.ravel())).any():
            raise ModelError(f"The samples of {name!r} must forbid the same cases as its own table.")
    return changes, len(sample.states)


def _check_room(limits: Options, entries: int) -> None:
    needed, limit = 8 * SAMPLE_COPIES * entries, limits.memory_limit()
    if needed > limit:
        raise TooLargeError(
            f"The samples would take {format_bytes(needed)}, and the limit is {format_bytes(limit)}. "
            "Draw fewer, or draw only some nodes."
        )
