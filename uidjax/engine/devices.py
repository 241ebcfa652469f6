"""Runs compiled steps on JAX's devices, and shards the blocks of a loop over all of them."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from uidjax import machine
from uidjax.engine.layout import Call
from uidjax.engine.operations import Array
from uidjax.engine.program import Blocks
from uidjax.engine.tracing import block_at, empty_total, jitted, with_block
from uidjax.errors import ModelError

AXIS = "blocks"


def run_call(call: Call, operands: Sequence[Array]) -> jax.Array:
    with jax.enable_x64(True):
        return _finished(jitted(call.kernel, call.signature)(*operands))


def is_one_cpu() -> bool:
    return jax.default_backend() == "cpu" and jax.device_count() == 1


def block_function(
    blocks: Blocks, operands: Sequence[Array], on_blocks: Callable[[int], None]
) -> Callable[[int], Array]:
    """Computes any block of a loop with one compiled function. Several threads may call it at once."""
    with jax.enable_x64(True):
        shared = jax.device_put(list(operands), may_alias=True)
        compiled = jax.jit(functools.partial(block_at, blocks)).lower(np.int64(0), shared).compile()

    def block(index: int) -> Array:
        with jax.enable_x64(True):
            result = np.asarray(compiled(np.int64(index), shared))
        on_blocks(1)
        return result

    return block


def run_loop(blocks: Blocks, operands: Sequence[Array], on_blocks: Callable[[int], None]) -> jax.Array:
    """Each round gives one block to each device of each host. Every host ends with the whole result."""
    mesh = Mesh(np.array(jax.devices()), (AXIS,))
    everywhere = NamedSharding(mesh, PartitionSpec())
    with jax.enable_x64(True):
        shared = [_replicated(operand, everywhere) for operand in operands]
        start = jax.jit(lambda: empty_total(blocks, operands[0].dtype).ravel(), out_shardings=everywhere)
        one_round = jax.jit(functools.partial(_round, blocks, mesh), out_shardings=everywhere, donate_argnums=0)
        total = start()
        for first in range(0, blocks.block_count, mesh.size):
            total = _finished(one_round(total, np.int64(first), shared))
            on_blocks(min(mesh.size, blocks.block_count - first))
        return total.addressable_data(0)


def join_hosts(coordinator: str | None, hosts: int | None, rank: int | None) -> None:
    """Makes the devices of several processes one pool. Under Slurm or MPI, JAX finds the last two by itself."""
    if (
        not coordinator
        or (hosts is None) != (rank is None)
        or (hosts is not None and rank is not None and rank >= hosts)
    ):
        raise ModelError("To share the work, give --coordinator HOST:PORT, --hosts N and a --rank from 0 to N - 1.")
    try:
        # By default the coordinator would listen on every network interface, and not only on the one named.
        jax.distributed.initialize(coordinator, hosts, rank, coordinator_bind_address=coordinator)
    except ValueError as error:
        raise ModelError(f"The hosts cannot meet: {error} Give --hosts and --rank.") from None


def least_memory_over_hosts() -> int:
    """Hosts that plan for the same limit make the same plan."""
    count = machine.host_memory() if jax.default_backend() == "cpu" else machine.gpu_memory()
    if jax.process_count() == 1:
        return count
    from jax.experimental.multihost_utils import process_allgather

    with jax.enable_x64(True):
        return int(process_allgather(np.int64(count)).min())


def _round(blocks: Blocks, mesh: Mesh, total: jax.Array, first: jax.Array, operands: list[jax.Array]) -> jax.Array:
    last = blocks.block_count - 1
    total = total.reshape(-1, blocks.body.plan.outputs[0].size)
    if mesh.size == 1:
        return with_block(blocks, total, first, block_at(blocks, first, operands)).ravel()

    @functools.partial(jax.shard_map, mesh=mesh, in_specs=PartitionSpec(), out_specs=PartitionSpec(), check_vma=False)
    def spread(total: jax.Array, first: jax.Array, operands: list[jax.Array]) -> jax.Array:
        own = block_at(blocks, jnp.minimum(first + jax.lax.axis_index(AXIS), last), operands)
        results = jax.lax.all_gather(own, AXIS)
        count = jnp.minimum(mesh.size, blocks.block_count - first)
        return jax.lax.fori_loop(0, count, lambda i, total: with_block(blocks, total, first + i, results[i]), total)

    return spread(total, first, operands).ravel()


def _replicated(table: Array, everywhere: NamedSharding) -> jax.Array:
    # Every host has computed the same table, so none needs to send it.
    copies = [jax.device_put(table, device) for device in everywhere.addressable_devices]
    return jax.make_array_from_single_device_arrays(table.shape, everywhere, copies)


def _finished(result: Any) -> jax.Array:
    """Waits in Python, where Ctrl-C is heard. Running ahead would also hold the memory of many steps at once."""
    started = time.perf_counter()
    while not result.is_ready():
        time.sleep(min(0.02, (time.perf_counter() - started) / 50))
    return result.block_until_ready()
