"""Why a strategy is best, and how far to trust it.

Each function takes a diagram, and the keywords `evidence`, `memory`, `max_seconds` and `engine` as `solve` does.
It returns a `Result`, which prints readably and has `to_dict`. Nothing is kept from one call to the next.
"""

from uidjax.analysis.choices import options
from uidjax.analysis.following import evaluate, posteriors, shares
from uidjax.analysis.information import value_of_information, value_of_order
from uidjax.analysis.results import (
    Evaluation,
    InformationValues,
    OptionValues,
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
from uidjax.analysis.risk import risk_profile
from uidjax.analysis.slopes import sensitivity, tornado
from uidjax.analysis.sweeping import sweep
from uidjax.analysis.uncertain import uncertainty

__all__ = [
    "Evaluation",
    "InformationValues",
    "OptionValues",
    "OrderValue",
    "Posteriors",
    "Result",
    "RiskProfile",
    "Sensitivity",
    "Shares",
    "Sweep",
    "Tornado",
    "Uncertainty",
    "evaluate",
    "options",
    "posteriors",
    "risk_profile",
    "sensitivity",
    "shares",
    "sweep",
    "tornado",
    "uncertainty",
    "value_of_information",
    "value_of_order",
]
