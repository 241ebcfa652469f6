"""The distributions of parameters, which are written like "beta(2, 8)" or "gamma(mean=100, sd=20)"."""

import ast
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.model.formulas import syntax_tree


class Family(NamedTuple):
    arguments: tuple[str, ...]
    is_valid: Callable[..., bool]
    quantile: Callable[..., Any]
    """Of `scipy.special`, the levels and the arguments."""
    from_moments: Callable[[float, float], tuple[float, ...]] | None = None


def _triangular(special: Any, level: Any, low: float, mode: float, high: float) -> Any:
    rising, falling = level * (high - low) * (mode - low), (1 - level) * (high - low) * (high - mode)
    return np.where(level * (high - low) < mode - low, low + np.sqrt(rising), high - np.sqrt(falling))


def _beta(mean: float, sd: float) -> tuple[float, ...]:
    cases = mean * (1 - mean) / sd**2 - 1
    return mean * cases, (1 - mean) * cases


def _lognormal(mean: float, sd: float) -> tuple[float, ...]:
    variance = math.log1p((sd / mean) ** 2)
    return math.log(mean) - variance / 2, math.sqrt(variance)


FAMILIES = {
    "beta": Family(("alpha", "beta"), lambda a, b: min(a, b) > 0, lambda s, q, a, b: s.betaincinv(a, b, q), _beta),
    "gamma": Family(
        ("shape", "scale"),
        lambda shape, scale: min(shape, scale) > 0,
        lambda s, q, shape, scale: scale * s.gammaincinv(shape, q),
        lambda mean, sd: ((mean / sd) ** 2, sd**2 / mean),
    ),
    "normal": Family(("mean", "sd"), lambda _, sd: sd > 0, lambda s, q, mean, sd: mean + sd * s.ndtri(q)),
    "lognormal": Family(
        ("mu", "sigma"), lambda _, sigma: sigma > 0, lambda s, q, mu, sigma: np.exp(mu + sigma * s.ndtri(q)), _lognormal
    ),
    "uniform": Family(("low", "high"), lambda low, high: low < high, lambda s, q, low, high: low + q * (high - low)),
    "triangular": Family(("low", "mode", "high"), lambda a, mode, b: a <= mode <= b and a < b, _triangular),
    "dirichlet": Family((), lambda *counts: len(counts) > 1 and min(counts) >= 0 < max(counts), NotImplemented),
}
"""NumPy's generator has a method of each name, with these arguments."""


class Distribution(NamedTuple):
    """
    >>> Distribution.read("Gamma(mean=100, sd=20)")
    Distribution(family='gamma', arguments=(25.0, 4.0))
    """

    family: str
    arguments: tuple[float, ...]

    @staticmethod
    def read(text: Any) -> "Distribution":
        if not (
            found := re.fullmatch(r"\s*([\w-]+)\s*\((.*)\)\s*", text, re.DOTALL) if isinstance(text, str) else None
        ):
            raise ModelError(f"A distribution is written like 'beta(2, 8)', not {text!r}.")
        if (name := found[1].lower().replace("-", "")) not in FAMILIES:
            raise ModelError(
                f"There is no distribution {name!r}. {suggest(name, FAMILIES, f'Use {listing(FAMILIES)}.')}"
            )
        family, pairs = FAMILIES[name], [part.rpartition("=") for part in found[2].split(",")]
        usage = f"{name}({', '.join(family.arguments) or 'a count for each entry'})"
        try:
            keys, numbers = (
                [key.strip() for key, _, _ in pairs],
                [ast.literal_eval(syntax_tree(n)) for _, _, n in pairs],
            )
            if family.from_moments and sorted(keys) == ["mean", "sd"] and numbers[keys.index("sd")] > 0:
                numbers = list(family.from_moments(numbers[keys.index("mean")], numbers[keys.index("sd")]))
            elif any(keys):
                numbers = [number for _, number in sorted(zip(map(family.arguments.index, keys), numbers))]
            is_valid = all(map(math.isfinite, numbers)) and family.is_valid(*numbers)
        except (ValueError, TypeError, ArithmeticError):
            is_valid = False
        if not is_valid or (any(keys) and len(set(keys)) < len(keys)):
            moments = f" or {name}(mean=, sd=)" if family.from_moments else ""
            raise ModelError(
                f"{text!r} is no distribution. Write {usage}{moments}, with numbers that are possible for it."
            )
        return Distribution(name, tuple(numbers))

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        if self.family == "dirichlet":
            return draw_rows(np.array(self.arguments), count, random)
        return getattr(random, self.family)(*self.arguments, size=count)

    def stratified(self, random: np.random.Generator, count: int) -> np.ndarray:
        """One draw from each of `count` equally likely stretches, in a random order: a Latin hypercube's column."""
        if self.family != "dirichlet":
            return self.quantile((random.permutation(count) + random.random(count)) / count)
        if min(filter(None, self.arguments)) < 0.1:
            return self.draw(random, count)
        parts = [
            Distribution("gamma", (a, 1)).stratified(random, count) if a else np.zeros(count) for a in self.arguments
        ]
        return (np.array(parts) / np.sum(parts, axis=0)).T

    def quantile(self, levels: Any) -> np.ndarray:
        from scipy import special

        return FAMILIES[self.family].quantile(special, np.asarray(levels), *self.arguments)

    def of_entry(self, position: int) -> "Distribution":
        """The marginal distribution of one entry of a Dirichlet."""
        return Distribution("beta", (own := self.arguments[position], sum(self.arguments) - own))


def draw_rows(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Dirichlet draws along the last axis, which are zero exactly where the weight is."""
    shape = (count, *weights.shape)
    # A gamma variate of a small shape underflows, so it is made in logarithms from one whose shape is larger by 1.
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        logs = np.log(random.gamma(weights + 1, size=shape)) - random.exponential(size=shape) / weights
        rows = np.exp(logs - logs.max(axis=-1, keepdims=True))
    rows = np.where(weights > 0, np.maximum(rows, np.finfo(float).tiny), 0)
    return rows / np.maximum(1, rows.sum(axis=-1, keepdims=True))
