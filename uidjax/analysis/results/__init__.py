"""What the analyses return: names and plain numbers, which print readably and convert to JSON and to tables."""

from uidjax.analysis.results.base import Result
from uidjax.analysis.results.decisions import (
    Case,
    Evaluation,
    Gain,
    InformationValues,
    Option,
    OptionValues,
    OrderValue,
    Posteriors,
    RiskProfile,
    Shares,
)
from uidjax.analysis.results.economics import CostEffectiveness, Efficient
from uidjax.analysis.results.probabilistic import (
    Acceptability,
    AcceptabilityCurve,
    Chance,
    Estimate,
    PartialValue,
    Uncertainty,
)
from uidjax.analysis.results.sensitivity import (
    Axis,
    Bar,
    OptionCurve,
    Segment,
    Sensitivity,
    Slope,
    Sweep,
    Tornado,
    TwoWaySweep,
)

__all__ = [
    "Acceptability",
    "AcceptabilityCurve",
    "Axis",
    "Bar",
    "Case",
    "Chance",
    "CostEffectiveness",
    "Efficient",
    "Estimate",
    "Evaluation",
    "Gain",
    "InformationValues",
    "Option",
    "OptionCurve",
    "OptionValues",
    "OrderValue",
    "PartialValue",
    "Posteriors",
    "Result",
    "RiskProfile",
    "Segment",
    "Sensitivity",
    "Shares",
    "Slope",
    "Sweep",
    "Tornado",
    "TwoWaySweep",
    "Uncertainty",
]
