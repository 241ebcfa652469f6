"""Other tools' uncertain numbers as parameters. A table that has any holds objects: numbers and `Symbolic` entries."""

from collections.abc import Mapping, Sequence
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


def share_rest(entries: Any, column: Sequence[int], complements: Mapping[int, float]) -> None:
    """If a distribution holds a parameter, the `complements` share what it leaves, or else its plain entries do."""
    plain = {at: entries[at] for at in column if not isinstance(entries[at], Symbolic)}
    if len(plain) == len(column):
        return
    weights = complements or {at: entry for at, entry in plain.items() if entry}
    total = sum(weights.values())
    for at, weight in weights.items():
        entries[at] = Symbolic(REST if weight == total else f"{weight / total!r} * {REST}")


def label_of(name: str, case: Sequence[tuple[str, str]]) -> str:
    """For an entry that its file does not name: as `sensitivity` would. The node's own state comes last in `case`."""
    head = next((f"{name}={state}" for axis, state in case if axis == name), name)
    given = ", ".join(f"{axis}={state}" for axis, state in case if axis != name)
    return f"{head} | {given}" if given else head
