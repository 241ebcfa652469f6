"""JGUM, pyAgrum's JSON."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from uidjax.errors import ModelError
from uidjax.formats.draft import DiagramDraft, bayesian_network
from uidjax.formats.json_text import read_json
from uidjax.formats.limits import Allowance
from uidjax.formats.numbers import NUMBER
from uidjax.model import Diagram
from uidjax.model.node import Kind

ROLES: tuple[Kind, ...] = ("chance", "decision", "utility")
_INTEGER = r"\s*([-+]?[0-9]{1,18})\s*"
_SPREAD = rf"\s*({NUMBER})\s*:\s*({NUMBER})\s*:{_INTEGER}"


def read(path: Path) -> Diagram:
    document = read_json(path)
    kind = document.get("type") if isinstance(document, dict) else None
    if kind == "BN":
        raise bayesian_network()
    if kind != "ID":
        raise ModelError(f"The model's type is {kind!r}. uidjax reads influence diagrams, whose type is 'ID'.")
    if not str(version := document.get("GumJsonVersion", "1.0")).startswith("1."):
        raise ModelError(f"The GumJsonVersion is {version!r}, and uidjax reads 1.0. Save the model as .bifxml.")
    draft = DiagramDraft()
    for role in ROLES:
        for description in _texts(document.get(role, []), repr(role)):
            name, states = _variable(description, draft.allowance)
            draft.declare(name, role, states)
    parents = {name: _texts(row, f"The parents of {name!r}") for name, row in _mapping(document, "parents").items()}
    for key in ("cpt", "reward"):
        for name, entries in _mapping(document, key).items():
            draft.set_numbers(name, parents.get(name, []), _numbers(name, entries), "first fastest")
    for name, tails in parents.items():
        draft.link(tails, name)
    return draft.diagram()


def _texts(value: Any, what: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ModelError(f"{what} must be a list of names in quotes.")
    return value


def _mapping(document: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := document.get(key, None if key == "parents" else {}), dict):
        raise ModelError(f"The file needs {key!r} to be an object with a list for each node.")
    return value


def _numbers(name: str, entries: Any) -> np.ndarray:
    if not isinstance(entries, list) or not set(map(type, entries)) <= {int, float}:
        raise ModelError(f"The table of {name!r} must be a flat list of numbers.")
    try:
        return np.array(entries, dtype=np.float64)
    except OverflowError:
        raise ModelError(f"The table of {name!r} has a number that is too large. Rescale it.") from None


def _variable(description: str, allowance: Allowance) -> tuple[str, list[str]]:
    """The name and the states in pyAgrum's short notation."""
    if description.endswith("}") and "{" in description:
        name, _, inside = description[:-1].partition("{")
        if spread := re.fullmatch(_SPREAD, inside):
            return name, _evenly_spaced(name, spread, 0, allowance)
        return name, inside.split("|")
    if not description.endswith("]"):
        return description, ["0", "1"]
    name, _, inside = description[:-1].rpartition("[")
    name = name.removesuffix("+")
    if count := re.fullmatch(_INTEGER, inside):
        return name, list(allowance.numbered_states(name, int(count[1])))
    if ends := re.fullmatch(f"{_INTEGER},{_INTEGER}", inside):
        return name, list(allowance.numbered_states(name, int(ends[2]) - int(ends[1]) + 1, int(ends[1])))
    spread = re.fullmatch(_SPREAD, inside)
    ticks = _evenly_spaced(name, spread, 1, allowance) if spread else [tick.strip() for tick in inside.split(",")]
    if len(ticks) < 2 or not all(re.fullmatch(f"{NUMBER}|[-+]?inf", tick) for tick in ticks):
        raise ModelError(f"The variable {description!r} is not of a known form, such as A[2], A[2,5] or A{{x|y}}.")
    intervals = [f"[{low};{high}[" for low, high in pairwise(ticks)]
    return name, [*intervals[:-1], intervals[-1][:-1] + "]"]


def _evenly_spaced(name: str, spread: re.Match[str], extra: int, allowance: Allowance) -> list[str]:
    first, last, count = float(spread[1]), float(spread[2]), int(spread[3]) + extra
    allowance.take_states(name, count)
    return [f"{first + (last - first) * step / max(count - 1, 1):.12g}" for step in range(count)]
