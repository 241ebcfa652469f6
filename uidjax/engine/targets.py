"""Chooses where a plan may run, importing JAX only if it could pay."""

import sys
from collections.abc import Callable
from functools import partial

from uidjax import machine
from uidjax.engine import compiled
from uidjax.options import Options
from uidjax.plan.placement import ONE_CORE, XLA_BLOCK, Prediction, Target, rough_seconds
from uidjax.plan.rates import XLA_CPU, XLA_GPU
from uidjax.plan.steps import Plan

GPU_BLOCK = 2**27
MOST_THREADS = 8


def targets_for(plan: Plan, options: Options) -> list[Target]:
    """Those that the options allow, the one that is likely to be quickest first."""
    numpy = ONE_CORE._replace(workers=_threads())
    if options.chosen_engine == "numpy":
        return [numpy]
    # Hosts may differ in their cores, yet must all make the same choice, or they would wait for each other for ever.
    if options.chosen_engine == "jax" or machine.is_distributed():
        return xla_targets()
    cpu, gpu = _started(Target("cpu", XLA_CPU, XLA_BLOCK, numpy.workers)), _started(Target("gpu", XLA_GPU, GPU_BLOCK))
    seconds = {numpy: sum(rough_seconds(plan, numpy))}
    # Only NumPy keeps partial caches.
    if options.caching == "naive" or (seconds[numpy] < cpu.rates.start and not compiled.has_any()):
        return [numpy]
    if machine.may_have_devices() and min(rough_total(plan, each, options) for each in (cpu, gpu)) < seconds[numpy]:
        others = xla_targets()
    else:
        others = [cpu]
    seconds.update({target: rough_total(plan, target, options) for target in others})
    return sorted(seconds, key=seconds.__getitem__)


def xla_targets() -> list[Target]:
    """The GPUs if JAX has any, and then its CPU devices."""
    gpus, cpus, most_local_cpus = machine.jax_devices()
    cpu = _started(Target("cpu", XLA_CPU, XLA_BLOCK, most_local_cpus if cpus > 1 else _threads(), cpus))
    return [_started(Target("gpu", XLA_GPU, GPU_BLOCK, 1, gpus)), cpu] if gpus else [cpu]


def rough_total(plan: Plan, target: Target, options: Options) -> float:
    return seconds_left(rough_seconds(plan, target), plan, target, options)


def seconds_left(seconds: Prediction, plan: Plan, target: Target, options: Options) -> float:
    """The time that a plan will take, less any compiling that is done already."""
    return seconds.running if compiled.has_run(plan, target, options.array_type) else sum(seconds)


def free_memory_of(target: Target) -> Callable[[], int]:
    """How to find the bytes that a run can safely take there."""
    if machine.is_distributed() and target.platform != "numpy":
        return _least_on_gpus if target.platform == "gpu" else _least_on_hosts
    return machine.gpu_memory if target.platform == "gpu" else machine.host_memory


def _threads() -> int:
    return min(machine.core_count(), MOST_THREADS)


def _started(target: Target) -> Target:
    """The target, less the costs that this process has paid already."""
    start = 0 if "jax" in sys.modules else target.rates.start
    interpreter = 0 if compiled.has_any() else target.rates.interpreter
    return target._replace(rates=target.rates._replace(start=start, interpreter=interpreter))


def _least_over_hosts(free: Callable[[], int]) -> int:
    """Hosts that plan for the same limit make the same plan."""
    from uidjax.engine.xla.hosts import least_over_hosts

    return least_over_hosts(free())


_least_on_gpus = partial(_least_over_hosts, machine.gpu_memory)
_least_on_hosts = partial(_least_over_hosts, machine.host_memory)
