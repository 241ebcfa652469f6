"""The multi-operator cluster DAG: the formula for the MEU, with each sum and maximum over as little as it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from uidjax.bounds.mcdag.widths import Ordering, ordering_of
from uidjax.display import Drawable
from uidjax.model.network import Network
from uidjax.plan.steps import MAX_OF_BRANCHES, SUM_PRODUCT, Input, Op, Scope

if TYPE_CHECKING:
    import networkx as nx

ClusterKind = Literal["table", "sum", "max", "combine"]
MOST_LABELLED = 4
"""More names would not fit in a drawing's node."""


@dataclass(frozen=True, eq=False)
class Cluster:
    """A table of the model, or parts that `op` combines and rids of the `eliminated` variables, in any order."""

    op: Op
    parts: tuple["Cluster", ...] = field(repr=False)
    eliminated: Scope
    scope: Scope
    source: Input | None = None

    @property
    def kind(self) -> ClusterKind:
        """A sum is of a product. A max is of a total, or of the branches that leave a junction of the S-DAG."""
        if self.source:
            return "table"
        if not self.eliminated and self.op != MAX_OF_BRANCHES:
            return "combine"
        return "sum" if self.op == SUM_PRODUCT else "max"

    @cached_property
    def ordering(self) -> Ordering:
        return ordering_of([part.scope for part in self.parts], self.eliminated)

    @property
    def width(self) -> int:
        """One less than the most variables that a step spans when the cluster is evaluated exactly."""
        return max(self.ordering.width, len(self.scope) - 1)


@dataclass(frozen=True, eq=False)
class McDag(Drawable):
    """The MCDAG of a diagram. Variables are positions in `network.names`."""

    network: Network = field(repr=False)
    clusters: Sequence[Cluster] = field(repr=False)
    """Each cluster after its parts. The last is the MEU, and a diagram without rewards has none."""

    @cached_property
    def width(self) -> int:
        """The induced width: from this i-bound on, no bucket is split."""
        width = 0
        for cluster in sorted(self.clusters, key=_variable_count, reverse=True):
            if _variable_count(cluster) - 1 > width:
                width = max(width, cluster.width)
        return width

    def label(self, cluster: Cluster) -> str:
        """A few words on what a cluster does, in the diagram's names."""
        if cluster.source:
            key, axes = cluster.source
            role, node = key if isinstance(key, tuple) else ("P" if key in self.network.random else "", key)
            assert isinstance(node, int)
            name, others = self.network.names[node], self._listed([v for v in axes if v != node])
            if not role:
                return f"-cost({name})" if node in self.network.decision_set else f"{name}({others})"
            return f"{role}({name} | {others})" if others else f"{role}({name})"
        if cluster.eliminated:
            return f"{cluster.kind} over {self._listed(sorted(cluster.eliminated))}"
        return {"multiply": "product", "add": "total", "maximum": "best branch"}[cluster.op.combine]

    def to_networkx(self) -> "nx.DiGraph":
        """Nodes are positions in `clusters`, each with a `kind` and a `label`. Arcs go from a cluster to its parts."""
        import networkx as nx

        graph, position = nx.DiGraph(), {cluster: at for at, cluster in enumerate(self.clusters)}
        for cluster, at in position.items():
            graph.add_node(at, kind=cluster.kind, label=self.label(cluster))
            graph.add_edges_from((at, position[part]) for part in cluster.parts)
        return graph

    def _listed(self, variables: Sequence[int]) -> str:
        names = ", ".join(self.network.names[variable] for variable in variables[:MOST_LABELLED])
        return f"{names} and {len(variables) - MOST_LABELLED} more" if len(variables) > MOST_LABELLED else names


def _variable_count(cluster: Cluster) -> int:
    return len(cluster.scope) + len(cluster.eliminated)
