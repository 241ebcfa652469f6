"""The price of exact solving, worked out before any table is allocated."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from uidjax import jobs
from uidjax.engine.runner import Runner
from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.plan import rates
from uidjax.plan.steps import INPUT, Plan, Step
from uidjax.solving import Job, job_for


@dataclass(frozen=True)
class Cache:
    """A result that conditioning keeps, so as not to compute it again."""

    kind: Literal["EU", "P"]
    """Whether it holds expected utilities or probabilities."""
    context: tuple[str, ...]
    share: float
    """How much of the table over its context there is room for."""


@dataclass(frozen=True)
class Forecast:
    """What `uidjax.solve` would do with the same options."""

    method: str
    engine: str
    """Where the large steps run: "numpy", "cpu" or "gpu", the last two through XLA."""
    peak_bytes: int
    limit_bytes: int
    lookups: int
    """The table entries that all the steps read."""
    predicted_seconds: float
    steps: int
    paths: int
    """The number of paths through the S-DAG."""
    caches: tuple[Cache, ...]
    refusal: str | None
    """Why `solve` would refuse, if it would."""


def forecast(diagram: Diagram, *, evidence: Mapping[str, str] | None = None, **options: Any) -> Forecast:
    """The memory, work and time that `uidjax.solve` needs, whose options it takes.

    >>> from uidjax.examples import used_car
    >>> forecast(used_car(), memory="1MB").paths
    2
    """
    return forecast_of(job_for(Runner(**options), diagram, evidence))


def forecast_of(job: Job) -> Forecast:
    return _described(job, jobs.Job(job.plan, job.tables, job.runner))


def trade_off(job: Job) -> list[Forecast]:
    """Forecasts for ever smaller limits, from what elimination needs down to the least that is practical."""
    unlimited = jobs.Job(job.plan, job.tables, job.runner.replace(method="auto", memory=2**80))
    forecasts, resident = [_described(job, unlimited)], unlimited.table_bytes
    while forecasts[-1].refusal is None and (spare := (forecasts[-1].peak_bytes - resident) // 2):
        try:
            options = unlimited.options.replace(memory=resident + spare)
            forecasts.append(_described(job, jobs.Job(job.plan, job.tables, options)))
        except TooLargeError:
            break
    return forecasts


def _described(job: Job, run: jobs.Job) -> Forecast:
    schedule = run.schedule
    return Forecast(
        method=schedule.method,
        engine=("gpu" if schedule.target.xla is rates.XLA_GPU else "cpu") if schedule.compiled else "numpy",
        peak_bytes=run.peak_bytes,
        limit_bytes=run.limit,
        lookups=schedule.work.lookups,
        predicted_seconds=schedule.seconds,
        steps=schedule.work.steps,
        paths=job.elimination.sdag.path_count,
        caches=tuple(_caches(job, schedule.plan)) if schedule.method == "sc" else (),
        refusal=run.refusal,
    )


def _caches(job: Job, conditioned: Plan) -> Iterator[Cache]:
    network = job.elimination.network
    rewards, values = set(network.rewards), set[Step]()
    for step in job.plan.steps:
        if step.detail.key in rewards if step.op is INPUT else not values.isdisjoint(step.operands):
            values.add(step)
    shares = dict.fromkeys(conditioned.full_caches, 1.0)
    for block, cache in conditioned.partial_caches.items():
        shares[cache.origin] = cache.blocks * block.size / cache.origin.size
    for step, share in shares.items():
        yield Cache("EU" if step in values else "P", tuple(network.names[v] for v in sorted(step.scope)), share)
