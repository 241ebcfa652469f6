"""BIFXML, as pyAgrum reads and writes it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from uidjax.errors import ModelError, listing
from uidjax.formats.classical import classical_nodes
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.numbers import render_numbers
from uidjax.formats.xml_text import at, child, lines, numbers_in, read_xml, text_of
from uidjax.model import Diagram, Node
from uidjax.model.node import Kind

KINDS: dict[str, Kind] = {"nature": "chance", "decision": "decision", "utility": "utility"}


def read(path: Path) -> Diagram:
    body = child(read_xml(path, "BIF"), "NETWORK")
    draft = DiagramDraft()
    for variable in body.iterchildren("VARIABLE"):
        with at(variable):
            name, kind = text_of(child(variable, "NAME")), variable.get("TYPE", "nature").lower()
            if kind not in KINDS:
                raise ModelError(f"Node {name!r} has the unknown TYPE {kind!r}. Use one of {listing(KINDS)}.")
            draft.declare(name, KINDS[kind], [text_of(outcome) for outcome in variable.iterchildren("OUTCOME")])
    for element in body:
        with at(element):
            if element.tag == "DEFINITION":
                name = text_of(child(element, "FOR"))
                if unknown := {part.tag for part in element} - {"FOR", "GIVEN", "TABLE", "PROPERTY"}:
                    raise ModelError(f"The definition of {name!r} holds <{min(unknown)}>. Use <GIVEN> and <TABLE>.")
                parents = [text_of(given) for given in element.iterchildren("GIVEN")]
                if element.findtext("TABLE", "").strip():
                    draft.set_numbers(name, parents, numbers_in(child(element, "TABLE"), name), "node fastest")
                draft.link(parents, name)
            elif element.tag not in ("VARIABLE", "NAME", "PROPERTY"):
                raise ModelError(f"<{element.tag}> is not supported. Use <VARIABLE> and <DEFINITION>.")
    return draft.diagram()


def render(diagram: Diagram, path: Path) -> dict[Path, Iterable[str]]:
    nodes = classical_nodes(diagram, recall_arcs=True)
    for node in nodes:
        for name in (node.name, *node.states):
            if not name or name != name.strip():
                raise ModelError(
                    f"Node {node.name!r} has the name or state {name!r}, and BIFXML cannot hold one that is empty "
                    "or has white space at an end. Rename it, or save as .json."
                )
    return {path: _pieces(nodes)}


def _pieces(nodes: Sequence[Node]) -> Iterator[str]:
    types = {kind: word for word, kind in KINDS.items()}
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n'
    for node in nodes:
        yield f'<VARIABLE TYPE="{types[node.kind]}">\n'
        yield lines("NAME", [node.name], "\t") + lines("OUTCOME", node.states or ["0"], "\t")
        yield "</VARIABLE>\n"
    for node in nodes:
        if node.kind != "decision" or node.parents:
            yield "<DEFINITION>\n" + lines("FOR", [node.name], "\t") + lines("GIVEN", node.parents, "\t")
            if node.kind != "decision":
                yield from chain(["\t<TABLE>"], render_numbers(node.table), ["</TABLE>\n"])
            yield "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"
