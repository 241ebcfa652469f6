"""Best strategies and maximum expected utility for influence diagrams, unconstrained ones included."""

import importlib
from typing import TYPE_CHECKING, Any

from uidjax.errors import ModelError, TooLargeError, UidjaxError
from uidjax.examples import example
from uidjax.files import load, save
from uidjax.model import Diagram, Node, chance, decision, observable, utility
from uidjax.plan.sdag import sdag_of
from uidjax.solving import Solution, solve

if TYPE_CHECKING:
    from uidjax import analysis
    from uidjax.bounds import Bounds, bound
    from uidjax.bounds.mcdag import mcdag_of
    from uidjax.compiling import compile
    from uidjax.forecasting import Forecast, forecast
    from uidjax.formats import from_pyagrum, to_pyagrum
    from uidjax.pictures import draw
    from uidjax.pictures.report import report
    from uidjax.strategy import Move, Strategy

__version__ = "0.1.0"

__all__ = [
    "Bounds",
    "Diagram",
    "Forecast",
    "ModelError",
    "Move",
    "Node",
    "Solution",
    "Strategy",
    "TooLargeError",
    "UidjaxError",
    "analysis",
    "bound",
    "chance",
    "compile",
    "decision",
    "draw",
    "example",
    "forecast",
    "from_pyagrum",
    "load",
    "mcdag_of",
    "observable",
    "report",
    "save",
    "sdag_of",
    "solve",
    "to_pyagrum",
    "utility",
]

# Imported on first use, so that solving a small model never waits for JAX or Matplotlib.
_LAZY = {
    "Bounds": "bounds",
    "bound": "bounds",
    "mcdag_of": "bounds.mcdag",
    "compile": "compiling",
    "draw": "pictures",
    "report": "pictures.report",
    "Forecast": "forecasting",
    "forecast": "forecasting",
    "from_pyagrum": "formats",
    "to_pyagrum": "formats",
    "Move": "strategy",
    "Strategy": "strategy",
}


def __getattr__(name: str) -> Any:
    if name == "analysis":
        return importlib.import_module("uidjax.analysis")
    if name not in _LAZY:
        raise AttributeError(f"module 'uidjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"uidjax.{_LAZY[name]}"), name)
