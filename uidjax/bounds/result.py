"""An interval around the MEU, and how it came about."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from uidjax.strategy import Strategy


class Sampled(NamedTuple):
    """With a probability of at least `confidence`, the strategy earns `lower` or more, and none more than `upper`."""

    lower: float
    upper: float
    confidence: float
    estimate: float | None = None
    """The strategy's mean utility in its simulated plays, if it was simulated."""

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper)


class Moment(NamedTuple):
    """The intervals at one time."""

    seconds: float
    lower: float
    upper: float
    sampled: Sampled | None


@dataclass(frozen=True, eq=False)
class Bounds:
    """What is known about a diagram's MEU. `lower` and `upper` are certain, and `sampled` lies between them."""

    lower: float
    """Minus infinity if no strategy has been found that is sure to keep to the constraints."""
    upper: float
    sampled: Sampled | None
    method: str
    """Where `upper` comes from: "exact", "relaxation", "mcdag", or "trivial" for each reward's best entry."""
    seconds: float
    strategy: "Strategy" = field(repr=False)
    """The best strategy found. It is `certain_strategy` unless simulation has shown that it earns more than `lower`."""
    certain_strategy: "Strategy" = field(repr=False)
    """A strategy that is certain to earn at least `lower` on average."""
    history: tuple[Moment, ...] = field(repr=False)

    @property
    def gap(self) -> float:
        return relative_gap(self.lower, self.upper)

    def plot(self) -> "Figure":
        """The intervals against time."""
        # Through the package's front door, so that no lower layer depends on the pictures.
        import uidjax

        return uidjax.pictures.plot(self)


def relative_gap(lower: float, upper: float) -> float:
    """The width as a share of the end that is further from zero.

    >>> relative_gap(9, 10), relative_gap(-10, -9), relative_gap(0, 0)
    (0.1, 0.1, 0.0)
    """
    return math.inf if lower == -math.inf else (upper - lower) / (max(abs(lower), abs(upper)) or 1)
