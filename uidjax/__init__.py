"""Best strategies and maximum expected utility for influence diagrams, unconstrained ones included."""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from uidjax import analysis
    from uidjax.bounds import Bounds, bound, mcdag_bound
    from uidjax.bounds.mcdag import mcdag_of
    from uidjax.compiling import compile, compile_mcdag
    from uidjax.engine.xla.joining import join_hosts
    from uidjax.errors import HostError, InfeasibleError, ModelError, TooLargeError, UidjaxError
    from uidjax.examples import example
    from uidjax.files import load, save
    from uidjax.forecasting import Forecast, forecast
    from uidjax.formats import from_pyagrum, to_pyagrum
    from uidjax.model import Criterion, Diagram, Node, Parameter, chance, constraint, decision, observable, utility
    from uidjax.model.shorthands import budget, only_after, only_if, optional_test
    from uidjax.pictures import draw
    from uidjax.pictures.report import report
    from uidjax.plan.sdag import sdag_of
    from uidjax.solving import Solution, solve
    from uidjax.strategy import Move, Strategy
    from uidjax.strategy.attaching import load_strategy

__version__ = "0.1.0"

# Nothing is imported until it is used, so that the command line hears Ctrl-C from its first moment.
_CORE = {
    "errors": ["HostError", "InfeasibleError", "ModelError", "TooLargeError", "UidjaxError"],
    "model": ["Criterion", "Diagram", "Node", "Parameter", "chance", "constraint", "decision", "observable", "utility"],
    "examples": ["example"],
    "files": ["load", "save"],
    "formats": ["from_pyagrum", "to_pyagrum"],
    "plan.sdag": ["sdag_of"],
    "solving": ["Solution", "solve"],
}
"""What nearly every program needs. It is imported together, with the first name that is used."""
_FEATURES = {
    "model.shorthands": ["budget", "only_after", "only_if", "optional_test"],
    "strategy": ["Move", "Strategy"],
    "strategy.attaching": ["load_strategy"],
    "forecasting": ["Forecast", "forecast"],
    "bounds": ["Bounds", "bound", "mcdag_bound"],
    "bounds.mcdag": ["mcdag_of"],
    "compiling": ["compile", "compile_mcdag"],
    "engine.xla.joining": ["join_hosts"],
    "pictures": ["draw"],
    "pictures.report": ["report"],
}
_HOMES = {name: module for module, names in (_CORE | _FEATURES).items() for name in names}

__all__ = ["analysis", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in (*__all__, *_HOMES.values()):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for module in _CORE:
        importlib.import_module(f"{__name__}.{module}")
    home = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
    return globals().setdefault(name, getattr(home, name) if name in _HOMES else home)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
