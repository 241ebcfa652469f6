"""Variable elimination over the S-DAG, from the last decisions back to the first."""

from collections import Counter
from collections.abc import Sequence

from uidjax.model.network import Network
from uidjax.model.timing import union
from uidjax.plan.contraction import Effort
from uidjax.plan.knowledge import Knowledge
from uidjax.plan.sdag import Branch, SDag, build_sdag
from uidjax.plan.steps import MAX_OF_BRANCHES, MAX_SUM, Plan
from uidjax.plan.terms import MANY_TERMS, Term, Terms, joint_mass

MOST_KEPT_ENTRIES = 2**12


class Elimination:
    """The steps that lead to a network's MEU, and those from which its strategy is read.

    Rewards stay separate terms for as long as they can, and a term is touched only by decisions that influence it.
    """

    def __init__(
        self, network: Network, effort: Effort | None = None, terms: Terms | None = None, sdag: SDag | None = None
    ) -> None:
        self.network = network
        self.terms = terms or Terms(network, effort)
        self.sdag = sdag or build_sdag(network.names, network.timing)
        self.stakes: dict[Branch, list[Term]] = {}
        """For each branch, the terms that its decisions influence, given what is known before them."""
        self.rivals: dict[int, list[Term]] = {}
        """For each junction with a choice of branches, the part of each one's value in which they differ."""
        self._patience = MANY_TERMS
        self.total = self._eliminate()
        """The MEU, or None if the network has no reward."""

    def plan(self, *, keep_first: bool = False) -> Plan:
        """A plan whose first output is the MEU. `keep_first` adds the tables that settle the first decision."""
        if self.total is None:
            return self.terms.build.plan()
        first = [term.step for branch in self.sdag.branches[0] for term in self.stakes[branch]]
        first += [rival.step for rival in self.rivals.get(0, [])]
        is_small = sum([step.size for step in first]) <= MOST_KEPT_ENTRIES
        return self.terms.build.plan(self.total.step, *(first if keep_first and is_small else []))

    def maximise(self, terms: Sequence[Term], decisions: Sequence[int], knowledge: Knowledge) -> list[Term]:
        """Eliminates decisions between which nothing is seen."""
        terms, left = list(terms), list(decisions)
        while left:
            decision = self.next_decision(terms, left) if len(left) > 1 else left[0]
            left.remove(decision)
            if bucket := [term for term in terms if decision in term.step.scope]:
                terms = [term for term in terms if decision not in term.step.scope]
                terms.append(self.decide(bucket, decision, decisions, knowledge))
        return terms

    def next_decision(self, terms: Sequence[Term], left: Sequence[int]) -> int:
        """The decision to eliminate first: the one with the smallest table."""

        def span_size(decision: int) -> int:
            scopes = [term.step.scope for term in terms if decision in term.step.scope]
            return self.terms.build.size(frozenset().union(*scopes))

        return min(left, key=span_size)

    def decide(self, bucket: Sequence[Term], decision: int, among: Sequence[int], knowledge: Knowledge) -> Term:
        """The value of the terms that hold a decision, once it is made. `among` are the decisions of its branch."""
        return self.terms.best(bucket, [decision], knowledge)

    def choose(self, rivals: Sequence[Term], knowledge: Knowledge) -> Term:
        """The best of the branches' values, which share one mass."""
        steps = list(dict.fromkeys(rival.step for rival in rivals))
        return Term(self.terms.contractor.fold(MAX_OF_BRANCHES, steps), rivals[0].absorbed)

    def _eliminate(self) -> Term | None:
        joining, never_joining = self._rewards_by_decision()
        timing, start = self.network.timing, self.terms.nothing_known()
        futures: dict[int, list[Term]] = {}
        values = self.terms.expectations(never_joining, start)
        for junction, branches in self.sdag.branches.items():
            knowledge = self.terms.knowledge(junction)
            options = [self._back_along(branch, futures[branch.after], joining, knowledge) for branch in branches]
            future = self._merge(options, knowledge) if len(options) > 1 else options[0] if options else []
            if branches and not junction & timing.parts[timing.part_of[branches[0].decisions[0]]]:
                # A part of the diagram starts here, and nothing before it bears on it.
                values += self.terms.expectations(future, start)
                future = []
            elif len(future) > self._patience:
                future = self.terms.shortened(future, knowledge)
                self._patience = max(MANY_TERMS, 2 * len(future))
            futures[junction] = future
        return Term(self.terms.contractor.fold(MAX_SUM, [term.step for term in values])) if values else None

    def _rewards_by_decision(self) -> tuple[dict[int, list[tuple[int, Term]]], list[Term]]:
        """Files each reward under the last decisions that it waits for, so that earlier stages never look at it."""
        network, timing = self.network, self.network.timing
        needs = network.inherited({v: union(waits, network.causes[v]) for v, waits in timing.waits.items()})
        joining: dict[int, list[tuple[int, Term]]] = {}
        never_joining = []
        for reward in network.rewards:
            term, needed = Term(self.terms.table(reward)), 0
            for variable in network.axes[reward]:
                needed = union(needed, needs[variable])
            for bit in timing.latest(needed):
                joining.setdefault(timing.decisions[bit], []).append((needed, term))
            if not needed:
                never_joining.append(term)
        return joining, never_joining

    def _back_along(
        self, branch: Branch, future: list[Term], joining: dict[int, list[tuple[int, Term]]], knowledge: Knowledge
    ) -> list[Term]:
        after, own, causes = branch.after, branch.after ^ branch.before, self.network.causes
        fresh = {term: None for d in branch.decisions for needed, term in joining.get(d, ()) if needed | after == after}
        touched, untouched = [], []
        for term in (*future, *fresh):
            for variable in term.step.scope:
                if causes[variable] & own:
                    touched.append(term)
                    break
            else:
                untouched.append(term)
        stakes = self.stakes[branch] = self.terms.expectations(touched, knowledge)
        return untouched + self.maximise(stakes, branch.decisions, knowledge)

    def _merge(self, options: list[list[Term]], knowledge: Knowledge) -> list[Term]:
        counts = Counter([term for option in options for term in option])
        common = [term for term in options[0] if counts[term] == len(options)]
        if len(common) == len(options[0]):
            return common
        # A maximum over a term that still held a hidden variable would see that variable.
        differing = [
            self.terms.expectations([term for term in option if counts[term] < len(options)], knowledge)
            for option in options
        ]
        absorbed = joint_mass(term for terms in differing for term in terms)
        rivals = self.rivals[knowledge.made] = [
            Term(self.terms.contractor.fold(MAX_SUM, self.terms.on_mass(terms, absorbed, knowledge)), absorbed)
            for terms in differing
        ]
        return [*common, self.choose(rivals, knowledge)]
