"""Runs one function in a fresh process under caps on time and resident memory, and formats the findings."""

import argparse
import contextlib
import json
import os
import platform
import queue
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, TypeVar

import psutil

POLL_SECONDS = 0.05
# Added to the cap until `restart_clock`, so that importing a library cannot use up a short one.
PREPARATION_SECONDS = 20
CORES_PER_JOB = 2

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Measurement:
    """What a function returned and how long it took, or why it stopped."""

    result: Any = None
    seconds: float | None = None
    peak_bytes: int | None = None
    """The most resident memory that the whole process held, its imports included."""
    stopped: str | None = None
    """None if the function returned. Otherwise "time", "memory" or "error: " and the reason."""


def measure(
    target: str, *arguments: Any, seconds: float, memory_bytes: int, environment: Mapping[str, str] | None = None
) -> Measurement:
    """Calls "module:function" in a new Python process. Its arguments and result must be fit for JSON.

    The clock covers the call, or the part of it after `restart_clock`. JAX's cache on disk is off, so that every
    run pays for its own compilation.
    """
    search_path = [str(Path(__file__).resolve().parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"PYTHONPATH": os.pathsep.join(search_path), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    variables = {**os.environ, **settings, **(environment or {})}
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "wb") as log:
        report = Path(folder, "report.json")
        job = json.dumps([target, arguments, seconds, str(report)])
        command = [sys.executable, "-c", "import sys, benchmarks.measure as m; m._work(sys.argv[1])", job]
        with subprocess.Popen(command, stdout=log, stderr=log, env=variables) as child:
            peak = _watch(child, memory_bytes)
        if child.returncode == 0 and report.exists():
            finished = Measurement(**json.loads(report.read_text()))
            peak = max(peak, finished.peak_bytes or 0)
            if peak <= memory_bytes:
                return finished if (finished.seconds or 0) <= seconds else Measurement(peak_bytes=peak, stopped="time")
        if peak > memory_bytes:
            return Measurement(peak_bytes=peak, stopped="memory")
        if child.returncode == -signal.SIGALRM:
            return Measurement(peak_bytes=peak, stopped="time")
        lines = Path(log.name).read_text(errors="replace").strip().splitlines()
        reason = lines[-1] if lines and child.returncode > 0 else f"exit status {child.returncode}"
        return Measurement(peak_bytes=peak, stopped="memory" if "MemoryError" in reason else f"error: {reason}")


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    """Adds `--jobs N`, whose value is for `side_by_side`."""

    def count(text: str) -> int:
        most = len(os.sched_getaffinity(0)) // CORES_PER_JOB if hasattr(os, "sched_setaffinity") else 0
        if not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"this machine can give {most} jobs {CORES_PER_JOB} cores each")
        return int(text)

    text = f"run N models at once, each on {CORES_PER_JOB} cores of its own (default: one at a time, on all cores)"
    parser.add_argument("--jobs", type=count, metavar="N", help=text)


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None) -> Iterator[Result]:
    """`map(function, items)`, `jobs` at a time. Whatever one call `measure`s is pinned to cores of its own."""
    if jobs is None:
        yield from map(function, items)
        return
    # Hardware threads of one core go to the same job, so that jobs do not slow each other down.
    cores = sorted(os.sched_getaffinity(0), key=_siblings)
    shares = queue.SimpleQueue[list[int]]()
    for job in range(jobs):
        shares.put(cores[job * CORES_PER_JOB : (job + 1) * CORES_PER_JOB])
    # Affinity belongs to the calling thread, and passes to the processes that it starts.
    with ThreadPoolExecutor(jobs, initializer=lambda: os.sched_setaffinity(0, shares.get())) as pool:
        yield from pool.map(function, items)


def _siblings(core: int) -> list[int]:
    path = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    return [int(number) for number in re.findall(r"\d+", path.read_text())] if path.exists() else [core]


_clock = {"start": 0.0, "cap": 0.0}


def restart_clock() -> None:
    """Called by a measured function after its preparations, to leave them out of its time and of its time cap."""
    # Left unhandled, the alarm ends the process even inside a long call to compiled code.
    signal.setitimer(signal.ITIMER_REAL, _clock["cap"])
    _clock["start"] = time.perf_counter()


def _watch(child: subprocess.Popen, memory_bytes: int) -> int:
    """Waits for the process, or ends it once it holds too much. Returns the most memory seen."""
    process, peak = psutil.Process(child.pid), 0
    try:
        while child.poll() is None and peak <= memory_bytes:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(POLL_SECONDS)
    finally:
        child.kill()
    return peak


def _work(job: str) -> None:
    target, arguments, cap, report = json.loads(job)
    module, name = target.split(":")
    function = getattr(import_module(module), name)
    _clock["cap"] = cap
    restart_clock()
    signal.setitimer(signal.ITIMER_REAL, cap + PREPARATION_SECONDS)
    result = function(*arguments)
    seconds = time.perf_counter() - _clock["start"]
    signal.setitimer(signal.ITIMER_REAL, 0)
    Path(report).write_text(json.dumps({"result": result, "seconds": seconds, "peak_bytes": _own_peak_bytes()}))


def _own_peak_bytes() -> int:
    # On Linux, getrusage would also count what the parent held when it started this process.
    if kilobytes := _linux_field("self/status", "VmHWM"):
        return int(kilobytes.split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _linux_field(file: str, key: str) -> str | None:
    path = Path("/proc", file)
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.split(":", 1)[1].strip() for line in lines if line.startswith(key)), None)


def describe_machine(packages: Iterable[str] = ("uidjax", "jax", "numpy", "opt_einsum", "pyagrum")) -> str:
    """One line on the hardware and on the versions of those packages that are installed."""
    processor = _linux_field("cpuinfo", "model name") or platform.machine()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = [f"Python {platform.python_version()}"]
    for package in packages:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {cores} cores, {memory:.0f} GiB, {platform.system()}; {', '.join(versions)}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose columns also line up as plain text. All but the first are aligned to the right."""
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in [header, *rows]]
    first, *others = (max(3, *map(len, column)) for column in zip(*cells))
    cells.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], others)] for row in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
