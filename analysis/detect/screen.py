"""Pick out, in bulk, the series that could hold a change. Most of a healthy fleet is flat."""

import math

import numpy as np
from numpy.typing import NDArray

from analysis.detect.noise import Block
from analysis.detect.partition import CAP

# In squared noises: what one cut, or a stretch between two cuts, must gain to be looked at.
# The partition asks 22 and 44, and the rest is room for the coarser search here.
STEP_GAIN = 14.0
STRETCH_GAIN = 22.0


def could_change(residuals: Block, noises: Block, limits: Block) -> NDArray[np.bool_]:
    """`residuals` are from each series' median, and a point beyond its limit is an outlier."""
    count = residuals.shape[1]
    beyond = np.abs(residuals) > limits.astype(residuals.dtype)[:, None]
    found = np.asarray((beyond[:, 1:] & beyond[:, :-1]).any(axis=1))

    scores = (residuals / noises.astype(residuals.dtype)[:, None]).clip(
        -math.sqrt(CAP), math.sqrt(CAP)
    )
    scores -= scores.mean(axis=1, keepdims=True)
    sums = scores.cumsum(axis=1)
    before = np.arange(1, count, dtype=residuals.dtype)
    gains = np.square(sums[:, :-1]) * (count / (before * (count - before)))
    found |= gains.max(axis=1) > STEP_GAIN

    width = 4
    while 2 * width <= count:
        stride = width // 4
        stretches = np.abs(sums[:, width::stride] - sums[:, :-width:stride])
        found |= stretches.max(axis=1) ** 2 > STRETCH_GAIN * width * (1 - width / count)
        width *= 2
    return found
