"""One line each for a test, a rule and a budget. They make ordinary nodes, which a `Diagram` takes among the others."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uidjax.errors import ModelError, listing
from uidjax.model.formulas import REST
from uidjax.model.keyed import by_position
from uidjax.model.node import After, FromParents, Node, chance, constraint, decision, listed_states

MOST_CONSTRAINT_ENTRIES = 2**25
Condition = str | Mapping[str, str | Sequence[str]]
"""Each named node is in one of the given states. A bare name means that node's state "yes"."""


def optional_test(
    name: str,
    *,
    of: str,
    detects: str,
    sensitivity: float | str,
    specificity: float | str,
    cost: float | str = 0.0,
    result: str | None = None,
) -> tuple[Node, Node]:
    """A decision, yes or no, and a result, positive or negative, that is seen only after a yes.

    Each number may be a formula.

    Args:
        of: The node that is tested.
        detects: Its state in which the result should be positive.
        sensitivity: The probability of a positive result in that state.
        specificity: The probability of a negative result in any other.
        result: The result's name. The default is the test's name and then "result".
    """
    for word, share in (("sensitivity", sensitivity), ("specificity", specificity)):
        if isinstance(share, Real) and not 0 <= float(share) <= 1:
            raise ModelError(f"The {word} of {name!r} must lie between 0 and 1, such as 0.9, but is {share!r}.")

    def table(tested: Node) -> list[list[Any]]:
        rows = [[_rest(specificity), specificity]] * len(tested.states)
        rows[tested.index(detects)] = [sensitivity, _rest(sensitivity)]
        return rows

    shown = result or f"{name} result"
    return (
        decision(name, ["yes", "no"], cost=[cost, 0]),
        chance(shown, ["positive", "negative"], FromParents(table), parents=[of], revealed_by={name: "yes"}),
    )


def only_if(action: Condition, condition: Condition, *, name: str | None = None) -> Node:
    """A constraint that allows the action only where the condition holds. It gives no order and no information.

    >>> only_if("Treat", {"Scan result": "positive"}).name
    'Treat = yes only if Scan result = positive'
    """
    return _implication(_findings(action), _findings(condition), name, "only if")


def only_after(action: Condition, condition: Condition, *, name: str | None = None) -> tuple[Node | After, ...]:
    """`only_if`, where the action's decisions also wait for the condition's decisions and observables."""
    later, earlier = _findings(action), _findings(condition)
    return _implication(later, earlier, name, "only after"), *[After(each, tuple(earlier)) for each in later]


def budget(limit: float, spending: Sequence[str] | Mapping[str, ArrayLike], *, name: str = "Budget") -> Node:
    """A constraint that keeps a sum within `limit`: that of the listed decisions' costs, or of the given amounts.

    Amounts are given for each state of each node. Costs are those at the time when the diagram is first made.
    """
    if not isinstance(limit, Real) or math.isnan(limit):
        raise ModelError(f"The limit of {name!r} must be a number, not {limit!r}.")

    def amounts(node: Node) -> np.ndarray:
        if not isinstance(spending, Mapping) and node.kind != "decision":
            raise ModelError(f"{name!r} lists {node.name!r}, which is no decision and so has no cost.")
        given: Any = spending[node.name] if isinstance(spending, Mapping) else node.table
        own = np.zeros(len(node.states)) if given is None else np.asarray(by_position(given, [node], node, {}))
        if own.shape != (len(node.states),) or own.dtype.kind not in "iufb":
            raise ModelError(
                f"{name!r} needs a number for each state of {node.name!r}: {listing(node.states)}. "
                "A budget cannot follow a formula."
            )
        return own.astype(float)

    def table(*parents: Node) -> np.ndarray:
        _check_size(name, parents)
        # 0.1 + 0.2 keeps to a limit of 0.3.
        return _outer(np.add, map(amounts, parents)) <= limit + 1e-12 * abs(limit)

    return constraint(name, FromParents(table), parents=list(spending) if isinstance(spending, Mapping) else spending)


def _rest(probability: Any) -> Any:
    """Rounded so that it saves tidily, unless JAX is tracing it."""
    if isinstance(probability, str):
        return REST
    return round(1 - probability, 15) if isinstance(probability, float) else 1 - probability


def _findings(condition: Condition) -> dict[str, tuple[str, ...]]:
    return dict(listed_states({condition: "yes"} if isinstance(condition, str) else condition, "A rule"))


def _implication(
    action: Mapping[str, Sequence[str]], condition: Mapping[str, Sequence[str]], name: str | None, words: str
) -> Node:
    sides = [" and ".join(f"{node} = {' or '.join(own)}" for node, own in side.items()) for side in (action, condition)]
    title = name or f" {words} ".join(sides)

    def holds(side: Mapping[str, Sequence[str]], parents: Sequence[Node]) -> np.ndarray:
        kept = [[node.index(state) for state in side.get(node.name, node.states)] for node in parents]
        return _outer(np.logical_and, [np.isin(range(len(node.states)), own) for node, own in zip(parents, kept)])

    def table(*parents: Node) -> np.ndarray:
        _check_size(title, parents)
        return ~holds(action, parents) | holds(condition, parents)

    return constraint(title, FromParents(table), parents=list({**action, **condition}))


def _outer(operation: np.ufunc, vectors: Iterable[np.ndarray]) -> np.ndarray:
    return functools.reduce(lambda a, b: operation.outer(a, b).ravel(), vectors, np.array([operation.identity]))


def _check_size(name: str, parents: Sequence[Node]) -> None:
    if math.prod([len(parent.states) for parent in parents]) > MOST_CONSTRAINT_ENTRIES:
        raise ModelError(
            f"The constraint {name!r} has more than {MOST_CONSTRAINT_ENTRIES:,} combinations. Give it fewer nodes."
        )
