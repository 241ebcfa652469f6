"""The models to measure on: the files in a folder, or seeded ordinary influence diagrams of our own."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

from uidjax import formats
from uidjax.model import Diagram, Node, chance, decision, utility


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    expected: float | None = None
    """The maximum expected utility, where it is known."""


def folder_models(folder: Path, patterns: Sequence[str] = ()) -> list[Model]:
    """The model files in a folder whose names match a pattern, or all of them if there is none.

    An expected.csv there, with the columns `file` and `meu`, gives values. Files that it calls errors are skipped.
    """
    expected: dict[str, str] = {}
    if (listing := folder / "expected.csv").exists():
        with listing.open(newline="", encoding="utf-8") as rows:
            expected = {row["file"]: row["meu"] for row in csv.DictReader(rows)}
    models = []
    for path in sorted(folder.iterdir()):
        value = expected.get(path.name, "")
        if path.suffix.lower() in formats.READERS and _matches(path.stem, patterns) and not value.startswith("error"):
            models.append(Model(path.stem, path, float(value) if value else None))
    return models


def generated_models(folder: Path, patterns: Sequence[str] = ()) -> list[Model]:
    """Writes those of our own models whose names match into a folder, as UAI triples."""
    models = [Model(name, folder / f"{name}.uai") for name in GENERATED if _matches(name, patterns)]
    for model in models:
        formats.write(GENERATED[model.name](), model.path)
    return models


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(fnmatch(name, pattern) for pattern in patterns)


class _Builder:
    """Collects binary chance nodes, decisions and utilities with random numbers."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: dict[str, Node] = {}

    def some(self, names: Sequence[str], most: int) -> list[str]:
        return [names[position] for position in self.rng.permutation(len(names))[:most]]

    def chance(self, name: str, parents: Sequence[str] = ()) -> str:
        return self._add(chance(name, ["0", "1"], self.rng.dirichlet([1, 1], self._shape(parents)), parents=parents))

    def decision(self, name: str, options: int, parents: Sequence[str]) -> str:
        return self._add(decision(name, [str(option) for option in range(options)], parents=parents))

    def utility(self, name: str, parents: Sequence[str]) -> str:
        return self._add(utility(name, self.rng.random(self._shape(parents)), parents=parents))

    def _shape(self, parents: Sequence[str]) -> list[int]:
        return [len(self.nodes[parent].states) for parent in parents]

    def _add(self, node: Node) -> str:
        self.nodes[node.name] = node
        return node.name


def factored_process(variables: int, stages: int, sensors: int | None = None, *, seed: int = 0) -> Diagram:
    """A factored MDP over binary variables or, with `sensors`, a POMDP in which only their readings are seen."""
    builder = _Builder(seed)
    state = [builder.chance(f"S0_{i}") for i in range(variables)]
    last_action: list[str] = []
    for stage in range(stages):
        readings = [builder.chance(f"O{stage}_{i}", builder.some(state, 2)) for i in range(sensors or 0)]
        action = builder.decision(f"A{stage}", 3, [*last_action, *(state if sensors is None else readings)])
        last_action = [action]
        state = [
            builder.chance(f"S{stage + 1}_{i}", [own, *builder.some(state[:i] + state[i + 1 :], 2), action])
            for i, own in enumerate(state)
        ]
        for i in range(max(1, variables // 3)):
            builder.utility(f"R{stage}_{i}", [*builder.some(state, 2), action])
    return Diagram(builder.nodes.values())


def layered(width: int, layers: int, seen: int, *, seed: int = 0) -> Diagram:
    """Layers of chance nodes with parents in the two layers before. After each, `seen` of them inform a decision."""
    builder = _Builder(seed)
    recent: list[str] = []
    last_decision: list[str] = []
    for depth in range(layers):
        layer = [builder.chance(f"C{depth}_{i}", builder.some(recent, 2)) for i in range(width)]
        last_decision = [builder.decision(f"D{depth}", 2, [*last_decision, *builder.some(layer, seen)])]
        recent = [*recent[-width - 1 :], *layer, *last_decision]
        builder.utility(f"U{depth}", [*builder.some(layer, 3), *last_decision])
    return Diagram(builder.nodes.values())


def _family(name: str, build: Callable[..., Diagram], *sizes: tuple[int, ...]) -> dict[str, Callable[[], Diagram]]:
    return {"-".join([name, *map(str, size)]): partial(build, *size) for size in sizes}


GENERATED = {
    **_family("mdp", factored_process, (4, 5), (8, 8), (12, 8), (16, 6), (19, 5), (21, 4)),
    **_family("pomdp", factored_process, (3, 3, 1), (4, 4, 2), (6, 5, 2), (8, 4, 4), (10, 5, 3), (8, 7, 2)),
    **_family("layered", layered, (4, 3, 1), (6, 5, 2), (8, 6, 2), (10, 7, 2), (12, 6, 3), (12, 9, 2)),
}
"""Our own models, each family from small to large. The numbers in a name are the arguments of its function."""
