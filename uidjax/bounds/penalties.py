"""Constraints as the upper bounds see them. Any finite penalty in place of a ban can only raise the MEU.

A lower bound never rests on a penalty: it counts only once its strategy is proved to keep to the constraints.
"""

from dataclasses import replace

import numpy as np

from uidjax.model.network import Network, Tables

SEVERITY = 8
"""A penalty is this many times all that is at stake. A larger one would cost the bounds their digits and samples."""


def softened(network: Network) -> Network:
    """The network in which each constraint is a reward, and risk does not count. That too can only raise the MEU."""
    rewards = (*network.rewards, *network.constraints)
    is_soft = not network.constraints and not network.risk_tolerance
    return network if is_soft else replace(network, rewards=rewards, constraints=(), risk_tolerance=None)


def penalty_for(network: Network, tables: Tables) -> float:
    stakes = sum([float(np.ptp(tables[reward])) for reward in network.rewards]) if network.constraints else 0
    return SEVERITY * (stakes or 1.0)


def penalised(network: Network, tables: Tables) -> tuple[Network, Tables]:
    penalty = penalty_for(network, tables)
    return softened(network), tables | {node: np.where(tables[node], 0, -penalty) for node in network.constraints}
