"""Why a strategy is best, and how far to trust it. Each function takes a diagram and returns a `Result`.

Every one takes the keywords `evidence` and `memory`:

    options(diagram) -> Options                      value_of_information(diagram) -> InformationValues
    shares(diagram) -> Shares                        value_of_order(diagram) -> OrderValue
    posteriors(diagram, nodes=None) -> Posteriors    sensitivity(diagram) -> Sensitivity
    evaluate(diagram, policy=...) -> Evaluation      tornado(diagram, top=10) -> Tornado
    risk_profile(diagram) -> RiskProfile             sweep(diagram, parameter) -> Sweep
    uncertainty(diagram, samples=2000) -> Uncertainty
"""

from uidjax.analysis.information import value_of_information, value_of_order
from uidjax.analysis.results import (
    Evaluation,
    InformationValues,
    Options,
    OrderValue,
    Posteriors,
    Result,
    RiskProfile,
    Sensitivity,
    Shares,
    Sweep,
    Tornado,
    Uncertainty,
)

__all__ = [
    "Evaluation",
    "InformationValues",
    "Options",
    "OrderValue",
    "Posteriors",
    "Result",
    "RiskProfile",
    "Sensitivity",
    "Shares",
    "Sweep",
    "Tornado",
    "Uncertainty",
    "value_of_information",
    "value_of_order",
]
