"""Which changes in a series are worth a person's time, and when they are over."""

import math
from dataclasses import dataclass, replace

from analysis.detect.detection import Change, Detection
from analysis.detect.levels import Levels
from analysis.detect.noise import log_scale
from analysis.findings.points import Points
from data.model.findings import Evidence, Finding, LaneKey
from data.model.history import CommitOrder
from data.model.metrics import Metric
from data.model.words import Kind, State
from data.text import change_pct

# Hundreds of series are judged every night, so an incident asks for more certainty than a change.
# A step may start at any point, which gives noise many more chances than the newest point does.
JUMP_P_VALUE = 2e-5
STEP_P_VALUE = 5e-8
# Less will do for a clear step: a recent one of this many noises, or one that has held for
# this many points on each side, where noise could not keep up even a smaller distance.
CLEAR_P_VALUE = 3e-6
RECENT_NOISES = 4.5
SETTLED = 8
SETTLED_NOISES = 2.3
# A young series cannot be that sure of its noise, but a move this large needs no statistics.
OBVIOUS = 0.18
OBVIOUS_NOISES = 8
# The points on each side of a change whose runs explain it.
POINTS_BEFORE = 6
POINTS_AFTER = 3


@dataclass(frozen=True, slots=True)
class Judged:
    """One series with what detection found in it."""

    lane: LaneKey
    metric: Metric
    points: Points
    detection: Detection

    def is_worse(self, change: Change) -> bool:
        return (change.after < change.before) == self.metric.higher_is_better


def distance(before: float, after: float) -> float:
    """The size of a move as a log ratio, or infinity if it leaves, reaches or crosses zero."""
    if before == after:
        return 0.0
    return abs(math.log(after / before)) if before * after > 0 else math.inf


def find(series: Judged, order: CommitOrder, min_change_pct: float) -> list[tuple[Change, Finding]]:
    """Pair changes with the finding that each opens or ends."""
    paired: list[tuple[Change, Finding]] = []
    unrecovered: list[Finding] = []
    creep: Change | None = None
    unsure: Change | None = None
    for change in series.detection.changes:
        worse = series.is_worse(change)
        if unrecovered and not worse:
            creep = None
            ended = [one for one in unrecovered if _is_back(series, one, change, min_change_pct)]
            for finding in ended:
                unrecovered.remove(finding)
                finding.recover(
                    order.shas[series.points.ranks[change.start]],
                    series.points.times[change.start].item(),
                )
            closest = ended[0] if ended else unrecovered[-1]
            old_level = closest.evidence.before or 0.0
            gain = replace(change, before=old_level)
            surpassed = not unrecovered and change.confirmed and not series.is_worse(gain)
            if not (surpassed and _is_large(gain, 3 * min_change_pct)):
                paired.append((change, closest))
                continue
        if not _is_sure(change, series.detection.noise):
            unsure = change
            continue
        if unsure and unsure.end == change.start and _undoes(change, unsure):
            continue
        whole = change
        if creep and series.is_worse(creep) == worse and not _is_large(change, min_change_pct):
            whole = _join(creep, change)
        creep = None if _is_large(whole, min_change_pct) else whole
        if creep is None:
            finding = _finding(series, whole, order)
            paired.append((whole, finding))
            if worse:
                unrecovered.append(finding)
    return paired


def _is_large(change: Change, min_change_pct: float) -> bool:
    return abs(change.after - change.before) >= abs(change.before) * min_change_pct / 100


def _is_sure(change: Change, noise: float) -> bool:
    size, points = distance(change.before, change.after), change.end - change.start
    if change.p_value < STEP_P_VALUE or size >= max(OBVIOUS, OBVIOUS_NOISES * noise):
        return True
    if not change.confirmed:
        return change.p_value < JUMP_P_VALUE
    clear = size >= (SETTLED_NOISES if points >= SETTLED else RECENT_NOISES) * noise
    return clear and change.points_before >= SETTLED and change.p_value < CLEAR_P_VALUE


def _undoes(change: Change, earlier: Change) -> bool:
    """Coming back from a move that nobody was told of is no news either."""
    return abs(change.after - earlier.before) < abs(earlier.after - earlier.before) / 2


def _join(first: Change, last: Change) -> Change:
    """Steps too small to matter, that together do, are a drift."""
    return replace(first, end=last.end, after=last.after, drift_end=last.start)


def _is_back(series: Judged, finding: Finding, change: Change, min_change_pct: float) -> bool:
    old, bad = finding.evidence.before or 0.0, finding.evidence.after or 0.0
    lost = (old - change.after) * (1 if series.metric.higher_is_better else -1)
    error = series.detection.noise * math.sqrt(
        1 / (change.end - change.start) + 1 / finding.evidence.points_before
    )
    return lost <= min(abs(old - bad) / 2, abs(old) * max(min_change_pct / 100, 2.5 * error))


def _doubt(series: Judged, change: Change) -> tuple[int, int]:
    """Noise can hide where a small step is: it starts between these two points."""
    if change.drift_end or not change.confirmed:
        return change.start, change.drift_end or change.start
    levels = Levels(log_scale(series.points.values), series.detection.noise, 0.0)
    start = change.start - change.points_before
    return levels.doubt(start, change.start, change.end, series.points.repeats)


def _finding(series: Judged, change: Change, order: CommitOrder) -> Finding:
    points = series.points
    earliest, latest = _doubt(series, change)
    good, bad, widest_good, widest_bad = (
        order.shas[points.ranks[index]]
        for index in (change.start - 1, change.drift_end or change.start, earliest - 1, latest)
    )
    first = change.start - min(change.points_before, POINTS_BEFORE)
    settled = min(change.drift_end or change.start, change.end - 1)
    newest = series.detection.changes[-1]
    times = points.times[change.start : change.end]
    return Finding(
        **series.lane._asdict(),
        kind=Kind.REGRESSION if series.is_worse(change) else Kind.IMPROVEMENT,
        state=State.CONFIRMED if change.confirmed else State.SUSPECTED,
        metric=series.metric.name,
        good_commit=good,
        bad_commit=bad,
        good_time=points.times[change.start - 1].item(),
        since=times.min().item(),
        until=times.max().item(),
        change_pct=change_pct(change.before, change.after),
        evidence=Evidence(
            before=change.before,
            after=change.after,
            today=newest.after if newest.end > change.end else None,
            unit=series.metric.unit,
            noise=series.detection.noise,
            points_before=change.points_before,
            points_after=change.end - change.start,
            p_value=change.p_value,
            drift=change.drift_end is not None,
            widest=None if (widest_good, widest_bad) == (good, bad) else (widest_good, widest_bad),
            good_runs=points.run_ids[first : change.start].tolist(),
            bad_runs=points.run_ids[settled : min(settled + POINTS_AFTER, change.end)].tolist(),
        ),
    )
