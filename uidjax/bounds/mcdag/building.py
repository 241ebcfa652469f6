"""Builds the MCDAG by the rewriting rules of Pralet, Schiex and Verfaillie (UAI 2006).

Exact elimination already distributes sums over utilities, drops tables that sum to 1 and shares equal steps. Here it
runs with each sum and each maximum left whole, and neighbours of one kind are merged afterwards.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from uidjax.bounds.mcdag.clusters import Cluster, McDag
from uidjax.bounds.penalties import softened
from uidjax.collector import collector_paused
from uidjax.lowering import lower
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model import Diagram
from uidjax.model.network import Network
from uidjax.options import Options
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.information import InformationState
from uidjax.plan.potentials import Potentials, UtilityPotential
from uidjax.plan.sdag import Branch
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Builder, Op, Plan, Scope, Step


def mcdag_of(diagram: Diagram) -> McDag:
    """The diagram's multi-operator cluster DAG.

    >>> from uidjax.examples import used_car
    >>> sorted({cluster.kind for cluster in mcdag_of(used_car()).clusters})
    ['combine', 'max', 'sum', 'table']
    """
    model = lower(diagram, Options())
    network = with_shortcuts(softened(model.network), model.tables)[0]
    return build_mcdag(replace(network, names=tuple([model.origins.get(name, name) for name in network.names])))


@collector_paused()
def build_mcdag(network: Network, checkpoint: Callable[[], None] = lambda: None) -> McDag:
    """`checkpoint` is called before each expectation, and may raise to end the work."""
    contractor = _WholeSteps(Builder(network.sizes), Effort(watch=lambda entries, steps: checkpoint()))
    plan = _Rewriting(network, potentials=_SeparatePotentials(network, contractor)).plan()
    return McDag(network, _merge_clusters(plan) if network.rewards else [])


class _WholeSteps(Contractor):
    def contract(self, factors: Sequence[Step], summed: Collection[int]) -> Step:
        step = self.build.step(SUM_PRODUCT, factors, summed)
        self.effort.watch(step.size, step.number)
        return step

    def fold(self, op: Op, operands: Sequence[Step], drop: Collection[int] = ()) -> Step:
        return self.build.step(op, operands, drop)


class _SeparatePotentials(Potentials):
    def weigh_alike(
        self, potentials: Iterable[UtilityPotential], weighting: Scope, information: InformationState
    ) -> list[Step]:
        """Each potential gets a product of its own, so that mini-buckets are free to group them."""
        weigh = super().weigh_alike
        return [step for potential in potentials for step in weigh([potential], weighting, information)]


class _Rewriting(Elimination):
    def maximise(
        self, potentials: list[UtilityPotential], branch: Branch, information: InformationState, first: int = 0
    ) -> list[UtilityPotential]:
        """One cluster for each group of decisions that potentials tie together."""
        untouched: list[UtilityPotential] = []
        groups: dict[Scope, list[UtilityPotential]] = {}
        for potential in potentials:
            if own := potential.step.scope.intersection(branch.decisions[first:]):
                tied = [group for group in groups if not own.isdisjoint(group)]
                groups[own.union(*tied)] = [*[other for group in tied for other in groups.pop(group)], potential]
            else:
                untouched.append(potential)
        return untouched + [self.potentials.best(group, tied, information) for tied, group in groups.items()]


def _merge_clusters(plan: Plan) -> list[Cluster]:
    """A cluster for each step, except that one takes in those parts of its own kind that nothing else reads."""
    readers = Counter([operand for step in plan.steps for operand in step.operands])
    clusters: dict[Step, Cluster] = {}
    for step in plan.steps:
        parts, eliminated = list[Cluster](), step.eliminated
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
