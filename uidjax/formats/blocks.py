"""The syntax that NET and ELV share: blocks of the form `header { key = value; ... }`.

A whole property is one token, so that the parser never sees a table's numbers one by one.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import pyparsing as pp

from uidjax.errors import ModelError
from uidjax.formats.files import at_line

# pyparsing rearranges a grammar while it first uses it, and another thread must not see it half done.
_PARSING = Lock()


@dataclass(frozen=True)
class Declaration:
    header: str
    properties: list[tuple[str, str]]
    line: Callable[[], int]
    defaults: Mapping[str, str] = field(default_factory=dict)

    def get(self, key: str, default: str = "") -> str:
        values = {value for name, value in self.properties if name == key}
        if len(values) > 1:
            raise ModelError(f"{self.header!r} gives {key!r} twice. Remove one.")
        return values.pop() if values else self.defaults.get(key, default)

    def at(self) -> AbstractContextManager[None]:
        return at_line(self.line)


class Syntax:
    """The pieces of a grammar, for a language with these strings and comments.

    `odd_value` matches any value that may hold braces or semicolons.
    """

    def __init__(self, string: str, comment: str, odd_value: str = "(?!)") -> None:
        self._string = string
        self._string_or_comment = re.compile(f"({string})|{comment}")
        # An equals sign stands in a value only after a key in brackets or in a comparison. Any other belongs to the
        # next property, and shows that a semicolon is missing.
        value = rf'(?:{string}|\]\s*+=|[<>!=]=|[^";{{}}=\]<>!]++|[\]<>!])*+'
        self.property = pp.Regex(rf"([^\s\";{{}}=][^\";{{}}=]*+)=\s*+({odd_value}|{value});", as_match=True)
        self.header = pp.Regex(rf'(?:{string}|[^";{{}}=]++)++').set_name("a declaration")
        self.close = pp.Suppress("}").set_name("'key = value;' or '}'")
        self.body = pp.Suppress("{") - pp.ZeroOrMore(self.property) - self.close

    def block(self, body: pp.ParserElement) -> pp.ParserElement:
        return (self.header + body).set_name("a declaration").set_parse_action(_block)

    def without_comments(self, text: str) -> str:
        return self._string_or_comment.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)

    def words(self, text: str) -> list[str]:
        """The strings, still in their quotes, and the bare words in a list or a header."""
        return re.findall(rf'{self._string}|[^\s,()"]+', text)


def unquoted(word: str) -> str:
    return word.removeprefix('"').removesuffix('"')


def parse(grammar: pp.ParserElement, text: str) -> list[Any]:
    try:
        with _PARSING:
            return list(grammar.parse_with_tabs().parse_string(text, parse_all=True))
    except pp.ParseBaseException as error:
        rest = text[error.loc :].strip()
        found = f"at {rest[:40].splitlines()[0]!r}" if rest else "at the end of the file"
        raise ModelError(
            f"Line {error.lineno}: syntax error {found}. Look for a missing semicolon, quote or brace, "
            "or check whether the file is cut off."
        ) from None


def property_of(found: re.Match[str]) -> tuple[str, str]:
    return " ".join(found[1].lower().split()), found[2].strip()


def _block(text: str, start: int, tokens: pp.ParseResults) -> Declaration:
    header, *matches = tokens
    return Declaration(
        header.strip(), list(map(property_of, matches)), lambda: pp.lineno(text.index(header, start), text)
    )
