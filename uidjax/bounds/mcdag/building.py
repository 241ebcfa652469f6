"""Builds the MCDAG by the rewriting rules of Pralet, Schiex and Verfaillie (UAI 2006).

Exact elimination already distributes sums over utilities, drops tables that sum to 1 and shares equal steps. Here it
runs with each sum and each maximum left whole, and neighbours of one kind are merged afterwards.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from uidjax.bounds.mcdag.clusters import Cluster, McDag
from uidjax.collector import collector_paused
from uidjax.model import Diagram
from uidjax.model.network import Network, network_of, tables_of
from uidjax.model.shortcuts import with_shortcuts
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.knowledge import Knowledge
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Op, Plan, Scope, Step
from uidjax.plan.terms import Term, Terms


def mcdag_of(diagram: Diagram) -> McDag:
    """The diagram's multi-operator cluster DAG.

    >>> from uidjax.examples import used_car
    >>> sorted({cluster.kind for cluster in mcdag_of(used_car()).clusters})
    ['combine', 'max', 'sum', 'table']
    """
    return build_mcdag(with_shortcuts(network_of(diagram), tables_of(diagram))[0])


@collector_paused()
def build_mcdag(network: Network, on_term: Callable[[], None] = lambda: None) -> McDag:
    """`on_term` is called before each expectation, and may raise to end the work."""
    return McDag(network, _merged(_Rewriting(network, terms=_SeparateTerms(network, on_term)).plan()))


class _WholeSteps(Contractor):
    def contract(self, factors: Sequence[Step], summed: Collection[int]) -> Step:
        return self.build.step(SUM_PRODUCT, factors, summed)

    def fold(self, op: Op, operands: Sequence[Step], drop: Collection[int] = ()) -> Step:
        return self.build.step(op, operands, drop)


class _SeparateTerms(Terms):
    def __init__(self, network: Network, on_term: Callable[[], None]) -> None:
        super().__init__(network)
        self.contractor = _WholeSteps(self.build, Effort())
        self._on_term = on_term

    def expectation(self, term: Term, knowledge: Knowledge) -> Term:
        self._on_term()
        return super().expectation(term, knowledge)

    def on_mass(self, terms: Iterable[Term], absorbed: Scope, knowledge: Knowledge) -> list[Step]:
        """Each term gets a product of its own, so that mini-buckets are free to group them."""
        weighted = super().on_mass
        return [step for term in terms for step in weighted([term], absorbed, knowledge)]


class _Rewriting(Elimination):
    def maximise(self, terms: Sequence[Term], decisions: Collection[int], knowledge: Knowledge) -> list[Term]:
        """One cluster for each group of decisions that terms tie together."""
        untouched: list[Term] = []
        groups: dict[Scope, list[Term]] = {}
        for term in terms:
            if own := term.step.scope.intersection(decisions):
                tied = [group for group in groups if not own.isdisjoint(group)]
                groups[own.union(*tied)] = [*[other for group in tied for other in groups.pop(group)], term]
            else:
                untouched.append(term)
        return untouched + [self.terms.best(group, tied, knowledge) for tied, group in groups.items()]


def _merged(plan: Plan) -> list[Cluster]:
    """A cluster for each step, except that one takes in those parts of its own kind that nothing else reads."""
    readers = Counter([operand for step in plan.steps for operand in step.operands])
    clusters: dict[Step, Cluster] = {}
    for step in plan.steps:
        parts, eliminated = list[Cluster](), step.span - step.scope
        for operand in step.operands:
            part = clusters[operand]
            # Two sums over the same variable are different sums, and a combining cluster stays one.
            is_apart = part.eliminated and (not eliminated or part.eliminated & (eliminated | step.scope))
            if part.op == step.op and readers[operand] == 1 and not is_apart:
                parts += clusters.pop(operand).parts
                eliminated |= part.eliminated
            else:
                parts.append(part)
        clusters[step] = Cluster(
            step.op, tuple(parts), eliminated, step.scope, step.detail if step.op is INPUT else None
        )
    return list(clusters.values())
