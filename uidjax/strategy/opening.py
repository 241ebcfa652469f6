"""The actions with which a strategy begins, after whatever it sees or declines first."""

from collections.abc import Mapping

from uidjax.strategy.advice import Adviser
from uidjax.strategy.strategy import Strategy
from uidjax.strategy.tree import CUT, Act, See, Tree


def first_move(strategy: Strategy) -> str:
    # The solve has left the first policies at hand, and the others would take as long again.
    opening = Adviser(strategy, most_lines=0).tree(depth=1)
    actions = first_actions(strategy.advice(depth=1) if CUT in _leaves(opening) else opening)
    return " or ".join([f"{decision} = {option}" for decision, option in actions]) or "no action"


def first_actions(tree: Tree, seen: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
    """Each action with which the tree may begin, where these states are seen."""
    return list(dict.fromkeys([(own.decision, own.options[0]) for own in _leaves(tree, seen) if isinstance(own, Act)]))


def _leaves(tree: Tree, seen: Mapping[str, str] | None = None) -> list[Tree]:
    if not isinstance(tree, See):
        return [tree]
    state = (seen or {}).get(tree.variable)
    return [leaf for states, then in tree.cases if state is None or state in states for leaf in _leaves(then, seen)]
