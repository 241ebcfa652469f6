"""Value terms, and their expectations given what is known.

Nothing is ever divided. A term's table is its conditional expectation times the *mass* of the evidence that it
depends on, so a later expectation only has to multiply in the probability tables that are still missing.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from uidjax.model.network import Network
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.knowledge import Knowledge, soonest_evidence
from uidjax.plan.steps import MAX_SUM, SUM_PRODUCT, Builder, Scope, Step

NOTHING: Scope = frozenset()
MANY_TERMS = 48
STRIDE = 4
LARGEST_FRONTIER = 2**14


class Term(NamedTuple):
    """One summand of the utility that is still to come."""

    step: Step
    absorbed: Scope = NOTHING
    """The variables whose probability tables make up the term's mass."""


class Terms:
    """The algebra of terms over one network."""

    def __init__(self, network: Network, effort: Effort | None = None) -> None:
        self.network = network
        self.build = Builder(network.sizes)
        self.contractor = Contractor(self.build, effort or Effort())
        self._soonest = soonest_evidence(network)
        self._tables: dict[int, Step] = {}
        self._masses: dict[tuple[Scope, int], list[Step]] = {}

    def knowledge(self, made: int) -> Knowledge:
        """What is known after this set of decisions."""
        return Knowledge(self.network, self._soonest, made)

    def nothing_known(self) -> Knowledge:
        return Knowledge(self.network, self._soonest, 0, blind=True)

    def table(self, variable: int) -> Step:
        if variable not in self._tables:
            self._tables[variable] = self.build.input(variable, self.network.axes[variable])
        return self._tables[variable]

    def expectations(self, terms: Sequence[Term], knowledge: Knowledge) -> list[Term]:
        """Terms with the same sum as these on average, over known variables only."""
        if len(terms) > MANY_TERMS:
            terms = self.shortened(terms, knowledge)
        return [self.expectation(term, knowledge) for term in self.nested(terms)]

    def expectation(self, term: Term, knowledge: Knowledge) -> Term:
        unknown = [variable for variable in term.step.scope if not knowledge.knows(variable)]
        if not unknown:
            return term
        owners, summed = knowledge.requisite(unknown, term.absorbed)
        factors = [term.step, *self._factors(owners, summed)]
        reveals = self.network.reveals
        factors += [
            self.build.input(("gate", v), (reveals[v], v)) for v in unknown if v in reveals and v in term.absorbed
        ]
        absorbed = frozenset(filter(knowledge.informs, term.absorbed | owners))
        return Term(self.contractor.contract(factors, summed), absorbed)

    def masses(self, absorbed: Scope, knowledge: Knowledge) -> list[Step]:
        """Tables whose product is the mass of these variables' evidence: one for each independent group."""
        if (absorbed, knowledge.made) not in self._masses:
            masses, left = [], {variable for variable in absorbed if not knowledge.knows(variable)}
            while left:
                owners, summed = knowledge.requisite([min(left)], NOTHING)
                masses.append(self.contractor.contract(self._factors(owners, summed), summed))
                left -= summed
            self._masses[absorbed, knowledge.made] = masses
        return self._masses[absorbed, knowledge.made]

    def on_mass(self, terms: Iterable[Term], absorbed: Scope, knowledge: Knowledge) -> list[Step]:
        """Tables that add up to the terms, all weighted by the same mass so that they can be compared."""
        groups: dict[Scope, list[Step]] = {}
        for term in terms:
            groups.setdefault(term.absorbed, []).append(term.step)
        steps = groups.pop(absorbed, [])
        for own, group in groups.items():
            total = self.contractor.fold(MAX_SUM, group)
            steps.append(self.contractor.fold(SUM_PRODUCT, [total, *self.masses(absorbed - own, knowledge)]))
        return steps

    def best(self, terms: Sequence[Term], decisions: Collection[int], knowledge: Knowledge) -> Term:
        """The sum of terms over known variables, maximised over these decisions."""
        absorbed = joint_mass(terms)
        return Term(self.contractor.fold(MAX_SUM, self.on_mass(terms, absorbed, knowledge), decisions), absorbed)

    def nested(self, terms: Sequence[Term]) -> Sequence[Term]:
        """Adds each term to one that has all its variables, so that one expectation serves both."""
        if len(terms) < 2:
            return terms
        hosts: list[list[Term]] = []
        for term in sorted(terms, key=lambda term: -term.step.size):
            for host in hosts:
                if term.step.scope <= host[0].step.scope and _same_mass(term, host[0]):
                    host.append(term)
                    break
            else:
                hosts.append([term])
        fold = self.contractor.fold
        return [Term(fold(MAX_SUM, [term.step for term in host]), host[0].absorbed) for host in hosts]

    def shortened(self, terms: Sequence[Term], knowledge: Knowledge) -> list[Term]:
        """Rolls the rewards of a long chain into a few terms, from its end backwards, as Horner's rule does.

        An expectation of each reward by itself would walk the whole chain each time.
        """
        kept = [term for term in terms if term.absorbed]
        waiting = sorted((term for term in terms if not term.absorbed), key=_latest_variable)
        rolled: Sequence[Term] = []
        while waiting:
            batch = [*rolled, *waiting[-STRIDE:]]
            del waiting[-STRIDE:]
            cut = _latest_variable(waiting[-1]) if waiting else min(map(_latest_variable, batch))
            moved = [self._back_to(cut, term, knowledge) for term in batch]
            kept += [term for term, result in zip(batch, moved) if result is None]
            rolled = self.nested([result for result in moved if result is not None])
            if len(rolled) > MANY_TERMS:
                kept += rolled
                rolled = []
        return [*kept, *rolled]

    def _back_to(self, cut: int, term: Term, knowledge: Knowledge) -> Term | None:
        """Averages out the variables after `cut` on which no evidence bears, unless that leaves a large table."""
        met, summed, stack = set(term.step.scope), set(), list(term.step.scope)
        while stack:
            variable = stack.pop()
            if variable > cut and not knowledge.knows(variable) and not knowledge.informs(variable):
                summed.add(variable)
                stack += [parent for parent in self.network.axes[variable] if parent not in met]
                met.update(self.network.axes[variable])
        if self.build.size(met - summed) > max(LARGEST_FRONTIER, term.step.size):
            return None
        return Term(self.contractor.contract([term.step, *self._factors(summed, summed)], summed))

    def _factors(self, owners: Iterable[int], summed: Collection[int]) -> list[Step]:
        reveals = self.network.reveals
        return [self._likelihood(v) if v in reveals and v not in summed else self.table(v) for v in sorted(owners)]

    def _likelihood(self, result: int) -> Step:
        test = self.network.reveals[result]
        return self.build.input(("likelihood", result), tuple([v for v in self.network.axes[result] if v != test]))


def joint_mass(terms: Iterable[Term]) -> Scope:
    """The variables of the least mass that covers every term's."""
    return NOTHING.union(*[term.absorbed for term in terms])


def _same_mass(a: Term, b: Term) -> bool:
    # Terms of different ages can have the same tables absorbed while only the older still holds some of the evidence.
    return a.absorbed == b.absorbed and a.absorbed & a.step.scope == b.absorbed & b.step.scope


def _latest_variable(term: Term) -> int:
    return max(term.step.scope, default=-1)
