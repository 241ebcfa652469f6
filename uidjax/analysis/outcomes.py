"""Follows a strategy forwards to the total utility of each history, through all of them or through a sample."""

import math
from collections.abc import Iterable

import numpy as np

from uidjax.compiling.following import Place, Route
from uidjax.model import Diagram
from uidjax.model.network import tables_of
from uidjax.strategy.histories import Histories

TOTAL = -1
"""The column of the utility so far. It counts whole units, so that sums in any order agree and histories merge."""
START = -1
"""Stands for the last decision of whatever waits for none."""

Random = np.random.Generator | None


class Outcomes:
    """Draws each variable as late as it can and forgets it as soon as it can, so that histories stay few."""

    def __init__(self, diagram: Diagram, route: Route) -> None:
        self._diagram, self._route, self._network = diagram, route, route.network
        network, precedence = route.network, route.network.precedence
        tables = tables_of(diagram)
        self._tables = {v: tables[v].reshape([network.sizes[a] for a in axes]) for v, axes in enumerate(network.axes)}
        rewards = [reward for reward in network.rewards if tables[reward].any()]
        scale = sum(float(abs(tables[reward]).max()) for reward in rewards)
        self._exponent = math.frexp(scale)[1] - 62

        self._readers: dict[int, list[int]] = {}
        """The junctions at which each variable is in a context."""
        for (junction, _, _), rule in route.rules.items():
            for variable in rule.context:
                self._readers.setdefault(variable, []).append(junction)
        # A job is to pay a reward or to draw a variable. Its number is the variable's, or for a reward the complement.
        self._users: dict[int, list[int]] = {}
        targets = [*(~reward for reward in rewards), *sorted(self._readers.keys() - network.decision_set)]
        for job in self._with_ancestors(targets, set()):
            for variable in self._inputs(job):
                self._users.setdefault(variable, []).append(job)
        needs = network.needs
        self._due: dict[int, list[tuple[int, int]]] = {}
        """Each target with the decisions that it waits for, filed under the last of them."""
        for job in targets:
            needed = precedence.waits[job] if job >= 0 else 0
            for variable in self._inputs(job) if job < 0 else ():
                needed |= needs[variable]
            for last in [precedence.decisions[bit] for bit in precedence.latest(needed)] or [START]:
                self._due.setdefault(last, []).append((needed, job))

    def distribution(self, samples: int | None = None, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The totals in increasing order, and their probabilities. Without `samples`, every history is followed."""
        random = np.random.default_rng(seed) if samples else None
        start = Histories({}, np.full(samples or 1, 1 / (samples or 1))).with_column(TOTAL, 0)
        done: set[int] = set()
        arrivals = {0: ([self._caught_up(start, [START], 0, done, random)], done)}
        for junction, branches in reversed(self._route.sdag.branches.items()):
            if junction not in arrivals:
                continue
            parts, done = arrivals.pop(junction)
            histories = self._trimmed(Histories.joined(parts), junction, done, random, len(parts) > 1)
            if not branches:
                ends = histories.only([TOTAL])
                return np.ldexp(ends.columns[TOTAL].astype(float), self._exponent), ends.probability
            taken = (
                self._chosen((junction, (), None), histories) if len(branches) > 1 else np.zeros(len(histories), int)
            )
            for index in np.unique(taken):
                branch, following = branches[index], histories.rows(taken == index)
                for decision in branch.decisions:
                    place = (junction, branch.decisions, decision)
                    following = following.with_column(decision, self._chosen(place, following))
                done_after = done if len(branches) == 1 else set(done)
                following = self._caught_up(following, branch.decisions, branch.after, done_after, random)
                arrivals.setdefault(branch.after, ([], done_after))[0].append(following)
        raise AssertionError("Every route has an end.")

    def _chosen(self, place: Place, histories: Histories) -> np.ndarray:
        context, table = self._route.rules[place]
        return np.broadcast_to(table[_index(histories, context)].argmax(axis=-1), len(histories))

    def _caught_up(
        self, histories: Histories, made: Iterable[int], junction: int, done: set[int], random: Random
    ) -> Histories:
        """Does the jobs that these decisions have made due. `done` gains them."""
        due = [job for last in made for needed, job in self._due.get(last, ()) if needed | junction == junction]
        for target in sorted(set(due), key=lambda job: max(job, ~job)):
            for job in self._with_ancestors([target], done):
                histories = self._paid(histories, ~job) if job < 0 else self._drawn(histories, job, random)
                done.add(job)
                histories = self._trimmed(histories, junction, done, random)
        return self._trimmed(histories, junction, done, random)

    def _paid(self, histories: Histories, reward: int) -> Histories:
        amounts = self._tables[reward][_index(histories, self._network.axes[reward])]
        units = np.rint(np.ldexp(amounts, -self._exponent)).astype(np.int64)
        return histories.with_column(TOTAL, histories.columns[TOTAL] + units)

    def _drawn(self, histories: Histories, variable: int, random: Random) -> Histories:
        if random is None:
            return histories.drawn(variable, self._diagram, self._network)
        sums = self._tables[variable].cumsum(axis=-1)[_index(histories, self._inputs(variable))]
        draws = random.random((len(histories), 1)) * sums[..., -1:]
        return histories.with_column(variable, (draws >= sums[..., :-1]).sum(axis=-1))

    def _trimmed(
        self, histories: Histories, junction: int, done: set[int], random: Random, has_twins: bool = False
    ) -> Histories:
        def is_needed(variable: int) -> bool:
            is_read = any(reader | junction == reader for reader in reversed(self._readers.get(variable, ())))
            return is_read or not done.issuperset(self._users.get(variable, ()))

        kept = {v: column for v, column in histories.columns.items() if v == TOTAL or is_needed(v)}
        if random is None and (has_twins or len(kept) < len(histories.columns)):
            return histories.only(kept)
        return Histories(kept, histories.probability)

    def _inputs(self, job: int) -> tuple[int, ...]:
        return self._network.axes[~job] if job < 0 else self._network.axes[job][:-1]

    def _with_ancestors(self, targets: Iterable[int], done: set[int]) -> list[int]:
        """The jobs that the targets still need, themselves included, in an order in which they can be done."""
        found, stack = set(), list(targets)
        while stack:
            job = stack.pop()
            if job not in done and job not in found and job not in self._network.decision_set:
                found.add(job)
                stack += self._inputs(job)
        return sorted(found, key=lambda job: (job < 0, job))


def _index(histories: Histories, variables: Iterable[int]) -> tuple[np.ndarray, ...]:
    return tuple(histories.columns[variable] for variable in variables)
