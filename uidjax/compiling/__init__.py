"""A diagram as a pure JAX function of its tables."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from uidjax.compiling.budget import fitted
from uidjax.compiling.following import AnyStrategy, Following, Route
from uidjax.compiling.imposing import Policy, impose
from uidjax.compiling.smoothing import TEMPERATURE, Smoothing
from uidjax.engine.runner import HOUR, DType, Runner
from uidjax.errors import ModelError, listing
from uidjax.model import Diagram
from uidjax.model.evidence import Conditioned
from uidjax.model.network import Tables, network_of, tables_of
from uidjax.plan.contraction import Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import Plan
from uidjax.solving import prepared

if TYPE_CHECKING:
    from uidjax.compiling.function import Compiled

__all__ = ["compile"]


def compile(
    diagram: Diagram,
    *,
    evidence: Mapping[str, str] | None = None,
    memory: str | float | None = None,
    temperature: float | None = None,
    ibound: int | None = None,
    strategy: "AnyStrategy | None" = None,
    policy: Policy | None = None,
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

    runner = Runner(memory=memory, dtype=dtype, max_seconds=max_seconds)
    check_precision(dtype)
    _check_one_kind(temperature, ibound, strategy)
    conditioned = Conditioned(prepared(diagram, None, runner), evidence)
    imposed = impose(conditioned.diagram, policy, strategy, any_numbers=True)
    network, tables = network_of(imposed.diagram), tables_of(imposed.diagram)
    route = None if strategy is None else Route(imposed.diagram, network, strategy)
    constants: Tables = {} if temperature is None else {TEMPERATURE: np.float64(temperature)}
    tables.update(route.inputs() if route else constants)

    def make(effort: Effort) -> tuple[None, Plan]:
        if route:
            return None, Following(route, effort).plan()
        return None, (Elimination if temperature is None else Smoothing)(network, effort).plan()

    if ibound is None:
        _, plan, _ = runner.searched(make, tables)
    else:
        from uidjax.bounds.relaxation.algebra import relaxed_plan

        plan, constants = relaxed_plan(network, ibound)
    return Compiled(conditioned, imposed, route, fitted(plan, {**tables, **constants}, runner), constants, dtype)


def _check_one_kind(temperature: Any, ibound: Any, strategy: Any) -> None:
    kinds = {"temperature": temperature, "ibound": ibound, "strategy": strategy}
    if len(given := [name for name, value in kinds.items() if value is not None]) > 1:
        raise ModelError(f"Give only one of {listing(given)}.")
    if temperature is not None and not (isinstance(temperature, Real) and 0 < float(temperature) < math.inf):
        raise ModelError(f"The temperature must be a number above 0, not {temperature!r}.")
    if ibound is not None and not (isinstance(ibound, Integral) and int(ibound) >= 1):
        raise ModelError(f"The i-bound must be a whole number from 1, not {ibound!r}.")
