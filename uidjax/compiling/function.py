"""A plan with its way in from named tables, as one JAX function."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from uidjax.compiling.following import Route
from uidjax.compiling.imposing import Imposed
from uidjax.compiling.numbers import check_precision, flattened
from uidjax.compiling.smoothing import TEMPERATURE
from uidjax.engine.tracing import traced
from uidjax.errors import ModelError
from uidjax.model.evidence import Conditioned
from uidjax.model.network import Tables, tables_of
from uidjax.plan.steps import Plan


class Compiled:
    """A pure function from a diagram's tables to one expected utility. `uidjax.compile` makes it."""

    def __init__(
        self, conditioned: Conditioned, imposed: Imposed, route: Route | None, plan: Plan, constants: Tables, dtype: str
    ) -> None:
        self.plan = plan
        self.dtype = dtype
        self._conditioned = conditioned
        self._imposed = imposed
        self._route = route
        self._constants = constants
        self._places = {route.label(place): place for place in route.rules} if route else {}
        self._policies = {label: route.rules[place].table for label, place in self._places.items()} if route else {}
        self._policies.update({name: _policy_of(imposed, name) for name in imposed.costs})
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
        original, log_probability = self._conditioned.original, 0.0
        lengths = {node.name: len(node.states) for node in original if node.is_random}
        flat = flattened(tables, {node.name: node.table for node in original}, lengths, self.dtype, "table")
        lengths = {label: table.shape[-1] for label, table in self._policies.items()}
        policies = flattened(policies, self._policies, lengths, self.dtype, "policy")
        if self._conditioned.states:
            floor = self._conditioned.floor(jax.lax.stop_gradient(flat), jnp)
            flat, log_probability = self._conditioned.tables(flat, jnp, floor)
        for name, cost in self._imposed.costs.items():
            flat[cost], flat[name] = -flat[name], policies[name]
        flat.update({moment: jnp.zeros(1, self.dtype) for moment in self._imposed.moments.values()})
        inputs = {key: jnp.asarray(table, self.dtype) for key, table in self._constants.items()}
        inputs.update(tables_of(self._imposed.diagram, flat))
        if temperature is not None:
            inputs[TEMPERATURE] = jnp.asarray(temperature, self.dtype)
        if self._route:
            shaped = {p: policies[label].reshape(self._policies[label].shape) for label, p in self._places.items()}
            inputs.update(self._route.inputs(shaped))
        outputs = self._run(inputs)
        value = outputs[0] if outputs else jnp.zeros((), self.dtype)
        return jnp.where(jnp.isfinite(log_probability), value, jnp.nan) if self._conditioned.above else value


def _policy_of(imposed: Imposed, name: str) -> np.ndarray:
    """Without the axis of the decision that only keeps its place in time."""
    table = imposed.diagram[name].table
    return table.squeeze(-2) if imposed.moments else table
