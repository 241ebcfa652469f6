"""The native format: JSON that holds everything a diagram does."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.formats.json_text import read_json
from uidjax.formats.numbers import render_numbers
from uidjax.model import Diagram, Node
from uidjax.model.tables import never_of

VERSION = "uidjax-1"
TERMS = ("parameters", "criteria", "risk_tolerance")
FILE_KEYS = ("format", "nodes", *TERMS, "$schema")
NODE_KEYS = ("name", "kind", "states", "parents", "table", "cost", "revealed_by", "criterion")
# Nesting helps a person to read a table, but slows down loading one that nobody would read.
MOST_NESTED_ENTRIES = 1000


def read(path: Path) -> Diagram:
    document = read_json(path)
    outline = f'A model looks like {{"format": "{VERSION}", "nodes": [...]}}.'
    if not isinstance(document, dict):
        raise ModelError(f"The file does not hold a JSON object. {outline}")
    if "GumJsonVersion" in document:
        raise ModelError("This is pyAgrum's JSON. Give the file the extension .jgum.")
    _check_keys(document, FILE_KEYS, "The file")
    if document.get("format") != VERSION:
        found = f"the format {document['format']!r}" if "format" in document else "no 'format'"
        raise ModelError(f"The file has {found}. {outline}")
    if not isinstance(document.get("nodes"), list):
        raise ModelError(f"The file has no list of 'nodes'. {outline}")
    nodes = [_node(entry, position) for position, entry in enumerate(document["nodes"], 1)]
    return Diagram(nodes, **{key: document.get(key) for key in TERMS})


def render(diagram: Diagram, path: Path) -> dict[Path, Iterable[str]]:
    return {path: _pieces(diagram)}


def _node(entry: Any, position: int) -> Node:
    if not isinstance(entry, dict):
        raise ModelError(f'Node number {position} is not an object like {{"name": "Rain", "kind": "chance", ...}}.')
    owner = f"Node {entry['name']!r}" if "name" in entry else f"Node number {position}"
    _check_keys(entry, NODE_KEYS, owner)
    for key in ("name", "kind"):
        if key not in entry:
            raise ModelError(f"{owner} has no {key!r}. Every node needs a name and a kind.")
    right, wrong = ("cost", "table") if entry["kind"] == "decision" else ("table", "cost")
    states, parents, revealed_by = (entry.get(key, ()) for key in ("states", "parents", "revealed_by"))
    node = Node(entry["name"], entry["kind"], states, parents, entry.get(right), revealed_by, entry.get("criterion"))
    if revealed_by and node.kind == "observable":
        raise ModelError(f"{owner} is observable, and so always seen. Make it a chance node, or drop 'revealed_by'.")
    if wrong in entry:
        raise ModelError(
            f"{owner} has a {wrong!r}, which its kind {node.kind!r} does not take. Did you mean {right!r}?"
        )
    return node


def _check_keys(entry: dict[str, Any], known: Sequence[str], owner: str) -> None:
    for key in entry:
        if key not in known:
            hint = suggest(key, known, f"The keys are {listing(known)}.")
            raise ModelError(f"{owner} has the unknown key {key!r}. {hint}")


def _pieces(diagram: Diagram) -> Iterator[str]:
    yield f'{{"format": "{VERSION}", '
    for key, named in (("parameters", diagram.parameters), ("criteria", diagram.criteria)):
        lines = [f"  {_json(name)}: {_json(_fields(own))}" for name, own in named.items()]
        yield f'"{key}": {{\n' + ",\n".join(lines) + "\n}, " if lines else ""
    yield f'"risk_tolerance": {diagram.risk_tolerance}, "nodes": [' if diagram.risk_tolerance else '"nodes": ['
    for position, node in enumerate(diagram):
        fields = {"name": node.name, "kind": node.kind, "states": node.states, "parents": node.parents}
        fields |= {"revealed_by": dict(node.revealed_by), "criterion": node.criterion}  # type: ignore[dict-item]
        yield ",\n  " if position else "\n  "
        yield _json({key: value for key, value in fields.items() if value}).removesuffix("}")
        if node.kind != "decision" or node.formulas or node.table.any():
            yield ', "cost": ' if node.kind == "decision" else ', "table": '
            yield from _table(node)
        yield "}"
    yield "\n]}\n"


def _table(node: Node) -> Iterable[str]:
    is_short, is_infinite = node.table.size <= MOST_NESTED_ENTRIES, np.isinf(node.table)
    if not (is_short or node.formulas or node.kind == "constraint" or is_infinite.any()):
        return chain(["["], render_numbers(node.table, ","), ["]"])
    entries = node.formulas.written() if node.formulas else node.table.astype(object)
    entries[is_infinite] = str(never_of(node))
    return [_json((entries if is_short else entries.ravel()).tolist())]


def _fields(own: Any) -> Any:
    """Those that differ from their defaults. A lone value stands for itself."""
    fields = {f.name: getattr(own, f.name) for f in dataclasses.fields(own) if getattr(own, f.name) != f.default}
    return fields["value"] if fields.keys() == {"value"} else fields


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
