"""Combines what several hosts have computed."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from uidjax.engine.operations import REDUCTION
from uidjax.engine.xla.segments import wait_for
from uidjax.errors import HostError


def reduce_over_hosts(array: Any, eliminate: str) -> jax.Array:
    """Only each host's first device takes part, so the hosts may have different numbers of them."""
    if jax.process_count() == 1:
        return array
    firsts = {device.process_index: device for device in reversed(jax.devices(array.device.platform))}
    mesh = Mesh(np.array([firsts[index] for index in sorted(firsts)]), ("hosts",))
    rows = NamedSharding(mesh, PartitionSpec("hosts"))
    stacked = jax.make_array_from_single_device_arrays((mesh.size, *array.shape), rows, [array[None]])
    try:
        wait_for(total := _reducer(mesh, eliminate)(stacked))
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" in str(error):
            raise
        raise HostError from error
    return total.addressable_data(0)


def least_over_hosts(count: int) -> int:
    with jax.enable_x64(True):
        return -int(reduce_over_hosts(jax.device_put(np.int64(-count), jax.local_devices()[0]), "maximum"))


@functools.cache
def _reducer(mesh: Mesh, eliminate: str) -> jax.stages.Wrapped:
    return jax.jit(functools.partial(REDUCTION[eliminate], jnp), out_shardings=NamedSharding(mesh, PartitionSpec()))
