"""A diagram's numbers one by one: their labels, and how a table moves when one of them does."""

import math
from collections.abc import Iterator
from itertools import product
from numbers import Real
from typing import NamedTuple

import numpy as np

from uidjax.errors import InfeasibleError, ModelError, listing, suggest
from uidjax.lowering.infinities import finite_part
from uidjax.model import Diagram, Node

MOST_SUGGESTIONS = 2_000


class Parameter(NamedTuple):
    label: str
    node: Node
    entry: int
    """Its position in the flat table."""

    @property
    def value(self) -> float:
        return self.node.table.item(self.entry)

    def tables_at(self, values: np.ndarray) -> np.ndarray:
        """The flat table for each value. The rest of a row of probabilities keeps its proportions."""
        tables = np.tile(self.node.table.ravel(), (len(values), 1))
        if self.node.is_random:
            states = len(self.node.states)
            row = slice(self.entry - self.entry % states, self.entry - self.entry % states + states)
            is_other = np.arange(states) != self.entry % states
            others = tables[0, row] * is_other if (tables[0, row] * is_other).any() else is_other
            tables[:, row] = (1 - values[:, None]) * (others / others.sum())
        tables[:, self.entry] = values
        return tables

    def check_range(self, low: float, high: float) -> None:
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (low, high)) or not low < high:
            raise ModelError(f"The range of {self.label!r} must go from a number to a larger one, not {low} to {high}.")
        if self.node.is_random and (low < 0 or high > 1):
            raise ModelError(f"{self.label!r} is a probability, so its range must lie within 0 to 1.")

    def check_possible(self, low: float, high: float, log_probabilities: np.ndarray) -> None:
        for end, log_probability in zip((low, high), log_probabilities):
            if log_probability == -math.inf:
                raise ModelError(f"The evidence is impossible where {self.label!r} is {end:g}. Narrow the range.")

    def check_allowed(self, low: float, high: float, meus: np.ndarray) -> None:
        for end in (end for end, meu in zip((low, high), meus) if meu == -math.inf):
            raise InfeasibleError(
                f"No strategy meets the constraints where {self.label!r} is {end:g}. Narrow the range."
            )


def parameters_of(diagram: Diagram, node: Node) -> Iterator[Parameter]:
    """A node's parameters in the order of its table. A constraint has none, nor has a node that is certain."""
    if node.kind == "constraint" or (node.is_random and len(node.states) == 1):
        return
    parents = [] if node.kind == "decision" else [diagram[name] for name in node.parents]
    cases = product(*([f"{parent.name}={state}" for state in parent.states] for parent in parents))
    heads = [f"{node.name}={state}" for state in node.states] or [node.name]
    for entry, (case, head) in enumerate((case, head) for case in cases for head in heads):
        yield Parameter(f"{head} | {', '.join(case)}" if case else head, node, entry)


def parameter_named(diagram: Diagram, label: str) -> Parameter:
    """The parameter with this label. Spaces and the order of the parents do not matter, unless they tell two apart.

    >>> from uidjax.examples import oil_wildcatter
    >>> parameter_named(oil_wildcatter(), "Profit|Drill=yes,Oil=wet").value
    50.0
    """
    nodes = [node for node in diagram if _squeezed(str(label)).startswith(_squeezed(node.name))]
    candidates = [
        parameter for node in nodes for parameter in parameters_of(diagram, node) if math.isfinite(parameter.value)
    ]
    wanted = _loose(str(label))
    found = [each for each in candidates if each.label == label] or [c for c in candidates if _loose(c.label) == wanted]
    if len(found) == 1:
        return found[0]
    if found:
        raise ModelError(f"{label!r} could mean any of {listing(each.label for each in found)}.")
    known = candidates or [first for node in diagram if (first := next(parameters_of(diagram, node), None))]
    hint = suggest(label, [each.label for each in known[:MOST_SUGGESTIONS]], "`uidjax sensitivity` lists them.")
    raise ModelError(f"The diagram has no parameter {label!r}. {hint}")


def margins(node: Node, entries: np.ndarray | float, spread: float) -> np.ndarray:
    """How far entries of a node's table are taken to be uncertain. Impossible and certain states stay so."""
    return spread * (np.minimum(entries, 1 - entries) if node.is_random else np.abs(finite_part(np.asarray(entries))))


def derivatives(node: Node, gradient: np.ndarray) -> np.ndarray:
    """The derivative along `Parameter.tables_at` for each entry, from the gradient for the table as it stands."""
    if not node.is_random:
        return gradient
    rows, slopes = node.table.reshape(-1, len(node.states)), gradient.reshape(-1, len(node.states))
    rest, evenly = _sum_of_others(rows), _sum_of_others(slopes) / max(1, len(node.states) - 1)
    return (slopes - np.divide(_sum_of_others(rows * slopes), rest, out=evenly, where=rest > 0)).ravel()


def _sum_of_others(rows: np.ndarray) -> np.ndarray:
    """Subtracting each entry from its row's sum would lose the others where they are tiny."""
    padded = np.pad(rows, [(0, 0), (1, 1)])
    return padded.cumsum(axis=1)[:, :-2] + padded[:, ::-1].cumsum(axis=1)[:, ::-1][:, 2:]


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _loose(label: str) -> tuple[str, list[str]]:
    head, _, case = _squeezed(label).partition("|")
    return head, sorted(case.split(","))
