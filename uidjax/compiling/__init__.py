"""A diagram as a pure JAX function of its tables."""

import contextlib
import math
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from uidjax.compiling.zeros import FixedZeros
from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.jobs import Job, search_plan
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram
from uidjax.model.network import Network, Tables
from uidjax.options import DEFAULT_IBOUND, HOUR, DType, Memory, Options
from uidjax.plan.buckets import WidthLimit
from uidjax.plan.constraints import with_penalties
from uidjax.plan.elimination import Elimination
from uidjax.plan.smoothing import TEMPERATURE, Smoothing
from uidjax.plan.steps import Plan
from uidjax.planning import with_best_groups
from uidjax.strategy.attaching import AnyStrategy, attach_strategy
from uidjax.strategy.documents import MOST_TABULATED
from uidjax.strategy.evaluation import plan_evaluation, policy_inputs
from uidjax.strategy.policy import tabulate

if TYPE_CHECKING:
    from uidjax.compiling.function import Compiled
    from uidjax.compiling.mcdag import CompiledBound

__all__ = ["compile", "compile_mcdag"]


def compile(
    diagram: Diagram,
    *,
    evidence: Evidence = None,
    memory: Memory = None,
    temperature: float | None = None,
    ibound: int | None = None,
    strategy: AnyStrategy | None = None,
    policy: Mapping[str, Any] | None = None,
    fix_zeros: bool | None = None,
    dtype: DType = "float64",
    max_seconds: float | None = HOUR,
) -> "Compiled":
    """The MEU as a function of tables and parameters by name, to which `jax.jit`, `jax.grad` and `jax.vmap` apply.

    The function renormalises each row of probabilities. At a tie, its gradient is that of one best strategy.
    The diagram's own tables may be tracers.

    Args:
        evidence: As for `solve`. Tables under which it is impossible give NaN.
        memory: The limit for one value together with its gradient. The default is a safe share of what is free.
        temperature: Makes each maximum a smooth one, T log(sum(exp(value / T))), in units of utility.
        ibound: Gives an upper bound on the MEU, whose steps span at most `ibound` + 1 variables.
        strategy: Gives this strategy's value. It comes from `solve` or `bound`, or is the JSON form of one.
        policy: Makes some decisions follow these policies, and optimises the others.
        fix_zeros: Whether the zeros that tie a result to its test stay zero, which makes n tests 2^n times cheaper.
            By default they do only if the function would otherwise be out of reach.
        dtype: "float64" needs JAX's `jax_enable_x64` option.
        max_seconds: A function whose value is predicted to take longer is refused. None allows any.

    >>> import jax, uidjax
    >>> car = uidjax.example("used-car")
    >>> meu = uidjax.compile(car, dtype="float32")
    >>> print(f"{meu(car.tables):.1f}, {jax.grad(meu)(car.tables)['TestA'][0]:.1f}")
    214.8, -0.7
    """
    from uidjax.compiling.evaluator import Evaluator
    from uidjax.compiling.function import Compiled
    from uidjax.compiling.numbers import check_precision

    options = Options(memory=memory, dtype=dtype, max_seconds=max_seconds, ibound=ibound)
    check_precision(dtype)
    _check_one_kind(temperature=temperature, ibound=ibound, strategy=strategy)
    _check_one_kind(strategy=strategy, policy=policy or None)
    if temperature is not None and not (isinstance(temperature, Real) and 0 < float(temperature) < math.inf):
        raise ModelError(f"The temperature must be a number above 0, not {temperature!r}.")
    diagram, traced = _without_tracers(diagram)
    model = lower(diagram, options, evidence, policy, any_numbers=True)
    network, policies = model.network, dict[Any, Any]()
    constants: Tables = {} if temperature is None else {TEMPERATURE: np.float64(temperature)}
    if strategy is not None:
        sdag, given = attach_strategy(strategy, model)
        policies.update(tabulate(given, network.sizes, MOST_TABULATED) or given)
        # A strategy for optional actions has no moves for results that those zeros rule out.
        zeros = FixedZeros(model, has_results=bool(sdag.groups) and fix_zeros is not False)
        plan = plan_evaluation(network, model.tables, sdag, policies, options, zeros.supports).plan
        return Compiled(Evaluator(model, options, policy_inputs(policies), traced, zeros), plan, policies)
    if ibound is not None:
        from uidjax.bounds.penalties import penalty_for, softened
        from uidjax.bounds.relaxation.algebra import relaxed_plan

        plan, constants = relaxed_plan(softened(network), ibound)
        plan = with_penalties(plan, network.constraints, penalty_for(network, model.tables))
        return Compiled(Evaluator(model, options, constants, traced), plan, policies)

    def eliminate(network: Network) -> tuple[Elimination, Job]:
        algebra = Elimination if temperature is None else Smoothing
        return search_plan(lambda effort: (made := algebra(network, effort), made.plan()), model.tables, options)

    def planned(zeros: FixedZeros) -> tuple[FixedZeros, Elimination, Plan]:
        # A soft maximum depends on how the choices are laid out, so it keeps to the S-DAG.
        supports = zeros.supports if temperature is None else {}
        elimination, job = with_best_groups(zeros.network, model.tables, supports, options, eliminate)
        return zeros, elimination, job.plan

    def optimising(zeros: FixedZeros, elimination: Elimination, plan: Plan) -> Compiled:
        def over_sdag() -> Elimination:
            return eliminate(zeros.network)[0] if elimination.state_tables else elimination

        return Compiled(Evaluator(model, options, constants, traced, zeros), plan, policies, over_sdag)

    zeros, elimination, plan = planned(FixedZeros(model, has_results=fix_zeros is not False))
    if zeros.masks and not fix_zeros and not zeros.are_needed(plan, elimination.state_tables):
        with contextlib.suppress(TooLargeError):
            return optimising(*planned(FixedZeros(model, has_results=False)))
    return optimising(zeros, elimination, plan)


def compile_mcdag(
    diagram: Diagram,
    *,
    ibound: int = DEFAULT_IBOUND,
    matching: bool = True,
    evidence: Evidence = None,
    memory: Memory = None,
    dtype: DType = "float64",
    max_seconds: float | None = HOUR,
) -> "CompiledBound":
    """The weighted mini-bucket upper bound as a function of tables, weights and shifts, with `compile`'s options.

    >>> import jax, uidjax
    >>> tests = uidjax.example("n-tests-3")
    >>> upper = uidjax.compile_mcdag(tests, ibound=2, dtype="float32")
    >>> slopes = jax.grad(upper, argnums=2)(tests.tables, upper.weights, upper.shifts)
    >>> bool(upper(tests.tables) > upper(tests.tables, shifts=-1e-5 * slopes) > uidjax.solve(tests).meu)
    True
    """
    from uidjax.bounds.mcdag.bounding import plan_for_any_numbers
    from uidjax.bounds.penalties import penalty_for, softened
    from uidjax.compiling.evaluator import Evaluator
    from uidjax.compiling.mcdag import CompiledBound
    from uidjax.compiling.numbers import check_precision

    options = Options(memory=memory, dtype=dtype, max_seconds=max_seconds, ibound=ibound)
    check_precision(dtype)
    diagram, traced = _without_tracers(diagram)
    model = lower(diagram, options, evidence, any_numbers=True)
    plan, weights, shifts = plan_for_any_numbers(softened(model.network), WidthLimit.of(ibound), matching)
    plan = with_penalties(plan, model.network.constraints, penalty_for(model.network, model.tables))
    evaluator = Evaluator(model, options, weights | shifts, traced)
    return CompiledBound(evaluator, evaluator.prepare(plan), weights, shifts)


def _without_tracers(diagram: Diagram) -> tuple[Diagram, dict[str, Any]]:
    """The diagram with even numbers in place of each traced table, and those tables."""
    traced = {name: diagram[name] for name in diagram.traced} if isinstance(diagram, Diagram) else {}
    if not traced:
        return diagram, {}
    even = {name: np.ones(node.table.shape) / (len(node.states) or 1) for name, node in traced.items()}
    return diagram.with_tables(even), {name: node.table for name, node in traced.items()}


def _check_one_kind(**kinds: Any) -> None:
    if len(given := [name for name, value in kinds.items() if value is not None]) > 1:
        raise ModelError(f"Give only one of {listing(given)}.")
