"""UAI triples: tables in NAME.uai, kinds in NAME.id and the order of events in NAME.pvo."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from uidjax.errors import ModelError
from uidjax.formats.files import read_text
from uidjax.formats.limits import Allowance
from uidjax.formats.numbers import parse_numbers, render_numbers
from uidjax.model import Diagram, Node, chance, decision, utility


def read(path: Path) -> Diagram:
    sizes, scopes, tables = _functions(read_text(path))
    variable_kinds, function_kinds = _kinds(*_companion(path, ".id"), len(sizes), len(scopes))
    names = [f"{kind}{variable}" for variable, kind in enumerate(variable_kinds)]
    knows = _arcs_into_decisions(_blocks(*_companion(path, ".pvo"), variable_kinds), variable_kinds)

    allowance = Allowance()
    states = [allowance.numbered_states(name, size) for name, size in zip(names, sizes)]
    nodes = {v: decision(names[v], states[v], parents=[names[p] for p in parents]) for v, parents in knows.items()}
    utilities: list[Node] = []
    for function, (kind, scope, table) in enumerate(zip(function_kinds, scopes, tables)):
        members = [names[variable] for variable in scope]
        if kind == "U":
            utilities.append(utility(f"U{len(utilities)}", table, parents=members))
        elif scope and scope[-1] not in nodes:
            nodes[scope[-1]] = chance(members[-1], states[scope[-1]], table, parents=members[:-1])
        else:
            raise ModelError(
                f"Function {function} is a probability, so its scope must end with a chance variable that has no "
                f"other table, but it is ({' '.join(members)}). Check it against the .id file."
            )
    for variable, name in enumerate(names):
        if variable not in nodes:
            raise ModelError(f"Node {name!r} has no table. Add a function of kind P whose scope ends with {variable}.")
    return Diagram([*(nodes[variable] for variable in range(len(names))), *utilities])


def render(diagram: Diagram, path: Path) -> dict[Path, Iterable[str]]:
    from uidjax.formats.classical import classical_nodes, stages

    nodes = classical_nodes(diagram)
    variables = [node for node in nodes if node.kind != "utility"]
    functions = [node for node in nodes if node.kind != "decision"]
    number = {node.name: variable for variable, node in enumerate(variables)}
    blocks = [[number[name] for name in block] for seen, made in stages(diagram) for block in (seen, [made])]
    blocks.append(sorted(set(number.values()).difference(*blocks)))
    order = [_words(block) for block in reversed(blocks) if block]
    kinds = [
        len(variables),
        _words("C" if node.is_random else "D" for node in variables),
        len(functions),
        _words("P" if node.is_random else "U" for node in functions),
    ]
    return {
        beside(path, ".id"): [f"{line}\n" for line in kinds],
        beside(path, ".pvo"): [f"{part};\n" for part in (len(variables), len(order), *order)],
        path: _pieces(variables, functions, number),
    }


class _Numbers:
    """The numbers of a .uai file, taken from the front."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.left = numbers

    def take(self, count: int, what: str) -> np.ndarray:
        if count > len(self.left):
            raise ModelError(f"The file ends within {what}. It is cut off, or a count before that is wrong.")
        taken, self.left = self.left[:count], self.left[count:]
        return taken

    def count(self, what: str) -> int:
        return _whole(self.take(1, what), what)[0]

    def counted_list(self, what: str) -> list[int]:
        return _whole(self.take(self.count(what), what), what)


def _whole(numbers: np.ndarray, what: str) -> list[int]:
    values = numbers.tolist()
    for value in values:
        if value < 0 or not value.is_integer():
            raise ModelError(f"Expected a whole number in {what}, but found {value:g}. Check the counts before it.")
    return list(map(int, values))


def _functions(text: str) -> tuple[list[int], list[list[int]], list[np.ndarray]]:
    header = next(re.finditer(r"\S+", text))
    if (kind := header[0].upper()) != "ID":
        reason = {
            "LIMID": "a LIMID, whose decisions have limited memory",
            "BAYES": "a Bayesian network, with no decisions or utilities",
            "MARKOV": "a Markov network, with no decisions or utilities",
        }.get(kind, f"headed {header[0][:40]!r}")
        raise ModelError(f"The model is {reason}. uidjax reads influence diagrams, whose first word is ID.")
    numbers = _Numbers(parse_numbers(text[header.end() :], "the file", 1 + text.count("\n", 0, header.end())))
    sizes = numbers.counted_list("the sizes of the variables")
    scopes = [numbers.counted_list(f"the scope of function {f}") for f in range(numbers.count("the function count"))]
    tables = []
    for function, scope in enumerate(scopes):
        what = f"the table of function {function}"
        if scope and max(scope) >= len(sizes):
            raise ModelError(f"Function {function} has variable {max(scope)}, but they run from 0 to {len(sizes) - 1}.")
        if (count := numbers.count(what)) != math.prod(sizes[variable] for variable in scope):
            raise ModelError(f"The count {count} of {what} is not the product of the sizes in its scope. Correct it.")
        tables.append(numbers.take(count, what))
    if len(numbers.left):
        raise ModelError(f"There are {len(numbers.left)} numbers after the last table. Check the function count.")
    return sizes, scopes, tables


def beside(path: Path, extension: str) -> Path:
    """A companion's path: the one that exists, or else the one in the same case as the model's extension."""
    spellings = sorted([extension, extension.upper()], key=lambda spelling: spelling.isupper() != path.suffix.isupper())
    paths = [path.with_suffix(spelling) for spelling in spellings]
    return next(filter(Path.exists, paths), paths[0])


def _companion(path: Path, extension: str) -> tuple[str, str]:
    companion = beside(path, extension)
    if not companion.is_file():
        raise ModelError(f"Its companion file {companion.name} is missing. Keep the .uai, .id and .pvo files together.")
    try:
        return companion.name, read_text(companion)
    except ModelError as error:
        raise ModelError(f"{companion.name}: {error}") from None


def _kinds(name: str, text: str, variables: int, functions: int) -> tuple[str, str]:
    found = re.fullmatch(f"{variables}([CD]{{{variables}}}){functions}([PU]{{{functions}}})", _squeezed(text))
    if not found:
        raise ModelError(
            f"{name} does not match. It must hold the number {variables}, then C or D for each variable, "
            f"then the number {functions}, then P or U for each function."
        )
    return found[1], found[2]


def _squeezed(text: str) -> str:
    return "".join(text.upper().split())


def _blocks(name: str, text: str, kinds: str) -> list[list[int]]:
    """The blocks of variables, earliest first."""
    parts = [_whole(parse_numbers(part, name), name) for part in text.rstrip().removesuffix(";").split(";")]
    blocks = parts[2:]
    if parts[:2] != [[len(kinds)], [len(blocks)]]:
        raise ModelError(
            f"{name} must begin with the number of variables and of blocks, here '{len(kinds)}; {len(blocks)};'. "
            "It is cut off or belongs to another model."
        )
    if sorted(variable for block in blocks for variable in block) != list(range(len(kinds))):
        raise ModelError(f"{name} must list each variable from 0 to {len(kinds) - 1} exactly once.")
    for block in blocks:
        if len({kinds[variable] for variable in block}) > 1:
            raise ModelError(f"{name} mixes decisions and chance variables in the block with {block[0]}. Split it.")
    return blocks[::-1]


def _arcs_into_decisions(blocks: Sequence[Sequence[int]], kinds: str) -> dict[int, list[int]]:
    knows: dict[int, list[int]] = {}
    news: list[int] = []
    for block in blocks:
        for variable in block:
            if kinds[variable] == "D":
                knows[variable], news = news, []
            news.append(variable)
    return knows


def _words(items: Iterable[object]) -> str:
    return " ".join(map(str, items))


def _pieces(variables: Sequence[Node], functions: Sequence[Node], number: dict[str, int]) -> Iterator[str]:
    yield f"ID\n{len(variables)}\n{_words(len(node.states) for node in variables)}\n{len(functions)}\n"
    for node in functions:
        scope = [*node.parents, node.name] if node.is_random else node.parents
        yield _words([len(scope), *(number[name] for name in scope)]) + "\n"
    for node in functions:
        yield f"\n{node.table.size}\n"
        yield from render_numbers(node.table)
        yield "\n"
