"""A plan as a JAX primitive between flat vectors, to which every transformation applies.

JAX never looks inside. Each derivative is another plan, from `uidjax.plan.adjoint`, so it too has its small steps on
tapes and its wide ones in loops. A Jacobian-vector product is the pullback of a pullback, and its transpose one more.
"""

import functools
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from uidjax.collector import collector_paused
from uidjax.engine.xla.program import Program, Slot, Translator
from uidjax.engine.xla.tracing import Frame, new_arena
from uidjax.plan import rates
from uidjax.plan.adjoint import UNIT, pullback
from uidjax.plan.pairing import in_pairs
from uidjax.plan.placement import MOST_KERNELS, largest_taped
from uidjax.plan.recomputing import with_checkpoints
from uidjax.plan.steps import Input, Plan

REUSE = 4
"""A function is called more often than a model is solved, so kernels repay their compiling this much sooner."""


@dataclass(frozen=True, eq=False, repr=False)
class FlatPlan:
    """A plan whose tables lie in vectors. Entries of a result that no output fills are zero."""

    plan: Plan
    reads: Mapping[Hashable, tuple[int, int]]
    """For each key, the argument that holds its table, and where that starts."""
    writes: Sequence[tuple[int, Slot]]
    """For each output, the result that it goes into, and its place there."""
    argument_sizes: Sequence[int]
    result_sizes: Sequence[int]
    most_kernels: int = MOST_KERNELS
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @staticmethod
    def of(
        plan: Plan,
        arguments: Sequence[Mapping[Hashable, int]],
        axes: Sequence[tuple[int, ...]],
        most_kernels: int = MOST_KERNELS,
    ) -> "FlatPlan":
        """Each argument has the size of its tables, by key and in order. One result has all outputs, with `axes`."""
        reads = {
            key: (position, start)
            for position, sizes in enumerate(arguments)
            for key, start in zip(sizes, _starts(list(sizes.values())))
        }
        starts = _starts([output.size for output in plan.outputs])
        writes = [(0, Slot(start, own)) for start, own in zip(starts, axes)]
        return FlatPlan(
            in_pairs(plan), reads, writes, [sum(sizes.values()) for sizes in arguments], starts[-1:], most_kernels
        )

    def __call__(self, *arguments: Any) -> list[jax.Array]:
        return run_p.bind(*arguments, flat=self)

    def __repr__(self) -> str:
        return f"<plan of {len(self.plan.steps)} steps>"

    def pullback(self, free: tuple[int, ...], is_gradient: bool = False) -> "FlatPlan":
        """From the arguments and a cotangent for each result, to a cotangent for each of the `free` arguments.

        If it `is_gradient`, the one result is a number, which needs no cotangent and comes before the others.
        """
        if (free, is_gradient) not in self._made:
            count, reads, cotangents = len(self.argument_sizes), dict(self.reads), {}
            for position, (result, (start, axes)) in enumerate(self.writes):
                key = UNIT if is_gradient else ("cotangent", count, position)
                cotangents[position], reads[key] = Input(key, axes), (count + result, start)
            keys = {key for key, (argument, _) in self.reads.items() if argument in free}
            plan, sources = pullback(self.plan, keys, cotangents, with_values=is_gradient)
            writes = [(free.index(reads[key][0]) + is_gradient, Slot(reads[key][1], axes)) for key, axes in sources]
            results = [self.argument_sizes[argument] for argument in free]
            self._made[free, is_gradient] = (
                FlatPlan(
                    plan, self.reads, [*self.writes, *writes], self.argument_sizes, [1, *results], self.most_kernels
                )
                if is_gradient
                else FlatPlan(
                    plan, reads, writes, [*self.argument_sizes, *self.result_sizes], results, self.most_kernels
                )
            )
        return self._made[free, is_gradient]

    @collector_paused()
    def program(self, batch: int) -> Program:
        """A batch multiplies each step's work, and shares each pass's overhead."""
        if batch not in self._made:
            plan, starts = with_checkpoints(in_pairs(self.plan)), _starts([*self.argument_sizes, *self.result_sizes])
            sources = [step.detail for step in plan.given_steps]
            reads = {source: starts[self.reads[source.key][0]] + self.reads[source.key][1] for source in sources}
            count = len(self.argument_sizes)
            writes = [Slot(starts[count + result] + start, axes) for result, (start, axes) in self.writes]
            overhead = (rates.XLA_CPU if jax.default_backend() == "cpu" else rates.XLA_GPU).pass_overhead
            translator = Translator(
                largest_taped(plan, batch * REUSE, self.most_kernels) / REUSE / batch, overhead / batch
            )
            self._made[batch] = translator.translate(plan, reads, writes, starts[-1], rates.KERNELS_PER_TAPE)
        return self._made[batch]


def _starts(sizes: Sequence[int]) -> list[int]:
    return [0, *itertools.accumulate(sizes)]


def _run(*arguments: jax.Array, flat: FlatPlan) -> list[jax.Array]:
    """The arguments may have leading axes, the same for all, which are a batch."""
    batch = arguments[0].shape[:-1]
    program = flat.program(max(1, math.prod(batch)))

    def run(*arguments: jax.Array) -> list[jax.Array]:
        frame = Frame(program, new_arena(program, arguments, arguments[0].dtype), {})
        frame.run(program.instructions)
        starts = _starts([len(program.constants) + sum(flat.argument_sizes), *flat.result_sizes])[1:]
        return [frame.arena[start:stop] for start, stop in itertools.pairwise(starts)]

    return functools.reduce(lambda function, _: jax.vmap(function), batch, run)(*arguments)


def _shapes(*arguments: Any, flat: FlatPlan) -> list[Any]:
    first = arguments[0]
    return [first.update(shape=(*first.shape[:-1], size), weak_type=False) for size in flat.result_sizes]


def _batched(arguments: Sequence[jax.Array], axes: Sequence[int | None], *, flat: FlatPlan) -> Any:
    size = next(argument.shape[axis] for argument, axis in zip(arguments, axes) if axis is not None)
    leading = [batching.bdim_at_front(argument, axis, size) for argument, axis in zip(arguments, axes)]
    return flat(*leading), [0] * len(flat.result_sizes)


def _jvp(arguments: Sequence[jax.Array], tangents: Sequence[Any], *, flat: FlatPlan) -> Any:
    free = tuple([position for position, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)])
    moving = [tangents[position] for position in free]
    if list(flat.result_sizes) == [1]:
        # One run gives a number and its gradient, and then reverse mode has no plan left to transpose.
        value, *gradients = flat.pullback(free, is_gradient=True)(*arguments)
        changes = [(gradient * tangent).sum(axis=-1, keepdims=True) for gradient, tangent in zip(gradients, moving)]
        return [value], [functools.reduce(jnp.add, changes)]
    results, count = flat(*arguments), len(arguments)
    forward = flat.pullback(free).pullback(tuple(range(count, count + len(results))))
    return results, forward(*arguments, *[jnp.zeros(each.shape, each.dtype) for each in results], *moving)


def _transposed(cotangents: Sequence[Any], *arguments: Any, flat: FlatPlan) -> list[Any]:
    free = tuple([position for position, argument in enumerate(arguments) if ad.is_undefined_primal(argument)])
    # The plan is linear in these arguments, so their values do not matter.
    known = [ad.zeros_like_aval(each.aval) if ad.is_undefined_primal(each) else each for each in arguments]
    found = dict(zip(free, flat.pullback(free)(*known, *map(ad.instantiate_zeros, cotangents))))
    return [found.get(position) for position in range(len(arguments))]


run_p = Primitive("uidjax_plan")
run_p.multiple_results = True
run_p.def_impl(jax.jit(_run, static_argnames="flat"))
run_p.def_abstract_eval(_shapes)
mlir.register_lowering(run_p, mlir.lower_fun(_run))
batching.primitive_batchers[run_p] = _batched
ad.primitive_jvps[run_p] = _jvp
ad.primitive_transposes[run_p] = _transposed
