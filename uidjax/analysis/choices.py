"""The expected utility of whatever may be done next."""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

from uidjax.analysis.common import Evidence, Memory, Seconds, is_below, meu_of
from uidjax.analysis.information import beginning_with
from uidjax.analysis.results import Case, Option, Options
from uidjax.engine.runner import HOUR, Runner
from uidjax.errors import ModelError
from uidjax.model import Diagram
from uidjax.model.evidence import Conditioned
from uidjax.model.partial_order import partial_order_of
from uidjax.solving import prepared

MOST_CASES = 32


class Opening(NamedTuple):
    """How things stand before the next decision."""

    moves: list[tuple[str, str]]
    """Each decision that waits for no other, with each of its options."""
    unseen: list[str]
    cases: list[tuple[dict[str, str], float]]
    """Each possible outcome of the unseen observations and its probability, unless they are too many."""


def opening_of(diagram: Diagram, evidence: Evidence) -> Opening:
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
                cases.append((seen, math.exp(Conditioned(diagram, seen).log_probability)))
            except ModelError:
                continue  # The case is impossible.
    return Opening(moves, [node.name for node in unseen], cases)


def options(
    diagram: Diagram, *, evidence: Evidence = None, memory: Memory = None, max_seconds: Seconds = HOUR
) -> Options:
    """The expected utility of each option of each decision that may come next, with best play afterwards.

    The evidence may be a history, with the options of the decisions that are made.

    >>> from uidjax.examples import oil_wildcatter
    >>> result = options(oil_wildcatter(), evidence={"Test": "yes", "Seismic": "diffuse"})
    >>> [(each.option, round(each.value, 1)) for each in result.options]
    [('no', -10.0), ('yes', -40.5)]
    """
    runner = Runner(memory=memory, max_seconds=max_seconds)
    diagram = prepared(diagram, evidence, runner)
    meu, (moves, unseen, cases) = meu_of(runner, diagram), opening_of(diagram, evidence)

    def ranked(values: Mapping[tuple[str, str], float]) -> tuple[Option, ...]:
        best = max(values.values(), default=0.0)
        found = [Option(*move, value, not is_below(value, best)) for move, value in values.items()]
        return tuple(sorted(found, key=lambda each: -best if each.is_best else -each.value))

    def values_given(seen: Mapping[str, str]) -> dict[tuple[str, str], float]:
        return {(name, option): meu_of(runner, diagram, {**seen, name: option}) for name, option in moves}

    by_case = [values_given(seen) for seen, _ in cases]
    overall = (
        {move: sum(chance * values[move] for (_, chance), values in zip(cases, by_case)) for move in moves}
        if cases
        else values_given({})
    )
    names = dict.fromkeys(name for name, _ in moves)
    decisions = {name: meu_of(runner, beginning_with(diagram, [name])) if len(names) > 1 else meu for name in names}
    return Options(
        meu,
        ranked(overall),
        dict(sorted(decisions.items(), key=lambda item: -item[1])),
        tuple(unseen),
        tuple(Case(seen, chance, ranked(values)) for (seen, chance), values in zip(cases, by_case)),
    )
