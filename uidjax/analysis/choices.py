"""The expected utility of whatever may be done next."""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from uidjax.analysis.common import Seconds, meu_if, meu_in
from uidjax.analysis.information import beginning_with
from uidjax.analysis.results import Case, Option, OptionValues
from uidjax.errors import ModelError
from uidjax.expected import Expected
from uidjax.lowering import Evidence, Model, lower
from uidjax.model import Diagram
from uidjax.model.groups import possible_states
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
    origins: Mapping[str, str]

    def named(self, seen: Mapping[str, str]) -> dict[str, str]:
        """A case in the user's own names."""
        return {self.origins.get(name, name): state for name, state in seen.items()}


def opening_of(model: Model, limits: Options) -> Opening:
    diagram, network, settled = model.diagram, model.network, dict[int, int]()
    due = {variable for variable, waits in network.precedence.waits.items() if not waits}
    for view in sorted(due.intersection(map(network.variables.get, model.views))):
        if (possible := possible_states(network, model.tables, view, settled).at(settled)).sum() == 1:
            settled[view] = int(possible.argmax())
    first = [
        node
        for node in diagram
        if network.variables[node.name] in due
        and network.variables[node.name] not in settled
        and node.name not in model.evidence
    ]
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
    return Opening(
        moves, list(dict.fromkeys([model.origins.get(node.name, node.name) for node in unseen])), cases, model.origins
    )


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
    meu = meu_in(model := lower(diagram, limits, evidence), limits)
    diagram, opening = model.diagram, opening_of(model, limits)
    moves, unseen, cases, _ = opening

    def rank(values: Mapping[tuple[str, str], Expected]) -> tuple[Option, ...]:
        best = max(values.values(), key=lambda each: each.value, default=meu)
        found = [
            Option(*move, own.if_allowed(), bool(own.value > -math.inf and not own.is_below(best)))
            for move, own in values.items()
        ]
        return tuple(sorted(found, key=lambda each: -math.inf if each.is_best else _rank(each.value)))

    def values_given(seen: Mapping[str, str]) -> dict[tuple[str, str], Expected]:
        return {(name, option): meu_if(diagram, limits, {**seen, name: option}) for name, option in moves}

    by_case, chances = [values_given(seen) for seen, _ in cases], np.array([chance for _, chance in cases])
    if cases and not diagram.risk_tolerance:
        overall = {move: Expected.combine(chances.dot, [values[move] for values in by_case]) for move in moves}
    else:
        overall = values_given({})
    names = dict.fromkeys(name for name, _ in moves)
    decisions = {name: meu_if(beginning_with(diagram, [name]), limits) if len(names) > 1 else meu for name in names}
    return OptionValues(
        float(meu),
        rank(overall),
        dict(
            sorted([(name, value.if_allowed()) for name, value in decisions.items()], key=lambda item: _rank(item[1]))
        ),
        tuple(unseen),
        tuple(Case(opening.named(seen), chance, rank(values)) for (seen, chance), values in zip(cases, by_case)),
    )


def _rank(value: float | None) -> float:
    """The best first, and last what is not available."""
    return math.inf if value is None else -value
