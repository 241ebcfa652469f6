"""Other tools' uncertain numbers as parameters. A table that has any holds objects: numbers and `Symbolic` entries."""

from collections.abc import Sequence
from typing import Any

from uidjax.model import Parameter
from uidjax.model.formulas import REST, quoted


class Symbolic(str):
    """A formula that takes part in the sums and products of utilities."""

    def __add__(self, other: Any) -> "Symbolic":
        return self if other == 0 else Symbolic(f"{self} + {other}")

    def __mul__(self, other: Any) -> Any:
        return self if other == 1 else 0.0 if other == 0 else Symbolic(f"({self}) * ({other})")

    __radd__, __rmul__ = __add__, __mul__


class Estimates:
    """The parameters of one file. Entries with the same label and the same numbers share one."""

    def __init__(self, nodes: Any) -> None:
        self.parameters: dict[str, Parameter] = {}
        self._nodes = nodes

    def add(self, label: str, parameter: Parameter) -> Symbolic:
        name = " ".join(label.replace("{", "(").replace("}", ")").split())
        while name in self._nodes or name == REST or self.parameters.get(name, parameter) != parameter:
            name += "'"
        self.parameters[name] = parameter
        return Symbolic(quoted(name))


def shares_of_rest(weights: Sequence[float]) -> list[Symbolic]:
    return [Symbolic(REST if weight == sum(weights) else f"{weight / sum(weights)!r} * {REST}") for weight in weights]


def label_of(name: str, case: Sequence[tuple[str, str]]) -> str:
    """For an entry that its file does not name: as `sensitivity` would. The node's own state comes last in `case`."""
    head = next((f"{name}={state}" for axis, state in case if axis == name), name)
    given = ", ".join(f"{axis}={state}" for axis, state in case if axis != name)
    return f"{head} | {given}" if given else head
