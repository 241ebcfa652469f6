from uidjax.engine.executable import executable
from uidjax.engine.targets import xla_targets
from uidjax.options import Options
from uidjax.plan.placement import ONE_CORE


def evaluate(plan, tables, engine="auto", dtype="float64", progress=None):
    """Runs a plan as it is, without scheduling it."""
    target = xla_targets()[0] if Options(engine=engine).chosen_engine == "jax" else ONE_CORE
    return executable(plan, target, dtype, progress)(tables)
