"""The mini-bucket bound as a pure JAX function of tables, weights and shifts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from uidjax.compiling.evaluator import AnyTables, Evaluator
from uidjax.compiling.numbers import Given, check_arrays, check_precision
from uidjax.model.network import Tables
from uidjax.plan.steps import Plan


class CompiledBound:
    """`uidjax.compile_mcdag` makes it. Any weights and shifts give an upper bound on the MEU."""

    def __init__(self, evaluator: Evaluator, plan: Plan, weights: Tables, shifts: Tables) -> None:
        self.plan, self.dtype = plan, evaluator.dtype
        self._evaluator, self._starts = evaluator, {"weights": weights, "shifts": shifts}
        self._value = jax.jit(self._traced_value)

    @property
    def weights(self) -> jax.Array:
        """One number for each mini-bucket of each split sum. Its Hölder weight is in proportion to the square."""
        return jnp.asarray(self._start("weights"), self.dtype)

    @property
    def shifts(self) -> jax.Array:
        """The entries of the cost shifts that are added to those of moment matching. They start at zero."""
        return jnp.asarray(self._start("shifts"), self.dtype)

    def __call__(self, tables: AnyTables = None, weights: Any = None, shifts: Any = None) -> jax.Array:
        """The bound. Whatever is left out keeps the numbers that it starts with."""
        check_precision(self.dtype)
        free = {name: vector for name, vector in (("weights", weights), ("shifts", shifts)) if vector is not None}
        return self._value(self._evaluator.tables_in(tables), free)

    def __repr__(self) -> str:
        return f"<Compiled mini-bucket bound of {len(self.plan.steps):,} steps in {self.dtype}>"

    def _start(self, name: str) -> np.ndarray:
        return np.concatenate([np.zeros(0), *self._starts[name].values()], axis=None)

    def _traced_value(self, tables: Any, free: dict[str, Any]) -> jax.Array:
        vectors = check_arrays(free, {name: self._start(name).shape for name in free}, self.dtype, "vector of")
        others = [
            Given(name, vector, 0, {key: table.size for key, table in self._starts[name].items()})
            for name, vector in vectors.items()
        ]
        return self._evaluator.run(self.plan, [()], tables, others)[0]
