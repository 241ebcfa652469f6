"""The sampled tree: a random variable whose mean is at most the regret of the best strategy.

Utility is a ceiling less some *regrets*, tables with no negative entry: the slacks of a relaxation, or else how far
each reward falls short of its best. A tree keeps every option, replaces each round of observations by a few draws and
each belief by particles. Any fixed strategy's regret on it is unbiased, so the least regret on it is biased low.
Cutting a branch off forgives the regrets below it, which errs on the same side and leaves the relaxation's value there.

The tree is that of sparse sampling (Kearns, Mansour and Ng, 2002), its bias is the argument of Mak, Morton and Wood
(1999), and the regrets are the penalties of an information relaxation (Brown, Smith and Sun, 2010).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from uidjax.strategy.rollout import Stage
from uidjax.strategy.simulator import Luck, Played, Simulator

CALLS_PER_LEVEL = 6
"""A batch has enough trees to fill this many calls at its widest stage, so that narrow ones are not mostly empty."""


class TreeShape(NamedTuple):
    widths: tuple[int, ...]
    """For each stage, how many draws follow each history."""
    beam: int
    """How many histories go on after a decision."""


def nodes_of(stages: Sequence[Stage], shape: TreeShape) -> list[int]:
    """The number of histories that each stage plays in one tree."""
    counts, alive = [], 1
    for stage, width in zip(stages, shape.widths):
        counts.append(alive * width)
        alive = min(shape.beam, counts[-1] * stage.options)
    return counts


def shape_within(stages: Sequence[Stage], cost: float, followed: float | None, most_nodes: int) -> TreeShape:
    """A tree of about this cost, as wide as it can be while it follows `followed` options of each decision.

    With None, there is one draw throughout and all goes to the beam.
    """

    def fits(shape: TreeShape) -> bool:
        counts = nodes_of(stages, shape)
        return max(counts) <= most_nodes and sum([n * stage.cost for n, stage in zip(counts, stages)]) <= cost

    def with_beam(widths: Sequence[int]) -> TreeShape:
        alive = 1.0
        for stage, width in zip(stages[:-1], widths):
            alive = min(alive * width * min(stage.options, followed or 1), most_nodes + 1)
        return TreeShape(tuple(widths), int(alive))

    widths = [1] * len(stages)
    growing = [index for index, stage in enumerate(stages) if index and stage.is_seeing and followed]
    while growing:
        index = growing.pop(0)
        widths[index] += 1 + widths[index] // 8
        if fits(with_beam(widths)):
            growing.append(index)
        else:
            widths[index] = next(w for w in range(1, widths[index]) if w + 1 + w // 8 == widths[index])
            growing = growing[:8]
    beam = 1
    while beam < most_nodes and fits(TreeShape(tuple(widths), beam + 1 + beam // 8)):
        beam += 1 + beam // 8
    return TreeShape(tuple(widths), beam)


def least_regrets(
    simulator: Simulator, shape: TreeShape, checkpoint: Callable[[], None], rng: np.random.Generator
) -> np.ndarray:
    """The least regret on each of a batch of independent trees."""
    stages = simulator.rollout.stages
    trees = max(1, CALLS_PER_LEVEL * simulator.histories // max(nodes_of(stages, shape)))
    # Histories that differ only in their options are of one scenario, and share their random numbers.
    states, scenarios, spent = simulator.start(trees), np.arange(trees), np.zeros(trees)
    levels: list[tuple[np.ndarray, np.ndarray, int]] = []
    for stage, width in zip(stages, shape.widths):
        parents = np.arange(len(scenarios)).repeat(width)
        scenarios = (scenarios[:, None] * width + np.arange(width)).ravel()
        played = simulator.play(stage, states.take(parents, axis=1), Luck.fresh(rng, scenarios, width), checkpoint)
        regrets = played.payoffs[:, None] + played.by_option
        if len(levels) == len(stages) - 1:
            break
        spent = (spent[parents, None] + regrets).ravel()
        scenarios = scenarios.repeat(stage.options)
        kept = _most_promising(spent, scenarios, trees, shape.beam)
        levels.append((regrets, kept, width))
        histories, options = np.divmod(kept, stage.options)
        states = _resample(played, histories)
        states[stage.sets[0][0]] = options[:, None]
        spent, scenarios = spent[kept], np.unique(scenarios[kept], return_inverse=True)[1]
    future = _least(regrets, width)
    for regrets, kept, width in reversed(levels):
        regrets[np.divmod(kept, regrets.shape[1])] += future
        future = _least(regrets, width)
    return future


def _least(regrets: np.ndarray, width: int) -> np.ndarray:
    return np.ascontiguousarray(regrets.T).min(axis=0).reshape(-1, width).mean(axis=1)


def _most_promising(spent: np.ndarray, scenarios: np.ndarray, trees: int, beam: int) -> np.ndarray:
    """In each tree, the histories that are least far behind the best of their scenario."""
    each = len(spent) // trees
    if each <= beam:
        return np.arange(len(spent))
    least = np.full(scenarios.max() + 1, np.inf)
    np.minimum.at(least, scenarios, spent)
    kept = (spent - least[scenarios]).reshape(trees, each).argpartition(beam - 1, axis=1)[:, :beam]
    return (kept + each * np.arange(trees)[:, None]).ravel()


def _resample(played: Played, histories: np.ndarray) -> np.ndarray:
    """These histories' states, with each particle copied in proportion to its weight."""
    states = played.states
    slots, _, particles = states.shape
    if particles == 1:
        return states.take(histories, axis=1)
    distinct, inverse = np.unique(histories, return_inverse=True)
    edges = played.weights[distinct].cumsum(axis=1) + 1e-300
    passed = np.floor(edges / edges[:, -1:] * particles + played.spare[distinct, None])
    copies = np.diff(np.minimum(passed, particles).astype(np.intp), prepend=0).ravel()
    chosen = (distinct[:, None] * particles + np.arange(particles)).ravel().repeat(copies)
    return states.reshape(slots, -1).take(chosen, axis=1).reshape(slots, -1, particles).take(inverse, axis=1)
