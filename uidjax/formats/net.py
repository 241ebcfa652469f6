"""NET, the format of Hugin, which UnBBayes also writes."""

import re
from pathlib import Path

import pyparsing as pp

from uidjax.errors import ModelError
from uidjax.formats.blocks import Declaration, Syntax, parse
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.files import read_text
from uidjax.formats.numbers import parse_numbers
from uidjax.model import Diagram
from uidjax.model.node import Kind

KINDS: dict[str, Kind] = {"node": "chance", "decision": "decision", "utility": "utility"}
SYNTAX = Syntax(string=r'"(?:[^"\\]++|\\[\s\S])*+"', comment=r"%[^\r\n]*")
GRAMMAR = pp.ZeroOrMore(SYNTAX.block(SYNTAX.body))


def read(path: Path) -> Diagram:
    text = SYNTAX.without_comments(read_text(path))
    if re.match(r"\s*class\b", text):
        raise ModelError("The file holds a class, and object-oriented networks are not supported. Save it flattened.")
    draft = DiagramDraft()
    potentials = []
    for block in parse(GRAMMAR, text):
        if re.match(r"potential\b", block.header):
            potentials.append(block)
        elif block.header != "net":
            with block.at():
                _declare(draft, block)
    for block in potentials:
        with block.at():
            _define(draft, block)
    return draft.diagram()


def _declare(draft: DiagramDraft, block: Declaration) -> None:
    found = re.fullmatch(r"(?:discrete\s+)?(node|decision|utility)\s+(\S+)", block.header)
    if not found:
        raise ModelError(
            f"The block {block.header[:80]!r} is not supported. Only discrete nodes, decisions and utilities are."
        )
    labels = [re.sub(r'\\(["\\])|"', r"\1", word) for word in SYNTAX.words(block.get("states"))]
    # Hugin tells states apart by position, and leaves the labels of numbered ones empty.
    if len(set(labels)) < len(labels):
        values = SYNTAX.words(block.get("state_values"))
        labels = values if len(values) == len(labels) else [str(position) for position in range(len(labels))]
    draft.declare(found[2], KINDS[found[1]], labels)


def _define(draft: DiagramDraft, block: Declaration) -> None:
    found = re.fullmatch(r"potential\s*\(\s*([^\s|()]+)\s*(?:\|([^|()]*))?\)", block.header)
    if not found:
        raise ModelError(f"{block.header[:80]!r} must be for one node, as in 'potential (X | A B)'.")
    name, parents = found[1], (found[2] or "").split()
    if block.get("model_data").strip("() \t\r\n"):
        raise ModelError(f"Node {name!r} has a formula (model_data), which is not supported. Make it a table.")
    numbers = parse_numbers(block.get("data").replace("(", " ").replace(")", " "), f"the data of {name!r}")
    # Newer versions of Hugin give each decision a table that favours no option.
    is_blank = not numbers.size or (draft[name].kind == "decision" and numbers.min() == numbers.max())
    if not is_blank:
        draft.set_numbers(name, parents, numbers, "node fastest")
    draft.link(parents, name)
