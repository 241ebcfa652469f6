"""The links of a PGMX file, and how a decision analysis network's revelations and restrictions map to observables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.axes import aligned, flattened
from uidjax.formats.classical import unused
from uidjax.formats.compact_tables import indicator
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.pgmx_potentials import names_in
from uidjax.formats.xml_text import Element, at, child, numbers_in

ABSENT = "not performed"


@dataclass(frozen=True)
class _PgmxLink:
    tail: str
    head: str
    reveals: list[str]
    """The states of the tail in which the head is seen."""
    removes: list[str]
    """The states of the tail in which the head does not exist."""
    element: Element


def add_links(draft: DiagramDraft, elements: Sequence[Element], is_dan: bool) -> None:
    """Adds the links to a draft that already has its tables."""
    into: dict[str, list[_PgmxLink]] = defaultdict(list)
    for element in elements:
        with at(element):
            link = _read_link(draft, element)
            if not is_dan and (link.removes or link.reveals):
                raise ModelError(f"The link into {link.head!r} has a restriction or a revelation, which needs a DAN.")
            into[link.head].append(link)
    if is_dan:
        for links in into.values():
            _reveal(draft, links)
            _mark_absence(draft, links)
        draft.check_hidden_nodes_inform_nobody()


def _read_link(draft: DiagramDraft, element: Element) -> _PgmxLink:
    ends = names_in(element, "Variable") or [element.get("var1"), element.get("var2")]
    if len(ends) != 2 or None in ends or element.get("directed", "true") not in ("true", "1"):
        raise ModelError(f"The link between {listing(ends)} must be directed, and join two variables.")
    tail, head = ends
    draft.link([tail], head)
    reveals = names_in(element, "RevelationCondition/State")
    for state in reveals:
        draft[tail].index(state)
    removes = [state for table in element.iterfind("Potential") for state in _restrict(draft, tail, head, table)]
    return _PgmxLink(tail, head, reveals, removes, element)


def _restrict(draft: DiagramDraft, tail: str, head: str, potential: Element) -> list[str]:
    """Checks a restriction, and gives the states of the tail that forbid every state of the head."""
    given = names_in(potential, "Variables/Variable") or [tail, head]
    numbers = numbers_in(child(potential, "Values"), head)
    forbidden = draft.align(head, numbers == 0, given[::-1], [tail, head])
    forbidden = flattened(forbidden, [tail, head], draft.sizes).reshape(draft.sizes[tail], -1)
    node = draft[head]
    if forbidden.any() and not node.is_random:
        raise ModelError(
            f"The link from {tail!r} puts a restriction on the {node.kind} {head!r}, which is not supported. "
            "Replace it with a utility that penalises the forbidden options."
        )
    removed = np.asarray(forbidden.all(axis=1))
    if node.is_random and node.table is not None:
        axes = [*node.parents, head]
        partly = aligned(forbidden & ~removed[:, None], [tail, head], axes, draft.sizes)
        if node.table[flattened(partly, axes, draft.sizes)].any():
            raise ModelError(f"A restriction from {tail!r} forbids a state of {head!r} whose probability is not 0.")
    return [state for state, is_removed in zip(draft[tail].states, removed) if is_removed]


def _reveal(draft: DiagramDraft, links: Sequence[_PgmxLink]) -> None:
    revealing = [link for link in links if link.reveals]
    if not revealing or draft[links[0].head].kind != "chance":
        return
    link, tail = revealing[0], draft[revealing[0].tail]
    with at(link.element):
        if len({other.tail for other in revealing}) > 1 or tail.kind != "decision":
            raise ModelError(
                f"Node {link.head!r} has a revelation by {listing(other.tail for other in revealing)}. "
                "Only revelation by a single decision is supported."
            )
        if unrevealed := [state for state in tail.states if state not in (*link.reveals, *link.removes)]:
            raise ModelError(
                f"Node {link.head!r} exists but is not revealed when {tail.name!r} is {listing(unrevealed)}. "
                "Such a revelation is not supported: let a test result that exists only then reveal it."
            )
    draft.change(link.head, kind="observable")


def _mark_absence(draft: DiagramDraft, links: Sequence[_PgmxLink]) -> None:
    """Gives a node that may not exist one more state, which is certain wherever it does not."""
    node = draft[links[0].head]
    removing = [link for link in links if link.removes]
    if not removing or node.table is None:
        return
    for other in draft.nodes.values():
        if node.name in other.parents and other.kind != "decision":
            raise ModelError(
                f"Node {other.name!r} depends on {node.name!r}, which a restriction may remove. That is not "
                f"supported: give {node.name!r} a state such as {ABSENT!r} in place of the restriction."
            )
    axes = [*node.parents, node.name]
    masks = sum(indicator(draft, link.tail, link.removes, axes).astype(int) for link in removing)
    absent = flattened(np.asarray(masks) > 0, axes, draft.sizes).reshape(-1, len(node.states))[:, :1]
    rows = np.hstack([np.where(absent, 0, node.table.reshape(len(absent), -1)), absent])
    draft.change(node.name, states=(*node.states, unused(ABSENT, node.states)), table=rows.reshape(-1))
