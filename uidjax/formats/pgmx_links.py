"""The links of a PGMX file, with a decision analysis network's revelations and restrictions."""

from collections.abc import Sequence

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.axes import flattened
from uidjax.formats.dan import DanLink, apply_links
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.pgmx_potentials import names_in
from uidjax.formats.xml_text import Element, at, child, numbers_in


def add_links(draft: DiagramDraft, elements: Sequence[Element], is_dan: bool) -> None:
    """Adds the links to a draft that already has its tables."""
    links = []
    for element in elements:
        with at(element):
            links.append(link := _read_link(draft, element))
            if not is_dan and (link.reveals or link.forbidden.any()):
                raise ModelError(f"The link into {link.head!r} has a restriction or a revelation, which needs a DAN.")
    if is_dan:
        apply_links(draft, links)


def _read_link(draft: DiagramDraft, element: Element) -> DanLink:
    ends = names_in(element, "Variable") or [element.get("var1"), element.get("var2")]
    if len(ends) != 2 or None in ends or element.get("directed", "true") not in ("true", "1"):
        raise ModelError(f"The link between {listing(ends)} must be directed, and join two variables.")
    tail, head = ends
    draft.link([tail], head)
    reveals = names_in(element, "RevelationCondition/State")
    for state in reveals:
        draft[tail].index(state)
    forbidden = np.zeros((draft.sizes[tail], 1), bool)
    for potential in element.iterfind("Potential"):
        given = names_in(potential, "Variables/Variable") or [tail, head]
        table = draft.align(head, numbers_in(child(potential, "Values"), head) == 0, given[::-1], [tail, head])
        forbidden = forbidden | flattened(table, [tail, head], draft.sizes).reshape(len(forbidden), -1)
    return DanLink(tail, head, reveals, forbidden)
