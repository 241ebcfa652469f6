"""The drawing of a strategy: a tree that grows rightwards from the first thing to see or do."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from uidjax.errors import TooLargeError
from uidjax.pictures.canvas import Canvas, notice
from uidjax.pictures.labels import wrapped
from uidjax.pictures.symbols import DECISION, OBSERVABLE, Symbol, TextLine, block_size, lines_of
from uidjax.strategy.tree import Act, Tree

MOST_NODES = 300
NAME_WIDTH, ACTION_WIDTH, STATES_WIDTH = 14, 26, 18
ROW_GAP, STUB, PADDING = 9.0, 10.0, 6.0


@dataclass
class _Twig:
    """A symbol, the states that lead to it and what follows. `top` and `bottom` are the reach of all that."""

    symbol: Symbol
    states: tuple[TextLine, ...] = ()
    children: list[tuple[float, "_Twig"]] = field(default_factory=list)
    """Each with how far it lies below this twig."""
    top: float = 0.0
    bottom: float = 0.0


def tree_figure(tree: Tree) -> Figure:
    """Ellipses say what to look at, and boxes what to do, from the top line down."""
    if tree is None:
        return notice("There is no decision to make.")
    if (count := _count(tree)) > MOST_NODES:
        raise TooLargeError(
            f"The strategy is too large to draw: it has {count:,} nodes, and the limit is {MOST_NODES}."
        )
    canvas = Canvas()
    _paint(canvas, _measured(tree, ()), 0.0, 0.0)
    canvas.key({"see": OBSERVABLE, "do": DECISION} if count > 1 else {"do": DECISION})
    return canvas.figure()


def _opened(tree: Tree) -> tuple[list[Act], list[tuple[tuple[str, ...], Tree]]]:
    """The run of decisions that a tree begins with, if any, and the subtrees that follow its first symbol."""
    acts = []
    while isinstance(tree, Act):
        acts.append(tree)
        tree = tree.then
    return acts, [] if tree is None else [((), tree)] if acts else list(tree.cases)


# These functions recurse, but `strategy_tree` limits the depth.
def _count(tree: Tree) -> int:
    return 1 + sum(_count(subtree) for _, subtree in _opened(tree)[1])


def _measured(tree: Tree, states: tuple[str, ...]) -> _Twig:
    acts, cases = _opened(tree)
    if tree is None or isinstance(tree, Act):
        symbol = Symbol(DECISION, tuple(line for act in acts for line in _action_lines(act)))
    else:
        symbol = Symbol(OBSERVABLE, lines_of(wrapped(tree.variable, NAME_WIDTH)))
    twig = _Twig(symbol, lines_of([], wrapped(" or ".join(states), STATES_WIDTH, most_lines=12) if states else []))
    twig.top, twig.bottom = -max(symbol.size[1] / 2, block_size(twig.states)[1] + 2), symbol.size[1] / 2
    if children := [_measured(subtree, group) for group, subtree in cases]:
        steps = [above.bottom + ROW_GAP - below.top for above, below in pairwise(children)]
        levels = np.cumsum([0.0, *steps]) - sum(steps) / 2
        twig.children = list(zip(levels, children))
        twig.top = min(twig.top, levels[0] + children[0].top)
        twig.bottom = max(twig.bottom, levels[-1] + children[-1].bottom)
    return twig


def _action_lines(act: Act) -> tuple[TextLine, ...]:
    ties = [*act.options[1:], *(f"{other} first" for other in act.instead)]
    note = wrapped(f"as good: {', '.join(ties)}", ACTION_WIDTH, most_lines=2) if ties else []
    return lines_of(wrapped(f"{act.decision} = {act.options[0]}", ACTION_WIDTH, most_lines=12), note)


def _paint(canvas: Canvas, twig: _Twig, left: float, y: float) -> None:
    right = left + twig.symbol.size[0]
    canvas.symbol(twig.symbol, ((left + right) / 2, y))
    fork = right + STUB
    end = fork + max((block_size(child.states)[0] for _, child in twig.children), default=0) + 2 * PADDING
    for below, child in twig.children:
        canvas.line([(right, y), (fork, y), (fork, y + below), (end, y + below)])
        canvas.text(child.states, (fork + PADDING, y + below - 2 - block_size(child.states)[1] / 2), "left")
        _paint(canvas, child, end, y + below)
