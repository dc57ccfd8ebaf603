"""Did it move? The one test behind detection, the gate, the heat map, the index and bisection."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from analysis.model.noise import Noise
from analysis.model.scale import Logs, median

# Real noise has heavy tails: however long the history, they are no lighter than Student's t with
# this many degrees of freedom (Lange, Little and Taylor, "Robust statistical modeling", 1989).
TAIL_FREEDOM = 12
# A shift is real if noise alone gives it less often than the first chance. It is sure, among the
# hundreds that are tested each night, below the second.
REAL, SURE = 0.03, 0.001
# Any run may mislead this often, however clear it looks.
MISLEADING = 0.002
MOST_EVIDENCE = -math.log(MISLEADING)
# Machines wander: by this much for one point, and by less for many. A quiet series wanders less.
WANDER, WANDER_IN_NOISES = 0.075, 12


class Level(NamedTuple):
    """The median of some points on the log scale, and how many points it is worth."""

    value: float
    points: float = 1


class Shift(NamedTuple):
    """The difference between two levels, its standard error, and the freedom of that error."""

    size: float
    error: float
    freedom: float

    @property
    def score(self) -> float:
        return self.size / self.error

    @property
    def chance(self) -> float:
        """How often noise alone gives such a difference, either way, at a place named before."""
        return 2 * float(stdtr(_with_heavy_tails(self.freedom), -abs(self.score)))

    def needed(self, chance: float) -> float:
        """The size that noise alone exceeds with this chance."""
        return self.error * score_needed(self.freedom, chance)

    def has_moved(self, chance: float = REAL) -> bool:
        return abs(self.size) > self.needed(chance)


def level_of(logs: Logs) -> Level:
    return Level(median(logs), len(logs))


def shift(before: Level, after: Level, noise: Noise) -> Shift:
    """Student's test between two levels. The noise must not come from across the two."""
    error = noise.sd * math.sqrt(1 / before.points + 1 / after.points)
    return Shift(after.value - before.value, error, noise.freedom)


@lru_cache(4096)
def score_needed(freedom: float, chance: float) -> float:
    return -float(stdtrit(_with_heavy_tails(freedom), chance / 2))


def _with_heavy_tails(freedom: float) -> float:
    return 1 / (1 / max(freedom, 1) + 1 / TAIL_FREEDOM)


def wander(sd: float, points: float = 1) -> float:
    """How far a level of so many points can stray with no change in the code."""
    return min(WANDER, WANDER_IN_NOISES * sd) / math.sqrt(points)


def evidence(logs: Logs, before: float, after: float, sd: float) -> Logs:
    """For each point, how much likelier it is at the level after than before, as a logarithm.

    It is capped, so that no single run settles anything (Huber, "A robust version of the
    probability ratio test", 1965).
    """
    odds = (after - before) / sd**2 * (logs - (before + after) / 2)
    return np.clip(odds, -MOST_EVIDENCE, MOST_EVIDENCE)
