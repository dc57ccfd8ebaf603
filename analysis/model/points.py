"""From the runs of a lane to the points of its series."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from analysis.model.noise import MIN_POINTS, WINDOW
from analysis.model.scale import median
from data.model.history import NEVER, Floats, Integers, Lane, Times
from data.model.metrics import STDERR, is_speed

# Runs of one commit that are further apart than this are reruns, not repeats.
BACK_TO_BACK = np.timedelta64(90, "m")

Mask = NDArray[np.bool_]


class Repeats(NamedTuple):
    """Every run of one commit, which make so many points from `start` on."""

    start: int
    points: int
    runs: Floats


class Series(Struct, frozen=True, gc=False):
    values: Floats
    # How many runs each point stands for.
    repeats: Floats
    # The first few commits, where several of them ran more than once.
    versions: Sequence[Repeats] = ()
    # On the log scale. A score is no surer than its sample, however steady it has been.
    least_noise: float = 0.0


class Points(Series, frozen=True, kw_only=True, gc=False):
    """A series with the commit, time and last run of each point."""

    ranks: Integers
    times: Times
    run_ids: Integers
    # A number that never falls, and is the same for the points of siblings that ran together.
    dates: Integers

    def __len__(self) -> int:
        return len(self.values)


class _Layout:
    """Which runs make which points. The metrics that the same runs measured share one."""

    def __init__(self, lane: Lane, usable: Mask, is_late: Mask | None = None) -> None:
        """Lay runs out as points.

        A run that `is_late` makes no point, but counts among the repeats of its commit.
        """
        self._lane, self._usable = lane, usable
        usable = usable if is_late is None else usable & ~is_late
        # A slice copies nothing.
        self._runs = slice(None) if usable.all() else usable
        self._ranks, self._times = lane.ranks[self._runs], lane.times[self._runs]
        opens = np.ones(len(self._ranks), dtype=bool)
        opens[1:] = self._ranks[1:] != self._ranks[:-1]
        self._is_plain = bool(opens.all())
        self._starts: slice | Integers = slice(None)
        self._sizes, self._run_ids = np.ones(len(opens), dtype=np.int64), lane.run_ids[self._runs]
        self._dates = self._ranks.astype(np.int64) << 32
        if not self._is_plain:
            self._dates[~opens] += self._times[~opens].astype("datetime64[D]").astype(int).clip(0)
            opens[1:] |= (np.diff(lane.knobs[self._runs]) != 0) | (
                np.diff(self._times) > BACK_TO_BACK
            )
            self._starts, self._point_of_run = np.flatnonzero(opens), opens.cumsum()
            self._sizes = np.diff(self._starts, append=len(opens))
            self._run_ids = self._run_ids[self._starts + self._sizes - 1]
        self._repeats = self._sizes.astype(float)

    def points(self, values: Floats, least_noise: float = 0.0) -> Points:
        every, values = values, values[self._runs]
        if not isinstance(starts := self._starts, slice):
            ordered = values[np.lexsort((values, self._point_of_run))]
            values = (
                ordered[starts + (self._sizes - 1) // 2] + ordered[starts + self._sizes // 2]
            ) / 2
        return Points(
            values,
            self._repeats,
            [Repeats(start, points, every[own]) for start, points, own in self._versions],
            least_noise,
            ranks=self._ranks[starts],
            times=self._times[starts],
            run_ids=self._run_ids,
            dates=self._dates[starts],
        )

    @cached_property
    def _versions(self) -> list[tuple[int, int, Mask]]:
        if self._is_plain and len(self._ranks) == np.count_nonzero(self._usable):
            return []
        ranks = self._ranks[self._starts]
        edges = np.flatnonzero(np.diff(ranks, prepend=-1, append=-1))[: MIN_POINTS + 1].tolist()
        found = [
            (start, end - start, self._usable & (self._lane.ranks == ranks[start]))
            for start, end in pairwise(edges)
        ]
        return found if sum(runs.sum() > 1 for _, _, runs in found) > 1 else []


def points_of(lane: Lane, metric: str) -> Points:
    """The median of each commit's back-to-back good runs under one config."""
    values = lane.values[metric]
    return _Layout(lane, lane.is_ok & ~np.isnan(values)).points(values)


def series_of(lane: Lane) -> Iterator[tuple[str, Points]]:
    """Each metric that has points, without late reruns and results that were published again."""
    counted, is_late = lane.is_ok & ~republished(lane), late_reruns(lane.ranks, lane.times)
    layouts: dict[bytes, _Layout] = {}
    for name, values in lane.values.items():
        lacking = np.isnan(values)
        if (pattern := lacking.tobytes()) not in layouts:
            layouts[pattern] = _Layout(lane, counted & ~lacking, is_late)
        errors = lane.values.get(name + STDERR)
        least_noise = 0.0 if errors is None else sampling_noise(values, errors)
        if points := layouts[pattern].points(values, least_noise):
            yield name, points


def sampling_noise(scores: Floats, errors: Floats) -> float:
    """The sampling error of a score at its best level, as a share of that."""
    known = np.flatnonzero((scores > 0) & (errors > 0))[-WINDOW:]
    best = known[scores[known] >= median(scores[known])] if len(known) else known
    return median(errors[best] / scores[best]) if len(best) else 0.0


def republished(lane: Lane) -> Mask:
    """Which of a lane's runs are copies of another commit's, and so no new measurement."""
    is_copy = np.zeros(len(lane.ranks), dtype=bool)
    if len(speeds := [row for name, row in lane.values.items() if is_speed(name)]) > 1:
        values = np.array(speeds)
        if _repeats_a_pair(values):
            runs = np.flatnonzero(lane.is_ok)
            runs = runs[lane.times[runs].argsort(kind="stable")]
            is_copy[runs] = copies(values[:, runs], lane.ranks[runs])
    return is_copy


def _repeats_a_pair(values: Floats) -> bool:
    """Whether two runs agree in two neighbouring metrics, which quickly rules out most lanes."""
    bits = values.view(np.uint64)
    pairs = np.sort(bits * np.uint64(1_000_003) + np.concatenate([bits[1:], bits[:1]]))
    return bool((pairs[:, 1:] == pairs[:, :-1]).any())


def copies(values: Floats, commits: Integers) -> Mask:
    """Which runs repeat an earlier commit's figures: two or more, and most of those that vary.

    `values` has a row for each metric and a column for each run, oldest first. A metric varies if
    most of its values come only once, or only in a row. Coarse figures recur by themselves.
    """
    varying, originals = [], []
    for row in values:
        present = row[~np.isnan(row)]
        counts = np.unique(present[np.diff(present, prepend=np.nan) != 0], return_counts=True)[1]
        if (counts == 1).sum() > max(MIN_POINTS, len(counts) / 2):
            _, firsts, which = np.unique(row, return_index=True, return_inverse=True)
            varying.append(row)
            originals.append(firsts[which])
    # A value may have come before by chance, so each metric proposes an original of its own.
    rows, is_copy = np.array(varying), np.zeros(len(commits), dtype=bool)
    had = (~np.isnan(rows)).sum(axis=0)
    for original in originals:
        alike = (rows[:, original] == rows).sum(axis=0)
        is_copy |= (commits[original] != commits) & (alike >= 2) & (2 * alike > had)
    return is_copy


def overtaken(ranks: Integers, times: Times) -> Mask:
    """Which runs came after a run of a later commit: backfills, bisection and reruns."""
    if (times[1:] >= times[:-1]).all():
        return np.zeros(len(times), dtype=bool)
    earliest_from = np.append(np.minimum.accumulate(times[::-1])[::-1], NEVER)
    return np.asarray(times > earliest_from[np.searchsorted(ranks, ranks, side="right")])


def late_reruns(ranks: Integers, times: Times) -> Mask:
    """Which runs measure again, after the branch moved on, a commit that ran in its day.

    They say how the machines are now, not how the commit was, so they only serve explanations.
    """
    late = overtaken(ranks, times)
    return late & ~late[np.searchsorted(ranks, ranks)] if late.any() else late


def without_reruns(lane: Lane) -> Lane:
    """The lane less its late reruns, which say nothing on how the case does today."""
    late = late_reruns(lane.ranks, lane.times)
    return lane[~late] if late.any() else lane
