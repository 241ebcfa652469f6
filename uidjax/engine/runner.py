"""Options with the methods of a job, for the layers that do not make their own jobs."""

from typing import Any

from uidjax.jobs import SMALL_ENTRIES, Job, search_plan
from uidjax.options import HOUR, DType, Engine, Method, Options, Progress

__all__ = ["HOUR", "SMALL_ENTRIES", "DType", "Engine", "Method", "Progress", "Runner"]


class Runner(Options):
    def run(self, plan: Any, tables: Any, schedule: Any = None) -> Any:
        job = Job(plan, tables, self)
        if schedule:
            vars(job)["schedule"] = schedule
        return job.run()

    def searched(self, make: Any, tables: Any) -> Any:
        made, job = search_plan(make, tables, self, lambda entries, steps: None)
        return made, job.plan, None if job.is_small else job.schedule

    def table_bytes(self, tables: Any) -> int:
        return 8 * sum([table.size for table in tables.values()])
