"""The saving that `solve` gets from a test's "not done" state, for a function that holds those zeros fixed."""

import dataclasses
import math

import numpy as np

from uidjax.lowering import Model
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model.network import Network
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Builder, Constant, Plan, Step

MOST_UNFUSED_WORK = 2**33
"""Past this, which is about a minute for a gradient, the zeros are fixed unless the user says otherwise."""


class FixedZeros:
    """`network` fuses each test with its result. `masks` marks the entries of the user's tables that may be above 0."""

    def __init__(self, model: Model) -> None:
        fused, self._tables = with_shortcuts(model.network, model.tables)
        self.network: Network = dataclasses.replace(fused, rewards=model.network.rewards)
        self.masks = {}
        for result, test in fused.reveals.items():
            node, gate = model.source[fused.names[result]], self._tables["gate", result] > 0
            full = [len(model.source[name].states) for name in node.axes]
            shape = [size if name in (fused.names[test], node.name) else 1 for name, size in zip(node.axes, full)]
            self.masks[node.name] = np.broadcast_to(gate.reshape(shape), full).reshape(-1, len(node.states))

    def are_needed(self, plan: Plan) -> bool:
        """Whether this plan over `network` would be out of reach if every result kept an axis for its test."""
        sizes, reveals = self.network.sizes, self.network.reveals
        works = (s.work * math.prod([sizes[reveals[v]] for v in s.cluster if v in reveals]) for s in plan.steps)
        return sum(works) > MOST_UNFUSED_WORK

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
