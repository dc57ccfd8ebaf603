"""Cut series into stretches of one level.

The objective is a squared error that is capped, so that one outlier cannot buy a segment, plus
a penalty for each cut (Fearnhead and Rigaill, "Changepoint detection in the presence of
outliers", 2019). The search is optimal partitioning that keeps only the few best open segments.
That makes it linear in the points, and lets many series advance in one NumPy step.
"""

from collections.abc import Sequence

import numpy as np

from analysis.model.scale import Logs

# In squared noises: the most that one point pays, and the price of a cut.
CAP, PENALTY = 9.0, 22.0
OPEN_SEGMENTS = 6
# Series that advance together. Their open segments fit in the processor's cache.
BATCH = 1024


def partition(series: Sequence[Logs]) -> list[list[int]]:
    """For each series, in units of its own noise, the indexes at which a new level starts."""
    cuts: list[list[int]] = [[] for _ in series]
    longest_first = sorted(range(len(series)), key=lambda index: -len(series[index]))
    while longest_first:
        # Short series stay out of a long one's batch, where they would be mostly padding.
        longest = len(series[longest_first[0]])
        batch = [index for index in longest_first[:BATCH] if 4 * len(series[index]) >= longest]
        del longest_first[: len(batch)]
        padded = np.zeros((longest, len(batch)))
        for column, index in enumerate(batch):
            padded[: len(series[index]), column] = series[index]
        starts = _last_starts(padded)
        for column, index in enumerate(batch):
            end = len(series[index])
            while end := int(starts[end - 1, column]):
                cuts[index].append(end)
            cuts[index].reverse()
    return cuts


def _last_starts(values: Logs) -> np.ndarray:
    """For each point and series, where the last segment of the best partition so far starts."""
    points, count = values.shape
    shape = (count, OPEN_SEGMENTS)
    cost, mean, size = np.full(shape, np.inf), np.zeros(shape), np.ones(shape)
    start = np.zeros(shape, dtype=np.int32)
    first_slot = np.arange(count) * OPEN_SEGMENTS
    best_cost = np.zeros(count)
    starts = np.empty((points, count), dtype=np.int32)
    for point, value in enumerate(values):
        # Extend every open segment, by Welford's update. An outlier pays the cap and moves nothing.
        error = value[:, None] - mean
        pull = error / (size + 1)
        added = error * pull * size
        inlier = added < CAP
        cost += np.minimum(added, CAP)
        mean += pull * inlier
        size += inlier
        # A segment that starts here takes the place of the worst.
        worst = first_slot + cost.argmax(axis=1)
        cost.put(worst, best_cost + PENALTY)
        mean.put(worst, value)
        size.put(worst, 1)
        start.put(worst, point)
        best = first_slot + cost.argmin(axis=1)
        best_cost = cost.take(best)
        starts[point] = start.take(best)
    return starts
