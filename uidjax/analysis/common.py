"""Small steps that several analyses share."""

import math
from collections.abc import Sequence
from numbers import Real

from uidjax.errors import ModelError
from uidjax.expected import Expected
from uidjax.lowering import Evidence, Model, lower
from uidjax.model import Diagram
from uidjax.options import Options
from uidjax.planning import expected_meu
from uidjax.solving import solve_model
from uidjax.strategy import Strategy

Seconds = float | None

LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
"""The quantiles that are reported."""


def meu_of(diagram: Diagram, options: Options, evidence: Evidence = None) -> Expected:
    return meu_in(lower(diagram, options, evidence), options)


def meu_in(model: Model, options: Options) -> Expected:
    """Refuses constraints that cannot be met."""
    if (meu := expected_meu(model.diagram, options)).value == -math.inf:
        solve_model(model, options)
    return meu


def meu_if(diagram: Diagram, options: Options, evidence: Evidence = None) -> Expected:
    """Minus infinity if the constraints cannot be met."""
    return expected_meu(lower(diagram, options, evidence).diagram, options)


def best_strategy(diagram: Diagram, options: Options, evidence: Evidence) -> Strategy:
    return solve_model(lower(diagram, options, evidence), options).strategy


def listed(nodes: Sequence[str] | None) -> Sequence[str]:
    if isinstance(nodes, str):
        raise ModelError(f"The nodes must be a list of names, such as {[nodes]!r}.")
    return nodes or ()


def check_share(name: str, share: object) -> None:
    if not isinstance(share, Real) or not 0 < float(share) <= 1:
        raise ModelError(f"{name} must be above 0 and at most 1, not {share!r}.")
