"""The compiled diagram: a composed plan as one JAX function."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp

from uidjax.compiling.choices import ChoicePlan, label_of, plan_choices
from uidjax.compiling.evaluator import AnyTables, Evaluator
from uidjax.compiling.numbers import Given, check_arrays, check_precision, normalised
from uidjax.errors import ModelError
from uidjax.lowering.policies import policy_key
from uidjax.plan.elimination import Elimination
from uidjax.plan.smoothing import TEMPERATURE
from uidjax.plan.steps import Plan
from uidjax.strategy.evaluation import policy_inputs
from uidjax.strategy.policy import ExplicitPolicies, TablePolicy


class Compiled:
    """A pure function from a diagram's tables to one expected utility. `uidjax.compile` makes it."""

    def __init__(
        self,
        evaluator: Evaluator,
        plan: Plan,
        strategy: ExplicitPolicies,
        elimination: Callable[[], Elimination] | None = None,
    ) -> None:
        """`elimination` gives the steps for the options' values, which are laid out over the S-DAG."""
        self.plan, self.dtype = evaluator.prepare(plan), evaluator.dtype
        self.fixed_zeros = tuple(evaluator.masks)
        """The results whose tables must keep the zeros that tie them to their tests."""
        self._evaluator, self._strategy, self._elimination = evaluator, strategy, elimination
        model, has_forks = evaluator.model, any(choice.decision is None for choice in strategy)
        tables = {choice: policy for choice, policy in strategy.items() if isinstance(policy, TablePolicy)}
        self._choices = {label_of(model, choice, has_forks): choice for choice in tables}
        self._policies = {label: tables[choice].probabilities for label, choice in self._choices.items()}
        imposed = [node.name for node in model.source if policy_key(node.name) in model.inputs]
        self._policies.update({name: model.inputs[policy_key(name)] for name in imposed})
        self._value = jax.jit(lambda *arguments: self._run(self.plan, [()], *arguments)[0])
        self._option_values = jax.jit(self._traced_option_values)

    @property
    def policies(self) -> dict[str, jax.Array]:
        """The probabilities of the options under the given strategy or policy: the optional second argument."""
        return {label: jnp.asarray(table, self.dtype) for label, table in self._policies.items()}

    def __call__(
        self, tables: AnyTables = None, policies: Mapping[str, Any] | None = None, *, temperature: Any = None
    ) -> jax.Array:
        """The value for these tables, or this diagram's, and policies. Any that are left out keep their numbers."""
        return self._value(*self._arguments(tables, policies, temperature))

    @property
    def contexts(self) -> dict[str, tuple[str, ...]]:
        """For each choice, the known variables that are the leading axes of its values and of its best policy."""
        return self._choice_plan.contexts

    @property
    def alternatives(self) -> dict[str, tuple[str, ...]]:
        """For each choice, what its last axis stands for: a decision's options, or the decisions that may be next."""
        return self._choice_plan.alternatives

    def option_values(
        self, tables: AnyTables = None, policies: Mapping[str, Any] | None = None, *, temperature: Any = None
    ) -> dict[str, jax.Array]:
        """The Q-values: for each choice, the expectation of the utilities that it bears on, with best play after it.

        They are minus infinity for what is forbidden, and zero in a case that cannot occur.
        """
        return self._option_values(*self._arguments(tables, policies, temperature))

    def best_policies(
        self, tables: AnyTables = None, policies: Mapping[str, Any] | None = None, *, temperature: Any = None
    ) -> dict[str, jax.Array]:
        """The probability of each option: 1 for the first of the best, or with a temperature, their soft maximum."""
        values = self.option_values(tables, policies, temperature=temperature)
        unit = self._evaluator.constants.get(TEMPERATURE) if temperature is None else temperature
        return _policies_from(values, None if unit is None else jnp.asarray(unit, self.dtype))

    def __repr__(self) -> str:
        return f"<Compiled diagram of {len(self.plan.steps):,} steps in {self.dtype}>"

    @cached_property
    def _choice_plan(self) -> ChoicePlan:
        if self._elimination is None:
            raise ModelError("Only a function that optimises has values for the options. Give no strategy or ibound.")
        return plan_choices(self._evaluator.model, self._elimination(), self._evaluator.prepare)

    def _arguments(self, tables: AnyTables, policies: Mapping[str, Any] | None, temperature: Any) -> tuple[Any, ...]:
        check_precision(self.dtype)
        if policies and self._strategy and self._evaluator.model.network.risk_tolerance:
            raise ModelError(
                "Under a risk tolerance a strategy is fixed. To vary a decision's policy, compile with policy=."
            )
        if temperature is not None and TEMPERATURE not in self._evaluator.constants:
            raise ModelError("This function takes exact maxima. For smooth ones, compile it with a temperature.")
        return self._evaluator.tables_in(tables), policies or {}, temperature

    def _traced_option_values(self, *arguments: Any) -> dict[str, jax.Array]:
        choices = self._choice_plan
        return choices.arrays(self._run(choices.plan, choices.axes, *arguments))

    def _run(self, plan: Plan, axes: list[tuple[int, ...]], tables: Any, policies: Any, temperature: Any) -> jax.Array:
        shapes, others = {label: table.shape for label, table in self._policies.items()}, []
        for label, array in check_arrays(policies, shapes, self.dtype, "policy").items():
            if (choice := self._choices.get(label)) is None or choice.decision is not None:
                others.append(Given(choice or policy_key(label), array, shapes[label][-1]))
                continue
            # Each branch of a fork has a table of its own.
            own = policy_inputs({choice: self._strategy[choice]}, {choice: normalised(array.reshape(shapes[label]))})
            others += [Given(key, jnp.asarray(table), 0) for key, table in own.items()]
        if temperature is not None:
            others.append(Given(TEMPERATURE, jnp.asarray(temperature, self.dtype), 0))
        return self._evaluator.run(plan, axes, tables, others)


@jax.jit
def _policies_from(values: dict[str, jax.Array], temperature: jax.Array | None) -> dict[str, jax.Array]:
    def policy(own: jax.Array) -> jax.Array:
        is_allowed = own != -jnp.inf
        if temperature is not None:
            return jax.nn.softmax(jnp.where(is_allowed, own, 0) / temperature, where=is_allowed)
        # Multiplying by zero lets a NaN through.
        nan_or_zero = 0 * jax.lax.stop_gradient(jnp.where(is_allowed, own, 0))
        return jax.nn.one_hot(own.argmax(axis=-1), own.shape[-1], dtype=own.dtype) + nan_or_zero

    return {label: policy(own) for label, own in values.items()}
