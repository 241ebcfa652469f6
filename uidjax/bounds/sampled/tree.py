"""The sampled tree: a random variable whose mean is at most the regret of the best strategy.

Utility is a ceiling less some *regrets*, tables with no negative entry: the slacks of a relaxation, or else how far
each reward falls short of its best. A tree keeps every option, replaces each round of observations by a few draws and
each belief by particles. Any fixed strategy's regret on it is unbiased, so the least regret on it is biased low.
Cutting a branch off forgives the regrets below it, which errs on the same side and leaves the relaxation's value there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uidjax.bounds.limits import check_time
from uidjax.bounds.sampled.player import Batches, Played, Player, batches
from uidjax.bounds.sampled.script import Stage

CALLS_PER_LEVEL = 6


class Shape(NamedTuple):
    widths: tuple[int, ...]
    """For each stage, how many draws follow each history."""
    beam: int
    """How many histories go on after a decision."""


def nodes_of(stages: Sequence[Stage], shape: Shape) -> list[int]:
    """The number of histories that each stage plays in one tree."""
    counts, alive = [], 1
    for stage, width in zip(stages, shape.widths):
        counts.append(alive * width)
        alive = min(shape.beam, counts[-1] * stage.options)
    return counts


def shape_within(stages: Sequence[Stage], cost: float, rivals: float | None, most_nodes: int) -> Shape:
    """A tree of about this cost, as wide as it can be while it follows `rivals` options of each decision.

    With None, there is one draw throughout and all goes to the beam.
    """

    def fits(shape: Shape) -> bool:
        counts = nodes_of(stages, shape)
        return max(counts) <= most_nodes and sum([n * stage.cost for n, stage in zip(counts, stages)]) <= cost

    def followed(widths: Sequence[int]) -> Shape:
        alive = 1.0
        for stage, width in zip(stages[:-1], widths):
            alive = min(alive * width * min(stage.options, rivals or 1), most_nodes + 1)
        return Shape(tuple(widths), int(alive))

    widths = [1] * len(stages)
    growing = [index for index, stage in enumerate(stages) if index and stage.is_seeing and rivals]
    while growing:
        index = growing.pop(0)
        widths[index] += 1 + widths[index] // 8
        if fits(followed(widths)):
            growing.append(index)
        else:
            widths[index] = next(w for w in range(1, widths[index]) if w + 1 + w // 8 == widths[index])
            growing = growing[:8]
    beam = 1
    while beam < most_nodes and fits(Shape(tuple(widths), beam + 1 + beam // 8)):
        beam += 1 + beam // 8
    return Shape(tuple(widths), beam)


def least_regrets(player: Player, shape: Shape, seed: tuple[int, ...], deadline: float) -> Batches:
    """Batches of independent trees' least regrets, until the deadline."""
    trees = max(1, CALLS_PER_LEVEL * player.histories // max(nodes_of(player.script.stages, shape)))
    return batches(lambda rng: _solved(player, shape, trees, rng, deadline), seed)


def _solved(player: Player, shape: Shape, trees: int, rng: np.random.Generator, deadline: float) -> np.ndarray:
    stages = player.script.stages
    # Histories that differ only in their options are of one scenario, and share their random numbers.
    states, scenarios, spent = player.start(trees), np.arange(trees), np.zeros(trees)
    levels: list[tuple[np.ndarray, np.ndarray, int]] = []
    for stage, width in zip(stages, shape.widths):
        uniforms = _stratified(rng, stage.draws, scenarios.max() + 1, width)
        parents = np.arange(len(scenarios)).repeat(width)
        scenarios = (scenarios[:, None] * width + np.arange(width)).ravel()
        parts = []
        for start in range(0, len(parents), player.histories):
            check_time(deadline)
            own = slice(start, start + player.histories)
            parts.append(player.play(stage, states.take(parents[own], axis=1), uniforms.take(scenarios[own], axis=1)))
        regrets = np.concatenate([part.payoffs[:, None] + part.by_option for part in parts])
        if len(levels) == len(stages) - 1:
            break
        spent = (spent[parents, None] + regrets).ravel()
        scenarios = scenarios.repeat(stage.options)
        kept = _most_promising(spent, scenarios, trees, shape.beam)
        levels.append((regrets, kept, width))
        histories, options = np.divmod(kept, stage.options)
        states = _resampled(parts, histories, rng)
        states[stage.slot] = options[:, None]
        spent, scenarios = spent[kept], np.unique(scenarios[kept], return_inverse=True)[1]
    future = _least(regrets, width)
    for regrets, kept, width in reversed(levels):
        regrets[np.divmod(kept, regrets.shape[1])] += future
        future = _least(regrets, width)
    return future


def _least(regrets: np.ndarray, width: int) -> np.ndarray:
    return np.ascontiguousarray(regrets.T).min(axis=0).reshape(-1, width).mean(axis=1)


def _stratified(rng: np.random.Generator, draws: int, scenarios: int, width: int) -> np.ndarray:
    """Uniform numbers, such that the draws which follow one scenario are evenly spread for each variable."""
    uniforms = rng.random((draws, scenarios, 1))
    if width > 1:
        uniforms = uniforms + rng.permuted(np.tile(np.arange(width) / width, (draws, 1, 1)), axis=2)
        uniforms -= uniforms >= 1
    return uniforms.reshape(draws, scenarios * width)


def _most_promising(spent: np.ndarray, scenarios: np.ndarray, trees: int, beam: int) -> np.ndarray:
    """In each tree, the histories that are least far behind the best of their scenario."""
    each = len(spent) // trees
    if each <= beam:
        return np.arange(len(spent))
    least = np.full(scenarios.max() + 1, np.inf)
    np.minimum.at(least, scenarios, spent)
    kept = (spent - least[scenarios]).reshape(trees, each).argpartition(beam - 1, axis=1)[:, :beam]
    return (kept + each * np.arange(trees)[:, None]).ravel()


def _resampled(parts: Sequence[Played], histories: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """These histories' states, with each particle copied in proportion to its weight."""
    states = np.concatenate([part.states for part in parts], axis=1)
    slots, _, particles = states.shape
    if particles == 1:
        return states.take(histories, axis=1)
    distinct, inverse = np.unique(histories, return_inverse=True)
    edges = np.concatenate([part.weights for part in parts])[distinct].cumsum(axis=1) + 1e-300
    passed = np.floor(edges / edges[:, -1:] * particles + rng.random((len(distinct), 1)))
    copies = np.diff(np.minimum(passed, particles).astype(np.intp), prepend=0).ravel()
    chosen = (distinct[:, None] * particles + np.arange(particles)).ravel().repeat(copies)
    return states.reshape(slots, -1).take(chosen, axis=1).reshape(slots, -1, particles).take(inverse, axis=1)
