"""Elvira's logical expressions, such as `Test in {no} <-> Result in {none}`."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyparsing as pp

from uidjax.errors import ModelError
from uidjax.formats.blocks import parse, unquoted
from uidjax.formats.compact_tables import indicator
from uidjax.formats.draft import DiagramDraft

CONNECTIVES = {"&": np.logical_and, "^": np.logical_xor, "|": np.logical_or, "->": np.less_equal, "<->": np.equal}
"""From the one that binds most tightly."""


def _grammar() -> pp.ParserElement:
    """Each term is a list of its operator and its operands."""
    word, whole, factor = pp.Regex(r'"[^"]*"|(?:(?!->)[^\s,(){}"!&|^<])+'), pp.Forward(), pp.Forward()
    states = pp.Suppress("{") + pp.Group(pp.OneOrMore(word + pp.Opt(pp.Suppress(",")))) + pp.Suppress("}")
    member = (word + pp.Regex(r"!?\s*in\b") + states).set_parse_action(
        lambda t: [["".join(t[1].split()), t[0], list(t[2])]]
    )
    factor <<= (
        (pp.Suppress("!") + factor).set_parse_action(lambda t: [["not", t[0]]])
        | pp.Suppress("(") + whole + pp.Suppress(")")
        | member
    )
    level: pp.ParserElement = factor
    for sign in CONNECTIVES:
        chain = level + pp.ZeroOrMore(pp.Suppress(pp.Regex(f"{re.escape(sign)}+") if len(sign) == 1 else sign) + level)
        level = chain.set_parse_action(functools.partial(_joined, sign))
    whole <<= level
    return whole


def _joined(sign: str, text: str, start: int, terms: pp.ParseResults) -> list[Any]:
    return [[sign, *terms] if len(terms) > 1 else terms[0]]


GRAMMAR = _grammar()


def add_constraint(draft: DiagramDraft, expression: str) -> None:
    try:
        (term,) = parse(GRAMMAR, expression)
    except ModelError:
        raise ModelError(
            f"The constraint {' '.join(expression.split())[:80]!r} cannot be read. "
            f"Write terms like 'A in {{x, y}}' or 'A !in {{x}}', joined by {' '.join(CONNECTIVES)} and !."
        ) from None
    axes = list(dict.fromkeys(_variables(term)))
    draft.allowance.take_table(axes[0], [draft.sizes[draft[axis].name] for axis in axes])
    draft.constrain(f"Constraint on {' and '.join(axes)}", axes, _truth(draft, term, axes))


def _variables(term: Sequence[Any]) -> Iterator[str]:
    if term[0] in ("in", "!in"):
        yield unquoted(term[1])
    else:
        for operand in term[1:]:
            yield from _variables(operand)


def _truth(draft: DiagramDraft, term: Sequence[Any], axes: Sequence[str]) -> np.ndarray:
    if term[0] in ("in", "!in"):
        return indicator(draft, unquoted(term[1]), list(map(unquoted, term[2])), axes) == (term[0] == "in")
    tables = [_truth(draft, operand, axes) for operand in term[1:]]
    # From the right, as implications are read.
    return ~tables[0] if term[0] == "not" else functools.reduce(lambda b, a: CONNECTIVES[term[0]](a, b), tables[::-1])
