"""A strategy that goes by scores, in the diagram's own decisions."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from uidjax.bounds.problem import Problem
from uidjax.bounds.scoring.fitting import Scores
from uidjax.errors import TooLargeError
from uidjax.strategy import Policy, Strategy
from uidjax.strategy.policy import Choice, choices_of

FORMAT = "uidjax-scores-1"
MOST_TABULATED = 2**20


class ScoredPolicies:
    """Policies that add up a few tables for each option, and so stay small however much they depend on."""

    def __init__(self, problem: Problem, scores: Scores) -> None:
        self.network = problem.original
        self.sdag = problem.path
        self.scores = scores
        self._blocks = {decision: block for block in problem.blocks for decision in block.decisions}

    def members(self, variable: int) -> tuple[int, ...]:
        """The diagram's variables for which one variable of the scores stands."""
        return self._blocks[variable].decisions if variable in self._blocks else (variable,)

    def options(self, decision: int) -> np.ndarray:
        """What each option of the scores means: a row with a state for each member."""
        block = self._blocks.get(decision)
        return block.options if block else np.arange(self.network.sizes[decision])[:, None]

    def context(self, choice: Choice) -> tuple[int, ...]:
        assert choice.decision is not None
        members = self.members(choice.decision)
        axes = {variable for table in self.scores.get(members[0], ()) for variable in table.axes}
        earlier = members[: members.index(choice.decision)]
        return tuple(sorted({*earlier, *[member for variable in axes for member in self.members(variable)]}))

    def best_at(self, choice: Choice, states: Mapping[int, Any]) -> np.ndarray:
        """The states may be arrays. Only the option that is taken counts as best, since equal scores prove no tie."""
        assert choice.decision is not None
        members, options = self.members(choice.decision), self.options(choice.decision)
        position = members.index(choice.decision)
        total = np.zeros(len(options))
        for table in self.scores.get(members[0], ()):
            own = {v: self._distances(v, states).argmin(-1) if v in self._blocks else states[v] for v in table.axes}
            total = total + table.at(own)
        # A block that is under way goes on with the best of the joint options that agree most with it.
        distances = self._distances(choice.decision, states, position)
        total = np.where(distances == distances.min(axis=-1, keepdims=True), total, -np.inf)
        return options[total.argmax(axis=-1), position, None] == np.arange(self.network.sizes[choice.decision])

    def whole(self, most_entries: int, most_seconds: float) -> Mapping[Choice, Policy]:
        sizes, contexts, entries = self.network.sizes, {}, 0
        for choice in choices_of(self.sdag):
            assert choice.decision is not None
            contexts[choice] = self.context(choice)
            entries += math.prod([sizes[v] for v in contexts[choice]]) * len(self.options(choice.decision))
            if entries > min(most_entries, MOST_TABULATED):
                raise TooLargeError("The strategy's policies are too large to tabulate.")
        policies = {}
        for choice, context in contexts.items():
            shape = [sizes[variable] for variable in context]
            best = self.best_at(choice, dict(zip(context, np.indices(shape, sparse=True))))
            policies[choice] = Policy(context, np.broadcast_to(best, (*shape, best.shape[-1])))
        return policies

    def _distances(self, decision: int, states: Mapping[int, Any], count: int | None = None) -> np.ndarray:
        """For each joint option, how many of the first `count` members have taken another option."""
        options = self.options(decision)
        distances = np.zeros(len(options), int)
        for member, column in zip(self.members(decision)[:count], options.T):
            distances = distances + (np.asarray(states[member])[..., None] != column)
        return distances


class ScoredStrategy(Strategy):
    """A strategy that can be exported at any size."""

    policies: ScoredPolicies

    def to_dict(self) -> dict[str, Any]:
        """Every policy as a table if they are small, and otherwise `scores_dict()`."""
        try:
            return super().to_dict()
        except TooLargeError:
            return self.scores_dict()

    def scores_dict(self) -> dict[str, Any]:
        """The scores, ready for `json.dump`. `docs/bounds.md` describes the format."""
        policies, nodes = self.policies, self.diagram.sorted_nodes

        def named(variables: tuple[int, ...]) -> list[str]:
            return [nodes[variable].name for variable in variables]

        def move(decision: int) -> dict[str, Any]:
            tables = [
                {"context": named(axes), "table": values.astype(np.int64).ravel().tolist()}
                for axes, values in policies.scores.get(decision, ())
            ]
            members, options = policies.members(decision), policies.options(decision)
            return {"decisions": named(members), "options": options.tolist(), "scores": tables}

        return {
            "format": FORMAT,
            "states": {node.name: list(node.states) for node in nodes if node.states},
            "observations": named(policies.sdag.first_observations),
            "stages": [
                {
                    "moves": [move(d) for d in branch.decisions if policies.members(d)[0] == d],
                    "observations": named(branch.observations),
                }
                for branch in policies.sdag.forwards()
            ],
        }
