"""A change that little else bears out is weak, where these series do as much by themselves."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from analysis.detect.changes import Change
from analysis.detect.noise import Floats
from analysis.findings.judged import Judged, JudgedLane

# A change is lone unless this many other cases move with it. For one night's change, add this
# many times the cases that blip on an average night.
MIN_COMPANY = 2
TIMES_BLIPS = 3
# Spikes of half its size or more explain a lone change, unless they would last so long less
# often than this. They come in bursts, so the bar is far below what independence would need.
SPIKE_CHANCE = 1e-6
# Levels wander in a group whose series have each taken this many small steps, on average.
SMALL_STEP = 0.03
WANDERING_STEPS = 2
# There a change must be this large, or twice the least that matters, or move this share of cases.
WANDER_PCT = 5.0
MANY = 0.25


class _Spans:
    """Stretches of nights, each after one night and up to another."""

    def __init__(self, spans: Iterable[tuple[int, int]]) -> None:
        every = list(spans)
        self._starts = sorted(start for start, _ in every)
        self._ends = sorted(end for _, end in every)

    def overlapping(self, start: int, end: int) -> int:
        return bisect_left(self._starts, end) - bisect_right(self._ends, start)


class Company:
    """What a group of sibling lanes did, in the metrics that open incidents."""

    def __init__(self, lanes: Sequence[JudgedLane]) -> None:
        self._lanes = [lane for lane in lanes if lane.leading]

    def is_lone(self, lane: JudgedLane, series: Judged, change: Change) -> bool:
        """Whether a secondary metric moved while the case's others and its siblings stayed flat."""
        if series is lane.leading[0] or change.shared or _moved_too(lane.leading, series, change):
            return False
        blips = 0.0 if change.confirmed else len(self._lanes) * self._spike_rate(series, 0)
        alike = self._others(self._moves[series.is_worse(change)], series, change)
        return alike < MIN_COMPANY + TIMES_BLIPS * blips

    def is_weak(
        self, lane: JudgedLane, series: Judged, min_change_pct: float, change: Change
    ) -> bool:
        if self.is_lone(lane, series, change) and self._could_be_spikes(series, change):
            return True
        if change.is_at_least(min(WANDER_PCT, 2 * min_change_pct)) or not self._wanders:
            return False
        # One commit often speeds some cases up as it slows others down.
        moved = sum(spans.overlapping(*series.span(change)) for spans in self._moves.values()) - 1
        is_among_many = moved >= MANY * self._others(self._lives, series, change)
        return not (is_among_many or _moved_too(lane.directed, series, change))

    def _could_be_spikes(self, series: Judged, change: Change) -> bool:
        least = change.size / 2
        own = sum(abs(blip) >= least for blip in series.detection.blips) / len(series.points)
        chance = max(own, self._spike_rate(series, least)) ** (change.end - change.start)
        return not change.confirmed or chance > SPIKE_CHANCE

    @staticmethod
    def _others(spans: _Spans, series: Judged, change: Change) -> int:
        return spans.overlapping(*series.span(change)) - 1

    def _spike_rate(self, series: Judged, size: float) -> float:
        blips, points = self._blips[series.metric.name]
        return float(len(blips) - blips.searchsorted(size)) / points

    @cached_property
    def _moves(self) -> dict[bool, _Spans]:
        """Where lanes got worse, and where better. Several metrics at one place count once."""
        moves = {
            (series.lane, series.is_worse(change), series.span(change))
            for lane in self._lanes
            for series in lane.leading
            for change in series.changes
        }
        return {
            worse: _Spans(span for _, is_worse, span in moves if is_worse == worse)
            for worse in (True, False)
        }

    @cached_property
    def _lives(self) -> _Spans:
        every = (lane.leading[0].nights for lane in self._lanes)
        return _Spans((nights.item(0), nights.item(-1)) for nights in every)

    @cached_property
    def _wanders(self) -> bool:
        changes = (one for lane in self._lanes for one in lane.leading[0].detection.changes)
        small = [change for change in changes if change.size < SMALL_STEP]
        return len(small) >= WANDERING_STEPS * len(self._lanes)

    @cached_property
    def _blips(self) -> dict[str, tuple[Floats, int]]:
        """For each metric, the sizes of its blips in order, and its points."""
        sizes: dict[str, list[float]] = defaultdict(list)
        points: Counter[str] = Counter()
        for series in (one for lane in self._lanes for one in lane.leading):
            sizes[series.metric.name] += map(abs, series.detection.blips)
            points[series.metric.name] += len(series.points)
        return {name: (np.sort(sizes[name]), count) for name, count in points.items()}


def _moved_too(metrics: Sequence[Judged], series: Judged, change: Change) -> bool:
    others = (one for one in metrics if one is not series)
    return any(one.goes_with(own, series, change) for one in others for own in one.changes)
