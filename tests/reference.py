"""A brute-force solver, written from the meaning of a diagram and sharing no code with the package.

It lists every possible world, then tries every admissible next decision in every history. A history is a dict from
the names of what has been seen and done to their states. Evidence must not depend on any decision.
A world that breaks a constraint has the utility minus infinity.
"""

import math
from collections import defaultdict, namedtuple

# The decisions are free variables of a world: its probability is that of the random states, given the options.
World = namedtuple("World", "probability states utility")


def meu(diagram, evidence=None):
    """The maximum expected utility, given evidence that every decision knows."""
    game, history = _Game(diagram), dict(evidence or {})
    worlds = game.worlds(history)
    return game.best_play(worlds, history) / game.probability(worlds, history)


def option_values(diagram, history):
    """For each (decision, option) that may come next, the expected total utility with best play afterwards."""
    game = _Game(diagram)
    worlds = game.worlds(history)
    probability = game.probability(worlds, history)
    return {move: value / probability for move, value in game.move_values(worlds, history).items()}


def outcomes(diagram, choose, evidence=None):
    """Each (probability, states by name, total utility) possible under `choose(history) -> (decision, option)`."""
    game, history = _Game(diagram), dict(evidence or {})
    worlds = game.worlds(history)
    probability = game.probability(worlds, history)
    return [(p / probability, states, utility) for p, states, utility in game.follow(choose, worlds, history)]


def value_of(diagram, choose, evidence=None):
    """The expected utility of a strategy."""
    return sum(probability * utility for probability, _, utility in outcomes(diagram, choose, evidence))


class _Game:
    def __init__(self, diagram):
        self.nodes = {node.name: node for node in diagram.nodes}
        self.ancestors = {name: _reach(name, lambda n: self.nodes[n].parents) - {name} for name in self.nodes}
        self.decisions = [name for name, node in self.nodes.items() if node.kind == "decision"]
        self.comes_after = {name: self.ancestors[name] & set(self.decisions) for name in self.decisions}
        self.seen_after = {}
        for name, node in self.nodes.items():
            readers = {decision for decision in self.decisions if name in self.nodes[decision].parents}
            if node.kind == "observable":
                self.seen_after[name] = self.ancestors[name] & set(self.decisions)
            elif node.kind == "chance" and readers:
                knowing = {decision for decision in self.decisions if readers & {decision, *self.ancestors[decision]}}
                self.seen_after[name] = (_reach(name, self.neighbours) & set(self.decisions)) - knowing

    def neighbours(self, name):
        tails = {other: [*node.parents, *dict(node.revealed_by)] for other, node in self.nodes.items()}
        return [*tails[name], *(other for other in tails if name in tails[other])]

    def entry(self, node, axes, states):
        position = 0
        for axis in axes:
            position = position * len(self.nodes[axis].states) + self.nodes[axis].states.index(states[axis])
        return node.table.item(position)

    def worlds(self, history):
        """Every possible world that agrees with the history."""
        worlds = [World(1.0, {}, 0.0)]
        # A node has more ancestors than any of its parents has, so this order puts parents first.
        for name in sorted(self.nodes, key=lambda name: len(self.ancestors[name])):
            node, grown = self.nodes[name], []
            for probability, states, utility in worlds:
                if node.kind == "utility":
                    grown.append(World(probability, states, utility + self.entry(node, node.parents, states)))
                if node.kind == "constraint":
                    grown.append(
                        World(probability, states, utility if self.entry(node, node.parents, states) else -math.inf)
                    )
                for state in [history[name]] if name in history else node.states:
                    more = {**states, name: state}
                    if node.kind == "decision":
                        grown.append(World(probability, more, utility - self.entry(node, [name], more)))
                    elif likelihood := self.entry(node, [*node.parents, name], more):
                        grown.append(World(probability * likelihood, more, utility))
            worlds = grown
        return worlds

    def probability(self, worlds, history):
        """The history's probability, which is the same for each way to make the remaining decisions."""
        ways = math.prod(len(self.nodes[name].states) for name in self.decisions if name not in history)
        return sum(world.probability for world in worlds) / ways

    def next_decisions(self, history):
        return [name for name in self.decisions if name not in history and self.comes_after[name] <= history.keys()]

    def sightings(self, worlds, history):
        """Each history that can result from seeing all that is now due, with its worlds."""
        due = [name for name, awaited in self.seen_after.items() if name not in history and awaited <= history.keys()]
        groups = defaultdict(list)
        for world in worlds:
            known = {**history, **{name: world.states[name] for name in due}}
            while revealed := [name for name in self.nodes if name not in known and self.is_revealed(name, known)]:
                known.update({name: world.states[name] for name in revealed})
            groups[frozenset(known.items())].append(world)
        return [(group, dict(known)) for known, group in groups.items()]

    def is_revealed(self, name, known):
        is_shown = any(known.get(revealer) in states for revealer, states in self.nodes[name].revealed_by)
        return is_shown and self.ancestors[name] & set(self.decisions) <= known.keys()

    def best_play(self, worlds, history):
        """The best expected utility from here, times the history's probability."""
        if not self.next_decisions(history):
            return sum(world.probability * world.utility for world in worlds)
        return sum(max(self.move_values(*sighting).values()) for sighting in self.sightings(worlds, history))

    def move_values(self, worlds, history):
        return {
            (decision, option): self.best_play(*_after(decision, option, worlds, history))
            for decision in self.next_decisions(history)
            for option in self.nodes[decision].states
        }

    def follow(self, choose, worlds, history):
        if not self.next_decisions(history):
            yield from worlds
            return
        for group, seen in self.sightings(worlds, history):
            decision, option = choose(dict(seen))
            assert decision in self.next_decisions(seen), f"{decision} may not come next after {seen}"
            assert option in self.nodes[decision].states, f"{decision} has no option {option}"
            yield from self.follow(choose, *_after(decision, option, group, seen))


def _after(decision, option, worlds, history):
    return [world for world in worlds if world.states[decision] == option], {**history, decision: option}


def _reach(start, steps):
    reached, frontier = set(), {start}
    while frontier:
        reached |= frontier
        frontier = {other for name in frontier for other in steps(name)} - reached
    return reached
