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
from uidjax.pictures.symbols import BOX, DECISION, OBSERVABLE, Symbol, TextLine, block_size, lines_of
from uidjax.strategy.tree import Act, Tree

MOST_NODES = 300
NAME_WIDTH, ACTION_WIDTH, STATES_WIDTH = 14, 26, 18
PADDING, LIFT = 5.0, 2.0


class _Twig(NamedTuple):
    """A symbol, with the states that are written on the line into it."""

    symbol: Symbol
    states: tuple[TextLine, ...]
    parent: int
    depth: int


def tree_figure(tree: Tree) -> Figure:
    """Ellipses say what to look at, and boxes what to do, from the top line down."""
    if tree is None:
        return notice("There is no decision to make.")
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
    tree: Tree, numbers: Iterator[int], states: tuple[str, ...] = (), parent: int = 0, depth: int = 0
) -> Iterator[_Twig]:
    """Parents come first, and a run of decisions is one twig. `strategy_tree` limits the depth of the recursion."""
    number = next(numbers)
    actions: list[TextLine] = []
    cases: list[tuple[tuple[str, ...], Tree]]
    while isinstance(tree, Act):
        actions += _action_lines(tree)
        tree = tree.then
    if actions or tree is None:
        symbol, cases = Symbol(DECISION, tuple(actions)), [] if tree is None else [((), tree)]
    else:
        symbol, cases = Symbol(OBSERVABLE, lines_of(wrapped(tree.variable, NAME_WIDTH))), list(tree.cases)
    label = wrapped(" or ".join(states), STATES_WIDTH, most_lines=12) if states else []
    yield _Twig(symbol, lines_of([], label), parent, depth)
    for group, subtree in cases:
        yield from _twigs(subtree, numbers, group, number, depth + 1)


def _action_lines(act: Act) -> tuple[TextLine, ...]:
    ties = [*act.options[1:], *(f"{other} first" for other in act.instead)]
    note = wrapped(f"as good: {', '.join(ties)}", ACTION_WIDTH, most_lines=2) if ties else []
    return lines_of(wrapped(f"{act.decision} = {act.options[0]}", ACTION_WIDTH, most_lines=12), note)
