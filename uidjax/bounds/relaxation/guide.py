"""Rough figures that steer a relaxation towards its smallest losses. No bound's validity depends on them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from uidjax.model.network import Network, Tables

TYPICAL_INFLUENCE = 0.3
"""Without numbers, any value below 1 will do: it makes near variables count for more than far ones."""


class Guide:
    """How much each table depends on each of its variables, and how likely each state is.

    Without tables, every dependence is taken to be as strong as any other, and every state as likely.
    """

    def __init__(self, network: Network, tables: Tables | None = None) -> None:
        self._network = network
        self._tables = tables
        self._influences: dict[int, dict[int, float]] = {}

    @cached_property
    def marginals(self) -> list[np.ndarray]:
        """Each variable's distribution if parents were independent and options were taken at random."""
        network = self._network
        marginals = [np.full(size, 1 / size) for size in network.sizes]
        if self._tables is not None:
            for variable in network.random:
                table = self._tables[variable]
                for parent in network.axes[variable][:-1]:
                    table = marginals[parent] @ table.reshape(network.sizes[parent], -1)
                marginals[variable] = table.ravel()
        return marginals

    def joint(self, variables: Sequence[int]) -> np.ndarray:
        """The product of these variables' marginals, flat."""
        joint = np.ones(1)
        for variable in variables:
            joint = (joint[:, None] * self.marginals[variable]).ravel()
        return joint

    def influence(self, node: int) -> dict[int, float]:
        """For each variable of a reward, how far it moves the reward. For a parent, how far it moves its child.

        Both are standard deviations, and a child that copies an even coin is moved by 1.
        """
        if node not in self._influences:
            axes = self._network.axes[node]
            is_random = node in axes and node not in self._network.decision_set
            parents = axes[:-1] if is_random else axes
            if self._tables is None:
                self._influences[node] = dict.fromkeys(parents, TYPICAL_INFLUENCE)
            else:
                table, weights = self._tables[node], self.joint(parents)
                scale = float(np.abs(table).max()) or 1.0
                table = table.reshape(len(weights), -1) / scale
                self._influences[node], before = {}, 1
                for parent in parents:
                    size = self._network.sizes[parent]
                    rows = table.reshape(before, size, -1)
                    spread = (rows - (self.marginals[parent] @ rows)[:, None]).reshape(table.shape) ** 2
                    self._influences[node][parent] = (
                        scale * float((1 + is_random) * weights @ spread.sum(axis=1)) ** 0.5
                    )
                    before *= size
        return self._influences[node]
