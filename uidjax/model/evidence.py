"""Conditions a diagram on what has been seen and done, so that no solver has to know about evidence."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.model.diagram import Diagram
from uidjax.model.node import Node, utility
from uidjax.model.posterior import Posterior

# Small enough to vanish in any sum, and large enough that its reciprocal and its products stay in range.
FLOORS = {"float64": 1e-100, "float32": 1e-16}


def condition(diagram: Diagram, evidence: Mapping[str, str] | None) -> Diagram:
    """The diagram whose MEU is this one's given the evidence, which every remaining decision knows.

    A decision in the evidence has been made, and its cost still counts. Each finding becomes an observable that is
    certain, and the variables above the findings get their joint posterior as new tables.

    >>> from uidjax.examples import used_car
    >>> condition(used_car(), {"Look": "worn"})["Car"].table.round(3).tolist()
    [0.286, 0.714]
    """
    return Conditioned(diagram, evidence).diagram if evidence else diagram


class Conditioned:
    """A diagram under evidence, and the way from any other numbers for the original to the numbers under evidence."""

    def __init__(self, original: Diagram, evidence: Mapping[str, str] | None) -> None:
        self.original = original
        self.states = states = states_of(original, evidence or {})
        _check_nothing_pending(original, states)
        self.above = _ancestors(original, [name for name in states if original[name].is_random], states)
        """The random findings and their ancestors, whose tables give the evidence its probability."""
        self.costs = {
            name: unused_name(f"cost of {name}", original) for name in states if original[name].kind == "decision"
        }
        """For each decision that is made, the utility that holds its cost."""
        factors = {name: tuple(v for v in self._axes(original[name]) if v not in states) for name in self.above}
        self._posterior = Posterior(factors, {name: len(original[name].states) for name in self.above})
        self.diagram, self.log_probability = self._rebuilt() if states else (original, 0.0)

    def tables(self, flat: Mapping[str, Any], xp: Any = np, floor: Any = 0.0) -> tuple[dict[str, Any], Any]:
        """The tables of `diagram` from those of `original`, and the logarithm of the evidence's probability.

        Each table is flat along its last axis, and any other axes are a batch.
        Above the findings, zeros count as `floor`.
        """
        shaped = {node.name: self._at_findings(node, flat[node.name]) for node in self.original}
        posterior, _, log_probability = self._posterior.run(shaped, xp, floor)
        tables = {name: self._flattened(self.original[name], table) for name, table in shaped.items()}
        for axes, _ in self._posterior.buckets:
            table = posterior[axes[-1]]
            tables[axes[-1]] = table.reshape(*table.shape[: -len(axes)], -1)
        tables.update({cost: -tables[name] for name, cost in self.costs.items()})
        for name in (*self.above, *self.costs):
            if name not in posterior:
                is_seen = np.arange(len(self.original[name].states)) == self.states.get(name, 0)
                tables[name] = is_seen.astype(tables[name].dtype)
        return tables, log_probability

    def floor(self, flat: Mapping[str, Any], xp: Any = np) -> Any:
        """A floor that lets a gradient through the logarithm of a zero, or 0 if it would show in the value."""
        if not self.above:
            return 0.0
        dtype = flat[self.above[0]].dtype
        factors = self._factors(flat)
        exact, raised = (self._posterior.run(factors, xp, floor)[2] for floor in (0.0, FLOORS[dtype.name]))
        return xp.where(raised - exact <= xp.finfo(dtype).eps, dtype.type(FLOORS[dtype.name]), dtype.type(0))

    def pull_back(
        self, flat: Mapping[str, np.ndarray], floor: float, slopes: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """A gradient for the tables of `original` from one for those of `diagram`, without the wait for JAX."""
        shaped = self._factors(flat)
        of_logs = self._posterior.pull_back(self._posterior.run(shaped, np, floor)[0], slopes)
        found = {node.name: np.zeros(node.table.size) for node in self.original}
        for node in self.original:
            name, part = node.name, self._at_findings(node, found[node.name])
            if name in shaped:
                raised = np.where(shaped[name] == 0, floor, shaped[name])
                np.divide(of_logs[name], raised, out=part, where=raised > 0)
            else:
                part[...] = (-slopes[self.costs[name]] if name in self.costs else slopes[name]).reshape(part.shape)
        return found

    def _factors(self, flat: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._at_findings(self.original[name], flat[name]) for name in self.above}

    def _impossible(self, flat: Mapping[str, np.ndarray]) -> ModelError:
        """Names the findings behind the first factor or message that is all zero."""
        factors = self._factors(flat)
        _, messages, _ = self._posterior.run(factors, np, 0.0)
        empty: list[str | int] = [name for name, factor in factors.items() if not factor.any()]
        empty += [number for number, logs in enumerate(messages) if np.isneginf(logs).all()]
        sources, states = self._posterior.sources(empty[0]), self.states
        culprits = [f"{name} = {self.original[name].states[states[name]]}" for name in states if name in sources]
        return ModelError(f"The evidence {listing(culprits)} is impossible: its probability is zero.")

    def _rebuilt(self) -> tuple[Diagram, float]:
        original, states = self.original, self.states
        flat = {node.name: node.table.ravel() for node in original}
        tables, log_probability = self.tables(flat)
        if log_probability == -np.inf:
            raise self._impossible(flat)
        seen = {*states, *(parent for name in self.costs for parent in original[name].parents)}
        parents = dict.fromkeys(self.above, tuple[str, ...]())
        parents.update({axes[-1]: axes[:-1] for axes, _ in self._posterior.buckets})
        nodes = [
            dataclasses.replace(
                node,
                kind="observable" if node.name in seen else node.kind,
                parents=parents.get(node.name, () if node.name in states else _without(node.parents, states)),
                table=tables[node.name],
            )
            for node in original
        ]
        nodes += [utility(cost, tables[cost]) for cost in self.costs.values()]
        return Diagram(nodes), float(log_probability)

    def _axes(self, node: Node) -> list[str]:
        """One-state variables have no axis."""
        names = (node.name,) if node.kind == "decision" else (*node.parents, node.name)
        return [name for name in names if len(self.original[name].states) > 1]

    def _at_findings(self, node: Node, flat: Any) -> Any:
        axes = self._axes(node)
        shaped = flat.reshape((*flat.shape[:-1], *(len(self.original[name].states) for name in axes)))
        return shaped[(..., *(self.states.get(name, slice(None)) for name in axes))]

    def _flattened(self, node: Node, table: Any) -> Any:
        batch = table.ndim - sum(name not in self.states for name in self._axes(node))
        return table.reshape((*table.shape[:batch], -1))


def states_of(diagram: Diagram, findings: Mapping[str, str]) -> dict[str, int]:
    """The position of each named state. Unknown names are refused."""
    if utilities := [name for name in findings if diagram[name].kind == "utility"]:
        raise ModelError(f"{utilities[0]!r} is a utility, which has no states to be seen in.")
    return {name: diagram[name].index(str(state)) for name, state in findings.items()}


def unused_name(name: str, diagram: Diagram) -> str:
    """The name, with primes added until no node has it."""
    while name in diagram:
        name += "'"
    return name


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


def _without(names: tuple[str, ...], states: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(name for name in names if name not in states)
