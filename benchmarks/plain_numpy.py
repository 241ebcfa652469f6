"""An exact solver for ordinary influence diagrams in plain NumPy and opt_einsum, to time uidjax against.

It goes backwards through the decisions and keeps the utilities as separate terms. Only a term that a decision can
influence is replaced by its expectation given the past, and that uses only the tables that matter to it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import opt_einsum
from opt_einsum.paths import ssa_to_linear

from uidjax.formats.classical import stages
from uidjax.model import Diagram, Node

# Below this many operations, a second search for a contraction order costs more than it can save.
WORTH_A_SECOND_SEARCH = 2**26


class Factor(NamedTuple):
    scope: tuple[str, ...]
    table: np.ndarray


def meu(diagram: Diagram) -> float:
    """The maximum expected utility. A diagram in which the order of decisions is free raises `ModelError`."""
    network = _Network(diagram)
    terms = [network.factor(node, node.parents) for node in diagram if node.kind == "utility"]
    for node in diagram.decisions:
        if node.table.any():
            scope, cost = network.factor(node, [node.name])
            terms.append(Factor(scope, -cost))

    rounds = _rounds(diagram)
    known = {name for seen, decisions in rounds for name in (*seen, *decisions)}
    for seen, decisions in reversed(rounds):
        influenced, upstream = _reach(decisions, network.children), _reach(known, network.parents)
        terms = [
            term if influenced.isdisjoint(term.scope) else network.expectation(term, known, upstream) for term in terms
        ]
        terms = _maximised(terms, decisions, network.sizes)
        known.difference_update(seen, decisions)
    return float(sum(network.expectation(term, set(), set()).table for term in terms))


def _rounds(diagram: Diagram) -> list[tuple[list[str], list[str]]]:
    """Each batch of observations, with the decisions that follow it before anything more is seen."""
    rounds: list[tuple[list[str], list[str]]] = []
    for seen, decision in stages(diagram):
        if seen or not rounds:
            rounds.append((seen, []))
        rounds[-1][1].append(decision)
    return rounds


class _Network:
    """The probability tables and their arcs. One-state variables are left out of every scope."""

    def __init__(self, diagram: Diagram) -> None:
        self.sizes = {node.name: len(node.states) for node in diagram}
        random = [node for node in diagram if node.is_random and len(node.states) > 1]
        self.tables = {node.name: self.factor(node, [*node.parents, node.name]) for node in random}
        self.parents = {name: factor.scope[:-1] for name, factor in self.tables.items()}
        self.children: dict[str, list[str]] = {name: [] for name in self.sizes}
        for name, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(name)

    def factor(self, node: Node, axes: Iterable[str]) -> Factor:
        scope = tuple(name for name in axes if self.sizes[name] > 1)
        return Factor(scope, node.table.reshape([self.sizes[name] for name in scope]))

    def expectation(self, term: Factor, known: set[str], upstream: set[str]) -> Factor:
        """The term's mean given the known variables. `upstream` holds those and their ancestors."""
        unknown = set(term.scope) - known
        if not unknown:
            return term
        fertile = upstream | _reach(unknown, self.parents)
        # The tables that matter are those linked to the term through variables that are not known.
        needed: set[str] = set()
        frontier = unknown
        while frontier:
            owners = {owner for name in frontier for owner in (name, *self.children[name]) if owner in fertile} - needed
            needed |= owners
            frontier = {name for owner in owners for name in self.tables[owner].scope} - known

        owned = [(owner, self.tables[owner]) for owner in sorted(needed)]
        total = self._summed([*(factor for _, factor in owned), term], known)
        if needed.isdisjoint(known):
            return total
        mass = _aligned(self._summed([factor for owner, factor in owned if owner in upstream], known), total.scope)
        return Factor(total.scope, total.table / np.where(mass > 0, mass, 1))

    def _summed(self, factors: Sequence[Factor], known: set[str]) -> Factor:
        """The product of the factors, summed over all that is not known."""
        kept = tuple(name for name in _joint_scope(factors) if name in known)
        operands = [*(item for factor in factors for item in (factor.table, factor.scope)), kept]
        path, info = opt_einsum.contract_path(*operands, optimize="greedy")
        if len(factors) > 2 and info.opt_cost > WORTH_A_SECOND_SEARCH:
            other_path = _elimination_path([factor.scope for factor in factors], set(kept), self.sizes)
            if opt_einsum.contract_path(*operands, optimize=other_path)[1].opt_cost < info.opt_cost:
                path = other_path
        return Factor(kept, opt_einsum.contract(*operands, optimize=path))


def _maximised(terms: list[Factor], decisions: Sequence[str], sizes: Mapping[str, int]) -> list[Factor]:
    """Maximises over decisions that are made together, the one with the smallest table first."""
    left = list(decisions)
    while left:
        touching = {decision: [term for term in terms if decision in term.scope] for decision in left}
        decision = min(left, key=lambda name: _entries(_joint_scope(touching[name]), sizes))
        left.remove(decision)
        if scope := _joint_scope(touching[decision]):
            total = np.asarray(sum(_aligned(term, scope) for term in touching[decision]))
            best = Factor(tuple(name for name in scope if name != decision), total.max(axis=scope.index(decision)))
            terms = [*(term for term in terms if decision not in term.scope), best]
    return terms


def _elimination_path(scopes: Sequence[tuple[str, ...]], kept: set[str], sizes: Mapping[str, int]) -> list:
    """A contraction path that sums out the variables in minimum fill-in order, joining small tables first."""
    live = {number: set(scope) for number, scope in enumerate(scopes)}
    new_numbers, pairs = count(len(scopes)), []
    for variable in [*_min_fill_order(scopes, kept), None]:
        while len(bucket := [number for number, scope in live.items() if variable is None or variable in scope]) > 1:
            first, second, *_ = sorted(bucket, key=lambda number: _entries(live[number], sizes))
            joined = live.pop(first) | live.pop(second)
            live[next(new_numbers)] = joined & kept.union(*live.values())
            pairs.append((first, second))
    return list(ssa_to_linear(pairs))


def _min_fill_order(scopes: Sequence[tuple[str, ...]], kept: set[str]) -> list[str]:
    near: dict[str, set[str]] = {}  # Each variable's neighbours, itself included.
    for scope in scopes:
        for name in scope:
            near.setdefault(name, set()).update(scope)
    order, left = [], sorted(near.keys() - kept)
    while left:
        variable = min(left, key=lambda v: (sum(len(near[v] - near[other]) for other in near[v]), len(near[v])))
        left.remove(variable)
        order.append(variable)
        clique = near.pop(variable) - {variable}
        for name in clique:
            near[name] = (near[name] | clique) - {variable}
    return order


def _joint_scope(factors: Iterable[Factor]) -> tuple[str, ...]:
    return tuple(sorted({name for factor in factors for name in factor.scope}))


def _entries(scope: Iterable[str], sizes: Mapping[str, int]) -> int:
    return math.prod(sizes[name] for name in scope)


def _aligned(factor: Factor, scope: Sequence[str]) -> np.ndarray:
    """A view of the table that broadcasts over a wider scope."""
    table = factor.table.transpose(np.argsort([scope.index(name) for name in factor.scope]))
    return table[tuple(slice(None) if name in factor.scope else None for name in scope)]


def _reach(starts: Iterable[str], arcs: Mapping[str, Sequence[str]]) -> set[str]:
    reached = set(starts)
    stack = list(reached)
    while stack:
        for name in arcs.get(stack.pop(), ()):
            if name not in reached:
                reached.add(name)
                stack.append(name)
    return reached
