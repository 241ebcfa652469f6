"""Bounds on the MEU and near-best strategies, for diagrams that are too large to solve."""

from uidjax.bounds.anytime import bound, narrowing
from uidjax.bounds.result import Bounds, Sampled

__all__ = ["Bounds", "Sampled", "bound", "narrowing"]
