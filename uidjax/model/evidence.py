"""Conditions a diagram on what has been seen and done, so that no solver has to know about evidence."""

import dataclasses
import heapq
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.model.diagram import Diagram
from uidjax.model.node import Node, utility
from uidjax.units import format_bytes

LARGEST_POSTERIOR = 2**24
CROWDED = 16


class _Factor(NamedTuple):
    """Logarithms, since hundreds of unlikely findings would underflow a product. One-state variables have no axis."""

    axes: tuple[str, ...]
    logs: np.ndarray


def condition(diagram: Diagram, evidence: Mapping[str, str] | None) -> Diagram:
    """The diagram whose MEU is this one's given the evidence, which every remaining decision knows.

    A decision in the evidence has been made, and its cost still counts. Each finding becomes an observable that is
    certain, and the variables above the findings get their joint posterior as new tables.

    >>> from uidjax.examples import used_car
    >>> condition(used_car(), {"Look": "worn"})["Car"].table.round(3).tolist()
    [0.286, 0.714]
    """
    if not evidence:
        return diagram
    states = states_of(diagram, evidence)
    _check_nothing_pending(diagram, states)
    above = _ancestors(diagram, [name for name in states if diagram[name].is_random], states)
    factors = {name: _log_factor(diagram, diagram[name], states) for name in above}
    try:
        posterior = _posterior(diagram, [name for name in above if name not in states], factors)
    except _ImpossibleError as error:
        culprits = [f"{name} = {evidence[name]}" for name in error.owners if name in states]
        raise ModelError(f"The evidence {listing(culprits)} is impossible: its probability is zero.") from None

    seen = {parent for name in states if diagram[name].kind == "decision" for parent in diagram[name].parents}
    nodes = []
    for node in diagram:
        if node.name in states:
            nodes += _certain(diagram, node, states[node.name])
        else:
            kind = "observable" if node.name in seen else node.kind
            parents, table = posterior.get(node.name) or _sliced(diagram, node, states)
            nodes.append(dataclasses.replace(node, kind=kind, parents=parents, table=table))
    return Diagram(nodes)


def states_of(diagram: Diagram, findings: Mapping[str, str]) -> dict[str, int]:
    """The position of each named state. Unknown names are refused."""
    if utilities := [name for name in findings if diagram[name].kind == "utility"]:
        raise ModelError(f"{utilities[0]!r} is a utility, which has no states to be seen in.")
    return {name: diagram[name].index(str(state)) for name, state in findings.items()}


def _check_nothing_pending(diagram: Diagram, states: Mapping[str, int]) -> None:
    pending: dict[str, str] = {}
    for node in diagram.sorted_nodes:
        cause = next((pending[parent] for parent in node.parents if parent in pending), None)
        if cause and node.name in states:
            raise ModelError(
                f"{node.name!r} cannot be known yet: it comes after the decision {cause!r}, which has not been made. "
                f"Give the option that {cause!r} took, or leave {node.name!r} out."
            )
        if cause or (node.kind == "decision" and node.name not in states):
            pending[node.name] = cause or node.name


def _ancestors(diagram: Diagram, findings: list[str], states: Mapping[str, int]) -> list[str]:
    found, stack = dict.fromkeys(findings), list(findings)
    while stack:
        for parent in diagram[stack.pop()].parents:
            if parent not in found and parent not in states:
                found[parent] = None
                stack.append(parent)
    return list(found)


def _at(diagram: Diagram, names: Sequence[str], table: np.ndarray, states: Mapping[str, int]) -> np.ndarray:
    varying = [name for name in names if len(diagram[name].states) > 1]
    shaped = table.reshape([len(diagram[name].states) for name in varying])
    return shaped[tuple(states.get(name, slice(None)) for name in varying)]


def _sliced(diagram: Diagram, node: Node, states: Mapping[str, int]) -> tuple[tuple[str, ...], np.ndarray]:
    parents = tuple(parent for parent in node.parents if parent not in states)
    if node.kind == "decision":
        return parents, node.table
    names = (*node.parents, node.name) if node.is_random else node.parents
    return parents, _at(diagram, names, node.table, states).ravel()


def _certain(diagram: Diagram, node: Node, state: int) -> list[Node]:
    nodes = [Node(node.name, "observable", node.states, (), np.arange(len(node.states)) == state)]
    if node.kind == "decision" and node.table[state]:
        name = f"cost of {node.name}"
        while name in diagram:
            name += "'"
        nodes.append(utility(name, -node.table[state]))
    return nodes


def _log_factor(diagram: Diagram, node: Node, states: Mapping[str, int]) -> _Factor:
    names = (*node.parents, node.name)
    with np.errstate(divide="ignore"):
        logs = np.log(_at(diagram, names, node.table, states))
    return _Factor(tuple(name for name in names if name not in states and len(diagram[name].states) > 1), logs)


class _ImpossibleError(Exception):
    def __init__(self, owners: list[str]) -> None:
        self.owners = owners


def _posterior(
    diagram: Diagram, hidden: list[str], factors: dict[str, _Factor]
) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
    """Bucket elimination. Each bucket, normalised, is its variable's table given those eliminated after it."""
    buckets: dict[str, dict[str, None]] = {name: {} for name in hidden if len(diagram[name].states) > 1}
    owners = {name: [name] for name in factors}

    def file(key: str) -> None:
        if np.isneginf(factors[key].logs).all():
            raise _ImpossibleError(owners[key])
        for name in factors[key].axes:
            buckets[name][key] = None

    def span(name: str) -> tuple[str, ...]:
        return (*{other: None for key in buckets[name] for other in factors[key].axes if other != name}, name)

    def size(name: str) -> int:
        return math.prod(len(diagram[other].states) for other in span(name))

    for key in factors:
        file(key)
    queue, tables = sorted((size(name), name) for name in buckets), {}
    while queue:
        entries, name = heapq.heappop(queue)
        if name not in buckets:
            continue
        if size(name) > entries:
            heapq.heappush(queue, (size(name), name))
            continue
        if size(name) > LARGEST_POSTERIOR:
            raise TooLargeError(
                f"The evidence ties so many variables to {name!r} that their posterior would take "
                f"{format_bytes(8 * size(name))}, and the limit is {format_bytes(8 * LARGEST_POSTERIOR)}."
            )
        axes, keys = span(name), list(buckets.pop(name))
        joint = sum(_spread(factors[key], axes) for key in keys)
        peak = np.max(joint, axis=-1, keepdims=True)
        # A row that the evidence rules out becomes uniform, and its message stays at minus infinity.
        weights = np.exp(np.subtract(joint, peak, out=np.zeros_like(joint), where=np.isfinite(peak)))
        total = weights.sum(axis=-1, keepdims=True)
        tables[name] = (axes[:-1], weights / total)
        for other in axes[:-1]:
            for key in keys:
                buckets[other].pop(key, None)
        host = max(keys, key=lambda key: len(owners[key]))
        owners[host] += [owner for key in keys if key != host for owner in owners[key]]
        factors[host] = _Factor(axes[:-1], (peak + np.log(total))[..., 0])
        file(host)
        # Sizing a crowded bucket after each of its neighbours would take quadratic time, so it keeps its place.
        for other in (other for other in axes[:-1] if len(buckets[other]) <= CROWDED):
            heapq.heappush(queue, (size(other), other))
    return {name: tables.get(name, ((), np.ones(1))) for name in hidden}


def _spread(factor: _Factor, axes: Sequence[str]) -> np.ndarray:
    ordered = factor.logs.transpose([factor.axes.index(name) for name in axes if name in factor.axes])
    return np.expand_dims(ordered, [position for position, name in enumerate(axes) if name not in factor.axes])
