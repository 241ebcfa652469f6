"""Savings that depend on the numbers. Plans that must accept other tables do without them."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from uidjax.model.network import Network, Tables


def with_shortcuts(network: Network, tables: Tables, results: Iterable[int] | None = None) -> tuple[Network, Tables]:
    """Drops costs that are zero, and fuses each test with its result, or with those of `results` alone.

    When every state of a result can follow only one option of a decision, whoever sees the result needs no axis for
    the decision: n tests then have 3^n histories and not 6^n. The result's table is split into a "likelihood", which
    lacks the decision, and a "gate" of zeros and ones over the decision and the result.
    """
    decisions = network.decision_set
    rewards = tuple([v for v in network.rewards if v not in decisions or np.count_nonzero(tables[v])])
    reveals, tables = {}, dict(tables)
    for result in () if network.risk_tolerance else network.random if results is None else results:
        axes = network.axes[result]
        if result not in network.precedence.waits or decisions.isdisjoint(axes):
            continue
        if np.count_nonzero(tables[result]) * 2 > tables[result].size:
            continue
        table = tables[result].reshape([network.sizes[variable] for variable in axes])
        for axis in (axis for axis, variable in enumerate(axes) if variable in decisions):
            gate = table.any(axis=tuple(other for other in range(len(axes) - 1) if other != axis))
            if gate.sum(axis=0).max() == 1:
                reveals[result] = axes[axis]
                tables["likelihood", result] = table.sum(axis=axis)
                tables["gate", result] = gate.astype(table.dtype)
                break
    return dataclasses.replace(network, rewards=rewards, reveals=reveals), tables
