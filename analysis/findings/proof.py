"""Whether a lane's runs show that it is well. It is worked out last, from the runs themselves,
so that it also catches what any other rule has got wrong."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np

from analysis.findings.points import Points, points_of, without_reruns
from data.model.findings import Finding
from data.model.history import DAY, Lane
from data.model.metrics import headline, metric_named
from data.model.records import SAME_NIGHT
from data.model.series import SeriesRow
from data.model.settings import Settings
from data.model.words import Kind, State
from data.text import count, day, number, percent

# The loss that a healthy case would have shown, and has not.
SERIOUS = 0.3
# A metric is usual if the case had it on this many nights of these last days.
USUAL_NIGHTS, USUAL_DAYS = 5, 60
LEVEL_POINTS = 20


def serious_size(higher_is_better: bool | None) -> float:
    """A serious loss as a log ratio."""
    return -math.log(1 - SERIOUS) if higher_is_better else math.log(1 + SERIOUS)


def doubt(
    lane: Lane,
    series: Mapping[str, SeriesRow],
    settings: Settings,
    findings: Sequence[Finding],
    set_aside: datetime | None,
) -> str | None:
    """Why the runs do not show that a lane is well, or None if they do.

    `set_aside` is the time of the newest run that is excluded or off the branch.
    """
    current = without_reruns(lane)
    newest: datetime = current.times.max().item()
    if (ignored := max(set_aside or newest, lane.times.max().item())) - newest > SAME_NIGHT:
        return f"set aside: its run of {day(ignored)} is not counted"
    if not current.is_ok.any():
        return "no result: none of its runs has finished"
    # The newest nights are all that matters, and thousands of lanes are proved every night.
    recent = current[
        current.is_ok & (current.times >= current.times[current.is_ok].max() - USUAL_DAYS * DAY)
    ]
    nights = recent.nights
    directed = [name for name, row in series.items() if row.higher_is_better is not None]
    judged = [
        *headline(settings.detection.metrics, directed),
        *settings.policy(*lane.key[:2]).limits,
    ]
    had = {name: ~np.isnan(recent.values[name]) for name in judged if name in directed}
    present = [name for name, has in had.items() if has[nights == nights[-1]].any()]
    for name in (name for name in had if name not in present):
        if len(np.unique(nights[had[name]])) >= USUAL_NIGHTS:
            last = day(recent.times[had[name]].max().item())
            return f"metric gone: it has had no {metric_named(name).label} since {last}"
    if not present:
        return "not judged: its newest run has no metric that opens incidents"
    first, points = series[present[0]], points_of(recent, present[0])
    return _far_below(first, points, findings) or _blindness(first, points)


def _far_below(series: SeriesRow, points: Points, findings: Sequence[Finding]) -> str | None:
    """Hold the newest point against those since the last change that people were told of."""
    told = [
        finding.recovered_time or finding.since
        for finding in findings
        if finding.metric == series.metric and finding.kind != Kind.FAILURE
        if finding.state != State.SUSPECTED
    ]
    earlier = points.values[:-1][
        points.times[:-1] >= np.datetime64(max(told, default=datetime.min))
    ]
    if not len(earlier) or not (level := float(np.median(earlier[-LEVEL_POINTS:]))):
        return None
    change = (points.values[-1] - level) / abs(level)
    if (-change if series.higher_is_better else change) < SERIOUS:
        return None
    label, side = metric_named(series.metric).label, "below" if change < 0 else "above"
    figures = f"{number(points.values[-1])} against {number(level)}"
    return f"far off: {label} is {percent(100 * change)} {side} its level ({figures})"


def _blindness(series: SeriesRow, points: Points) -> str | None:
    """Why a serious loss would not have shown."""
    unseen = f"a {SERIOUS:.0%} loss would not show".replace("%", " %")
    if series.smallest_jump is None:
        return f"too new: after {count(series.points, 'result')} {unseen}"
    if (excess := series.smallest_jump / serious_size(series.higher_is_better)) <= 1:
        return None
    repeats = math.ceil(float(np.median(points.repeats)) * excess**2)
    return f"too noisy: {unseen}; about {repeats:,} repeats a night would do"
