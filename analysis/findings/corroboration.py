"""Whether anything bears a step out. One that stands alone is weak where that often happens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

from analysis.findings.series import FittedLane, FittedSeries
from analysis.model.changes import Step
from analysis.model.shift import REAL
from analysis.model.siblings import MIN_TOGETHER
from analysis.model.tails import Tails, chance_of_crowd
from data.model.metrics import is_score

# Blips of half its size explain a lone step, unless they would last so long less often than this.
# They come in bursts, so the bar is far below what independence would need.
BLIP_CHANCE = 1e-6
# Levels wander in a group whose series have each taken two steps under this size, on average.
SMALL_STEP = 0.03
# There a step must be this large, or twice the least that matters, or move this share of cases.
WANDER_PCT, MANY = 5.0, 0.25


class _Spans:
    """Stretches of dates, each after one date and up to another."""

    def __init__(self, spans: Iterable[tuple[int, int]]) -> None:
        every = list(spans)
        self._starts, self._ends = (sorted(span[end] for span in every) for end in (0, 1))

    def overlapping(self, start: int, end: int) -> int:
        return bisect_left(self._starts, end) - bisect_right(self._ends, start)


class Corroboration:
    """What a group of sibling lanes did, in the metrics that open incidents."""

    def __init__(self, lanes: Sequence[FittedLane]) -> None:
        self._lanes = [lane for lane in lanes if lane.leading]
        self._tails: dict[str, Tails] = {}

    def is_lone(self, lane: FittedLane, series: FittedSeries, step: Step) -> bool:
        """Whether a secondary metric moved while the case's others and its siblings stayed flat."""
        is_main = series is lane.leading[0] or is_score(series.metric.name)
        if is_main or step.shared_size or _moved_too(lane.leading, series, step):
            return False
        others = self._moves[series.is_worse(step)].overlapping(*series.span(step)) - 1
        blips = 0.0 if step.is_confirmed else len(self._lanes) * self._blips(series).chance()
        return others < MIN_TOGETHER - 1 or chance_of_crowd(others, blips) > REAL

    def is_weak(self, lane: FittedLane, series: FittedSeries, least_pct: float, step: Step) -> bool:
        """Whether it is lone and like the group's blips, or small and like its wandering."""
        if self.is_lone(lane, series, step):
            points = min(step.points_before, step.points_after)
            both = _tails([series]), self._blips(series)
            if points == 1 or any(own.chance(step.size / 2, points) > BLIP_CHANCE for own in both):
                return True
        if step.is_at_least(min(WANDER_PCT, 2 * least_pct)) or not self._wanders:
            return False
        # One commit often speeds some cases up as it slows others down.
        moved = sum(spans.overlapping(*series.span(step)) for spans in self._moves.values()) - 1
        is_among_many = moved >= MANY * (self._lives.overlapping(*series.span(step)) - 1)
        return not (is_among_many or _moved_too(lane.directed, series, step))

    def _blips(self, series: FittedSeries) -> Tails:
        if (name := series.metric.name) not in self._tails:
            every = (own for lane in self._lanes for own in lane.leading)
            self._tails[name] = _tails([own for own in every if own.metric.name == name])
        return self._tails[name]

    @cached_property
    def _moves(self) -> dict[bool, _Spans]:
        """Where lanes got worse, and where better. Several metrics at one place count once."""
        moves = {
            (series.lane, series.is_worse(step), series.span(step))
            for lane in self._lanes
            for series in lane.leading
            for step in series.steps
        }
        return {way: _Spans(at for _, worse, at in moves if worse == way) for way in (True, False)}

    @cached_property
    def _lives(self) -> _Spans:
        every = (lane.leading[0].points.dates for lane in self._lanes)
        return _Spans((dates.item(0), dates.item(-1)) for dates in every)

    @cached_property
    def _wanders(self) -> bool:
        steps = (step for lane in self._lanes for step in lane.leading[0].fit.steps)
        return sum(step.size < SMALL_STEP for step in steps) >= 2 * len(self._lanes)


def _tails(every: Sequence[FittedSeries]) -> Tails:
    sizes = (abs(blip) for series in every for blip in series.fit.blips.tolist())
    return Tails.of(sizes, sum(len(series.points) for series in every))


def _moved_too(metrics: Sequence[FittedSeries], series: FittedSeries, step: Step) -> bool:
    others = (other for other in metrics if other is not series)
    return any(other.goes_with(own, series, step) for other in others for own in other.steps)
