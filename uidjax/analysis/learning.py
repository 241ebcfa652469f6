"""The value of learning parameters. A sample of them becomes the states of one more node, so the solver does the rest.

With that node hidden, the MEU is max_s E[U(s, draw)] over all whole strategies s. With it seen, it is E[max_s U].
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

from uidjax.analysis.changes import Changes, with_infinities
from uidjax.analysis.common import meu_of
from uidjax.analysis.results import Estimate, PartialValue
from uidjax.analysis.variants import Variants
from uidjax.errors import ModelError
from uidjax.lowering import Evidence
from uidjax.model import Diagram, Node, chance, utility
from uidjax.model.distributions import Distribution
from uidjax.model.parameters import parameter_called
from uidjax.model.revelation import unused_name
from uidjax.model.weighing import plain_numbers
from uidjax.options import Options

REPLICATES, FEWEST_STRATA = 8, 24


def distributions_in(diagram: Diagram) -> dict[str, Distribution]:
    return {name: Distribution.read(own.distribution) for name, own in diagram.parameters.items() if own.distribution}


def check_groups(
    diagram: Diagram, drawn: Mapping[str, Distribution], groups: Sequence[str | Sequence[str]]
) -> list[tuple[str, ...]]:
    given = [groups] if isinstance(groups, str) else groups
    checked = [(group,) if isinstance(group, str) else tuple(dict.fromkeys(group)) for group in given]
    for name in (name for group in checked for name in group if name not in drawn):
        parameter_called(diagram.parameters, name)
        raise ModelError(f"{name!r} is not drawn. EVPPI needs a distribution for it, and no `nodes` or `tables`.")
    return checked


def with_draws(variants: Variants, evidence: Evidence, seen: int = 1) -> tuple[Diagram, str]:
    """A diagram in which hidden nodes choose among the variants, and the name of the first, which has `seen` states."""
    diagram, count = variants.diagram, variants.count
    outer, inner = (unused_name(name, diagram) for name in ("The outer draw", "The inner draw"))
    # The distributions describe belief after the evidence, so it must not weigh the draws a second time.
    logs = variants.log_evidence(evidence) if evidence else np.zeros(count)
    priors = np.exp(logs.min() - logs).reshape(seen, -1)
    nodes = [
        chance(outer, list(map(str, range(seen))), priors.sum(axis=1) / priors.sum()),
        chance(
            inner, list(map(str, range(count // seen))), priors / priors.sum(axis=1, keepdims=True), parents=[outer]
        ),
    ]
    plain = plain_numbers(diagram)
    for name, tables in variants.tables.items():
        if tables.ndim == 2:
            nodes += _given_draws(plain, name, with_infinities(plain, name, tables), (outer, inner), seen)
    return plain.with_nodes(*nodes), outer


def partial_value(
    diagram: Diagram,
    limits: Options,
    evidence: Evidence,
    drawn: Mapping[str, Distribution],
    group: tuple[str, ...],
    samples: int,
) -> PartialValue:
    """Each replicate crosses a Latin hypercube of the group with one of the other parameters."""
    random, strata = np.random.default_rng(limits.seed), max(FEWEST_STRATA, math.isqrt(samples // REPLICATES))
    seen, unseen = (strata, strata) if len(group) < len(drawn) else (strata**2, 1)
    gains = []
    for _ in range(REPLICATES):
        changes: Changes = {
            name: np.repeat(own.stratified(random, seen).reshape(seen, -1), unseen, axis=0)
            if name in group
            else np.tile(own.stratified(random, unseen).reshape(unseen, -1), (seen, 1))
            for name, own in drawn.items()
        }
        blind, outer = with_draws(Variants(diagram, changes, seen * unseen, limits), evidence, seen)
        informed = blind.with_changes(outer, kind="observable")
        gains.append(meu_of(blind, limits, evidence).shortfall(meu_of(informed, limits, evidence)))
    return PartialValue(group, Estimate(float(np.mean(gains)), float(np.std(gains, ddof=1) / math.sqrt(REPLICATES))))


def _given_draws(plain: Diagram, name: str, tables: np.ndarray, draws: tuple[str, str], seen: int) -> list[Node]:
    """The node with those of the two draws as parents on which it depends."""
    node, tables = plain[name], tables.reshape(seen, -1, tables.shape[1])
    moves = [bool((tables != tables.take([0], axis)).any()) for axis in (0, 1)]
    parents = [draw for draw, does in zip(draws, moves) if does]
    table = tables[: None if moves[0] else 1, : None if moves[1] else 1].ravel()
    if node.kind != "decision":
        return [dataclasses.replace(node, parents=(*parents, *node.parents), table=table)]
    cost = utility(unused_name(f"The drawn cost of {name}", plain), -table, parents=[*parents, name])
    return [dataclasses.replace(node, table=np.zeros_like(node.table)), cost]
