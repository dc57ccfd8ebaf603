"""Pick out, in bulk, the series that could hold a change. Most of a healthy fleet is flat."""

import math

import numpy as np
from numpy.typing import NDArray

from analysis.model.partition import CAP, PENALTY
from analysis.model.scale import Logs


def could_change(residuals: Logs, sds: Logs, limits: Logs) -> NDArray[np.bool_]:
    """Which rows end in an outlier, have two in a row, or have a stretch that lies off their level.

    It asks less gain of a stretch than the partition does, since its search is coarser.
    """
    count = residuals.shape[1]
    beyond = np.abs(residuals) > limits.astype(residuals.dtype)[:, None]
    found = np.asarray((beyond[:, 1:] & beyond[:, :-1]).any(axis=1) | beyond[:, -1])

    scores = residuals / sds.astype(residuals.dtype)[:, None]
    scores = scores.clip(-math.sqrt(CAP), math.sqrt(CAP))
    sums = (scores - scores.mean(axis=1, keepdims=True)).cumsum(axis=1)
    before = np.arange(1, count, dtype=residuals.dtype)
    gains = np.square(sums[:, :-1]) * (count / (before * (count - before)))
    found |= gains.max(axis=1, initial=0) > 2 / 3 * PENALTY

    width = 4
    while 2 * width <= count:
        stride = width // 4
        stretches = np.abs(sums[:, width::stride] - sums[:, :-width:stride])
        found |= stretches.max(axis=1) ** 2 > PENALTY * width * (1 - width / count)
        width *= 2
    return found
