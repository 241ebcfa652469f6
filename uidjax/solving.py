"""Exact solving: from a diagram to its MEU and best strategy."""

import math
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from uidjax.collector import collector_paused
from uidjax.jobs import Job
from uidjax.lowering import Evidence, Model, lower
from uidjax.model import Diagram
from uidjax.options import HOUR, Caching, DType, Engine, Memory, Method, Options, Progress
from uidjax.plan.elimination import Elimination
from uidjax.planning import expected_meu, plan_meu, refuse_infeasible, run_to_value

if TYPE_CHECKING:
    from uidjax.expected import Expected
    from uidjax.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Solution:
    """The exact answer for a diagram."""

    meu: float
    method: str
    """"ve" for elimination, or "sc" for conditioning."""
    seconds: float
    _run: tuple[Model, Elimination, Job, list[np.ndarray]] = field(repr=False)

    @cached_property
    def strategy(self) -> "Strategy":
        """A strategy that earns the MEU. Its policies are computed when they are first asked for."""
        from uidjax.strategy.strategy import exact_strategy

        model, elimination, job, results = self._run
        return exact_strategy(model, elimination, job, dict(zip(job.plan.outputs, results)))

    @property
    def expected(self) -> "Expected":
        """The MEU with its rounding error."""
        return expected_meu(self.strategy.diagram, self.strategy.options, self.meu)

    def __getstate__(self) -> dict[str, Any]:
        # A plan is a deep graph, and quicker to make again than to send.
        return {**vars(self), "strategy": self.strategy, "_run": None}


def solve(
    diagram: Diagram,
    *,
    method: Method = "auto",
    memory: Memory = None,
    evidence: Evidence = None,
    dtype: DType = "float64",
    engine: Engine = "auto",
    block_size: int | None = None,
    caching: Caching = "greedy",
    max_seconds: float | None = HOUR,
    progress: Progress | None = None,
    state_tables: bool = True,
) -> Solution:
    """The maximum expected utility and a strategy that earns it.

    Args:
        method: "ve" eliminates, "sc" conditions, and "auto" eliminates if that fits in `memory`.
        memory: The limit on the tables alive at once, such as "2GB". The default is a safe share of what is free.
        evidence: States that every decision knows from the start, and options of decisions that are made already.
        dtype: "float32" halves the memory, and is good to about six digits.
        engine: "jax" compiles the plan, for a GPU if there is one. "numpy" starts at once. "auto" takes the quickest.
        block_size: For conditioning, the most entries that a step handles at once.
        caching: For conditioning, how to hand out the memory that is left.
        max_seconds: A run that is predicted to take longer is refused. None allows any that could end.
        progress: Called during a long run with the share that is done.
        state_tables: Whether optional actions may be solved as a table of states. If not, the S-DAG is built.

    >>> from uidjax.examples import used_car
    >>> round(solve(used_car()).meu, 2)
    214.76
    """
    options = Options(
        method=method,
        memory=memory,
        dtype=dtype,
        engine=engine,
        block_size=block_size,
        caching=caching,
        max_seconds=max_seconds,
        progress=progress,
        state_tables=state_tables,
    )
    started = time.perf_counter()
    return solve_model(lower(diagram, options, evidence), options, started)


def solve_model(model: Model, options: Options, started: float = 0.0) -> Solution:
    """`started` is the `time.perf_counter()` from which the solution's seconds count."""
    started = started or time.perf_counter()
    with collector_paused():
        elimination, job = plan_meu(model.diagram, options)
    return run_solution(model, elimination, job, started)


def run_solution(model: Model, elimination: Elimination, job: Job, started: float = 0.0) -> Solution:
    started, results = started or time.perf_counter(), run_to_value(job, elimination.network)
    if results[0] == -math.inf:
        refuse_infeasible(model, job)
    method, seconds = "ve" if job.is_small else job.schedule.method, time.perf_counter() - started
    return Solution(float(results[0]) + 0.0, method, seconds, (model, elimination, job, results))
