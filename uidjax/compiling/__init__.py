"""A diagram as a pure JAX function of its tables."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from uidjax.compiling.memory import fit_with_gradient
from uidjax.errors import ModelError, listing
from uidjax.jobs import search_plan
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram
from uidjax.model.network import Tables
from uidjax.options import HOUR, DType, Memory, Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.smoothing import TEMPERATURE, Smoothing
from uidjax.strategy.attaching import AnyStrategy, attach_strategy
from uidjax.strategy.documents import MOST_TABULATED
from uidjax.strategy.evaluation import plan_evaluation, policy_inputs
from uidjax.strategy.policy import tabulate

if TYPE_CHECKING:
    from uidjax.compiling.function import Compiled

__all__ = ["compile"]


def compile(
    diagram: Diagram,
    *,
    evidence: Evidence = None,
    memory: Memory = None,
    temperature: float | None = None,
    ibound: int | None = None,
    strategy: AnyStrategy | None = None,
    policy: Mapping[str, Any] | None = None,
    dtype: DType = "float64",
    max_seconds: float | None = HOUR,
) -> "Compiled":
    """The MEU as a function of `diagram.tables`, to which `jax.jit`, `jax.grad` and `jax.vmap` apply.

    The function renormalises each row of probabilities. At a tie, its gradient is that of one best strategy.

    Args:
        evidence: As for `solve`. Tables under which it is impossible give NaN.
        memory: The limit for one value together with its gradient. The default is a safe share of what is free.
        temperature: Makes each maximum a smooth one, T log(sum(exp(value / T))), in units of utility.
        ibound: Gives an upper bound on the MEU, whose steps span at most `ibound` + 1 variables.
        strategy: Gives this strategy's value. It comes from `solve` or `bound`, or is the JSON form of one.
        policy: Makes some decisions follow these policies, and optimises the others.
        dtype: "float64" needs JAX's `jax_enable_x64` option.
        max_seconds: A function whose value is predicted to take longer is refused. None allows any.

    >>> import jax, uidjax
    >>> car = uidjax.example("used-car")
    >>> meu = uidjax.compile(car, dtype="float32")
    >>> print(f"{meu(car.tables):.1f}, {jax.grad(meu)(car.tables)['TestA'][0]:.1f}")
    214.8, -0.7
    """
    from uidjax.compiling.function import Compiled
    from uidjax.compiling.numbers import check_precision

    options = Options(memory=memory, dtype=dtype, max_seconds=max_seconds, ibound=ibound)
    check_precision(dtype)
    _check_one_kind(temperature=temperature, ibound=ibound, strategy=strategy)
    _check_one_kind(strategy=strategy, policy=policy or None)
    if temperature is not None and not (isinstance(temperature, Real) and 0 < float(temperature) < math.inf):
        raise ModelError(f"The temperature must be a number above 0, not {temperature!r}.")
    model = lower(diagram, options, evidence, policy, any_numbers=True)
    network, policies = model.network, dict[Any, Any]()
    constants: Tables = {} if temperature is None else {TEMPERATURE: np.float64(temperature)}
    if strategy is not None:
        sdag, given = attach_strategy(strategy, model)
        policies.update(tabulate(given, network.sizes, MOST_TABULATED) or given)
        plan = plan_evaluation(network, model.tables, sdag, policies, options).plan
    elif ibound is not None:
        from uidjax.bounds.relaxation.algebra import relaxed_plan

        plan, constants = relaxed_plan(network, ibound)
    else:
        algebra = Elimination if temperature is None else Smoothing
        plan = search_plan(lambda effort: (None, algebra(network, effort).plan()), model.tables, options)[1].plan
    plan = fit_with_gradient(model.compose(plan), model.source_tables | constants | policy_inputs(policies), options)
    return Compiled(model, plan, model.inputs | constants, policies, dtype)


def _check_one_kind(**kinds: Any) -> None:
    if len(given := [name for name, value in kinds.items() if value is not None]) > 1:
        raise ModelError(f"Give only one of {listing(given)}.")
