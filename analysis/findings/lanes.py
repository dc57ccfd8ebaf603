"""Analyse lanes: detect changes in every series, and explain those that matter."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from analysis.detect.detection import Change, Series, detect
from analysis.findings import missing
from analysis.findings.changes import Judged, find
from analysis.findings.points import late_reruns, points_of
from data.model.findings import Finding, LaneKey, LaneRow
from data.model.history import CommitOrder, Lane
from data.model.metrics import Metric, headline
from data.model.series import ChangeRow, SeriesRow
from data.model.settings import Detection
from data.model.words import Kind, State
from data.text import change_pct

# A change in another metric within this many points supports a finding.
NEARBY = 2


@dataclass(slots=True)
class Analysed:
    lanes: list[LaneRow] = field(default_factory=list)
    series: list[SeriesRow] = field(default_factory=list)
    changes: list[ChangeRow] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Opened:
    series: Judged
    change: Change
    finding: Finding


def analyse(
    lanes: Sequence[Lane], order: CommitOrder, metrics: Mapping[str, Metric], settings: Detection
) -> Analysed:
    result = Analysed([missing.summarise(lane, order) for lane in lanes])
    for every in _detect(lanes, metrics).values():
        result.findings += [one.finding for one in _judge_lane(every, order, settings, result)]
    return result


def _detect(lanes: Sequence[Lane], metrics: Mapping[str, Metric]) -> dict[LaneKey, list[Judged]]:
    parts = []
    for lane in lanes:
        for name in lane.values:
            if points := points_of(lane, name):
                late = late_reruns(points.ranks, points.times)
                parts.append((lane.key, metrics[name], points[~late] if late.any() else points))
    by_lane = defaultdict(list)
    detections = detect([Series(points.values, points.repeats) for _, _, points in parts])
    for part, detection in zip(parts, detections, strict=True):
        by_lane[part[0]].append(Judged(*part, detection))
    return by_lane


def _judge_lane(
    every: list[Judged], order: CommitOrder, settings: Detection, result: Analysed
) -> list[_Opened]:
    directed = {one.metric.name: one for one in every if one.metric.higher_is_better is not None}
    leading = headline(settings.metrics, directed)
    result.series += [_series_row(one, one.metric.name in leading) for one in every]

    opened: list[_Opened] = []
    linked: dict[tuple[str, int], Finding] = {}
    for precedence, name in enumerate(leading):
        for change, finding in find(directed[name], order, settings.min_change_pct):
            linked[name, change.start] = finding
            if not any(one.finding is finding for one in opened):
                finding.evidence.precedence = precedence
                opened.append(_Opened(directed[name], change, finding))
    for name, series in directed.items():
        for change in series.detection.changes:
            row = _change_row(series, change, order)
            row.finding = linked.get((name, change.start)) or _supported(series, change, opened)
            result.changes.append(row)
    return opened


def _supported(series: Judged, change: Change, opened: list[_Opened]) -> Finding | None:
    for one in opened:
        place = np.searchsorted(series.points.ranks, one.series.points.ranks[one.change.start])
        alike = series.is_worse(change) == one.series.is_worse(one.change)
        if alike and one.series is not series and abs(place - change.start) <= NEARBY:
            return one.finding
    return None


def _series_row(series: Judged, opens_incidents: bool) -> SeriesRow:
    detection = series.detection
    worse = detection.blips * (-1 if series.metric.higher_is_better else 1)
    return SeriesRow(
        **series.lane._asdict(),
        metric=series.metric.name,
        higher_is_better=series.metric.higher_is_better,
        opens_incidents=opens_incidents,
        points=len(series.points),
        noise=detection.noise,
        two_level=detection.two_level,
        smallest_jump=detection.smallest_jump,
        blips=worse[worse > 0].tolist(),
    )


def _change_row(series: Judged, change: Change, order: CommitOrder) -> ChangeRow:
    ranks = series.points.ranks
    return ChangeRow(
        **series.lane._asdict(),
        metric=series.metric.name,
        previous_commit_sha=order.shas[ranks[change.start - 1]],
        commit_sha=order.shas[ranks[change.start]],
        run_time=series.points.times[change.start].item(),
        drift_end_commit=order.shas[ranks[change.drift_end]] if change.drift_end else None,
        before_value=change.before,
        after_value=change.after,
        change_pct=change_pct(change.before, change.after),
        direction=Kind.REGRESSION if series.is_worse(change) else Kind.IMPROVEMENT,
        state=State.CONFIRMED if change.confirmed else State.SUSPECTED,
        noise=series.detection.noise,
        points_before=change.points_before,
        points_after=change.end - change.start,
        p_value=change.p_value,
    )
