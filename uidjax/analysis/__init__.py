"""Why a strategy is best, and how far to trust it.

Each function takes a diagram, and the keywords `evidence`, `memory`, `max_seconds` and `engine` as `solve` does.
It returns a `Result`, which prints readably and has `to_dict` and `to_frame`. Nothing is kept between calls.
"""

from uidjax.analysis.choices import options
from uidjax.analysis.economics import cost_effectiveness
from uidjax.analysis.following import evaluate, posteriors, shares
from uidjax.analysis.information import value_of_information, value_of_order
from uidjax.analysis.regions import two_way_sweep
from uidjax.analysis.results import (
    CostEffectiveness,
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
    TwoWaySweep,
    Uncertainty,
)
from uidjax.analysis.risk import risk_profile
from uidjax.analysis.slopes import sensitivity
from uidjax.analysis.sweeping import sweep
from uidjax.analysis.swings import tornado
from uidjax.analysis.uncertain import uncertainty

__all__ = [
    "CostEffectiveness",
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
    "TwoWaySweep",
    "Uncertainty",
    "cost_effectiveness",
    "evaluate",
    "options",
    "posteriors",
    "risk_profile",
    "sensitivity",
    "shares",
    "sweep",
    "tornado",
    "two_way_sweep",
    "uncertainty",
    "value_of_information",
    "value_of_order",
]
