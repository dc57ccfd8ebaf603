"""From the runs of a lane to the points of one of its series."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from analysis.detect.changes import Series, Version
from analysis.detect.noise import Floats
from data.model.history import NEVER, Integers, Lane, Times

# Runs of one commit that are further apart than this are reruns, not repeats.
BACK_TO_BACK = np.timedelta64(90, "m")
# Up to this commit a series has too little history, and its repeats are compared instead.
FIRST_VERSIONS = 4
# More than the days from 1970 to any run, so that a night holds both a rank and a day.
DAYS = np.int64(2**32)

Mask = NDArray[np.bool_]


class Points(Struct, frozen=True, gc=False):
    values: Floats
    repeats: Floats
    ranks: Integers
    times: Times
    # The run that stands for each point: the last of its repeats.
    run_ids: Integers

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | Mask) -> "Points":
        parts = (self.repeats[which], self.ranks[which], self.times[which], self.run_ids[which])
        return Points(self.values[which], *parts)


class _Layout:
    """Which runs make which points. The metrics that the same runs measured share one."""

    def __init__(self, lane: Lane, measured: Mask) -> None:
        usable = lane.is_ok & measured
        # A slice copies nothing.
        self._runs = slice(None) if usable.all() else usable
        ranks, times = lane.ranks[self._runs], lane.times[self._runs]
        knobs, run_ids = lane.knobs[self._runs], lane.run_ids[self._runs]
        self._columns: tuple[Floats, Integers, Times, Integers]
        self._run_ranks = ranks
        opens = np.ones(len(ranks), dtype=bool)
        opens[1:] = ranks[1:] != ranks[:-1]
        self._one_run_each = bool(opens.all())
        if self._one_run_each:
            self._columns = np.ones(len(ranks)), ranks, times, run_ids
            return
        opens[1:] |= (knobs[1:] != knobs[:-1]) | (times[1:] - times[:-1] > BACK_TO_BACK)
        self._starts = starts = np.flatnonzero(opens)
        self._sizes = sizes = np.diff(starts, append=len(ranks))
        self._repeated = np.repeat(sizes > 1, sizes)
        self._point_of_repeat = opens.cumsum()[self._repeated]
        self._columns = (
            sizes.astype(float),
            ranks[starts],
            times[starts],
            run_ids[starts + sizes - 1],
        )

    def points(self, values: Floats) -> Points:
        values = values[self._runs]
        if not self._one_run_each:
            ordered, repeats = values.copy(), values[self._repeated]
            ordered[self._repeated] = repeats[np.lexsort((repeats, self._point_of_repeat))]
            middle = (self._starts + (self._sizes - 1) // 2, self._starts + self._sizes // 2)
            values = (ordered[middle[0]] + ordered[middle[1]]) / 2
        return Points(values, *self._columns)

    def series(self, values: Floats) -> tuple[Points, Series]:
        """The points without late reruns, and what detection takes of them."""
        points = self.points(values)
        if self._one_run_each:
            return points, Series(points.values, points.repeats)
        points = points[self._on_time]
        runs = values[self._runs]
        versions = [Version(start, end, runs[own]) for start, end, own in self._versions]
        return points, Series(points.values, points.repeats, versions)

    @cached_property
    def _versions(self) -> list[tuple[int, int, Mask]]:
        """The points and the runs of each of the first commits, if several of them ran again."""
        ranks = self._columns[1][self._on_time]
        edges = np.flatnonzero(np.diff(ranks, prepend=-1, append=-1))[: FIRST_VERSIONS + 1].tolist()
        found = [(start, end, self._run_ranks == ranks[start]) for start, end in pairwise(edges)]
        return found if sum(runs.sum() > 1 for _, _, runs in found) > 1 else []

    @cached_property
    def _on_time(self) -> Mask:
        return ~late_reruns(*self._columns[1:3])

    @cached_property
    def nights(self) -> Integers:
        """A number for each point: its commit's, and for a later run of that commit, its day's."""
        _, ranks, times, _ = self._columns
        if self._one_run_each:
            return ranks * DAYS
        ranks, times = ranks[self._on_time], times[self._on_time]
        days = times.astype("datetime64[D]").astype(np.int64).clip(0)
        days[np.diff(ranks, prepend=-1) > 0] = 0
        return np.asarray(ranks * DAYS + days)


def points_of(lane: Lane, metric: str) -> Points:
    values = lane.values[metric]
    return _Layout(lane, ~np.isnan(values)).points(values)


def series_of(lane: Lane) -> Iterator[tuple[str, Points, Series, Integers]]:
    """Each metric that has points: its name, its points, its series and their nights."""
    layouts: dict[bytes, _Layout] = {}
    for name, values in lane.values.items():
        lacking = np.isnan(values)
        if (pattern := lacking.tobytes()) not in layouts:
            layouts[pattern] = _Layout(lane, ~lacking)
        points, series = layouts[pattern].series(values)
        if points:
            yield name, points, series, layouts[pattern].nights


def beyond_limit(points: Points, limit: float, *, higher_is_better: bool) -> int:
    """How many points in a row, up to the newest, are worse than a limit."""
    within = points.values >= limit if higher_is_better else points.values <= limit
    return [*within[::-1], True].index(True)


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


def without_reruns(lane: Lane) -> Lane:
    """The lane less its late reruns, which say nothing on how the case does today."""
    late = late_reruns(lane.ranks, lane.times)
    return lane[~late] if late.any() else lane
