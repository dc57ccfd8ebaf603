"""Analyse groups of sibling lanes: fit every series, and pick the changes that matter."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from analysis.findings.changes import change_of, episodes
from analysis.findings.corroboration import Corroboration
from analysis.findings.series import FittedLane, FittedSeries
from analysis.model.changes import Step, fit
from analysis.model.points import series_of
from analysis.model.siblings import Sibling, share_steps
from data.model.enums import Kind, State
from data.model.findings import Change
from data.model.history import CommitOrder, Lane
from data.model.judged import judged, keeps_up
from data.model.metrics import Metric, is_score
from data.model.series import ChangeRow, SeriesRow
from data.model.settings import Settings
from data.text import change_pct


class Analysed(NamedTuple):
    lanes: list[FittedLane]
    series: list[SeriesRow]
    changes: list[ChangeRow]
    findings: list[Change]


def analyse(
    groups: Sequence[Sequence[Lane]],
    order: CommitOrder,
    metrics: Mapping[str, Metric],
    settings: Settings,
) -> Analysed:
    """Find the changes of each lane. They depend on the lanes of its group, and on no others."""
    found = Analysed([], [], [], [])
    for group in _fit(groups, metrics, settings):
        found.lanes.extend(group)
        corroboration = Corroboration(group)
        for lane in group:
            leading = [series.metric.name for series in lane.leading]
            found.series.extend(_series_row(series, leading) for series in lane.every)
            if any(series.steps for series in lane.every):
                findings, rows = _judge(lane, corroboration, order)
                found.findings.extend(findings)
                found.changes.extend(rows)
    return found


def _fit(
    groups: Sequence[Sequence[Lane]], metrics: Mapping[str, Metric], settings: Settings
) -> Iterator[list[FittedLane]]:
    """Fit each series alone, and then those that open incidents among their siblings."""
    points = {lane.key: dict(series_of(lane)) for group in groups for lane in group}
    names = [(key, name) for key, own in points.items() for name in own]
    fits = dict(zip(names, fit([points[key][name] for key, name in names]), strict=True))
    leading, alike = {}, defaultdict(list)
    for number, group in enumerate(groups):
        for lane in group:
            key, rates = lane.key, lane.values.get("request_throughput", ())
            present = (metrics[name] for name in points[key])
            leading[key] = judged(
                settings, present, is_unsaturated=keeps_up(lane.request_rate, rates)
            )
            for name in leading[key]:
                alike[number, name].append((key, name))
    siblings = [[Sibling(points[at[0]][at[1]], fits[at]) for at in own] for own in alike.values()]
    steps = {
        at: own
        for places, shared in zip(alike.values(), share_steps(siblings), strict=True)
        for at, own in zip(places, shared, strict=True)
    }

    def fitted(lane: Lane) -> FittedLane:
        key, every = lane.key, {}
        for name, own in points[key].items():
            found = fits[key, name]
            every[name] = FittedSeries(
                key, metrics[name], own, found, steps.get((key, name), found.steps)
            )
        least_pct = settings.policy(*key[:2]).min_change_pct
        least_pcts = [max(least_pct, margin) for margin in leading[key].values()]
        return FittedLane(
            key, [*every.values()], [every[name] for name in leading[key]], least_pcts
        )

    return (list(map(fitted, group)) for group in groups)


def _judge(
    lane: FittedLane, corroboration: Corroboration, order: CommitOrder
) -> tuple[list[Change], list[ChangeRow]]:
    """A lane's findings, and each of its steps with the finding that it opens, ends or supports."""
    opened: list[tuple[FittedSeries, Step, Change]] = []
    linked: dict[tuple[str, int], Change] = {}
    for place, (series, least_pct) in enumerate(zip(lane.leading, lane.least_pcts, strict=True)):
        # Wrong answers are never a side matter.
        precedence = 0 if is_score(series.metric.name) else place
        is_weak = partial(corroboration.is_weak, lane, series, least_pct)
        for episode in episodes(series, least_pct, is_weak):
            is_lone = corroboration.is_lone(lane, series, episode.step)
            change = replace(change_of(series, episode, order), precedence=precedence, lone=is_lone)
            opened.append((series, episode.step, change))
            for step in (episode.step, *episode.gains):
                linked[series.metric.name, step.start] = change
    rows = []
    for series in lane.directed:
        for step in series.steps:
            supported = (
                change
                for other, own, change in opened
                if other is not series and series.goes_with(step, other, own)
            )
            finding = linked.get((series.metric.name, step.start)) or next(supported, None)
            rows.append(_change_row(series, step, order, finding))
    return [change for _, _, change in opened], rows


def _series_row(series: FittedSeries, leading: list[str]) -> SeriesRow:
    opens_incidents = series.metric.name in leading
    found, (case_name, gpu, branch) = series.fit, series.lane
    sign = -1 if series.metric.higher_is_better else 1
    blips = (sign * found.blips).tolist() if opens_incidents else []
    return SeriesRow(
        case_name=case_name,
        gpu=gpu,
        branch=branch,
        metric=series.metric.name,
        higher_is_better=series.metric.higher_is_better,
        opens_incidents=opens_incidents,
        precedence=leading.index(series.metric.name) if opens_incidents else None,
        points=len(series.points),
        noise=found.noise.sd,
        two_level=found.is_two_level,
        smallest_jump=found.limit if math.isfinite(found.limit) else None,
        blips=[blip for blip in blips if blip > 0],
        first_level=series.first_level if opens_incidents else None,
    )


def _change_row(
    series: FittedSeries, step: Step, order: CommitOrder, finding: Change | None
) -> ChangeRow:
    ranks = series.points.ranks
    return ChangeRow(
        **series.lane._asdict(),
        metric=series.metric.name,
        previous_commit_sha=order.shas[ranks[step.start - 1]],
        commit_sha=order.shas[ranks[step.start]],
        run_time=series.points.times[step.start].item(),
        drift_end_commit=order.shas[ranks[step.doubt[1]]] if step.is_drift else None,
        before_value=step.before,
        after_value=step.after,
        change_pct=change_pct(step.before, step.after),
        direction=Kind.REGRESSION if series.is_worse(step) else Kind.IMPROVEMENT,
        state=State.CONFIRMED if step.is_confirmed else State.SUSPECTED,
        noise=series.fit.noise.sd,
        points_before=step.points_before,
        points_after=step.points_after,
        p_value=step.chance,
        finding=finding,
    )
