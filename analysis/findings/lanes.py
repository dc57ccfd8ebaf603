"""Analyse groups of sibling lanes: detect changes in every series, and pick those that matter."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from analysis.detect.changes import Change
from analysis.detect.detection import detect
from analysis.detect.mean import Sibling
from analysis.detect.siblings import share
from analysis.findings.changes import find
from analysis.findings.company import Company
from analysis.findings.judged import Judged, JudgedLane
from analysis.findings.points import series_of
from data.model.findings import Finding
from data.model.history import CommitOrder, Lane
from data.model.metrics import Metric, headline
from data.model.series import ChangeRow, SeriesRow
from data.model.settings import Settings
from data.model.words import Kind, State
from data.text import change_pct

_headline = cache(headline)


@dataclass(slots=True)
class Analysed:
    series: list[SeriesRow] = field(default_factory=list)
    changes: list[ChangeRow] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Opened:
    series: Judged
    change: Change
    finding: Finding


def analyse(
    groups: Sequence[Sequence[Lane]],
    order: CommitOrder,
    metrics: Mapping[str, Metric],
    settings: Settings,
) -> Analysed:
    """What is found in a lane depends on the lanes of its group, and on no others."""
    detected = iter(_detect([lane for group in groups for lane in group], metrics, settings))
    judged = [[next(detected) for _ in group] for group in groups]
    _share(judged)
    result = Analysed()
    for group in judged:
        company = Company(group)
        for lane in group:
            leading = [one.metric.name for one in lane.leading]
            result.series += [_series_row(one, one.metric.name in leading) for one in lane.every]
            if any(one.changes for one in lane.directed):
                policy = settings.policy(lane.key.case_name, lane.key.gpu)
                _judge(lane, company, order, policy.min_change_pct, result)
    return result


def _detect(
    lanes: Sequence[Lane], metrics: Mapping[str, Metric], settings: Settings
) -> list[JudgedLane]:
    parts = [list(series_of(lane)) for lane in lanes]
    detections = iter(detect([series for part in parts for _, _, series, _ in part]))
    judged = []
    for lane, part in zip(lanes, parts, strict=True):
        every = [
            Judged(lane.key, metrics[name], points, series, nights, found, found.changes)
            for (name, points, series, nights), found in zip(part, detections, strict=False)
        ]
        directed = {
            one.metric.name: one for one in every if one.metric.higher_is_better is not None
        }
        leading = [directed[name] for name in _headline(settings.detection.metrics, (*directed,))]
        judged.append(JudgedLane(lane.key, every, list(directed.values()), leading))
    return judged


def _share(groups: Sequence[Sequence[JudgedLane]]) -> None:
    """Revise the changes of the series that open incidents, each among those of its metric."""
    alike = defaultdict(list)
    for number, group in enumerate(groups):
        for series in (one for lane in group for one in lane.leading):
            alike[number, series.metric.name].append(series)
    revised = share([list(map(_sibling, same)) for same in alike.values()])
    for same, changes in zip(alike.values(), revised, strict=True):
        for series, own in zip(same, changes, strict=True):
            series.changes = own


def _sibling(series: Judged) -> Sibling:
    return Sibling(series.series, series.detection, series.nights)


def _judge(
    lane: JudgedLane, company: Company, order: CommitOrder, min_change_pct: float, result: Analysed
) -> None:
    opened: dict[int, _Opened] = {}
    linked: dict[tuple[str, int], Finding] = {}
    for precedence, series in enumerate(lane.leading):
        is_weak = partial(company.is_weak, lane, series, min_change_pct)
        for change, finding in find(series, order, min_change_pct, is_weak):
            linked[series.metric.name, change.start] = finding
            if id(finding) not in opened:
                opened[id(finding)] = _Opened(series, change, finding)
                finding.evidence.precedence = precedence
                finding.evidence.lone = company.is_lone(lane, series, change)
    result.findings += [one.finding for one in opened.values()]
    for series in lane.directed:
        for change in series.changes:
            supported = (
                one.finding
                for one in opened.values()
                if one.series is not series and series.goes_with(change, one.series, one.change)
            )
            row = _change_row(series, change, order)
            row.finding = linked.get((series.metric.name, change.start)) or next(supported, None)
            result.changes.append(row)


def _series_row(series: Judged, opens_incidents: bool) -> SeriesRow:
    detection = series.detection
    sign = -1 if series.metric.higher_is_better else 1
    return SeriesRow(
        case_name=series.lane.case_name,
        gpu=series.lane.gpu,
        branch=series.lane.branch,
        metric=series.metric.name,
        higher_is_better=series.metric.higher_is_better,
        opens_incidents=opens_incidents,
        points=len(series.points),
        noise=detection.noise,
        two_level=detection.two_level,
        smallest_jump=detection.smallest_jump,
        blips=[sign * blip for blip in detection.blips if sign * blip > 0],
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
