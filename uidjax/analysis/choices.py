"""The expected utility of whatever may be done next."""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from uidjax.analysis.common import Seconds, meu_of
from uidjax.analysis.information import beginning_with
from uidjax.analysis.results import Case, Option, OptionValues
from uidjax.errors import ModelError
from uidjax.expected import Expected
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram
from uidjax.model.partial_order import partial_order_of
from uidjax.options import HOUR, Engine, Memory, Options

MOST_CASES = 32
"""Each case costs a solve for each option, and a table to read."""


class Opening(NamedTuple):
    """How things stand before the next decision."""

    moves: list[tuple[str, str]]
    """Each decision that waits for no other, with each of its options."""
    unseen: list[str]
    cases: list[tuple[dict[str, str], float]]
    """Each possible outcome of the unseen observations and its probability, unless they are too many."""


def opening_of(diagram: Diagram, evidence: Evidence, limits: Options) -> Opening:
    """For a diagram that is conditioned on this evidence already."""
    due = {
        diagram.sorted_nodes[variable].name for variable, waits in partial_order_of(diagram).waits.items() if not waits
    }
    first = [node for node in diagram if node.name in due and node.name not in (evidence or {})]
    moves = [(node.name, option) for node in first if node.kind == "decision" for option in node.states]
    unseen = [node for node in first if node.is_random and len(node.states) > 1 and moves]
    cases = []
    if unseen and math.prod(len(node.states) for node in unseen) <= MOST_CASES:
        for states in product(*(node.states for node in unseen)):
            seen = {node.name: state for node, state in zip(unseen, states)}
            try:
                cases.append((seen, math.exp(lower(diagram, limits, seen).log_evidence)))
            except ModelError:
                continue  # The case is impossible.
    return Opening(moves, [node.name for node in unseen], cases)


def options(
    diagram: Diagram,
    *,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> OptionValues:
    """The expected utility of each option of each decision that may come next, with best play afterwards.

    The evidence may be a history, with the options of the decisions that are made.

    >>> from uidjax.examples import oil_wildcatter
    >>> result = options(oil_wildcatter(), evidence={"Test": "yes", "Seismic": "diffuse"})
    >>> [(each.option, round(each.value, 1)) for each in result.options]
    [('no', -10.0), ('yes', -40.5)]
    """
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    diagram = lower(diagram, limits, evidence).diagram
    meu, (moves, unseen, cases) = meu_of(diagram, limits), opening_of(diagram, evidence, limits)

    def rank(values: Mapping[tuple[str, str], Expected]) -> tuple[Option, ...]:
        best = max(values.values(), key=lambda each: each.value, default=meu)
        found = [Option(*move, float(value), not value.is_below(best)) for move, value in values.items()]
        return tuple(sorted(found, key=lambda each: -math.inf if each.is_best else -each.value))

    def values_given(seen: Mapping[str, str]) -> dict[tuple[str, str], Expected]:
        return {(name, option): meu_of(diagram, limits, {**seen, name: option}) for name, option in moves}

    by_case, chances = [values_given(seen) for seen, _ in cases], np.array([chance for _, chance in cases])
    if cases:
        overall = {move: Expected.combine(chances.dot, [values[move] for values in by_case]) for move in moves}
    else:
        overall = values_given({})
    names = dict.fromkeys(name for name, _ in moves)
    decisions = {name: meu_of(beginning_with(diagram, [name]), limits) if len(names) > 1 else meu for name in names}
    return OptionValues(
        float(meu),
        rank(overall),
        dict(sorted([(name, float(value)) for name, value in decisions.items()], key=lambda item: -item[1])),
        tuple(unseen),
        tuple(Case(seen, chance, rank(values)) for (seen, chance), values in zip(cases, by_case)),
    )
