"""ELV, the format of Elvira."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pyparsing as pp

from uidjax.errors import ModelError, listing
from uidjax.formats.blocks import Declaration, Syntax, parse, property_of, unquoted
from uidjax.formats.draft import DiagramDraft, bayesian_network
from uidjax.formats.estimates import label_of, share_rest
from uidjax.formats.files import read_text
from uidjax.formats.numbers import NUMBER, parse_numbers
from uidjax.formats.super_values import Combination, uncombined
from uidjax.model import Diagram, Node, Parameter
from uidjax.model.node import Kind
from uidjax.model.rows import MOST_ROUNDING
from uidjax.model.tables import describe_row

GRAPHS = ("idiagram", "id-with-svnodes", "uid")
KINDS: dict[str, Kind] = {"chance": "chance", "decision": "decision", "utility": "utility", "super-value": "utility"}
DEFAULT = r"(default|every) ((?P<relation>relation)|node( ?\( ?(?P<type>finite-states|continuous) ?\))?) ?(?P<key>\S+)"
SYNTAX = Syntax(
    string=r'"[^"]*+"',
    comment=r"//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)",
    # These may hold braces. Trees and sets are read just far enough to be refused by name.
    odd_value=r"(?i:[\w-]*(?:tree|expression|set))\s*\([\s\S]*?\)\s*(?=;)",
)
_STATEMENT = SYNTAX.property | SYNTAX.block(SYNTAX.body | pp.Suppress(";"))
GRAMMAR = SYNTAX.header + pp.Suppress("{") - pp.ZeroOrMore(_STATEMENT) - SYNTAX.close


def read(path: Path) -> Diagram:
    header, *statements = parse(GRAMMAR, SYNTAX.without_comments(read_text(path)))
    graph = re.split(r'[\s"]', str(header).strip().lower())[0]
    if graph == "bnet":
        raise bayesian_network()
    if graph not in GRAPHS:
        raise ModelError(f"The graph is of the kind {graph[:40]!r}. Only {listing(GRAPHS)} are supported.")
    blocks = _by_keyword(statements)

    draft = DiagramDraft()
    for block, words in blocks["node"]:
        with block.at():
            _declare(draft, block, words, graph == "uid")
    # Functions go first: a canonical model's pieces look like tables, and only its function says what they are.
    for block, words in sorted(blocks["relation"], key=lambda entry: _form(entry[0]) != "function"):
        with block.at():
            _define(draft, block, words[0], words[1:])
    for block, words in blocks["link"]:
        with block.at():
            if len(words) != 2 or block.get("directed", "true").lower() != "true":
                raise ModelError(f"{block.header[:80]!r} must be a directed link between two nodes: 'link A B;'.")
            draft.link(words[:1], words[1])
    if graph == "uid":
        draft.check_hidden_nodes_inform_nobody()
    _check_one_objective(draft)
    return draft.diagram()


def _by_keyword(statements: Sequence[Declaration | re.Match[str]]) -> dict[str, list[tuple[Declaration, list[str]]]]:
    """The declarations, each with the defaults that precede it. Each type of node has defaults of its own."""
    sorted_blocks = defaultdict(list)
    defaults: dict[str, dict[str, str]] = defaultdict(dict)
    node_type = "finite-states"
    for statement in statements:
        if isinstance(statement, Declaration):
            words = [unquoted(word) for word in SYNTAX.words(statement.header)]
            if len(words) < 2 or (keyword := words[0].lower()) not in ("node", "link", "relation"):
                with statement.at():
                    raise ModelError(f"Expected a node, a link or a relation, but found {statement.header[:80]!r}.")
            if keyword == "node" and len(words) == 2:
                words.append(node_type)
            inherited = defaults[words[2].lower() if keyword == "node" else keyword]
            sorted_blocks[keyword].append((replace(statement, defaults=dict(inherited)), words[1:]))
            continue
        key, value = property_of(statement)
        if re.fullmatch("(default|every) node type-of-variable", key):
            node_type = value.lower()
        elif found := re.fullmatch(DEFAULT, key):
            defaults[found["relation"] or found["type"] or node_type][found["key"]] = value
        elif key.startswith(("default ", "every ")):
            raise ModelError(f"{key[:80]!r} is not a default for nodes or relations. Correct it or remove it.")
    return sorted_blocks


def _declare(draft: DiagramDraft, block: Declaration, words: Sequence[str], is_uid: bool) -> None:
    name, word = words[0], unquoted(block.get("kind-of-node", "chance")).lower()
    if word not in KINDS:
        raise ModelError(f"Node {name!r} is of the kind {word!r}. Only {listing(KINDS)} are supported.")
    kind = KINDS[word]
    for variable_type in (*words[1:], block.get("type-of-variable", "finite-states")):
        if kind != "utility" and variable_type.lower() != "finite-states":
            raise ModelError(f"Node {name!r} is {variable_type}, which only a utility may be. Give it finite states.")
    if is_uid and kind == "chance" and block.get("comment") != '"h"':
        kind = "observable"
    draft.declare(name, kind, [unquoted(state) for state in SYNTAX.words(block.get("states", "absent present"))])


def _form(block: Declaration) -> str:
    return re.split(r"[\s(]", block.get("values"), maxsplit=1)[0].lower()


def _define(draft: DiagramDraft, block: Declaration, name: str, parents: Sequence[str]) -> None:
    if block.get("active", "true").lower() != "true":
        raise ModelError(f"The relation of {name!r} is not active. Remove it, or make it active.")
    form = _form(block)
    inside = block.get("values")[len(form) :].strip()
    if block.get("kind-of-relation").lower() == "constraint" or form == "logical-expression":
        from uidjax.formats.elv_logic import add_constraint

        if form != "logical-expression":
            raise ModelError(f"The constraint on {name!r} has no logical-expression. Write it as one.")
        add_constraint(draft, inside)
    elif form == "function":
        function = inside.partition("(")[0].strip()
        if function.lower() not in ("sum", "product"):
            raise ModelError(f"Node {name!r} has the function {function!r}. Only Sum and Product are supported.")
        draft.combine(name, Combination(parents, is_product=function.lower() == "product"))
    elif form in ("table", "generalizedtable"):
        if not (inside.startswith("(") and inside.endswith(")")):
            raise ModelError(f"The table of {name!r} must stand in parentheses.")
        numbers = _keyed(draft, name, parents, inside[1:-1]) if "[" in _bare(inside) else _flat(draft[name], inside)
        if "[" not in _bare(inside) and "|" in inside:
            draft.align(name, numbers, [name, *parents], [name, *parents])
            numbers = _with_parameters(draft, [name, *parents], numbers, inside[1:-1])
        draft.set_numbers(name, parents, numbers, "node slowest")
    elif form:
        raise ModelError(f"Node {name!r} has values of the form {form[:40]!r}, which is not supported. Use a table.")


def _bare(table: str) -> str:
    """A flat table without its notes for sensitivity analysis."""
    return re.sub(r'\|\s*(?:range\s*\([^()]*\)|"[^"]*")', " ", table)


def _flat(node: Node, table: str) -> np.ndarray:
    text = _bare(table)[1:-1].replace(",", " ")
    numbers = parse_numbers(text.replace("#", " 0 "), f"the table of {node.name!r}")
    if "#" in text and node.is_random and numbers.size % len(node.states) == 0:
        is_rest = np.array([word == "#" for word in text.replace("#", " # ").split()]).reshape(len(node.states), -1)
        if is_rest.sum(axis=0).max() > 1:
            raise ModelError(f"The table of {node.name!r} has two '#' in one distribution. Write one as a number.")
        columns = numbers.reshape(is_rest.shape)
        # Such a row could pass for one in per cent, with 0 for its '#'.
        if (most := columns.sum(axis=0)[is_rest.any(axis=0)].max()) > 1 + MOST_ROUNDING:
            raise ModelError(
                f"The table of {node.name!r} has a '#' beside entries that sum to {most:g}. "
                "It stands for 1 minus the rest, so keep them within 1."
            )
        return np.where(is_rest, np.maximum(1 - columns.sum(axis=0), 0), columns)
    if "#" in text and not node.is_random:
        raise ModelError(f"The table of {node.name!r} has a '#', which only a probability may be. Write a number.")
    return numbers


def _with_parameters(draft: DiagramDraft, axes: Sequence[str], numbers: np.ndarray, table: str) -> np.ndarray:
    """Each entry with a range or a name becomes a parameter, and the rest of its distribution follows it."""
    name, entries = axes[0], numbers.ravel().astype(object)
    notes = re.findall(rf'(#|{NUMBER})(?:\s*\|\s*range\s*\(([^()]*)\))?(?:\s*\|\s*"([^"]*)")?', table)
    varying = [draft[axis] for axis in axes if draft[axis].states]
    for at, ((word, ends, label), states) in enumerate(zip(notes, product(*[axis.states for axis in varying]))):
        if word != "#" and (ends or label):
            own = parse_numbers(ends.replace(",", " "), f"a range of {name!r}").tolist()
            parameter = Parameter(entries[at], tuple(own) if len(set(own)) > 1 else None)
            entries[at] = draft.estimates.add(
                label or label_of(name, [(a.name, s) for a, s in zip(varying, states)]), parameter
            )
    positions = np.arange(entries.size).reshape(draft.sizes[name], -1).T.tolist()
    for column in positions if draft[name].is_random else ():
        share_rest(entries, column, {at: 1.0 for at in column if notes[at][0] == "#"})
    return entries


def _keyed(draft: DiagramDraft, name: str, parents: Sequence[str], table: str) -> np.ndarray:
    """Entries such as `[yes, low] = 0.1`, in the order of a flat table."""
    axes = [draft[axis] for axis in (name, *parents) if draft[axis].kind != "utility"]
    numbers = np.zeros(draft.allowance.would_allow(name, [len(axis.states) for axis in axes]))
    is_given = np.zeros(numbers.size, dtype=bool)
    before, *parts = re.split(r'\[((?:"[^"]*+"|[^\]\["])*+)\]\s*=', table)
    values = parse_numbers(" ".join([before, *parts[1::2]]).replace(",", " "), f"the table of {name!r}")
    if before.strip() or not all(len(part.replace(",", " ").split()) == 1 for part in parts[1::2]):
        raise ModelError(f"The table of {name!r} must have one number after each key, as in '[yes, low] = 0.1'.")
    for key, value in zip(parts[::2], values):
        if len(words := SYNTAX.words(key)) != len(axes):
            raise ModelError(f"The key [{key}] of {name!r} needs a state for each of {listing(a.name for a in axes)}.")
        position = 0
        for axis, word in zip(axes, words):
            is_index = re.fullmatch("[0-9]{1,9}", word) and int(word) < len(axis.states)
            position = position * len(axis.states) + (int(word) if is_index else axis.index(unquoted(word)))
        if is_given[position]:
            raise ModelError(f"The table of {name!r} has the key [{key}] twice. Remove one.")
        numbers[position], is_given[position] = value, True
    if draft[name].is_random:
        # Elvira fills a gap with -1, which nobody means. Only the rest of a distribution can show that 0 is meant.
        with np.errstate(over="ignore", invalid="ignore"):
            sums = numbers.reshape(len(axes[0].states), -1).sum(axis=0)
        is_given |= np.tile(np.isclose(sums, 1) | np.isclose(sums, 100), len(axes[0].states))
    if not is_given.all():
        case = describe_row(int(is_given.argmin()), axes)
        raise ModelError(f"The table of {name!r} has no number in {case}. Add that key, even if its number is 0.")
    return numbers


def _check_one_objective(draft: DiagramDraft) -> None:
    utilities = (name for name, node in draft.nodes.items() if node.kind == "utility")
    if draft.combinations and len(last := uncombined(utilities, draft.combinations)) > 1:
        raise ModelError(
            f"With super-value nodes, one node must combine all utilities, but {listing(last)} have no child. "
            "Add a Sum over them."
        )
