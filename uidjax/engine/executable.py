"""One way to run a plan, whatever the back end."""

from collections.abc import Callable, Hashable, Mapping

import numpy as np

from uidjax.engine.host import executor
from uidjax.engine.operations import Array
from uidjax.options import Progress
from uidjax.plan.placement import ONE_CORE, Target
from uidjax.plan.steps import Plan

Executable = Callable[[Mapping[Hashable, Array]], list[np.ndarray]]


def executable(
    plan: Plan, target: Target = ONE_CORE, dtype: str = "float64", progress: Progress | None = None
) -> Executable:
    """A function from tables to the plan's outputs, each with its variables as axes in increasing order."""
    if target.platform == "numpy":
        return executor.executable(plan, target.workers, dtype, progress)
    from uidjax.engine.xla import executor as xla

    return xla.executable(plan, target, dtype, progress)
