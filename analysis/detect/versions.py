"""Changes among the first few commits of a series, where repeats stand in for a history."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import stdtr

from analysis.detect.changes import Cut, Version
from analysis.detect.noise import FLOOR, median
from analysis.detect.outliers import MIN_JUMP

CHANCE = 0.01
# Back-to-back repeats cannot show how one night differs from the next, so those need MIN_JUMP.
MIN_SIZE = 0.05


def version_cuts(versions: Sequence[Version], least: float) -> list[Cut]:
    """Student's test between neighbouring commits. A move must also be `least`, as a log ratio."""
    cuts = []
    for earlier, later in pairwise(versions):
        if min(len(one.runs) for one in (earlier, later)) < 2:
            continue
        if min(one.runs.min() for one in (earlier, later)) <= 0:
            continue
        before, after = np.log(earlier.runs), np.log(later.runs)
        freedom = len(before) + len(after) - 2
        variance = (before.var() * len(before) + after.var() * len(after)) / freedom
        error = max(math.sqrt(variance), FLOOR) * math.sqrt(1 / len(before) + 1 / len(after))
        size = abs(median(after) - median(before))
        p_value = 2 * float(stdtr(freedom, -size / error))
        is_one_night = min(one.end - one.start for one in (earlier, later)) == 1
        if p_value < CHANCE and size >= max(MIN_JUMP if is_one_night else MIN_SIZE, least):
            cuts.append(Cut(later.start, p_value, repeated=True))
    return cuts
