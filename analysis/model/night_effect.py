"""What the series of one night have in common, as when they ran on one machine.

Values here are scores: distances from a level, each in the standard errors of its own series.
"""

import math

import numpy as np

from analysis.model.noise import JUMP
from analysis.model.scale import Logs
from analysis.model.shift import SURE, score_needed
from analysis.model.siblings import MIN_TOGETHER
from data.model.history import Integers


def night_share(scores: Logs, nights: Integers) -> float:
    """The mean correlation between two scores of one night (Fisher's intraclass correlation)."""
    scores = scores.clip(-JUMP, JUMP)
    sums, squares = np.bincount(nights, scores), np.bincount(nights, scores**2)
    most = float((np.bincount(nights) - 1) @ squares)
    return max(float(np.sum(sums**2 - squares)) / most, 0.0) if most else 0.0


def error_of_mean(share: float, count: float) -> float:
    """The standard error of the mean of so many scores. What they share does not average out."""
    return math.sqrt(share + (1 - share) / count)


def moved_together(scores: Logs, share: float, groups: Integers) -> Logs:
    """For each score, 1 or -1 if its group moved that way as a whole, and else 0.

    The mean must have moved, and a third of the members with it, so a few blips are not enough.
    """
    sizes = np.bincount(groups)[groups]
    means = np.bincount(groups, scores.clip(-JUMP - 1, JUMP + 1))[groups] / sizes
    errors = np.array([error_of_mean(share, size) for size in sizes.tolist()])
    movers = np.bincount(groups, scores * np.sign(means) > 2)[groups]
    has_moved = np.abs(means) > errors * score_needed(math.inf, 5 * SURE)
    return np.where(has_moved & (movers >= np.maximum(MIN_TOGETHER, sizes / 3)), np.sign(means), 0)
