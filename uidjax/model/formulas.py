"""Formulas: arithmetic over named parameters. Python's parser reads them, and nothing in them is ever executed."""

import ast
import functools
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from uidjax.errors import ModelError, listing, suggest

MOST_CHARACTERS, DEEPEST = 2_000, 100
REST = "rest"
"""In a row of probabilities, what the other entries leave."""

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, tuple[float, Callable[..., Any]]] = {
    "exp": (1, lambda xp, x: xp.exp(x)),
    "log": (1, lambda xp, x: xp.log(x)),
    "ln": (1, lambda xp, x: xp.log(x)),
    "log10": (1, lambda xp, x: xp.log10(x)),
    "sqrt": (1, lambda xp, x: xp.sqrt(x)),
    "abs": (1, lambda xp, x: xp.abs(x)),
    "logit": (1, lambda xp, p: xp.log(p) - xp.log1p(-p)),
    "expit": (1, lambda xp, x: xp.exp(-xp.logaddexp(0, -x))),
    "pow": (2, lambda xp, x, y: x**y),
    "min": (math.inf, lambda xp, *xs: functools.reduce(xp.minimum, xs)),
    "max": (math.inf, lambda xp, *xs: functools.reduce(xp.maximum, xs)),
}
"""Each with its number of arguments, of which infinity means two or more."""
_WORD = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|\{([^{}]+)\}|([^\W\d]\w*)")


@dataclass(frozen=True, eq=False)
class Formula:
    """
    >>> import numpy as np
    >>> float(Formula.read("max(1 - {drop out}, 0) * lambda^2").at({"drop out": 0.5, "lambda": 4.0}, np))
    8.0
    """

    text: str
    names: frozenset[str]
    """The parameters that it reads."""
    _tree: ast.expr

    @staticmethod
    @functools.lru_cache(maxsize=2**12)
    def read(text: str) -> "Formula":
        tree, names = syntax_tree(text), set[str]()
        _check(tree, names, 0)
        return Formula(text, frozenset(names), tree)

    def at(self, values: Mapping[str, Any], xp: Any) -> Any:
        """Values may be arrays of any namespace. A row of probabilities has its entries as a last axis."""

        def value(node: Any) -> Any:
            match node:
                case ast.Constant(number):
                    return xp.asarray(number)[()]
                case ast.Name(name):
                    return xp.asarray(values[name])[()]
                case ast.Subscript(row, ast.Constant(position)):
                    return value(row)[..., int(position)]  # type: ignore[arg-type]
                case ast.UnaryOp(op, operand):
                    return OPERATORS[type(op)](value(operand))
                case ast.BinOp(left, op, right):
                    return OPERATORS[type(op)](value(left), value(right))
            return FUNCTIONS[node.func.id][1](xp, *map(value, node.args))

        return value(self._tree)

    def check_names(self, lengths: Mapping[str, int | None]) -> None:
        """`lengths` has each parameter, with its number of entries if it is a row."""
        for name in sorted(self.names - lengths.keys()):
            raise ModelError(
                f"There is no parameter {name!r}. {suggest(name, lengths, 'Declare it, or write a number.')}"
            )
        nodes: list[Any] = list(ast.walk(self._tree))
        indexed = {node.value: ast.literal_eval(node.slice) for node in nodes if isinstance(node, ast.Subscript)}
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in (node for node in nodes if isinstance(node, ast.Name) and node not in called):
            if (length := lengths[node.id]) is None and node in indexed:
                raise ModelError(f"{node.id!r} is one number, and takes no index.")
            if length is not None and indexed.get(node) not in range(length):
                raise ModelError(f"{node.id!r} is a row. Name an entry, from {node.id}[0] to {node.id}[{length - 1}].")


def syntax_tree(text: str) -> ast.expr:
    """Names are set aside first, so that they may be keywords, or stand in braces. Every number becomes a float."""
    if len(text) > MOST_CHARACTERS:
        raise ModelError(f"It has more than {MOST_CHARACTERS:,} characters. Name some of its parts as parameters.")
    words: list[Any] = []

    def set_aside(found: re.Match[str]) -> str:
        words.append(float(found[1]) if found[1] else found[2] or found[3])
        return f" _{len(words) - 1} "

    class Restore(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            word = words[int(node.id[1:])]
            return ast.Constant(word) if isinstance(word, float) else ast.Name(word, ast.Load())

    plain = " ".join(_WORD.sub(set_aside, text).replace("^", "**").replace("\N{MINUS SIGN}", "-").split())
    try:
        if re.search(r"[^\d_ ()\[\],+*/=-]", plain):
            raise SyntaxError
        return Restore().visit(ast.parse(plain, mode="eval").body)
    except (SyntaxError, ValueError):
        raise _not_arithmetic() from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None


def quoted(name: str) -> str:
    """A parameter's name as a formula has it."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) else f"{{{name}}}"


def _check(node: ast.expr, names: set[str], depth: int) -> None:
    if depth > DEEPEST:
        raise _too_deep()
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(float()):
            pass
        case ast.Name(name) | ast.Subscript(ast.Name(name), ast.Constant()):
            names.add(name)
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            parts = [operand]
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            parts = [left, right]
        case ast.Call(ast.Name(name), parts, []):
            if name not in FUNCTIONS:
                raise ModelError(
                    f"There is no function {name!r}. {suggest(name, FUNCTIONS, f'Use {listing(FUNCTIONS, 20)}.')}"
                )
            if len(parts) != (count := FUNCTIONS[name][0]) and not 1 < len(parts) < count == math.inf:
                raise ModelError(f"{name} cannot take {len(parts)} numbers. A decimal needs a point, not a comma.")
        case _:
            raise _not_arithmetic()
    for part in parts:
        _check(part, names, depth + 1)


def _not_arithmetic() -> ModelError:
    return ModelError(
        "A formula has only numbers such as 0.25, parameters, + - * / ^ and functions such as exp. "
        "Put a name with spaces in braces."
    )


def _too_deep() -> ModelError:
    return ModelError(f"It is nested more than {DEEPEST} deep. Name some of its parts as parameters.")
