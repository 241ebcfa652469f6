"""XML text, for the formats that are written in it."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from uidjax.errors import ModelError
from uidjax.formats.files import at_line, read_text
from uidjax.formats.limits import MOST_NESTING, nested_too_deeply
from uidjax.formats.numbers import parse_numbers

Element = Any
EXTENSIONS = {"BIF": ".bifxml", "smile": ".xdsl", "ProbModelXML": ".pgmx"}


def read_xml(path: Path, root_tag: str) -> Element:
    text = read_text(path)
    if "<!ENTITY" in text:
        line = text.count("\n", 0, text.index("<!ENTITY")) + 1
        raise ModelError(f"Line {line}: the file declares an XML entity. Entities are never expanded: write it out.")
    # The declaration goes, as it names an encoding that the text no longer has.
    data = re.sub(r"\A(\s*)<\?xml\s[^>]*>", r"\1", text, count=1).encode()
    # Without `huge_tree`, no table could be longer than 10 MB.
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise nested_too_deeply() from None
        problem = error.msg.split(", line ")[0].strip()
        raise ModelError(
            f"Line {error.lineno}: not valid XML ({problem}). Correct it, or check whether the file is cut off."
        ) from None
    if root.xpath("/*" * (MOST_NESTING + 1)):
        raise nested_too_deeply()
    for entity in root.iter(etree.Entity):
        raise ModelError(f"Line {entity.sourceline}: the XML entity {entity.text} is never expanded. Write it out.")
    if root.tag != root_tag:
        hint = f"Give the file the extension {EXTENSIONS[root.tag]}." if root.tag in EXTENSIONS else "Is it a model?"
        raise ModelError(f"The root element is <{root.tag}>, where <{root_tag}> is expected. {hint}")
    return root


def at(element: Element) -> AbstractContextManager[None]:
    return at_line(lambda: element.sourceline)


def child(element: Element, tag: str) -> Element:
    found = element.findall(tag)
    if len(found) != 1:
        raise ModelError(f"<{element.tag}> must hold one <{tag}>, but holds {len(found)}.")
    return found[0]


def attribute(element: Element, key: str) -> str:
    if key not in element.attrib:
        raise ModelError(f"<{element.tag}> lacks the attribute {key!r}. Add it.")
    return element.get(key)


def text_of(element: Element) -> str:
    if len(element):
        raise ModelError(f"<{element.tag}> must hold only text, but holds <{element[0].tag}>.")
    return (element.text or "").strip()


def numbers_in(element: Element, name: str) -> np.ndarray:
    return parse_numbers(text_of(element), f"the <{element.tag}> of {name!r}")


def escaped(text: str) -> str:
    """Text as it can stand between tags or in double quotes."""
    if illegal := re.search("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", text):
        raise ModelError(f"The name {text!r} holds {illegal[0]!r}, which XML cannot. Rename it, or save as .json.")
    return re.sub('[&<>"\t\n\r]', lambda special: _ESCAPES.get(special[0], f"&#{ord(special[0])};"), text)


def lines(tag: str, texts: Iterable[str], indent: str) -> str:
    return "".join(f"{indent}<{tag}>{escaped(text)}</{tag}>\n" for text in texts)


_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
