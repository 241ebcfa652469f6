"""What this machine has: cores, memory and JAX devices."""

import importlib.util
import os
import sys
from pathlib import Path

SAFE_SHARE = 0.7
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


def is_distributed() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def host_memory() -> int:
    """A safe share of what the machine, and any container around this process, has free."""
    import psutil

    return int(SAFE_SHARE * min([psutil.virtual_memory().available, *container_headroom()]))


def gpu_memory() -> int:
    """A safe share of what the fullest GPU has free."""
    import jax

    stats = [device.memory_stats() for device in jax.local_devices()]
    return int(SAFE_SHARE * min(each["bytes_limit"] - each["bytes_in_use"] for each in stats))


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
