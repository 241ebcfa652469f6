"""A lower confidence bound on a mean that holds for any distribution above a known floor, whenever sampling stops.

Bet a share of one's wealth on each sample exceeding a supposed mean. If that mean is the true one the game is fair, so
by Ville's inequality the wealth ever reaches 1 / risk with a probability of at most `risk`. Nothing is assumed about
the tails: what has not been seen yet counts as if it could lie on the floor.
See Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting" (2024).
"""

import math
from dataclasses import dataclass

import numpy as np

BETS = np.array([1e-4, 1e-3, 0.003, 0.01, 0.02, 0.04, 0.08, 0.16, 0.3, 0.5, 0.75, 0.95])
"""The wealth is split among these, so that one is within a small factor of the best for any spread."""
# For z >= -1, log(1 + bet z) >= bet z - curvature z^2, so the mean and the variance are all that has to be kept.
CURVATURES = -np.log1p(-BETS) - BETS


@dataclass
class ConfidenceSequence:
    """Independent samples of one distribution, none of them below `floor`.

    >>> sequence = ConfidenceSequence(floor=0.0)
    >>> sequence.add(np.tile([1.0, 3.0], 5000))
    >>> round(sequence.lower(risk=0.001), 2)
    1.96
    """

    floor: float
    count: int = 0
    mean: float = 0.0
    deviation: float = 0.0

    def add(self, samples: np.ndarray) -> None:
        count = self.count + len(samples)
        share, mean = len(samples) / count, float(samples.mean())
        # Squares of the samples themselves could overflow or vanish.
        scale = float(np.abs(samples - mean).max()) or 1.0
        deviation = scale * float(((samples - mean) / scale).std())
        between = (mean - self.mean) * math.sqrt(share * (1 - share))
        self.deviation = math.hypot(self.deviation * math.sqrt(1 - share), deviation * math.sqrt(share), between)
        self.count, self.mean = count, self.mean + share * (mean - self.mean)

    def lower(self, risk: float, count: int | None = None) -> float:
        """The bound, which is ever above the true mean with a probability of at most `risk`.

        With a `count`, it is a forecast: the bound if that many samples had this mean and deviation.
        """
        height = self.mean - self.floor
        if not self.count or height <= 0:
            return self.floor
        needed = math.log(len(BETS) / risk) / (count or self.count)
        # A supposed height of height / (1 + r) is refuted once bet r - curvature (r^2 + (1 + r)^2 spread) >= needed.
        spread = (self.deviation / height) ** 2
        a, b, c = CURVATURES * (1 + spread), BETS - 2 * CURVATURES * spread, CURVATURES * spread + needed
        wins = (b > 0) & (b * b >= 4 * a * c)
        if not wins.any():
            return self.floor
        r = float((2 * c[wins] / (b[wins] + np.sqrt((b * b - 4 * a * c)[wins]))).min())
        return self.mean - height * r / (1 + r)
