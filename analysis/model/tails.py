"""Blips: points that jump clear of the noise and come back. No formula predicts them, so their
sizes are counted in the history."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import pdtrc

from analysis.model.scale import Logs

# The largest few blips show how heavy the tail is.
LARGEST = 10


@dataclass(frozen=True, slots=True)
class Tails:
    """The sizes of the blips among so many points, in rising order."""

    sizes: Logs
    points: int

    @classmethod
    def of(cls, sizes: Iterable[float], points: int) -> "Tails":
        return cls(np.sort(np.fromiter(sizes, float)), max(points, 1))

    def chance(self, size: float = 0.0, points: int = 1) -> float:
        """How often so many points in a row are blips of this size or more."""
        return float((len(self.sizes) - self.sizes.searchsorted(size)) / self.points) ** points

    def reach(self, chance: float) -> float:
        """The size that a blip exceeds with this chance for each point, or 0 if blips are rarer.

        Beyond the largest few, ratios follow a power law (Hill, "A simple general approach to
        inference about the tail of a distribution", 1975), up to three times the largest size.
        Its exponent rests on few blips, so this is the prediction limit that allows for its error.
        """
        allowed = chance * self.points
        if len(self.sizes) <= max(allowed, 1):
            return 0.0
        if allowed >= LARGEST / 2:
            return float(np.quantile(self.sizes, 1 - allowed / len(self.sizes)))
        tail = self.sizes[-min(LARGEST, len(self.sizes) // 2 + 1) :]
        excess = tail[1:] - tail[0]
        beyond = excess.sum() * ((len(tail) / allowed) ** (1 / len(excess)) - 1)
        return float(min(tail[0] + beyond, 3 * tail[-1]))


def chance_of_crowd(count: int, expected: float) -> float:
    """How often at least so many series blip on one night, where `expected` do on average."""
    return float(pdtrc(count - 1, expected)) if count else 1.0
