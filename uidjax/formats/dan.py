"""What a decision analysis network's links mean, in terms of revelation and constraints.

A variable that may not exist gets one more state for that, and so does a decision that may be skipped.
"""

import math
from collections import Counter
from collections.abc import Container, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.axes import aligned, flattened
from uidjax.formats.classical import unused
from uidjax.formats.draft import DiagramDraft
from uidjax.graph import reachable

ABSENT, SKIPPED = "not performed", "not applicable"


class DanLink(NamedTuple):
    tail: str
    head: str
    reveals: Sequence[str]
    """The states of the tail in which the head is seen."""
    forbidden: np.ndarray
    """The tail's states by the head's, as the file has them. One column stands for all."""


def apply_links(draft: DiagramDraft, links: Sequence[DanLink]) -> None:
    """For a draft that has its tables and arcs."""
    written, into = dict(draft.sizes), {name: list[DanLink]() for name in draft.nodes}
    for link in (link for link in links if draft[link.tail].states):
        into[link.head].append(link)
    for name, node in draft.nodes.items():
        unlinked = [parent for parent in node.parents if all(link.tail != parent for link in into[name])]
        into[name] += [DanLink(parent, name, (), np.zeros((written[parent], 1), bool)) for parent in unlinked]
    try:
        order = list(
            TopologicalSorter({name: [link.tail for link in own] for name, own in into.items()}).static_order()
        )
    except CycleError as error:
        raise ModelError(f"The links of {listing(error.args[1][1:])} form a cycle. Remove or reverse one.") from None
    for name in order:
        if draft[name].kind == "decision":
            _restrict_options(draft, name, into[name])
        elif draft[name].table is not None:
            _mark_absence(draft, name, into[name], written)
    revealing = [link for link in links if link.reveals and draft[link.head].kind == "chance"]
    counts = Counter([link.head for link in revealing])
    spare = [link for link in revealing if counts[link.head] > 1 and _only_reveals(draft, link)]
    _reveal(draft, revealing, {link.head for link in spare})
    _drop_information(draft)
    # Any one revealer is enough, so a node must not wait for the others as it would for its parents.
    for link in spare:
        parents = tuple([parent for parent in draft[link.head].parents if parent != link.tail])
        draft.change(link.head, parents=parents, table=_along_tail(draft, link)[:, 0].ravel())


def _only_reveals(draft: DiagramDraft, link: DanLink) -> bool:
    return draft[link.tail].kind == "decision" and not np.ptp(_along_tail(draft, link), axis=1).any()


def _along_tail(draft: DiagramDraft, link: DanLink) -> np.ndarray:
    """The head's table, with the tail as the middle one of three axes."""
    parents = draft[link.head].parents
    before = math.prod([draft.sizes[parent] for parent in parents[: parents.index(link.tail)]])
    return draft[link.head].table.reshape(before, draft.sizes[link.tail], -1)


def _dead(draft: DiagramDraft, link: DanLink) -> np.ndarray:
    """For each state of the tail, whether it is absent there or forbids all of the head."""
    return np.pad(link.forbidden.all(axis=1), (0, draft.sizes[link.tail] - len(link.forbidden)), constant_values=True)


def _forbidden_pairs(draft: DiagramDraft, link: DanLink, written: int, axes: Sequence[str]) -> np.ndarray:
    """What a link forbids while it is alive, aligned. The head has `written` states in the file."""
    table = np.zeros((draft.sizes[link.tail], draft.sizes[link.head]), bool)
    table[: len(link.forbidden), :written] = link.forbidden & ~link.forbidden.all(axis=1, keepdims=True)
    return aligned(table, [link.tail, link.head], axes, draft.sizes)


def _restrict_options(draft: DiagramDraft, name: str, links: Sequence[DanLink]) -> None:
    """A decision is skipped where all its links are dead. Otherwise each live one may remove options."""
    written = draft.sizes[name]
    may_skip = bool(links) and all(_dead(draft, link).any() for link in links)
    if may_skip:
        draft.change(name, states=(*draft[name].states, unused(SKIPPED, draft[name].states)))
        axes = [*dict.fromkeys([link.tail for link in links]), name]
        draft.allowance.take_table(name, [draft.sizes[axis] for axis in axes])
        is_skipped = np.True_
        for link in links:
            is_skipped = is_skipped & aligned(_dead(draft, link), [link.tail], axes, draft.sizes)
        draft.constrain(
            f"{name} applies", axes, is_skipped == aligned(np.arange(written + 1) == written, [name], axes, draft.sizes)
        )
    for link in links:
        if (forbidden := _forbidden_pairs(draft, link, written, axes := [link.tail, name])).any():
            draft.constrain(f"{link.tail} restricts {name}", axes, ~forbidden)


def _mark_absence(draft: DiagramDraft, name: str, links: Sequence[DanLink], written: dict[str, int]) -> None:
    """A chance node is absent where any of its links is dead, or its row is all zeros. A utility is then worth 0."""
    node, deadly = draft[name], [link for link in links if _dead(draft, link).any()]
    axes = [*dict.fromkeys([*node.parents, *[link.tail for link in deadly]]), name]
    if deadly or (node.is_random and not node.table.reshape(-1, written[name]).any(axis=1).all()):
        table = aligned(node.table, [*node.parents, name], axes, written)
        table = flattened(table, axes, written).reshape([written[axis] for axis in axes])
        if node.is_random:
            draft.change(name, states=(*node.states, unused(ABSENT, node.states)))
        draft.reserve(name, axes[:-1])
        table = aligned(
            np.pad(table, [(0, draft.sizes[axis] - written[axis]) for axis in axes]), axes, axes, draft.sizes
        )
        instead = aligned(np.arange(draft.sizes[name]) == written[name], [name], axes, draft.sizes)
        if node.is_random:
            table = np.where(table.any(axis=-1, keepdims=True), table, instead)
        for link in deadly:
            table = np.where(aligned(_dead(draft, link), [link.tail], axes, draft.sizes), instead, table)
        draft.change(name, parents=axes[:-1], table=flattened(table, axes, draft.sizes))
    for link in (link for link in links if node.is_random and link.forbidden.any()):
        if draft[name].table[flattened(_forbidden_pairs(draft, link, written[name], axes), axes, draft.sizes)].any():
            raise ModelError(
                f"A restriction from {link.tail!r} forbids a state of {name!r} whose probability is not 0."
            )


def _reveal(draft: DiagramDraft, links: Sequence[DanLink], kept_hidden: Container[str]) -> None:
    """A revealer that is never known reveals nothing."""
    for link in (link for link in links if link.head not in kept_hidden):
        tail = draft[link.tail]
        # Where each option shows the variable or removes it, nothing is left hidden.
        if tail.kind == "decision" and (np.isin(tail.states, link.reveals) | _dead(draft, link)).all():
            draft.change(link.head, kind="observable")
    shown: dict[str, list[str]] = {}
    for link in links:
        shown.setdefault(link.tail, []).append(link.head)
    always = [name for name, node in draft.nodes.items() if node.kind in ("decision", "observable")]
    known = reachable(always, lambda name: shown.get(name, ()))
    for link in (link for link in links if link.tail in known):
        draft.change(link.head, revealed_by={**dict(draft[link.head].revealed_by), link.tail: link.reveals})


def _drop_information(draft: DiagramDraft) -> None:
    """A link into a decision only gives order, so the decisions above a hidden tail take its place."""

    def hidden_parents(name: str) -> Sequence[str]:
        return draft[name].parents if draft[name].kind == "chance" else ()

    for name, node in list(draft.nodes.items()):
        if node.kind == "decision":
            above = [each for parent in node.parents for each in sorted(reachable([parent], hidden_parents))]
            draft.change(name, parents=tuple(dict.fromkeys([each for each in above if draft[each].kind != "chance"])))
