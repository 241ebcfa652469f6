"""The drawing of a strategy: a tree that grows rightwards from the first thing to see or do."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from uidjax.errors import TooLargeError
from uidjax.pictures.canvas import Canvas, notice
from uidjax.pictures.labels import wrapped
from uidjax.pictures.layout import lay_out_tree
from uidjax.pictures.symbols import BOX, DECISION, NEUTRAL, OBSERVABLE, Symbol, TextLine, block_size, lines_of
from uidjax.strategy.text import outlook, ties, tree_lines
from uidjax.strategy.tree import CUT, STOPPED, Act, End, See, Tree

MOST_NODES = 300
NAME_WIDTH, ACTION_WIDTH, STATES_WIDTH = 14, 26, 18
PADDING, LIFT = 5.0, 2.0


class _Twig(NamedTuple):
    """A symbol, with the case that is written on the line into it."""

    symbol: Symbol
    states: tuple[TextLine, ...]
    parent: int
    depth: int


def tree_figure(tree: Tree) -> Figure:
    """Ellipses say what to look at, and boxes what to do, from the top line down."""
    if tree is None:
        return notice("There is no decision to make.")
    if tree == CUT:
        raise TooLargeError("The strategy is too large to draw: even its first move has too many cases.")
    if isinstance(tree, End):
        return notice(next(tree_lines(tree)))
    twigs = list(_twigs(tree, count()))
    if len(twigs) > MOST_NODES:
        raise TooLargeError(
            f"The strategy is too large to draw: it has {len(twigs):,} nodes, and the limit is {MOST_NODES}."
        )
    # Each twig is one box to Graphviz, so its states stay with it. The boxes of a depth are equally wide, which lets
    # the branches bend in a gap where there is no text.
    widths = np.zeros((len(twigs), 2))
    for symbol, states, _, depth in twigs:
        widths[depth] = np.maximum(widths[depth], (block_size(states)[0] + 2 * PADDING * bool(states), symbol.size[0]))
    centres = lay_out_tree(
        [(BOX, widths[t.depth].sum(), max(t.symbol.size[1], 2 * (block_size(t.states)[1] + LIFT))) for t in twigs],
        [(twig.parent, number) for number, twig in enumerate(twigs) if twig.depth],
    )
    canvas, exits = Canvas(), []
    for (symbol, states, parent, depth), (x, y) in zip(twigs, centres):
        left, right = x + widths[depth].sum() * np.array([-0.5, 0.5])
        entry = left + widths[depth, 0]
        canvas.text(states, (left + PADDING, y - LIFT - block_size(states)[1] / 2), "left")
        canvas.symbol(symbol, (entry + symbol.size[0] / 2, y))
        exits.append([(entry + symbol.size[0], y), (right, y)])
        if depth:
            canvas.line([*exits[parent], (left, y), (entry, y)])
    canvas.key({"see": OBSERVABLE, "do": DECISION} if len(twigs) > 1 else {"do": DECISION})
    return canvas.figure()


def _twigs(
    tree: Tree, numbers: Iterator[int], label: tuple[TextLine, ...] = (), parent: int = 0, depth: int = 0
) -> Iterator[_Twig]:
    """Parents come first, and a run of decisions is one twig. `TreeGrower` limits the depth of the recursion."""
    number = next(numbers)
    actions: list[TextLine] = []
    cases: list[tuple[tuple[TextLine, ...], Tree]] = []
    while isinstance(tree, Act):
        actions += _action_lines(tree)
        tree = tree.then
    if actions:
        symbol = Symbol(DECISION, (*actions, *lines_of([tree.words] if isinstance(tree, End) else [])))
        cases = [((), tree)] if isinstance(tree, See) else []
    elif isinstance(tree, See):
        symbol = Symbol(OBSERVABLE, lines_of(wrapped(tree.variable, NAME_WIDTH)))
        for position, (states, subtree) in enumerate(tree.cases):
            words = wrapped(" or ".join(states), STATES_WIDTH, most_lines=12)
            note = ", ".join(outlook(tree, position))
            cases.append((lines_of(words, [note] if note else []), subtree))
    else:
        symbol = Symbol(NEUTRAL, lines_of([(tree or STOPPED).words]))
    yield _Twig(symbol, label, parent, depth)
    for lines, subtree in cases:
        yield from _twigs(subtree, numbers, lines, number, depth + 1)


def _action_lines(act: Act) -> tuple[TextLine, ...]:
    note = wrapped(f"as good: {', '.join(ties(act))}", ACTION_WIDTH, most_lines=2) if ties(act) else []
    return lines_of(wrapped(f"{act.decision} = {act.options[0]}", ACTION_WIDTH, most_lines=12), note)
