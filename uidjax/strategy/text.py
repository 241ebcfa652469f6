"""Strategies as lines of text."""

from collections.abc import Iterator, Sequence

from uidjax.strategy.tree import Act, See, Tree


def plain(name: str) -> str:
    r"""A name with its control characters spelt out, so that it cannot move a terminal's cursor or start a line.

    >>> print(plain("größe\n"))
    größe\n
    """
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def tree_lines(tree: Tree, indent: str = "") -> Iterator[str]:
    while isinstance(tree, Act):
        yield indent + action(tree)
        tree = tree.then
    if tree is not None:
        for states, subtree in tree.cases:
            head = f"{indent}if {condition(tree.variable, states)}:"
            if isinstance(subtree, Act) and subtree.then is None:
                yield f"{head} {action(subtree)}"
            else:
                yield head
                yield from tree_lines(subtree, indent + "    ")


def rule_lines(tree: Tree, conditions: Sequence[str] = ()) -> Iterator[str]:
    if isinstance(tree, See):
        for states, subtree in tree.cases:
            yield from rule_lines(subtree, [*conditions, condition(tree.variable, states)])
    elif tree is not None:
        yield f"if {' and '.join(conditions)}: {action(tree)}" if conditions else action(tree)


def condition(variable: str, states: Sequence[str]) -> str:
    return plain(f"{variable} is {' or '.join(states)}")


def action(act: Act) -> str:
    ties = [*act.options[1:], *(f"{other} first" for other in act.instead)]
    return plain(f"{act.decision} = {act.options[0]}" + (f"  (as good: {'; '.join(ties)})" if ties else ""))
