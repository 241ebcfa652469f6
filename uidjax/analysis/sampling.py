"""Probabilistic sensitivity analysis: the diagram solved for thousands of sampled tables at once."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from uidjax import machine
from uidjax.analysis.choices import Opening, opening_of
from uidjax.analysis.common import LEVELS, ROUNDING, Evidence, Memory, Seconds, check_count, is_below, listed, meu_of
from uidjax.analysis.results import Chance, Uncertainty
from uidjax.analysis.variants import Variants
from uidjax.engine.runner import HOUR, Engine, Runner
from uidjax.errors import ModelError, TooLargeError
from uidjax.model import Diagram, Node, decision
from uidjax.model.evidence import condition
from uidjax.model.tables import check_table, has_zero_row
from uidjax.solving import prepared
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
    seed: int = 0,
    engine: Engine = "auto",
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
) -> Uncertainty:
    """The spread of the MEU when the tables are uncertain, and the chance that each first option is best.

    Args:
        concentration: A row of probabilities is drawn from a Dirichlet, as if it came from this many cases.
        spread: A utility or cost is drawn from a normal, whose standard deviation is this share of its size.
        nodes: The nodes whose tables are drawn. The default is all.
        tables: Your own samples in place of those, by node, stacked along a first axis.
        engine: "jax" solves the batch with `jax.vmap`, "numpy" without compiling, and "auto" takes the quicker.
    """
    runner = Runner(memory=memory, max_seconds=max_seconds, engine=engine)
    diagram = prepared(diagram, None, Runner(memory=memory, max_seconds=max_seconds))
    if tables:
        changes, samples = _given(diagram, tables)
    else:
        check_count("samples", samples, least=2)
        check_count("The seed", seed, least=0)
        if not (0 < concentration < math.inf and 0 <= spread < math.inf):
            raise ModelError("The concentration must be above 0, and the spread at least 0.")
        uncertain = [diagram[name] for name in dict.fromkeys(listed(nodes))] or list(diagram)
        _check_room(runner, samples * sum(node.table.size for node in uncertain))
        random = np.random.default_rng(seed)
        changes = {node.name: _drawn(node, samples, concentration, spread, random) for node in uncertain}
    variants, known = Variants(runner, diagram, changes, samples), dict(evidence or {})
    meus, chances = _solved(variants, opening_of(condition(diagram, known), known), known)
    return Uncertainty(
        meu_of(Runner(memory=memory, max_seconds=max_seconds), diagram, known),
        float(meus.mean()),
        float(meus.std(ddof=samples > 1)),
        {str(level): float(value) for level, value in zip(LEVELS, np.quantile(meus, LEVELS))},
        tuple(chances),
        tuple(meus.tolist()),
    )


def _solved(variants: Variants, opening: Opening, known: dict[str, str]) -> tuple[np.ndarray, list[Chance]]:
    """Each sample's MEU, and how each first option fares in each case."""
    log_evidence, (moves, unseen, cases) = variants.log_probability(known), opening
    if not np.isfinite(log_evidence).all():
        raise ModelError(f"The evidence is impossible in sample {log_evidence.argmin()}.")
    meus, covered, chances = np.zeros(len(log_evidence)), np.zeros(len(log_evidence)), []
    for seen in [seen for seen, _ in cases] or ([{}] if moves else []):
        logs = variants.log_probability({**known, **seen}) - log_evidence
        if not (possible := np.isfinite(logs)).any():
            continue
        values = np.array([variants.values({**known, **seen, name: option})[possible] for name, option in moves])
        best = values.max(axis=0)
        meus[possible] += np.exp(logs[possible]) * best
        covered += np.exp(logs)
        found = [
            Chance(*move, seen, float(np.mean(~is_below(own, best))), float(np.mean(best - own)))
            for move, own in zip(moves, values)
        ]
        chances += sorted(found, key=lambda chance: (-chance.probability, chance.regret))
    # The cases add up to the MEU, which saves the largest run, unless some of them were left out.
    is_complete = (cases or not unseen) and (abs(covered - 1) <= ROUNDING).all()
    return meus if is_complete else variants.values(known), chances


def _drawn(node: Node, samples: int, concentration: float, spread: float, random: np.random.Generator) -> np.ndarray:
    if not node.is_random:
        return node.table.ravel() * random.normal(1, spread, (samples, node.table.size))
    weights = concentration * node.table.reshape(-1, len(node.states))
    shape = (samples, *weights.shape)
    # A gamma variate of a small shape underflows, so it is made in logarithms from one whose shape is larger by 1.
    with np.errstate(divide="ignore", over="ignore"):
        logs = np.log(random.gamma(weights + 1, size=shape)) - random.exponential(size=shape) / weights
    rows = np.exp(logs - logs.max(axis=-1, keepdims=True))
    rows = np.where(weights > 0, np.maximum(rows, np.finfo(float).tiny), 0)
    return (rows / rows.sum(axis=-1, keepdims=True)).reshape(samples, -1)


def _given(diagram: Diagram, tables: Mapping[str, ArrayLike]) -> tuple[dict[str, np.ndarray], int]:
    """Checks the user's samples as one table, which has the sample as a further parent."""
    first = np.shape(next(iter(tables.values())))
    sample = decision("sample", [str(index) for index in range(first[0] if first and first[0] else 1)])
    changes = {}
    for name, table in tables.items():
        node = diagram[name]
        parents = [node] if node.kind == "decision" else [diagram[parent] for parent in node.parents]
        stacked = Node(name, "chance", node.states, (), table) if node.is_random else Node(name, "utility", table=table)
        checked = check_table(stacked, [sample, *parents])
        if has_zero_row(Node(name, stacked.kind, stacked.states, (), checked)):
            raise ModelError(f"A sample of {name!r} has a row of zeros. Give every row probabilities that sum to 1.")
        changes[name] = checked.reshape(len(sample.states), -1)
    return changes, len(sample.states)


def _check_room(runner: Runner, entries: int) -> None:
    needed, limit = 8 * SAMPLE_COPIES * entries, int(runner.memory or machine.host_memory())
    if needed > limit:
        raise TooLargeError(
            f"The samples would take {format_bytes(needed)}, and the limit is {format_bytes(limit)}. "
            "Draw fewer, or draw only some nodes."
        )
