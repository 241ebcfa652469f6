"""Runs a lowered model's plans on the user's JAX arrays."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from uidjax.compiling.numbers import Given, check_arrays, join, pack
from uidjax.compiling.zeros import FixedZeros
from uidjax.engine.xla.primitive import FlatPlan
from uidjax.errors import ModelError
from uidjax.gradient_memory import fit_with_gradient
from uidjax.lowering import Model
from uidjax.lowering.evidence import FLOOR, floor_for
from uidjax.lowering.infinities import finite_part
from uidjax.lowering.zero_rows import Reach
from uidjax.model import Diagram
from uidjax.model.network import Tables
from uidjax.model.parameters import values_of
from uidjax.model.weighing import stored_weights, weight_of
from uidjax.options import Options
from uidjax.plan.steps import Builder, Plan

AnyTables = Mapping[str, Any] | Diagram | None


class Evaluator:
    """`constants` are what the plans read besides the model's tables. `traced` are tables that stand in for those."""

    def __init__(
        self,
        model: Model,
        options: Options,
        constants: Tables,
        traced: Mapping[str, Any],
        zeros: FixedZeros | None = None,
    ) -> None:
        self.model, self.constants, self.dtype = model, constants, options.dtype
        self._options, self._traced, self._zeros = options, traced, zeros
        self.masks = zeros.masks if zeros else {}
        self._reach = Reach(model.source, model.source.with_zero_rows) if model.source.with_zero_rows else None
        self._flat: dict[Hashable, FlatPlan] = {}

    def prepare(self, plan: Plan) -> Plan:
        """A plan over the model's tables as one over the user's, in a form whose gradient fits the limits."""
        plan = self.model.compose(self._zeros.over_own_tables(plan) if self._zeros else plan)
        build = Builder(plan.sizes)
        *outputs, log_evidence = plan.outputs
        if self.model.evidence:
            *outputs, log_evidence = plan.rewrite(lambda *_: None, build).outputs
            outputs = [build.pair("if_possible", output, log_evidence) for output in outputs]
        plan = build.plan(*outputs)
        return fit_with_gradient(plan, self.model.source_tables | self.constants, self._options)

    def tables_in(self, numbers: AnyTables) -> Any:
        if isinstance(numbers, Diagram):
            if numbers.structure != self.model.written.structure:
                raise ModelError("This diagram has other nodes, states or arcs than the compiled one. Compile it too.")
            written = self.model.written
            if numbers.terms[1:] != written.terms[1:]:
                raise ModelError("This diagram has other criteria or another risk tolerance. Compile it too.")
            return {**numbers.tables, **{k: v for k, v in numbers.parameter_values.items() if k in written.parameters}}
        numbers = {} if numbers is None else numbers
        return {**self._traced, **numbers} if self._traced and isinstance(numbers, Mapping) else numbers

    def run(self, plan: Plan, axes: Sequence[tuple[int, ...]], tables: Any, others: Sequence[Given]) -> jax.Array:
        """The outputs one after another, each with these axes. They are NaN where the tables break a rule on zeros."""
        written, source = self.model.written, self.model.source
        shapes = {name: leaf.shape for name, leaf in written.named_leaves}
        shapes |= {name: (own.length,) if own.length else () for name, own in written.parameters.items()}
        arrays = self._plain_tables(
            check_arrays(tables, shapes, self.dtype, "table or parameter" if written.parameters else "table")
        )
        is_defined: Any = True
        for name in sorted(self.masks.keys() & arrays.keys()):
            rows = arrays[name].reshape((mask := self.masks[name]).shape)
            arrays[name] = jnp.where(mask, rows, 0)
            is_defined &= (arrays[name] == rows).all() & rows.any(axis=1).all()
        given = [
            Given(name, array, len(source[name].states) * source[name].is_random) for name, array in arrays.items()
        ]
        fixed = []
        if FLOOR in self.model.inputs:
            rewards = [node.table for node in source if node.is_reward and node.name not in arrays]
            rewards = [np.concatenate([[0.0], *rewards], axis=None).astype(self.dtype)]
            rewards += [join(own)] if (own := [each.array for each in given if not each.row_length]) else []
            fixed.append(Given(FLOOR, floor_for(jax.lax.stop_gradient(rewards), self.dtype, jnp).astype(self.dtype), 0))
        result = self._call(plan, axes, [*given, *others], fixed, self.model.source_tables | self.constants)
        if self._reach:
            inputs = self._reach.inputs({node.name: arrays.get(node.name, node.table).ravel() for node in source})
            marks = [Given(key, t.astype(self.dtype), 0) for key, t in inputs.items() if isinstance(t, jax.Array)]
            is_defined &= self._call(self._reach.plan, [()], [], marks, inputs)[0] == 0
        return result if is_defined is True else jnp.where(is_defined, result, np.nan)

    def _plain_tables(self, arrays: dict[str, jax.Array]) -> dict[str, jax.Array]:
        """From the user's tables and parameters, those of the source that they change."""
        written = self.model.written
        given = {
            name: arrays.pop(name).reshape(own.length or ())
            for name, own in written.parameters.items()
            if name in arrays
        }
        values, moved = values_of(written.parameters, given, jnp)
        weights = stored_weights(written, given, jnp)
        for node in written:
            if node.formulas and node.name not in arrays and node.formulas.names & moved:
                arrays[node.name] = node.formulas.at(values, jnp)
            if node.name in arrays and node.name in written.with_infinities:
                arrays[node.name] = jnp.where(np.isinf(node.table).ravel(), 0, arrays[node.name].ravel())
            weight = weight_of(written, node, weights) if node.is_reward and written.criteria else None
            if isinstance(weight, jax.Array) or (weight is not None and node.name in arrays):
                arrays[node.name] = weight * arrays.get(node.name, finite_part(node.table))
        return {name: own if own.dtype == self.dtype else own.astype(self.dtype) for name, own in arrays.items()}

    def _call(
        self, plan: Plan, axes: Sequence[tuple[int, ...]], free: Sequence[Given], fixed: Sequence[Given], rest: Tables
    ) -> jax.Array:
        """Only the `free` arrays have derivatives. The `rest` of the inputs come from NumPy."""
        packs = pack(free, self.dtype), pack(fixed, self.dtype)
        sizes, vectors = [sizes for sizes, _ in packs], [vector for _, vector in packs]
        wanted = dict.fromkeys(step.detail.key for step in plan.given_steps)
        known = {key: np.ravel(rest[key]) for key in wanted if key not in sizes[0] and key not in sizes[1]}
        if (key := (plan, *map(tuple, sizes))) not in self._flat:
            self._flat[key] = FlatPlan.of(plan, [*sizes, {key: table.size for key, table in known.items()}], axes)
        return self._flat[key](*vectors, np.concatenate([np.zeros(0), *known.values()]).astype(self.dtype))[0]
