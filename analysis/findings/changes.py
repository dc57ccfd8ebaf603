"""Which changes in a series are worth a person's time, and when they are over."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from analysis.detect.changes import Change
from analysis.detect.fit import doubt
from analysis.detect.outliers import JUMP_CHANCE
from analysis.findings.judged import Judged
from data.model.findings import Evidence, Finding
from data.model.history import CommitOrder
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
# A gain that makes up a loss is only a recovery, unless it goes this many times the least change
# beyond the old level, or the loss had lasted so long that its level had become normal.
SURPASSING = 3
LONG_LOSS = np.timedelta64(30, "D")
# A level is back at the old one within this many standard errors.
BACK_ERRORS = 2.5
# The points on each side of a change whose runs explain it.
POINTS_BEFORE = 6
POINTS_AFTER = 3


def find(
    series: Judged, order: CommitOrder, min_change_pct: float, is_weak: Callable[[Change], bool]
) -> list[tuple[Change, Finding]]:
    """Pair changes with the finding that each opens or ends."""
    paired: list[tuple[Change, Finding]] = []
    losses: list[tuple[Change, Finding]] = []
    creep: Change | None = None
    unsure: Change | None = None
    for change in _telling(series):
        worse = series.is_worse(change)
        if losses and not worse:
            creep = None
            ended = [one for one in losses if _is_back(series, one[0], change, min_change_pct)]
            loss, finding = ended[0] if ended else losses[-1]
            paired.append((change, finding))
            losses = [one for one in losses if one not in ended]
            for _, over in ended:
                rank, time = series.points.ranks[change.start], series.points.times[change.start]
                over.recover(order.shas[rank], time.item())
            if not _is_news(series, loss, change, min_change_pct):
                continue
        vouched = _is_vouched_for(change, series.detection.noise, min_change_pct)
        if not (vouched or _is_sure(change, series.detection.noise)) or is_weak(change):
            unsure = change
        elif unsure and unsure.end == change.start and _undoes(change, unsure):
            continue
        else:
            large = vouched or change.is_at_least(min_change_pct)
            if creep and series.is_worse(creep) == worse and not large:
                change = _join(creep, change)
            creep = None if large or change.is_at_least(min_change_pct) else change
            # A slow gain has no commit to credit, and asks nothing of anyone.
            if creep is None and (worse or change.drift_end is None):
                paired.append((change, _finding(series, change, order)))
                if worse:
                    losses.append(paired[-1])
    return paired


def _telling(series: Judged) -> list[Change]:
    """One point that is no outlier is a hint for a chart. It neither opens nor ends anything."""
    return [one for one in series.changes if one.confirmed or one.p_value < 2 * JUMP_CHANCE]


def _is_vouched_for(change: Change, noise: float, min_change_pct: float) -> bool:
    """Whether siblings made a large move with it, and its own is not plainly too small."""
    if change.shared is None or abs(math.expm1(change.shared.size)) < min_change_pct / 100:
        return False
    error = noise * math.sqrt(1 / (change.end - change.start) + 1 / change.points_before)
    return change.is_at_least(min_change_pct - 2 * 100 * error)


def _is_sure(change: Change, noise: float) -> bool:
    size, points = change.size, change.end - change.start
    if change.repeated:
        return True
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


def _is_back(series: Judged, loss: Change, gain: Change, min_change_pct: float) -> bool:
    lost = (loss.before - gain.after) * (1 if series.metric.higher_is_better else -1)
    error = series.detection.noise * math.sqrt(1 / (gain.end - gain.start) + 1 / loss.points_before)
    margin = abs(loss.before) * max(min_change_pct / 100, BACK_ERRORS * error)
    return lost <= min(abs(loss.before - loss.after) / 2, margin)


def _is_news(series: Judged, loss: Change, gain: Change, min_change_pct: float) -> bool:
    """Whether a gain after a loss is an improvement in its own right."""
    net = replace(gain, before=loss.before)
    surpassed = not series.is_worse(net) and net.is_at_least(SURPASSING * min_change_pct)
    lasted = series.points.times[gain.start] - series.points.times[loss.start]
    return gain.confirmed and (surpassed or bool(lasted >= LONG_LOSS))


def _doubt(series: Judged, change: Change) -> tuple[int, int]:
    """Noise can hide where a small step is: it starts between these two points."""
    if change.drift_end or change.repeated or not change.confirmed:
        return change.start, change.drift_end or change.start
    if change.shared:
        return change.shared.doubt
    return doubt(series.series, change, series.detection.noise)


def _finding(series: Judged, change: Change, order: CommitOrder) -> Finding:
    points = series.points
    earliest, latest = _doubt(series, change)
    good, bad, widest_good, widest_bad = (
        order.shas[points.ranks[index]]
        for index in (change.start - 1, change.drift_end or change.start, earliest - 1, latest)
    )
    first = change.start - min(change.points_before, POINTS_BEFORE)
    settled = min(change.drift_end or change.start, change.end - 1)
    newest = _telling(series)[-1]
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
