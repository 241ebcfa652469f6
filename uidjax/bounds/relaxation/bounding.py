"""A relaxation on a problem's numbers: its upper bound, its Q-values and its regrets."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uidjax.bounds.problem import Problem
from uidjax.bounds.relaxation.algebra import Relaxation
from uidjax.bounds.relaxation.averaging import add_nested
from uidjax.bounds.relaxation.potentials import PlainPotential, Shifting, Style
from uidjax.bounds.tuning import STEP_ERROR, UpperBound
from uidjax.jobs import Job
from uidjax.model.network import Table, Tables
from uidjax.options import Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.sdag import SDag
from uidjax.plan.steps import Step

RATE = 0.2
"""The first round of descent moves a shift by this share of its variable's influence: far, yet not past its range."""


class QTable(NamedTuple):
    """A potential's numbers, with a further, last axis for the options of a decision."""

    table: Table
    influence: Mapping[int, float]


@dataclass(frozen=True, eq=False)
class RelaxedBound:
    problem: Problem
    relaxation: Relaxation
    bound: UpperBound

    def with_free_shifts(self, options: Options, checkpoint: Callable[[], None]) -> "RelaxedBound":
        """The same bound, with inputs that start from the guesses. Without those, the plan is half as long."""
        old = self.relaxation
        free = relax(self.problem, old.sdag, old.potentials.limit, old.potentials.style, checkpoint, "free")
        potentials, tables = free.relaxation.potentials, free.bound.tables
        guesses = Job(potentials.guesses(), tables, options).run()
        tables = tables | {key: guess.ravel() for key, guess in zip(potentials.shifts, guesses)}
        rates = {key: RATE * shift.scale for key, shift in potentials.shifts.items()}
        return dataclasses.replace(free, bound=dataclasses.replace(free.bound, tables=tables, rates=rates))

    def q_tables(self, options: Options) -> dict[int, list[QTable]]:
        pairs = [(decision, each) for decision, potentials in self.relaxation.q_values.items() for each in potentials]
        found: dict[int, list[QTable]] = {}
        for (decision, potential), (axes, values) in zip(pairs, self._run([p.step for _, p in pairs], options)):
            values = np.ascontiguousarray(np.moveaxis(values, axes.index(decision), -1))
            table = Table(tuple([variable for variable in axes if variable != decision]), values)
            found.setdefault(decision, []).append(QTable(table, potential.influence))
        return found

    def regrets(self, options: Options) -> list[Table]:
        """Tables without negative entries, whose expected sum is the bound less the value of any strategy."""
        algebra, decisions = self.relaxation.potentials, self.problem.network.decision_set
        of_choices, of_splits = list[PlainPotential](), list[PlainPotential]()
        for maximum in algebra.maxima:
            is_split = decisions.isdisjoint(maximum.eliminated)
            (of_splits if is_split else of_choices).append(PlainPotential(algebra.slack(maximum), {}))
        return self._run([each.step for each in (*of_choices, *add_nested(algebra, of_splits))], options)

    def _run(self, steps: Sequence[Step], options: Options) -> list[Table]:
        results = Job(self.relaxation.build.plan(*steps), self.bound.tables, options).run()
        return [Table(tuple(sorted(step.scope)), values) for step, values in zip(steps, results)]


def relax(
    problem: Problem,
    sdag: SDag,
    limit: WidthLimit,
    style: Style,
    checkpoint: Callable[[], None] = lambda: None,
    shifting: Shifting = "matched",
) -> RelaxedBound:
    relaxation = Relaxation(problem.network, sdag, limit, problem.guide, style, shifting, checkpoint)
    return RelaxedBound(problem, relaxation, upper_bound_of(relaxation, problem.raised, problem.offset, problem))


def upper_bound_of(relaxation: Relaxation, tables: Tables, offset: float, problem: Problem) -> UpperBound:
    """Shifts spread each entry over all the others, so every step may err in proportion to the largest."""
    plan, largest = relaxation.plan(), sum([float(abs(tables[reward]).max()) for reward in relaxation.network.rewards])
    error = STEP_ERROR * len(plan.steps) * largest

    def value_of(output: float) -> float:
        return offset + output + error + problem.rounding(offset + output)

    return UpperBound(plan, tables | relaxation.potentials.inputs, value_of)
