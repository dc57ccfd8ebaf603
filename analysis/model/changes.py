"""Find the changes in series that are statistically real. `findings` decides which matter.

Series of one length are measured together, as a block. Only those that could hold a change are
then fitted one by one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from analysis.model.drift import find_drifts
from analysis.model.noise import (
    MIN_POINTS,
    NIGHT_SHARE,
    WINDOW,
    Noise,
    flip_noises,
    noises,
    repeat_noise,
)
from analysis.model.partition import partition
from analysis.model.points import Series
from analysis.model.scale import Logs, distance, log_scale, median, medians
from analysis.model.screen import could_change
from analysis.model.segments import Segments, short_levels
from analysis.model.shift import REAL, Level, level_of, score_needed, shift, wander


class Cut(Struct, frozen=True, gc=False):
    """A new level begins at the point `start`, or as far as the noise can tell, within `doubt`."""

    start: int
    doubt: tuple[int, int]
    chance: float
    # A drift takes all the points of its `doubt` to reach the new level.
    is_drift: bool = False
    # Whether repeats on both sides bear it out, which takes no history.
    is_repeated: bool = False
    # The typical move of the siblings that made it too, on the log scale.
    shared_size: float = 0.0


class Step(Cut, frozen=True, kw_only=True, gc=False):
    """A cut with its two levels, in the metric's own unit. They reach from `first` up to `end`."""

    first: int
    end: int
    before: float
    after: float
    # False while only the newest point shows it.
    is_confirmed: bool

    @property
    def size(self) -> float:
        return distance(self.before, self.after)

    @property
    def points_before(self) -> int:
        return self.start - self.first

    @property
    def points_after(self) -> int:
        return self.end - self.start

    def is_at_least(self, change_pct: float) -> bool:
        return abs(self.after - self.before) >= abs(self.before) * change_pct / 100


class Fit(Struct, frozen=True, gc=False):
    """What the model makes of one series."""

    steps: list[Step]
    # That of the points before the newest.
    noise: Noise
    is_two_level: bool
    # How far each point lies from its level, on the log scale.
    residuals: Logs
    # How far off a point must be to be an outlier; infinite if the series is too young to say.
    limit: float

    @property
    def blips(self) -> Logs:
        """The residuals of the outliers that came back."""
        earlier = self.residuals[:-1]
        return earlier[np.abs(earlier) > self.limit]


def fit(every: Sequence[Series]) -> list[Fit]:
    """Fit levels to each series. None has a bearing on another."""
    fits: dict[int, Fit] = {}
    restless: list[tuple[int, Logs, float, float]] = []
    for places in _blocks(every):
        with np.errstate(over="ignore"):
            # Single precision is ample, and much faster.
            values = np.array([every[place].values for place in places], dtype=np.float32)
        logs = log_scale(values.clip(-1e38, 1e38, out=values))
        logs -= medians(logs[:, :: max(logs.shape[1] // (2 * WINDOW), 1)])[:, None]
        flips, earlier = flip_noises(logs), logs[:, -WINDOW - 1 : -1]
        least = np.maximum(flips, [every[place].least_noise for place in places])
        sds, recent = (np.maximum(noises(part), least).tolist() for part in (logs, earlier))
        for row, place in enumerate(places):
            noise = Noise(recent[row], max(earlier.shape[1] - 1, 0))
            fits[place] = Fit(
                [], noise, flips.item(row) > 0, logs[row], _limit(every[place], noise)
            )
        limits = np.array([fits[place].limit for place in places])
        is_restless = could_change(logs, np.array(sds), limits)
        restless += [
            (place, logs[row], sds[row], flips.item(row))
            for row, place in enumerate(places)
            if is_restless[row] or every[place].versions
        ]
    proposals = partition([logs / sd for _, logs, sd, _ in restless])
    for (place, _, sd, flip), proposal in zip(restless, proposals, strict=True):
        fits[place] = _fit_levels(every[place], fits[place], proposal, sd, flip)
    return [fits[place] for place in range(len(every))]


def _blocks(every: Sequence[Series]) -> Iterator[list[int]]:
    """The places of series of one length, as many at a time as fit in the processor's cache."""
    by_length = defaultdict(list)
    for place, series in enumerate(every):
        by_length[len(series.values)].append(place)
    for length, places in by_length.items():
        rows = max(2**16 // length, 1)
        yield from (places[start : start + rows] for start in range(0, len(places), rows))


def _newest_worth(series: Series) -> float:
    """How many usual points the newest is worth. Repeats cannot average out what a night shares."""
    fewer = series.repeats.item(-2) / series.repeats.item(-1)
    return 1 / (NIGHT_SHARE + (1 - NIGHT_SHARE) * min(fewer, 1))


def _limit(series: Series, noise: Noise) -> float:
    if len(series.values) <= MIN_POINTS:
        return math.inf
    error = noise.sd * math.sqrt(1 / (noise.freedom + 1) + 1 / _newest_worth(series))
    return max(error * score_needed(noise.freedom, REAL), wander(noise.sd))


def _fit_levels(series: Series, flat: Fit, proposal: list[int], sd: float, flip: float) -> Fit:
    """Turn the partition's proposal into steps and drifts, starting from a fit with none."""
    logs, limit, count = flat.residuals, flat.limit, len(series.values)
    cuts = {cut.start: cut for cut in _between_versions(series, limit)}
    fixed = frozenset(cuts)
    for drift in find_drifts(Segments(logs, flip), sd, proposal):
        logs = logs - drift.rise(count)
        proposal = [cut for cut in proposal if cut not in drift.replaces]
        cuts[drift.start] = Cut(drift.start, (drift.start, drift.end), drift.chance, is_drift=True)

    segments = Segments(logs, flip, fixed)
    starts = segments.prune(proposal)
    if brief := short_levels(logs - segments.fitted(starts), limit):
        starts = segments.prune([*starts, *brief])
    if (placed := segments.place(starts)) != starts:
        starts = segments.prune(placed)
    for first, start, end in zip([0, *starts], starts, [*starts[1:], count], strict=False):
        if start not in fixed:
            chance = segments.shift(first, start, end).chance
            cuts[start] = Cut(start, segments.doubt(first, start, end), chance)

    if newest := _newest(series, segments, starts, flat):
        cuts.setdefault(newest.start, newest)
    residuals = logs - segments.fitted(starts)
    steps = with_levels(series.values, cuts.values())
    return Fit(steps, flat.noise, flat.is_two_level, residuals, limit)


def _newest(series: Series, segments: Segments, starts: list[int], flat: Fit) -> Cut | None:
    """A cut before the newest point, if that is an outlier: the first night is the one to catch."""
    logs, newest, first = segments.logs, len(series.values) - 1, starts[-1] if starts else 0
    if newest == first:
        return None
    level, least = segments.level(first, newest), flat.limit
    if first and level.points < MIN_POINTS:
        # A new level has a noise of its own, which is not known yet: stalls differ in length.
        least = max(least, abs(level.value - logs.item(first - 1)) / 2)
    jump = shift(level, Level(logs.item(newest), _newest_worth(series)), flat.noise)
    return Cut(newest, (newest, newest), jump.chance) if abs(jump.size) > least else None


def _between_versions(series: Series, limit: float) -> Iterator[Cut]:
    """Cuts among the first few commits, where repeats stand in for a history."""
    for earlier, later in pairwise(series.versions):
        if min(len(earlier.runs), len(later.runs)) < 2:
            continue
        sides = np.split(log_scale(np.append(earlier.runs, later.runs)), [len(earlier.runs)])
        step = shift(level_of(sides[0]), level_of(sides[1]), repeat_noise(sides))
        # Repeats cannot show how one night differs from the next. A long history does.
        least = wander(math.inf, min(earlier.points, later.points))
        least = max(least, limit) if len(series.values) > WINDOW / 4 else least
        if step.has_moved() and abs(step.size) >= least:
            yield Cut(later.start, (later.start, later.start), step.chance, is_repeated=True)


def with_levels(values: Logs, cuts: Iterable[Cut]) -> list[Step]:
    """Give each cut its levels. Where a drift has not settled, its last few points give one."""
    ordered = sorted(cuts, key=lambda cut: cut.start)
    edges = [0, *(cut.start for cut in ordered), len(values)]
    settled = [0, *(cut.doubt[1] if cut.is_drift else 0 for cut in ordered)]
    levels = [
        median(values[max(start, min(since, end - MIN_POINTS)) : end])
        for (start, end), since in zip(pairwise(edges), settled, strict=True)
    ]
    return [
        Step(
            *(getattr(cut, name) for name in Cut.__struct_fields__),
            first=edges[at],
            end=edges[at + 2],
            before=levels[at],
            after=levels[at + 1],
            is_confirmed=cut.is_repeated or cut.start < len(values) - 1,
        )
        for at, cut in enumerate(ordered)
        if levels[at] != levels[at + 1]
    ]
