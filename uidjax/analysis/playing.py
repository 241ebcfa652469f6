from collections.abc import Mapping

from uidjax.engine.runner import Runner
from uidjax.model import Diagram
from uidjax.solving import solve_with

Evidence = Mapping[str, str] | None


def meu_of(runner: Runner, diagram: Diagram, evidence: Evidence = None) -> float:
    return solve_with(runner, diagram, evidence).meu


def shortfall(value: float, best: float) -> float:
    return best - value if best - value > 1e-13 * abs(best) else 0.0
