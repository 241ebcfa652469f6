"""The compiled diagram: a composed plan as one JAX function."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from uidjax.compiling.numbers import check_precision, flatten_tables
from uidjax.engine.tracing import traced
from uidjax.errors import ModelError
from uidjax.graph import bits
from uidjax.lowering import Model
from uidjax.lowering.evidence import FLOOR, floor_for, is_possible
from uidjax.lowering.policies import policy_key
from uidjax.lowering.zero_rows import Reach
from uidjax.model.network import Tables
from uidjax.plan.smoothing import TEMPERATURE
from uidjax.plan.steps import Plan
from uidjax.strategy.evaluation import policy_inputs
from uidjax.strategy.policy import Choice, ExplicitPolicies, TablePolicy


class Compiled:
    """A pure function from a diagram's tables to one expected utility. `uidjax.compile` makes it.

    `constants` are what the plan reads besides the user's tables and the `strategy`'s policies.
    """

    def __init__(self, model: Model, plan: Plan, constants: Tables, strategy: ExplicitPolicies, dtype: str) -> None:
        self.plan = plan
        self.dtype = dtype
        self._source, self._constants, self._strategy = model.source, constants, strategy
        has_forks = any(choice.decision is None for choice in strategy)
        tables = {choice: policy for choice, policy in strategy.items() if isinstance(policy, TablePolicy)}
        self._choices = {_label(model, choice, has_forks): choice for choice in tables}
        self._imposed = [node.name for node in model.source if policy_key(node.name) in constants]
        self._policies = {label: tables[choice].probabilities for label, choice in self._choices.items()}
        self._policies.update({name: constants[policy_key(name)] for name in self._imposed})
        self._reach = Reach(model.source, model.source.with_zero_rows) if model.source.with_zero_rows else None
        self._run = traced(plan, dtype)
        self._value = jax.jit(self._traced_value)

    @property
    def policies(self) -> dict[str, jax.Array]:
        """The probabilities of the options under the given strategy or policy: the optional second argument."""
        return {label: jnp.asarray(table, self.dtype) for label, table in self._policies.items()}

    def __call__(
        self, tables: Mapping[str, Any], policies: Mapping[str, Any] | None = None, *, temperature: Any = None
    ) -> jax.Array:
        """The value for these tables and policies. Any that are left out keep the numbers that were compiled."""
        check_precision(self.dtype)
        if temperature is not None and TEMPERATURE not in self._constants:
            raise ModelError("This function takes exact maxima. For smooth ones, compile it with a temperature.")
        return self._value(tables, policies or {}, temperature)

    def __repr__(self) -> str:
        return f"<Compiled diagram of {len(self.plan.steps):,} steps in {self.dtype}>"

    def _traced_value(self, tables: Mapping[str, Any], policies: Mapping[str, Any], temperature: Any) -> jax.Array:
        own = {node.name: node.table for node in self._source}
        lengths = {node.name: len(node.states) for node in self._source if node.is_random}
        inputs = {**own, **self._constants, **flatten_tables(tables, own, lengths, self.dtype, "table")}
        lengths = {label: table.shape[-1] for label, table in self._policies.items()}
        policies = self._policies | flatten_tables(policies, self._policies, lengths, self.dtype, "policy")
        inputs.update({policy_key(name): policies[name] for name in self._imposed})
        shaped = {
            choice: policies[label].reshape(self._policies[label].shape) for label, choice in self._choices.items()
        }
        inputs.update(policy_inputs(self._strategy, shaped))
        if temperature is not None:
            inputs[TEMPERATURE] = temperature
        if FLOOR in inputs:
            rewards = [inputs[node.name] for node in self._source if not node.is_random]
            inputs[FLOOR] = floor_for(jax.lax.stop_gradient(rewards), self.dtype, jnp)
        value, log_evidence = self._run(inputs)
        is_defined = is_possible(log_evidence)
        if self._reach:
            raw = {name: jnp.ravel(jnp.asarray(tables.get(name, table))) for name, table in own.items()}
            is_defined &= traced(self._reach.plan, self.dtype)(self._reach.inputs(raw))[0] == 0
        return jnp.where(is_defined, value, np.nan)


def _label(model: Model, choice: Choice, has_forks: bool) -> str:
    """Words for a choice. Where there is only one order, they are the decision's name."""
    (junction, branch, decision), names = choice, model.network.names
    if decision is not None and not has_forks:
        return names[decision]
    made = ", ".join(names[model.network.precedence.decisions[bit]] for bit in bits(junction))
    others = ", ".join(names[other] for other in (branch.decisions if branch else ()) if other != decision)
    what = "next" if decision is None else names[decision]
    return what + (f" with {others}" if others else "") + (f" after {made}" if made else " at the start")
