"""Upper bounds from weighted mini-buckets over a multi-operator cluster DAG (MCDAG)."""

from uidjax.bounds.mcdag.building import build_mcdag, mcdag_of
from uidjax.bounds.mcdag.clusters import Cluster, McDag
from uidjax.bounds.mcdag.widths import junction_tree_width

__all__ = ["Cluster", "McDag", "build_mcdag", "junction_tree_width", "mcdag_of"]
