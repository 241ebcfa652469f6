"""The numbers that an analysis can move: named parameters, and single entries of tables."""

import contextlib
import math
from collections.abc import Iterator
from itertools import product
from numbers import Real
from typing import NamedTuple

import numpy as np

from uidjax.analysis.changes import tables_under, weighted_tables
from uidjax.errors import InfeasibleError, ModelError, listing, suggest
from uidjax.lowering.infinities import finite_part
from uidjax.model import Diagram, Node
from uidjax.model.distributions import Distribution

MOST_SUGGESTIONS = 2_000
INTERVAL = (0.025, 0.975)
MOST_HALVINGS = 20


class Varied(NamedTuple):
    label: str
    key: str
    """The name of its node or its parameter."""
    numbers: np.ndarray
    """The flat table, or the parameter's one number or row."""
    entry: int
    row_length: int
    """0 unless it is in a row of probabilities."""

    @property
    def value(self) -> float:
        return self.numbers.item(self.entry)

    def at(self, values: np.ndarray) -> np.ndarray:
        """The numbers for each value. The rest of a row of probabilities keeps its proportions."""
        tables = np.tile(self.numbers, (len(values), 1))
        if states := self.row_length:
            row = slice(self.entry - self.entry % states, self.entry - self.entry % states + states)
            is_other = np.arange(states) != self.entry % states
            others = tables[0, row] * is_other if (tables[0, row] * is_other).any() else is_other
            tables[:, row] = (1 - values[:, None]) * (others / others.sum())
        tables[:, self.entry] = values
        return tables

    def check_range(self, low: float, high: float) -> None:
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (low, high)) or not low < high:
            raise ModelError(f"The range of {self.label!r} must go from a number to a larger one, not {low} to {high}.")
        if self.row_length and (low < 0 or high > 1):
            raise ModelError(f"{self.label!r} is a probability, so its range must lie within 0 to 1.")

    def check_possible(self, values: np.ndarray, log_probabilities: np.ndarray) -> None:
        for value in values[np.isneginf(log_probabilities)]:
            raise ModelError(f"The evidence is impossible where {self.label!r} is {value:g}. Narrow the range.")

    def check_allowed(self, values: np.ndarray, meus: np.ndarray) -> None:
        for value in values[np.isneginf(meus)]:
            raise InfeasibleError(f"The constraints cannot be met where {self.label!r} is {value:g}. Narrow the range.")


def named_in(diagram: Diagram) -> Iterator[Varied]:
    """The parameters that no formula defines. A row has one for each entry, such as "oil[0]"."""
    for name, own in diagram.parameter_values.items():
        labels = [f"{name}[{entry}]" for entry in range(own.size)] if own.ndim else [name]
        yield from (Varied(label, name, own.ravel(), at, own.ndim * own.size) for at, label in enumerate(labels))


def nodes_moved_by(diagram: Diagram, varied: Varied) -> list[Node]:
    """Those whose tables or weights change with it."""
    tables = weighted_tables(diagram, *tables_under(diagram, {varied.key: np.tile(varied.numbers, (2, 1))}))
    return [diagram[name] for name, table in tables.items() if table.ndim == 2]


def own_range(diagram: Diagram, named: Varied, spread: float) -> tuple[float, float]:
    """The stated range, or else the distribution's middle 95%, or else a margin. The last two keep the tables valid."""
    if (own := diagram.parameters[named.key]).range:
        return own.range
    ends = named.value + np.array([-1, 1]) * margin_of(named.value, spread)
    if own.distribution:
        distribution = Distribution.read(own.distribution)
        if not named.row_length:
            ends = distribution.quantile(INTERVAL)
        elif 0 < distribution.arguments[named.entry] < sum(distribution.arguments):
            ends = distribution.of_entry(named.entry).quantile(INTERVAL)
    return valid_towards(diagram, named, ends[0]), valid_towards(diagram, named, ends[1])


def valid_towards(diagram: Diagram, named: Varied, end: float) -> float:
    """The end, or a point on the way there at which the formulas still give probabilities and finite amounts."""
    for halvings in range(MOST_HALVINGS):
        near = named.value + (end - named.value) / 2**halvings if halvings else end
        with contextlib.suppress(ModelError):
            if not named.row_length or 0 <= near <= 1:
                tables_under(diagram, {named.key: named.at(np.array([near]))})
                return float(near)
    return named.value


def margin_of(value: float, spread: float) -> float:
    """A named number between 0 and 1 is taken for a probability."""
    return spread * (min(value, 1 - value) if 0 < value < 1 else abs(value))


def entries_of(diagram: Diagram, node: Node) -> Iterator[Varied]:
    """A node's numbers in the order of its table. A constraint has none, nor has a node that is certain."""
    if node.kind == "constraint" or (node.is_random and len(node.states) == 1):
        return
    parents = [] if node.kind == "decision" else [diagram[name] for name in node.parents]
    cases = product(*([f"{parent.name}={state}" for state in parent.states] for parent in parents))
    heads = [f"{node.name}={state}" for state in node.states] or [node.name]
    table, row_length = node.table.ravel(), len(node.states) * node.is_random
    for entry, (case, head) in enumerate((case, head) for case in cases for head in heads):
        yield Varied(f"{head} | {', '.join(case)}" if case else head, node.name, table, entry, row_length)


def parameter_named(diagram: Diagram, label: str) -> Varied:
    """A parameter or an entry. Spaces and the order of the parents do not matter, unless they tell two apart.

    >>> from uidjax.examples import oil_wildcatter
    >>> parameter_named(oil_wildcatter(), "Profit|Drill=yes,Oil=wet").value
    50.0
    """
    if label in diagram.parameters and diagram.parameters[label].is_derived:
        raise ModelError(f"{label!r} is the formula {diagram.parameters[label].value!r}. Vary a parameter in that.")
    nodes = [node for node in diagram if _squeezed(str(label)).startswith(_squeezed(node.name))]
    candidates = [
        parameter for node in nodes for parameter in entries_of(diagram, node) if math.isfinite(parameter.value)
    ]
    candidates += named_in(diagram)
    wanted = _loose(str(label))
    found = [each for each in candidates if each.label == label] or [c for c in candidates if _loose(c.label) == wanted]
    # A reader may have named a parameter after its entry. The parameter comes last, and wins.
    if len({each.label for each in found}) == 1:
        return found[-1]
    if found:
        raise ModelError(f"{label!r} could mean any of {listing(each.label for each in found)}.")
    known = candidates or [first for node in diagram if (first := next(entries_of(diagram, node), None))]
    hint = suggest(label, [each.label for each in known[:MOST_SUGGESTIONS]], "`uidjax sensitivity` lists them.")
    raise ModelError(f"The diagram has no parameter {label!r}. {hint}")


def margins(node: Node, entries: np.ndarray | float, spread: float) -> np.ndarray:
    """How far entries of a node's table are taken to be uncertain. Impossible and certain states stay so."""
    return spread * (np.minimum(entries, 1 - entries) if node.is_random else np.abs(finite_part(np.asarray(entries))))


def derivatives(node: Node, gradient: np.ndarray) -> np.ndarray:
    """The derivative along `Varied.at` for each entry, from the gradient for the table as it stands."""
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
