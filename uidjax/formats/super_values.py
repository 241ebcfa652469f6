"""Turns nested sums and products of utilities into utilities that simply add up."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.axes import AxisSizes, aligned, flattened
from uidjax.formats.limits import Allowance
from uidjax.model import Node, utility

WeightedSum = dict[str, float]
"""A weighted sum of tables, by their names."""


@dataclass(frozen=True)
class Combination:
    """A super-value node: the product of its parents, or else their sum, each with its weight if there are any."""

    parents: Sequence[str]
    is_product: bool = False
    weights: Sequence[float] = ()


def uncombined(utilities: Iterable[str], combinations: Mapping[str, Combination]) -> list[str]:
    """The utilities that feed no super-value node."""
    combined = {parent for combination in combinations.values() for parent in combination.parents}
    return [name for name in utilities if name not in combined]


# A result that overflows is refused by `Diagram`, with the node's name.
@np.errstate(over="ignore", invalid="ignore")
def additive_utilities(
    tables: Mapping[str, Node],
    combinations: Mapping[str, Combination],
    sizes: AxisSizes,
    allowance: Allowance,
) -> dict[str, Node]:
    """The terms of the objective. A sum stays apart as its terms, and a product becomes one table."""
    tables = dict(tables)
    terms: dict[str, WeightedSum] = {name: {name: 1.0} for name in tables}
    for name in _parents_first(combinations):
        combination = combinations[name]
        parts = [terms[parent] for parent in combination.parents]
        if combination.is_product:
            tables[name] = _product(name, parts, tables, sizes, allowance)
            terms[name] = {name: 1.0}
        else:
            terms[name] = _sum(parts, combination.weights or [1.0] * len(parts))
    last = uncombined(terms, combinations)
    objective = _sum([terms[name] for name in last], [1.0] * len(last))
    return {
        name: utility(name, tables[name].table * weight, parents=tables[name].parents)
        for name, weight in objective.items()
    }


def _parents_first(combinations: Mapping[str, Combination]) -> list[str]:
    sorter = TopologicalSorter({name: combination.parents for name, combination in combinations.items()})
    try:
        return [name for name in sorter.static_order() if name in combinations]
    except CycleError as error:
        raise ModelError(f"The utilities {listing(error.args[1][1:])} combine in a cycle. Remove one arc.") from None


def _sum(parts: Sequence[WeightedSum], weights: Sequence[float]) -> WeightedSum:
    total: WeightedSum = defaultdict(float)
    for part, weight in zip(parts, weights):
        for name, factor in part.items():
            total[name] += weight * factor
    return total


def _product(
    name: str, parts: Sequence[WeightedSum], tables: Mapping[str, Node], sizes: AxisSizes, allowance: Allowance
) -> Node:
    axes = list(dict.fromkeys(parent for part in parts for term in part for parent in tables[term].parents))
    allowance.take_table(name, (sizes[axis] for axis in axes))
    product = math.prod(
        sum(weight * aligned(tables[term].table, tables[term].parents, axes, sizes) for term, weight in part.items())
        for part in parts
    )
    return utility(name, flattened(np.asarray(product), axes, sizes), parents=axes)
