"""Bounds on the MEU and near-best strategies, for diagrams that are too large to solve.

Only `schedule` knows of time. The mathematics around it takes limits on width and counts of work.
"""

from uidjax.bounds.anytime import bound, mcdag_bound, narrowing
from uidjax.bounds.result import Bounds, Sampled

__all__ = ["Bounds", "Sampled", "bound", "mcdag_bound", "narrowing"]
