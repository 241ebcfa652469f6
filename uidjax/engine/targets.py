"""Chooses where a plan may run, importing JAX only if it could pay."""

from collections.abc import Callable

from uidjax import machine
from uidjax.options import Engine
from uidjax.plan.placement import Target, place, rough_seconds
from uidjax.plan.rates import XLA_CPU, XLA_GPU
from uidjax.plan.steps import Plan

CPU_BLOCK = 2**18
GPU_BLOCK = 2**27
MOST_THREADS = 8


def target_for(plan: Plan, engine: Engine) -> Target:
    compiles_all = engine == "jax"
    cpu = Target(CPU_BLOCK, min(machine.core_count(), MOST_THREADS), None, compiles_all)
    gpu = Target(GPU_BLOCK, 1, XLA_GPU, compiles_all)
    if engine == "numpy":
        return cpu
    # Hosts may differ in their cores, yet must all make the same choice, or they would wait for each other for ever.
    if not compiles_all and not machine.is_distributed():
        seconds = rough_seconds(plan, cpu)
        if seconds < XLA_GPU.start:
            return cpu
        if not machine.may_have_devices():
            return cpu._replace(xla=XLA_CPU)
        if place(plan, gpu).seconds > seconds:
            return cpu
    import jax

    is_sharded = jax.device_count() > 1
    if jax.default_backend() != "cpu":
        return gpu._replace(is_sharded=is_sharded)
    return cpu._replace(
        workers=jax.local_device_count() if is_sharded else cpu.workers, xla=XLA_CPU, is_sharded=is_sharded
    )


def default_memory_of(target: Target) -> Callable[[], int]:
    """How to find the bytes that a run may take there when the user sets no limit."""
    if target.is_sharded:
        from uidjax.engine.devices import least_memory_over_hosts

        return least_memory_over_hosts
    return machine.gpu_memory if target.xla is XLA_GPU else machine.host_memory
