"""From the runs of a lane to the points of one of its series."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analysis.detect.noise import Floats
from data.model.history import NEVER, Integers, Lane, Times

# Runs of one commit that are further apart than this are reruns, not repeats.
BACK_TO_BACK = np.timedelta64(90, "m")


@dataclass(frozen=True, slots=True)
class Points:
    values: Floats
    repeats: Floats
    ranks: Integers
    times: Times
    # The run that stands for each point: the last of its repeats.
    run_ids: Integers

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | NDArray[np.bool_]) -> "Points":
        parts = (self.repeats[which], self.ranks[which], self.times[which], self.run_ids[which])
        return Points(self.values[which], *parts)


def points_of(lane: Lane, metric: str) -> Points:
    usable = np.flatnonzero(lane.is_ok & ~np.isnan(lane.values[metric]))
    values, ranks, times = lane.values[metric][usable], lane.ranks[usable], lane.times[usable]
    knobs = lane.knobs[usable]
    opens = np.ones(len(usable), dtype=bool)
    opens[1:] = (
        (ranks[1:] != ranks[:-1])
        | (knobs[1:] != knobs[:-1])
        | (times[1:] - times[:-1] > BACK_TO_BACK)
    )
    if opens.all():
        return Points(values, np.ones(len(values)), ranks, times, lane.run_ids[usable])
    starts = np.flatnonzero(opens)
    sizes = np.diff(starts, append=len(usable))
    ordered = values[np.lexsort((values, opens.cumsum()))]
    medians = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    run_ids = lane.run_ids[usable[starts + sizes - 1]]
    return Points(medians, sizes.astype(float), ranks[starts], times[starts], run_ids)


def overtaken(ranks: Integers, times: Times) -> NDArray[np.bool_]:
    """Which runs came after a run of a later commit: backfills, bisection and reruns."""
    if (times[1:] >= times[:-1]).all():
        return np.zeros(len(times), dtype=bool)
    earliest_from = np.append(np.minimum.accumulate(times[::-1])[::-1], NEVER)
    return np.asarray(times > earliest_from[np.searchsorted(ranks, ranks, side="right")])


def late_reruns(ranks: Integers, times: Times) -> NDArray[np.bool_]:
    """Which runs measure again, after the branch moved on, a commit that ran in its day.

    They say how the machines are now, not how the commit was, so they are witnesses for an
    explanation and stay out of detection.
    """
    late = overtaken(ranks, times)
    return late & ~late[np.searchsorted(ranks, ranks)] if late.any() else late
