"""The arguments that every analysis takes, and small steps that several share."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from uidjax.engine.runner import Runner
from uidjax.errors import ModelError
from uidjax.model import Diagram
from uidjax.solving import solve_with

Evidence = Mapping[str, str] | None
Memory = str | float | None
Seconds = float | None

LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
"""The quantiles that are reported."""
ROUNDING = 1e-13
"""Two ways to the same expected utility agree to this share of it."""


def meu_of(runner: Runner, diagram: Diagram, evidence: Evidence = None) -> float:
    return solve_with(runner, diagram, evidence).meu


def is_below(value: Any, best: Any) -> Any:
    """Whether the difference is more than rounding."""
    return best - value > ROUNDING * np.maximum(abs(best), abs(value))


def shortfall(value: float, best: float) -> float:
    return float(best - value) if is_below(value, best) else 0.0


def listed(nodes: Sequence[str] | None) -> Sequence[str]:
    if isinstance(nodes, str):
        raise ModelError(f"The nodes must be a list of names, such as {[nodes]!r}.")
    return nodes or ()


def check_count(name: str, count: Any, least: int = 1) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise ModelError(f"{name} must be a whole number from {least}, not {count!r}.")


def check_share(name: str, share: Any) -> None:
    if not isinstance(share, Real) or not 0 < float(share) <= 1:
        raise ModelError(f"{name} must be above 0 and at most 1, not {share!r}.")
