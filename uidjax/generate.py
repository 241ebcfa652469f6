"""Seeded random diagrams, by Algorithm 3 of the paper on unconstrained influence diagrams.

Step 7(b) as printed forbids an arc from a decision into a hidden node. Step 1 and the definition of a UID show that
the reverse is meant, so here no arc leads from a hidden node into a decision.
"""

import dataclasses
import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, permutations, repeat

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.model import Diagram, Node
from uidjax.model.node import Kind

MOST_VARIABLES = 200
MOST_ENTRIES = 2**24


@dataclass(frozen=True)
class Shape:
    """The sizes of a random diagram. See `generate` for their meaning."""

    decisions: int = 3
    observables: int = 5
    hidden: int = 3
    utilities: int = 3
    degree: int = 3
    paths: int | None = None
    states: int = 2

    @property
    def variables(self) -> int:
        return self.decisions + self.observables + self.hidden


PRESETS = {
    "TS3": Shape(decisions=3, observables=16, hidden=2, utilities=16, degree=2, paths=3),
    "TS4": Shape(decisions=4, observables=8, hidden=12, utilities=4, degree=3, paths=3),
    "TS7": Shape(decisions=7, observables=14, hidden=7, utilities=7, degree=3, paths=12),
    "TS16": Shape(decisions=16, observables=4, hidden=2, utilities=3, degree=6, paths=1),
}
"""The random test sets of the paper's Table 1."""


def generate(
    preset: str | None = None,
    *,
    seed: int = 0,
    decisions: int | None = None,
    observables: int | None = None,
    hidden: int | None = None,
    utilities: int | None = None,
    degree: int | None = None,
    paths: int | None = None,
    states: int | None = None,
) -> Diagram:
    """A random connected diagram, which is the same for the same arguments.

    `degree` is the most parents, and the most children, that a variable has among the variables, and the number of
    parents of each utility. Every variable has `states` states. With `paths`, the walk goes on until the normal form
    S-DAG has that many. Sizes left out come from the preset, or else from the defaults of `Shape`. A preset's
    number of paths holds only while its graph's sizes do.

    >>> generate(decisions=2, observables=3, hidden=1, utilities=2, seed=7)
    <Diagram of 8 nodes, 2 of them decisions>
    """
    graph_sizes = _given(decisions=decisions, observables=observables, hidden=hidden, degree=degree)
    base = _preset(preset)
    shape = dataclasses.replace(base, **graph_sizes)
    if shape != base:
        shape = dataclasses.replace(shape, paths=None)
    shape = dataclasses.replace(shape, **_given(utilities=utilities, paths=paths, states=states))
    _check(shape)
    rng = random.Random(seed)
    kinds, parents = _graph(shape, rng)
    return _instantiated(kinds, parents, shape, rng)


def _given(**sizes: int | None) -> dict[str, int]:
    return {name: size for name, size in sizes.items() if size is not None}


def _preset(name: str | None) -> Shape:
    if name is None:
        return Shape()
    if name.upper() not in PRESETS:
        raise ModelError(f"There is no preset {name!r}. {suggest(name, PRESETS, f'Use one of {listing(PRESETS)}.')}")
    return PRESETS[name.upper()]


def _check(shape: Shape) -> None:
    for name, size in _given(**dataclasses.asdict(shape)).items():
        least = 1 if name in ("degree", "paths", "states") else 0
        if not isinstance(size, int) or size < least:
            raise ModelError(f"The value of {name!r} must be a whole number of at least {least}, but is {size!r}.")
    if not 2 <= shape.variables <= MOST_VARIABLES:
        raise ModelError(
            f"Decisions, observables and hidden nodes must add up to between 2 and {MOST_VARIABLES}, "
            f"but add up to {shape.variables}."
        )
    if shape.degree > shape.variables:
        raise ModelError(f"A utility cannot have {shape.degree} parents among {shape.variables}. Lower the degree.")
    if shape.decisions > shape.utilities * shape.degree:
        raise ModelError(
            f"Each decision needs a utility as a child, and {shape.utilities} utilities of degree {shape.degree} "
            f"have no room for {shape.decisions}. Add utilities or raise the degree."
        )
    if (shape.variables * shape.states + shape.utilities) * shape.states**shape.degree > MOST_ENTRIES:
        raise ModelError(f"The tables could pass {MOST_ENTRIES:,} entries. Lower the degree, states or utilities.")


def _graph(shape: Shape, rng: random.Random) -> tuple[list[Kind], list[list[int]]]:
    """Each variable's kind and parents, in a graph with the wanted number of paths."""
    kinds = _kinds_along_a_path(shape, rng)
    # Small sizes have few graphs to try, and large ones are slow to try.
    tries = min(50 * shape.variables**2, 1_000_000 // shape.variables)
    for parents in islice(_random_walk(kinds, shape.degree, rng), tries):
        if shape.paths is None or _path_count(kinds, parents) == shape.paths:
            return kinds, parents
    raise ModelError(
        f"None of {tries:,} random graphs of these sizes has an S-DAG of {shape.paths} paths. "
        "Ask for another number of paths, or for none."
    )


def _kinds_along_a_path(shape: Shape, rng: random.Random) -> list[Kind]:
    """Step 1. Each hidden node goes just before an observable or at the end, and so never before a decision."""
    kinds: list[Kind] = ["decision"] * shape.decisions
    kinds += ["observable"] * shape.observables
    rng.shuffle(kinds)
    for _ in range(shape.hidden):
        places = [place for place, kind in enumerate([*kinds, None]) if kind != "decision"]
        kinds.insert(rng.choice(places), "chance")
    return kinds


def _random_walk(kinds: list[Kind], degree: int, rng: random.Random) -> Iterator[list[list[int]]]:
    """Steps 2 to 7: starts from a path, and adds or removes random arcs. Sets of variables are bit masks.

    It yields each variable's parents after the 6 n^2 steps of the paper's footnote 9, and then at short intervals:
    hardly one TS7 graph in 500 has the right number of paths, so starting afresh each time would be slow.
    """
    count = len(kinds)
    parents = [1 << variable >> 1 for variable in range(count)]
    children = [2 << variable for variable in range(count - 1)] + [0]

    def toggle(tail: int, head: int) -> None:
        children[tail] ^= 1 << head
        parents[head] ^= 1 << tail

    def step(tail: int, head: int) -> None:
        if parents[tail] >> head & 1:
            tail, head = head, tail
        if parents[head] >> tail & 1:
            toggle(tail, head)
            if not _reaches(tail, head, children, parents):
                toggle(tail, head)
        elif (
            children[tail].bit_count() < degree
            and parents[head].bit_count() < degree
            and (kinds[tail], kinds[head]) != ("chance", "decision")
            and not _reaches(head, tail, children)
        ):
            toggle(tail, head)

    pairs = list(permutations(range(count), 2))
    for steps in chain([6 * count**2], repeat(6 * count)):
        for pair in rng.choices(pairs, k=steps):
            step(*pair)
        yield [list(_members(mask)) for mask in parents]


def _reaches(start: int, goal: int, *neighbours: list[int]) -> bool:
    reached = waiting = 1 << start
    while waiting and not reached >> goal & 1:
        variable = waiting.bit_length() - 1
        waiting ^= 1 << variable
        for masks in neighbours:
            waiting |= masks[variable] & ~reached
            reached |= waiting
    return bool(reached >> goal & 1)


def _members(mask: int) -> Iterator[int]:
    return (bit for bit in range(mask.bit_length()) if mask >> bit & 1)


def _path_count(kinds: list[Kind], parents: list[list[int]]) -> int:
    from uidjax.plan.sdag import sdag_of

    # The S-DAG depends on the arcs alone, so one-state variables will do.
    skeleton = (Node(str(v), kind, ("only",), tuple(map(str, parents[v])), [1]) for v, kind in enumerate(kinds))
    return sdag_of(Diagram(skeleton)).path_count


def _instantiated(kinds: list[Kind], parents: list[list[int]], shape: Shape, rng: random.Random) -> Diagram:
    """Step 8: adds the utilities, between 0 and 100, and probabilities that are uniform over the simplex."""
    letters = {"decision": "D", "observable": "O", "chance": "H"}
    names = [f"{letters[kind]}{kinds[: variable + 1].count(kind)}" for variable, kind in enumerate(kinds)]
    states = tuple(f"s{state}" for state in range(shape.states))
    numbers = np.random.default_rng(rng.getrandbits(64))
    nodes = []
    for name, kind, its_parents in zip(names, kinds, parents):
        rows = (shape.states,) * len(its_parents)
        table = None if kind == "decision" else numbers.dirichlet(np.ones(shape.states), rows).ravel()
        nodes.append(Node(name, kind, states, tuple(names[parent] for parent in its_parents), table))

    decisions = [node.name for node in nodes if node.kind == "decision"]
    rng.shuffle(decisions)
    for number in range(shape.utilities):
        chosen = decisions[number :: shape.utilities]
        chosen += rng.sample([name for name in names if name not in chosen], shape.degree - len(chosen))
        table = numbers.uniform(0, 100, shape.states**shape.degree).round(2)
        nodes.append(Node(f"U{number + 1}", "utility", (), tuple(chosen), table))
    return Diagram(nodes)
