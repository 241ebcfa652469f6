"""The plan for every choice's Q-values, and the names under which a user gets them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax

from uidjax.graph import bits
from uidjax.lowering import Model
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import MAX_SUM, Plan, cluster_of
from uidjax.strategy.policy import Choice, choices_of


@dataclass(frozen=True, eq=False)
class ChoicePlan:
    plan: Plan
    axes: list[tuple[int, ...]]
    """Of each output. A decision has one, and a fork one for each of its branches."""
    shapes: dict[str, tuple[int, ...]]
    forks: set[str]
    contexts: dict[str, tuple[str, ...]]
    alternatives: dict[str, tuple[str, ...]]

    def arrays(self, flat: jax.Array) -> dict[str, jax.Array]:
        parts = lax.split(flat, [math.prod(shape) for shape in self.shapes.values()]) if self.shapes else ()
        return {
            label: jnp.transpose(part.reshape(shape[-1], -1)).reshape(shape)
            if label in self.forks
            else part.reshape(shape)
            for (label, shape), part in zip(self.shapes.items(), parts)
        }


def plan_choices(model: Model, elimination: Elimination, prepare: Callable[[Plan], Plan]) -> ChoicePlan:
    build, sdag, sizes, nodes = elimination.build, elimination.sdag, model.network.sizes, model.diagram.sorted_nodes
    outputs, axes, shapes, forks, contexts, alternatives = [], [], {}, set(), {}, {}
    for choice in choices_of(sdag):
        junction, _, decision = choice
        if decision is not None and nodes[decision].name in model.origins:
            continue
        label = label_of(model, choice, not sdag.is_path)
        values = [each.step for each in elimination.values_of(*choice, is_weighted=False)]
        context = tuple(sorted(cluster_of(values) - {decision}))
        if decision is None:
            forks.add(label)
            own = context
            alternatives[label] = tuple([_names(model, branch.decisions) for branch in sdag.branches[junction]])
        else:
            own, alternatives[label] = (*context, *[decision] * (sizes[decision] > 1)), nodes[decision].states
        for value in values or [build.constant(0.0)] * (len(alternatives[label]) if decision is None else 1):
            zeros = [build.vector(variable, [0.0] * sizes[variable]) for variable in own if variable not in value.scope]
            outputs.append(elimination.fold(MAX_SUM, [value, *zeros]))
            axes.append(own)
        contexts[label] = tuple([nodes[variable].name for variable in context])
        shapes[label] = (*model.network.shape(context), len(alternatives[label]))
    return ChoicePlan(prepare(build.plan(*outputs)), axes, shapes, forks, contexts, alternatives)


def label_of(model: Model, choice: Choice, has_forks: bool) -> str:
    """Words for a choice. Where there is only one order, they are the decision's name."""
    (junction, branch, decision), names = choice, model.network.names
    if decision is not None and not has_forks:
        return names[decision]
    made = ", ".join(names[model.network.precedence.decisions[bit]] for bit in bits(junction))
    others = ", ".join(names[other] for other in (branch.decisions if branch else ()) if other != decision)
    what = "next" if decision is None else names[decision]
    return what + (f" with {others}" if others else "") + (f" after {made}" if made else " at the start")


def _names(model: Model, decisions: tuple[int, ...]) -> str:
    return ", ".join(model.origins.get(name, name) for name in map(model.network.names.__getitem__, decisions))
