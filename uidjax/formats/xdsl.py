"""XDSL, the format of GeNIe and SMILE."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.classical import classical_nodes, unused
from uidjax.formats.compact_tables import deterministic, noisy_max
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.numbers import render_numbers
from uidjax.formats.super_values import Combination
from uidjax.formats.xml_text import Element, at, attribute, child, escaped, lines, numbers_in, read_xml, text_of
from uidjax.model import Diagram, Node
from uidjax.model.node import Kind

KINDS: dict[str, Kind] = {
    "cpt": "chance",
    "deterministic": "chance",
    "noisymax": "chance",
    "decision": "decision",
    "utility": "utility",
    "mau": "utility",
}
TABLE_TAGS = {"cpt": "probabilities", "utility": "utilities"}
# GeNIe's ids are identifiers. Other names are respelt, and kept in a property of the node.
NAMES_PROPERTY = "uidjax_names"


def read(path: Path) -> Diagram:
    root = read_xml(path, "smile")
    for element in root.xpath("nodes/*[@dynamic] | dynamic"):
        with at(element):
            raise ModelError(
                f"{_label(element)} is dynamic, and time slices are not supported. Unroll the network in GeNIe."
            )
    elements = list(child(root, "nodes"))
    draft = DiagramDraft()
    names, state_names = {}, {}
    for element in elements:
        with at(element):
            if element.tag not in KINDS:
                raise ModelError(f"{_label(element)} is of the kind <{element.tag}>. Only {listing(KINDS)} are read.")
            ids = [attribute(part, "id") for part in (element, *element.iterchildren("state"))]
            name, *states = _original_names(element, ids)
            names[ids[0]], state_names[name] = name, dict(zip(ids[1:], states))
            draft.declare(name, KINDS[element.tag], states)
    for element, name in zip(elements, list(draft.nodes)):
        with at(element):
            parents = [names.get(parent, parent) for parent in element.findtext("parents", "").split()]
            _define(draft, element, name, parents, state_names[name])
    return draft.diagram()


def render(diagram: Diagram, path: Path) -> dict[Path, Iterable[str]]:
    # GeNIe needs each node to come after its parents.
    return {path: _pieces(Diagram(classical_nodes(diagram)).sorted_nodes)}


def _label(element: Element) -> str:
    return f"Node {element.get('id')!r}" if "id" in element.attrib else "The network"


def _original_names(element: Element, ids: list[str]) -> list[str]:
    """The names of a node and its states, unless the ids have been edited since they were written."""
    kept = [unquote(word) for word in element.findtext(f"property[@id='{NAMES_PROPERTY}']", "").strip().split(",")]
    is_current = len(kept) == len(ids) and all(
        re.fullmatch(rf"{_identifier(name)}(_\d+)?", id_) for name, id_ in zip(kept, ids)
    )
    return kept if kept[0] and is_current else ids


def _define(draft: DiagramDraft, element: Element, name: str, parents: list[str], states: dict[str, str]) -> None:
    if element.tag == "decision":
        draft.link(parents, name)
    elif element.tag in TABLE_TAGS:
        draft.set_numbers(name, parents, numbers_in(child(element, TABLE_TAGS[element.tag]), name), "node fastest")
    elif element.tag == "mau":
        if element.find("weights") is None or element.findtext("expression", "").strip():
            raise ModelError(f"The mau node {name!r} has a formula, or no weights. Give it a weight for each parent.")
        weights = numbers_in(child(element, "weights"), name).tolist()
        draft.combine(name, Combination(parents, weights=weights))
        if len(weights) != len(parents):
            raise ModelError(f"Node {name!r} has {len(weights)} weights for {len(parents)} parents. Give one each.")
    elif element.tag == "deterministic":
        axes = draft.reserve(name, parents)
        results = [states.get(word, word) for word in text_of(child(element, "resultingstates")).split()]
        draft.set_table(axes, deterministic(draft, axes, results))
    else:
        axes = draft.reserve(name, parents)
        causes, leak = _noisy_max_draws(draft, element, axes)
        draft.set_table(axes, noisy_max(draft, axes, dict(zip(axes, causes)), leak))


def _noisy_max_draws(draft: DiagramDraft, element: Element, axes: Sequence[str]) -> tuple[list[np.ndarray], np.ndarray]:
    """For each parent, a distribution for each of its states in their own order; and the leak's distribution."""
    *sizes, states = (draft.sizes[axis] for axis in axes)
    strengths = numbers_in(child(element, "strengths"), axes[-1]) if sizes else np.empty(0)
    parameters = numbers_in(child(element, "parameters"), axes[-1])
    if (len(strengths), len(parameters)) != (sum(sizes), (sum(sizes) + 1) * states):
        raise ModelError(
            f"The noisy-max node {axes[-1]!r} needs {sum(sizes)} strengths and {(sum(sizes) + 1) * states} "
            f"parameters, but has {len(strengths)} and {len(parameters)}."
        )
    ends = np.cumsum(sizes, dtype=int)
    *rows, leak = np.split(parameters.reshape(-1, states), ends)
    causes = []
    for parent, order, draws in zip(axes, np.split(strengths, ends), rows):
        if sorted(order) != list(range(len(order))):
            raise ModelError(f"The strengths of {axes[-1]!r} must list each state of {parent!r} once, from 0.")
        causes.append(draws[order.argsort()])
    return causes, leak[0]


def _identifier(name: str) -> str:
    word = re.sub(r"\W", "_", name)
    return word if word[:1].isalpha() else f"x{word}"


def _identifiers(names: Sequence[str]) -> dict[str, str]:
    ids = {name: name for name in names if _identifier(name) == name}
    taken = set(ids)
    for name in names:
        if name not in ids:
            ids[name] = unused(_identifier(name), taken)
            taken.add(ids[name])
    return ids


def _pieces(nodes: Sequence[Node]) -> Iterator[str]:
    ids = _identifiers([node.name for node in nodes])
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Diagram" numsamples="10000">\n\t<nodes>\n'
    for node in nodes:
        tag = "cpt" if node.is_random else node.kind
        state_ids = _identifiers(node.states)
        yield f'\t\t<{tag} id="{ids[node.name]}">\n'
        yield from (f'\t\t\t<state id="{state_ids[state]}" />\n' for state in node.states)
        if node.parents:
            yield lines("parents", [" ".join(ids[parent] for parent in node.parents)], "\t\t\t")
        if tag in TABLE_TAGS:
            yield from chain([f"\t\t\t<{TABLE_TAGS[tag]}>"], render_numbers(node.table), [f"</{TABLE_TAGS[tag]}>\n"])
        names = [node.name, *node.states]
        if any(_identifier(name) != name for name in names):
            yield f'\t\t\t<property id="{NAMES_PROPERTY}">{",".join(map(quote, names))}</property>\n'
        yield f"\t\t</{tag}>\n"
    yield '\t</nodes>\n\t<extensions>\n\t\t<genie version="1.0" app="uidjax" name="Diagram">\n'
    yield from _drawing(nodes, ids)
    yield "\t\t</genie>\n\t</extensions>\n</smile>\n"


def _drawing(nodes: Sequence[Node], ids: dict[str, str]) -> Iterator[str]:
    """A place for each node, to the right of its parents."""
    columns: dict[str, int] = {}
    filled: Counter[int] = Counter()
    for node in nodes:
        column = columns[node.name] = max((columns[parent] + 1 for parent in node.parents), default=0)
        left, top = 40 + 160 * column, 40 + 90 * filled[column]
        filled[column] += 1
        yield (
            f'\t\t\t<node id="{ids[node.name]}"><name>{escaped(node.name)}</name><interior color="e5f6f7" />'
            '<outline color="000080" /><font color="000000" name="Arial" size="8" />'
            f"<position>{left} {top} {left + 110} {top + 50}</position></node>\n"
        )
