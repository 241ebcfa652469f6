"""Exact solving: from a diagram to its MEU and best strategy, or to the price of finding them."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from uidjax.collector import collector_paused
from uidjax.engine.runner import HOUR, DType, Engine, Method, Progress, Runner
from uidjax.engine.zero_rows import without_zero_rows
from uidjax.errors import ModelError
from uidjax.model import Diagram
from uidjax.model.evidence import condition
from uidjax.model.network import Tables, network_of, tables_of
from uidjax.model.shortcuts import with_shortcuts
from uidjax.options import Caching
from uidjax.plan.contraction import Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.scheduling import Schedule
from uidjax.plan.steps import Plan, Step

if TYPE_CHECKING:
    from uidjax.strategy import Strategy


class Job(NamedTuple):
    """A diagram that is planned for exact solving. Its evidence is part of its tables by now."""

    diagram: Diagram
    tables: Tables
    elimination: Elimination
    plan: Plan
    schedule: Schedule | None
    runner: Runner


@dataclass(frozen=True, eq=False)
class Solution:
    """The exact answer for a diagram."""

    meu: float
    method: str
    """"ve" for elimination, or "sc" for conditioning."""
    seconds: float
    _job: Job = field(repr=False)
    _ready: dict[Step, np.ndarray] = field(repr=False)
    _evidence: Mapping[str, str] = field(repr=False)

    @cached_property
    def strategy(self) -> "Strategy":
        """A strategy that earns the MEU. Its policies are computed when they are first asked for."""
        from uidjax.strategy import ExactPolicies, Strategy

        job = self._job
        policies = ExactPolicies(job.elimination, job.tables, job.runner, self._ready)
        return Strategy(
            job.diagram, policies, self._evidence, lambda history: solve_with(job.runner, job.diagram, history).strategy
        )


def solve(
    diagram: Diagram,
    *,
    method: Method = "auto",
    memory: str | float | None = None,
    evidence: Mapping[str, str] | None = None,
    dtype: DType = "float64",
    engine: Engine = "auto",
    block_size: int | None = None,
    caching: Caching = "greedy",
    max_seconds: float | None = HOUR,
    progress: Progress | None = None,
) -> Solution:
    """The maximum expected utility and a strategy that earns it.

    Args:
        method: "ve" eliminates, "sc" conditions, and "auto" eliminates if that fits in `memory`.
        memory: The limit on the tables alive at once, such as "2GB". The default is a safe share of what is free.
        evidence: States that every decision knows from the start, and options of decisions that are made already.
        dtype: "float32" halves the memory, and is good to about six digits.
        engine: "jax" compiles every step, "numpy" none, and "auto" those that repay it.
        block_size: For conditioning, the most entries that a step handles at once.
        caching: For conditioning, how to hand out the memory that is left.
        max_seconds: A run that is predicted to take longer is refused. None allows any.
        progress: Called during a long run with the share that is done.

    >>> from uidjax.examples import used_car
    >>> round(solve(used_car()).meu, 2)
    214.76
    """
    runner = Runner(
        method=method,
        memory=memory,
        dtype=dtype,
        engine=engine,
        block_size=block_size,
        caching=caching,
        max_seconds=max_seconds,
        progress=progress,
    )
    return solve_with(runner, diagram, evidence)


def solve_with(runner: Runner, diagram: Diagram, evidence: Mapping[str, str] | None = None) -> Solution:
    started = time.perf_counter()
    return finish(job_for(runner, diagram, evidence), evidence, started)


def finish(job: Job, evidence: Mapping[str, str] | None, started: float) -> Solution:
    """Runs a job that was begun at the given `time.perf_counter()`."""
    with np.errstate(over="ignore", invalid="ignore"):
        results = job.runner.run(job.plan, job.tables, job.schedule)
    meu = float(results[0]) + 0.0 if results else 0.0
    if not math.isfinite(meu):
        raise ModelError(f"The utilities add up to more than {job.runner.dtype} can hold. Use a larger unit.")
    method = job.schedule.method if job.schedule else "ve"
    ready = dict(zip(job.plan.outputs, results))
    return Solution(meu, method, time.perf_counter() - started, job, ready, dict(evidence or {}))


def prepared(diagram: Any, evidence: Mapping[str, str] | None = None, runner: Runner | None = None) -> Diagram:
    """A diagram that is ready for any solver: no row of zeros, and the evidence taken into its tables."""
    if not isinstance(diagram, Diagram):
        raise ModelError(f"Expected a Diagram, but got {diagram!r}. To read a file, use uidjax.load(path).")
    return condition(without_zero_rows(diagram, runner), evidence)


@collector_paused()
def job_for(runner: Runner, diagram: Diagram, evidence: Mapping[str, str] | None = None) -> Job:
    """Plans exact solving, without running it."""
    diagram = prepared(diagram, evidence, runner)
    network, tables = with_shortcuts(network_of(diagram), tables_of(diagram))

    def make(effort: Effort) -> tuple[Elimination, Plan]:
        elimination = Elimination(network, effort)
        return elimination, elimination.plan(keep_first=True)

    elimination, plan, schedule = runner.searched(make, tables)
    return Job(diagram, tables, elimination, plan, schedule, runner)
