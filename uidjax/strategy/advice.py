"""A strategy as people read it: a tree of its actions, cut where it would be too long, or rules."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from uidjax.errors import TooLargeError, listing
from uidjax.graph import bits
from uidjax.model.groups import idle_actions, independent_actions
from uidjax.model.network import tables_of
from uidjax.strategy import text
from uidjax.strategy.exact import ExactPolicies
from uidjax.strategy.policy import CasePolicy, ExplicitPolicies, choices_of
from uidjax.strategy.rules import group_rules, policy_tree
from uidjax.strategy.tree import CUT, REFUSAL, Tree, TreeGrower
from uidjax.strategy.walk import Walk

if TYPE_CHECKING:
    from uidjax.strategy.strategy import Strategy

PRINTED_ENTRIES = 2**20
PRINTED_SECONDS = 2.0
PRINTED_LINES, OPENING_LINES = 60, 30
"""For a whole strategy, and for the first moves of a larger one."""
SUMMARISED_DECISIONS = 20
FEW_DECISIONS = 5
"""Their whole tree is tried first. That of more is deepened step by step, since it may be vast."""


def declines_of(strategy: "Strategy") -> set[tuple[int, int]]:
    """The idle options that a reader takes for granted: they are free, and named as refusals or alike."""
    network, tables = strategy.network, tables_of(strategy.diagram)
    actions = independent_actions(network, tables) | idle_actions(network, tables)
    idle = [(decision, option) for decision, own in actions.items() for option in own if not tables[decision][option]]
    counts = Counter(names := [strategy.nodes[decision].states[option] for decision, option in idle])
    return {move for move, name in zip(idle, names) if REFUSAL.match(name) or counts[name] > 1}


def bare_text(strategy: "Strategy") -> str:
    if not strategy.network.precedence.decisions:
        return str(strategy)
    return "\n".join(Adviser(strategy, PRINTED_LINES, is_bare=True).lines())


class Adviser:
    """With `most_lines`, it makes do with the first moves where the whole strategy would take seconds to compute.

    A strategy that stands for a range of numbers `is_bare`: it shows no probabilities or values.
    """

    def __init__(self, strategy: "Strategy", most_lines: int | None = None, *, is_bare: bool = False) -> None:
        self._is_bare = is_bare
        self._strategy, self._network, self._nodes = strategy, strategy.network, strategy.nodes
        self._tables, self._is_partial = tables_of(strategy.diagram), False
        self._declines, self._growers = declines_of(strategy), dict[int, TreeGrower | None]()
        self._policies: ExplicitPolicies = {}
        self._forced: dict[tuple[str, str], None] = {}
        if most_lines is None:
            self._policies = strategy.explicit_policies()
        elif len(self._network.precedence.decisions) <= most_lines:
            with contextlib.suppress(TooLargeError):
                self._policies = strategy.explicit_policies(PRINTED_ENTRIES, PRINTED_SECONDS)
        if not self._policies:
            policies, self._is_partial = strategy.policies, True
            self._policies = policies.at_hand() if isinstance(policies, ExactPolicies) else policies

    def tree(self, depth: float = math.inf, *, is_complete: bool = False) -> Tree:
        """With values, unless they would take too many histories."""
        declines = None if is_complete else self._declines
        if not self._is_partial and not self._is_bare:
            rewards = [reward for reward in self._network.rewards if self._tables[reward].any()]
            with contextlib.suppress(TooLargeError):
                grower = TreeGrower(self._walk(rewards), self._nodes, depth, declines)
                self._forced = grower.forced
                return grower.tree(has_values=True)
        self._forced = (grower := self._grower(depth, is_complete=is_complete)).forced
        return grower.bare_tree if self._is_bare else grower.tree()

    def readable_depth(self, most_lines: int) -> tuple[int, bool]:
        """The most actions that a tree of so many lines can show, and whether those are all."""
        count = len(self._network.precedence.decisions)
        if count <= FEW_DECISIONS and (found := self._outline(count, most_lines)) and not found[1]:
            return count, True
        depth, lines = 0, [CUT.words]
        while depth < most_lines and (found := self._outline(deeper := depth + 1 + depth // 6, most_lines)):
            if not found[1]:
                return deeper, True
            if found[0] == lines and self._is_partial:
                break
            depth, lines = deeper, found[0]
        return depth, False

    def tree_within(self, most_lines: int) -> Tree:
        depth, is_whole = self.readable_depth(most_lines)
        return self.tree(depth) if depth or is_whole else CUT

    def lines(self, depth: float | None = None) -> list[str]:
        """The tree to a depth, or whatever fits. A last line names the forced actions, lest a reader skip them."""
        lines = self._fitting_lines() if depth is None else list(text.tree_lines(self.tree(depth)))
        forced = ", ".join(f"{decision} = {option}" for decision, option in self._forced)
        return [*lines, text.plain(f"Not shown where the constraints force them: {forced}")] if forced else lines

    def _fitting_lines(self) -> list[str]:
        """A tree if that is short, or else rules, or else the first moves."""
        if not self._is_partial:
            if self.readable_depth(PRINTED_LINES)[1]:
                return list(text.tree_lines(self.tree()))
            with contextlib.suppress(TooLargeError):
                if not self._declines and len(rules := list(islice(self.rules(), PRINTED_LINES + 1))) <= PRINTED_LINES:
                    return rules
        elif self.readable_depth(OPENING_LINES)[1]:
            return list(text.tree_lines(self.tree()))
        tree = self.tree_within(OPENING_LINES)
        opening = [] if tree == CUT else ["It begins:", *text.tree_lines(tree)]
        heading = "The strategy is too large to print. Ask it about one history, or export it."
        return [heading, *opening, *([] if opening and self._declines else self._dependencies())]

    def rules(self) -> Iterator[str]:
        walk, decisions, heading = self._plain_walk, self._network.precedence.decisions, None
        is_ordered = walk.sdag.is_path
        for choice, histories in walk.follow():
            if choice is None:
                return
            if not is_ordered and heading != choice.junction:
                heading = choice.junction
                made = [self._nodes[decisions[bit]].name for bit in bits(heading)]
                yield text.plain(f"After {', '.join(made)}:") if made else "At the start:"
            if choice.group and isinstance(policy := walk.policies[choice], CasePolicy):
                lines = group_rules(self._nodes, choice.group, policy)
            else:
                lines = text.rule_lines(policy_tree(walk, self._nodes, choice, histories))
            yield from (("" if is_ordered else "    ") + line for line in lines)

    def _outline(self, depth: int, most_lines: int) -> tuple[list[str], bool] | None:
        """A tree's lines and whether it is cut, unless it is too long."""
        if depth not in self._growers:
            self._growers[depth] = None
            with contextlib.suppress(TooLargeError):
                self._growers[depth] = self._grower(depth)
        if (grower := self._growers[depth]) is None:
            return None
        lines = list(islice(text.tree_lines(grower.tree()), most_lines + 1))
        return (lines, grower.is_cut) if len(lines) <= most_lines else None

    def _grower(self, depth: float, *, is_complete: bool = False) -> TreeGrower:
        declines = None if is_complete else self._declines
        return TreeGrower(self._plain_walk, self._nodes, depth, declines, is_partial=self._is_partial)

    @cached_property
    def _plain_walk(self) -> Walk:
        return self._walk(())

    def _walk(self, rewards: Sequence[int]) -> Walk:
        return Walk(self._network, self._tables, self._strategy.sdag, self._policies, rewards, is_averaged=True)

    def _dependencies(self) -> Iterator[str]:
        network, sdag, shown = self._network, self._strategy.sdag, set[int]()
        for choice in choices_of(sdag):
            if choice.decision is None or choice.decision in shown:
                continue
            if len(shown) == SUMMARISED_DECISIONS:
                yield f"... and {len(network.precedence.decisions) - len(shown):,} more decisions."
                return
            shown.add(choice.decision)
            context = self._strategy.policies[choice].context
            cases = math.prod(network.sizes[variable] for variable in context)
            on = (
                f"{listing((self._nodes[v].name for v in context), most=5)} ({cases:,} cases)" if context else "nothing"
            )
            when = "" if sdag.is_path else ", at its earliest,"
            yield text.plain(f"{self._nodes[choice.decision].name}{when} depends on {on}.")
