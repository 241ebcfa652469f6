"""The price of exact solving, worked out before any table is allocated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from uidjax.errors import TooLargeError
from uidjax.jobs import Job, refuse_long_plan
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram
from uidjax.options import Options
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import INPUT, Step
from uidjax.planning import plan_meu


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
    """Where it runs: "numpy", "cpu" or "gpu", the last two through XLA."""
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


def forecast(diagram: Diagram, *, evidence: Evidence = None, **options: Any) -> Forecast:
    """The memory, work and time that `uidjax.solve` needs, whose options it takes.

    >>> from uidjax.examples import used_car
    >>> forecast(used_car(), memory="1MB").paths
    2
    """
    return forecast_of(*plan_for_forecast(diagram, Options(**options), evidence))


def plan_for_forecast(diagram: Diagram, options: Options, evidence: Evidence = None) -> tuple[Elimination, Job]:
    """The plan of `solve`, made to the end even if it is hopeless."""
    return plan_meu(
        lower(diagram, options, evidence).diagram, options, lambda _, steps: refuse_long_plan(options, steps)
    )


def trade_off(elimination: Elimination, job: Job) -> list[Forecast]:
    """Forecasts for ever smaller limits, from what elimination needs down to the least that is practical."""

    def within(memory: int) -> Forecast:
        return forecast_of(elimination, Job(job.plan, job.tables, job.options.replace(method="auto", memory=memory)))

    forecasts = [within(2**80)]
    while forecasts[-1].refusal is None and (spare := (forecasts[-1].peak_bytes - job.table_bytes) // 2):
        try:
            forecasts.append(within(job.table_bytes + spare))
        except TooLargeError:
            break
    return forecasts


def forecast_of(elimination: Elimination, job: Job) -> Forecast:
    schedule = job.schedule
    return Forecast(
        method=schedule.method,
        engine=schedule.target.platform,
        peak_bytes=job.peak_bytes,
        limit_bytes=job.limit,
        lookups=schedule.work.lookups,
        predicted_seconds=job.seconds,
        steps=schedule.work.steps,
        paths=elimination.sdag.path_count,
        caches=tuple(_caches(elimination, job)) if schedule.method == "sc" else (),
        refusal=job.refusal,
    )


def _caches(elimination: Elimination, job: Job) -> Iterator[Cache]:
    network, conditioned = elimination.network, job.schedule.plan
    rewards, values = set(network.rewards), set[Step]()
    for step in job.plan.steps:
        if step.detail.key in rewards if step.op is INPUT else not values.isdisjoint(step.operands):
            values.add(step)
    shares = dict.fromkeys(conditioned.full_caches, 1.0)
    for block, cache in conditioned.partial_caches.items():
        shares[cache.origin] = cache.blocks * block.size / cache.origin.size
    for step, share in shares.items():
        names = [network.names[v] if v < len(network.names) else "optional actions" for v in sorted(step.scope)]
        yield Cache("EU" if step in values else "P", tuple(dict.fromkeys(names)), share)
