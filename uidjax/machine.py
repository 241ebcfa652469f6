"""What this machine has: cores, memory and JAX devices."""

import importlib.util
import math
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

SAFE_SHARE = 0.7
UNKNOWN_GPU_BYTES = 4 * 2**30
"""For a device that does not say. If that is too much, the run moves to the CPU."""
CGROUP = Path("/sys/fs/cgroup")
# The limit, the use and the reclaimable part of the use, in versions 2 and 1 of Linux's control groups.
CGROUP_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def may_have_devices() -> bool:
    """Whether JAX could have more than one CPU device. It answers without the second that importing JAX takes."""
    is_configured = "JAX_NUM_CPU_DEVICES" in os.environ or "device_count" in os.environ.get("XLA_FLAGS", "")
    return "jax" in sys.modules or is_configured or importlib.util.find_spec("jax_plugins") is not None


class Devices(NamedTuple):
    """JAX's devices, on all hosts together."""

    gpus: int
    cpus: int
    most_local_cpus: int


def jax_devices() -> Devices:
    import jax

    cpus = Counter(device.process_index for device in jax.devices("cpu"))
    return Devices(0 if jax.default_backend() == "cpu" else jax.device_count(), cpus.total(), max(cpus.values()))


def is_distributed() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def host_memory() -> int:
    """A safe share of what the machine, and any container around this process, has free."""
    import psutil

    return int(SAFE_SHARE * min([psutil.virtual_memory().available, *container_headroom()]))


def gpu_memory() -> int:
    """A safe share of what the fullest GPU has free."""
    import jax

    return int(SAFE_SHARE * min(free_bytes(device) for device in jax.local_devices()))


def free_bytes(device: Any) -> int:
    """What is unused in JAX's pool, and what it can still take from the card. Other programs may hold the rest."""
    stats, outside = device.memory_stats() or {}, _cuda_free_bytes(device.local_hardware_id)
    limit, in_use = stats.get("bytes_limit", math.inf), stats.get("bytes_in_use", 0)
    free = min(limit, stats.get("pool_bytes", in_use) + outside) - in_use
    return int(free) if math.isfinite(free) else UNKNOWN_GPU_BYTES


def _cuda_free_bytes(ordinal: int) -> float:
    """Infinity unless NVIDIA's driver says. JAX's own limit is a share of the card's total, whoever is using it."""
    import ctypes

    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return math.inf
    card, context, free, total = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    if cuda.cuDeviceGet(ctypes.byref(card), ordinal) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), card):
        return math.inf
    cuda.cuCtxPushCurrent_v2(context)
    has_failed = cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
    cuda.cuDevicePrimaryCtxRelease_v2(card)
    return math.inf if has_failed else free.value


def container_headroom(root: Path = CGROUP, membership: Path = Path("/proc/self/cgroup")) -> list[int]:
    """The bytes still allowed by each control group that limits this process."""
    lines = membership.read_text().splitlines() if membership.exists() else []
    own = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
    groups = {group for path in own for group in (path, *path.parents)}
    headroom = []
    for controller, limit_file, usage_file, reclaimable in CGROUP_FILES:
        for folder in (root / controller / group for group in groups):
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()) != "max":
                stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                headroom.append(int(limit) - int((folder / usage_file).read_text()) + int(stats.get(reclaimable, 0)))
    return headroom
