"""The saving that `solve` gets from a test's "not done" state, for a function that holds those zeros fixed."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from uidjax.lowering import Model
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model import Diagram
from uidjax.model.groups import Group
from uidjax.model.network import Network
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Builder, Constant, Plan, Step

MOST_UNFUSED_WORK = 2**33
"""Past this, which is about a minute for a gradient, the zeros are fixed unless the user says otherwise."""
STEPS_PER_MOVE = 16
"""About how often the S-DAG's plan passes over a junction's table for each decision that leaves it."""


class FixedZeros:
    """`network` fuses each test with its result. `masks` marks the entries of the user's tables that may be above 0.

    The zeros of a view are fixed anyway. Those of the user's results are only if `has_results`.
    """

    def __init__(self, model: Model, *, has_results: bool) -> None:
        views = [model.network.variables[view] for view in model.views]
        fused, self._tables = with_shortcuts(model.network, model.tables, None if has_results else views)
        self.network: Network = dataclasses.replace(fused, rewards=model.network.rewards)
        self.masks, self.supports = {}, {view: model.tables[view] for view in views}
        self._tests = {result: test for result, test in fused.reveals.items() if result not in self.supports}
        for result, test in self._tests.items():
            node, gate = model.source[fused.names[result]], self._tables["gate", result] > 0
            self.masks[node.name] = _spread(gate, model.source, node.name, fused.names[test])
            self.supports[result] = _spread(gate, model.diagram, node.name, fused.names[test])

    def are_needed(self, plan: Plan, groups: Iterable[Group]) -> bool:
        """Whether this plan over `network` would be out of reach if every result kept an axis for its test."""
        sizes, tests = self.network.sizes, self._tests
        work = sum(s.work * math.prod([sizes[tests[v]] for v in s.cluster if v in tests]) for s in plan.steps)
        for group in (group for group in groups if not tests.keys().isdisjoint(group.results)):
            states = [1 + math.prod(self.network.shape([*each.decisions, *each.results])) for each in group.components]
            work += STEPS_PER_MOVE * len(group.decisions) * math.prod(states)
        return work > MOST_UNFUSED_WORK

    def over_own_tables(self, plan: Plan) -> Plan:
        def substitute(build: Builder, step: Step, operands: list[Step]) -> Step | None:
            match step.detail.key if step.op is INPUT else None:
                case "gate", result:
                    return build.input(Constant(tuple(self._tables["gate", result].ravel().tolist())), step.detail.axes)
                case "likelihood", result:
                    table = build.input(result, self.network.axes[result])
                    return build.step(SUM_PRODUCT, [table], [self.network.reveals[result]])
            return None

        return plan.rewrite(substitute)


def _spread(gate: np.ndarray, diagram: Diagram, result: str, test: str) -> np.ndarray:
    """A table over a test and its result, repeated for each row of the result's own."""
    axes = diagram[result].axes
    full = [len(diagram[name].states) for name in axes]
    shape = [size if name in (test, result) else 1 for name, size in zip(axes, full)]
    return np.broadcast_to(gate.reshape(shape), full).reshape(-1, full[-1])
