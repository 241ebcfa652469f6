"""Runs a program on JAX tracers, so that XLA can compile it whole and JAX can differentiate it."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from uidjax.engine import host, xla
from uidjax.engine.kernels import Kernel, Signature
from uidjax.engine.operations import BINARY, IDENTITY
from uidjax.engine.program import Blocks, Program, Translator
from uidjax.plan.steps import Plan, table_for

LARGEST_FOLDED = 2**12
"""Small steps on known numbers are done in NumPy while tracing, which is far quicker than compiling them."""


def traced(plan: Plan, dtype: str = "float64") -> Callable[[Mapping[Hashable, Any]], list[Any]]:
    """The plan as a pure JAX function from tables to outputs, whose axes are their variables in increasing order."""
    program = Translator(lambda step: True).translate(plan)

    def function(tables: Mapping[Hashable, Any]) -> list[Any]:
        given = {key: table_for(key, tables) for key in program.keys}
        inputs = {k: (jnp if isinstance(t, jax.Array) else np).asarray(t, dtype).ravel() for k, t in given.items()}
        return program.shaped(_trace(program, inputs))

    return function


@functools.lru_cache(maxsize=4096)
def jitted(kernel: Kernel, signature: Signature) -> Callable[..., jax.Array]:
    """One compiled function for all the steps that share a signature."""
    return jax.jit(functools.partial(kernel, xla, signature))


def empty_total(blocks: Blocks, dtype: np.dtype) -> jax.Array:
    """A loop's result before any block: a row for each combination of its stacked variables."""
    shape = (math.prod(blocks.stacked.values()), blocks.body.plan.outputs[0].size)
    return jnp.full(shape, IDENTITY[blocks.eliminate], dtype)


def block_at(blocks: Blocks, index: jax.Array, operands: Sequence[jax.Array]) -> jax.Array:
    return _trace(blocks.body, blocks.inputs_at(blocks.states_at(index), operands))[0]


def with_block(blocks: Blocks, total: jax.Array, index: jax.Array, block: jax.Array) -> jax.Array:
    row = index // math.prod(blocks.reduced.values())
    if blocks.reduced:
        block = BINARY[blocks.eliminate](xla, total[row], block)
    return jax.lax.dynamic_update_index_in_dim(total, block, row, axis=0)


def _trace(program: Program, inputs: Mapping[Hashable, Any]) -> list[Any]:
    values = {step: inputs[step.detail.key] for step in program.inputs}
    for step, action, _ in program.instructions:
        operands = [values[operand] for operand in action.operands]
        if isinstance(action, Blocks):
            values[step] = _scan(action, list(map(jnp.asarray, operands)))
        elif step.work <= LARGEST_FOLDED and all(isinstance(operand, np.ndarray) for operand in operands):
            values[step] = action.kernel(host, action.signature, *operands)
        else:
            values[step] = jitted(action.kernel, action.signature)(*operands)
    return [values[output] for output in program.plan.outputs]


def _scan(blocks: Blocks, operands: Sequence[jax.Array]) -> jax.Array:
    # The backward pass computes each block again, so that a gradient keeps to the memory limit too.
    block = jax.checkpoint(functools.partial(block_at, blocks))

    def visit(index: jax.Array, total: jax.Array) -> jax.Array:
        return with_block(blocks, total, index, block(index, operands))

    return jax.lax.fori_loop(0, blocks.block_count, visit, empty_total(blocks, operands[0].dtype)).ravel()
