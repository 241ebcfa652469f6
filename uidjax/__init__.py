"""Best strategies and maximum expected utility for influence diagrams, unconstrained ones included."""

from uidjax.errors import ModelError, TooLargeError, UidjaxError
from uidjax.model import Diagram, Node, chance, decision, observable, utility

__version__ = "0.1.0"

__all__ = [
    "Diagram",
    "ModelError",
    "Node",
    "TooLargeError",
    "UidjaxError",
    "chance",
    "decision",
    "observable",
    "utility",
]
