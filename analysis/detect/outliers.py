"""How far off one point must be before noise no longer explains it."""

import math
from functools import cache

import numpy as np
from scipy.special import stdtr, stdtrit

from analysis.detect.noise import Block

# The recent points that say what is normal now.
WINDOW = 60
# A point is an outlier when it is this far off, on the log scale,
MIN_JUMP = 0.075
# and noise would put it there this rarely.
JUMP_CHANCE = 1e-3
# In a very quiet series a smaller jump will do, if it is this many noises.
QUIET_JUMP = 0.05
QUIET_NOISES = 20
# The newest point is a change if it is an outlier. Once this many points have shown the noise,
# less certainty will do for a jump of this size: the first night is when a drop is easy to trace.
KNOWN_NOISE = 40
LARGE_JUMP = 0.08
LARGE_JUMP_CHANCE = 1e-2


def outlier_limits(noises: Block, points: int) -> Block:
    least = (QUIET_NOISES * noises).clip(QUIET_JUMP, MIN_JUMP)
    return np.asarray(np.maximum(least, _noises_needed(points, JUMP_CHANCE) * noises))


def newest_limits(noises: Block, points: int) -> Block:
    if points < KNOWN_NOISE:
        return outlier_limits(noises, points)
    large = np.maximum(LARGE_JUMP, _noises_needed(points, LARGE_JUMP_CHANCE) * noises)
    return np.asarray(np.minimum(outlier_limits(noises, points), large))


@cache
def _noises_needed(points: int, chance: float) -> float:
    """Student's prediction limit: with few points, both level and noise are uncertain."""
    points = min(points, WINDOW)
    return -float(stdtrit(max(points - 1, 1), chance)) * math.sqrt(1 + 1 / points)


def p_value(errors: float, points: int) -> float:
    return 2 * float(stdtr(points - 1, -errors / math.sqrt(1 + 1 / points)))
