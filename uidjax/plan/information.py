"""What is known at a junction, and which probability tables an expectation needs there."""

from collections.abc import Iterable

from uidjax.model.network import Network
from uidjax.plan.steps import Scope


class InformationState:
    """What is known once a set of decisions has been made.

    Every decision counts as known: one that is still to come is either the one being weighed, or out of reach.
    `blind` is the moment before even the first observations.
    """

    def __init__(self, network: Network, made: int, *, blind: bool = False) -> None:
        self.network = network
        self.made = made
        self._soonest = [[]] * len(network.sizes) if blind else network.soonest_evidence
        self._waits = {} if blind else network.precedence.waits
        self._decisions = network.decision_set

    @property
    def known_count(self) -> int:
        """How many variables are ever known, which tells apart the states of one junction."""
        return len(self._waits)

    def knows(self, variable: int) -> bool:
        waits = self._waits.get(variable)
        return waits is not None and (variable in self._decisions or waits | self.made == self.made)

    def is_non_barren(self, variable: int) -> bool:
        """Whether a random variable is known or has a known descendant. If not, its table sums to 1 and can go."""
        made = self.made
        for waits in self._soonest[variable]:  # noqa: SIM110 - a generator would double the time of this hot spot
            if waits | made == made:
                return True
        return False

    def requisite(self, unknown: Iterable[int], weighting: Scope) -> tuple[set[int], set[int]]:
        """The tables needed to average over these variables, and all the unknown variables that they bring in.

        This is Shachter's Bayes ball, kept away from barren nodes and from tables that are in the `weighting` already.
        """
        children, axes = self.network.children, self.network.axes
        tables: set[int] = set()
        summed = set(unknown)
        stack = list(summed)
        while stack:
            variable = stack.pop()
            for owner in (variable, *children[variable]):
                if owner in tables or owner in weighting or not (owner == variable or self.is_non_barren(owner)):
                    continue
                tables.add(owner)
                for neighbour in axes[owner]:
                    if neighbour not in summed and not self.knows(neighbour):
                        summed.add(neighbour)
                        stack.append(neighbour)
        return tables, summed
