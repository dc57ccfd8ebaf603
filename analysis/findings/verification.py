"""Whether a lane's runs show that it is well. It is worked out last, from the runs themselves,
so that it also catches what any other rule has got wrong."""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from analysis.findings.series import FittedLane, FittedSeries
from analysis.model.noise import WINDOW
from analysis.model.points import republished, without_reruns
from analysis.model.scale import median
from data.model.enums import State
from data.model.findings import Change, Finding
from data.model.history import DAY, Lane
from data.model.judged import is_only_shown
from data.model.records import SAME_NIGHT
from data.model.settings import Settings
from data.text import count, day, number, percent

# The loss that a healthy case would have shown, and has not.
SERIOUS = 0.3
# A metric is usual if the case had it on this many nights of these last days.
USUAL_NIGHTS, USUAL_DAYS = 5, 60


def serious_size(higher_is_better: bool | None) -> float:
    """A serious loss as a log ratio."""
    return -math.log(1 - SERIOUS) if higher_is_better else math.log(1 + SERIOUS)


def doubt(
    lane: Lane,
    fitted: FittedLane,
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
    good = np.flatnonzero(current.is_ok)
    is_counted = any(own.points.run_ids[-1] == current.run_ids[good[-1]] for own in fitted.every)
    if not is_counted and republished(current)[good[-1]]:
        return "published again: its newest result has the very figures of an earlier commit"
    first = int(current.ranks.searchsorted(current.ranks[good[-1]]))
    tonight = current.run_ids[first : good[-1] + 1].tolist()
    if len(tonight) > 1:
        nights = current[first : good[-1] + 1].nights
        tonight = tonight[int(nights.searchsorted(nights[-1])) :]
    directed = {series.metric.name: series for series in fitted.directed}
    limited = settings.policy(*lane.key[:2]).limits
    names = [
        own.metric.name for own in fitted.leading if not is_only_shown(own.metric.name, settings)
    ]
    judged = [*(names or (series.metric.name for series in fitted.leading)), *limited]
    present = []
    for series in (directed[name] for name in judged if name in directed):
        points = series.points
        if points.run_ids[-1] in tonight:
            present.append(series)
        elif (points.times >= np.datetime64(newest) - USUAL_DAYS * DAY).sum() >= USUAL_NIGHTS:
            last = day(points.times.max().item())
            return f"metric gone: it has had no {series.metric.label} since {last}"
    if not present:
        return "not judged: its newest run has no metric that opens incidents"
    return _far_below(present[0], findings) or _blindness(present[0])


def _far_below(series: FittedSeries, findings: Sequence[Finding]) -> str | None:
    """Hold the newest point against those since the last change that people were told of."""
    told = [
        finding.recovered_time or finding.since
        for finding in findings
        if isinstance(finding, Change) and finding.metric == series.metric.name
        if finding.state != State.SUSPECTED
    ]
    values, times = series.points.values[-WINDOW:], series.points.times[-WINDOW:]
    earlier = values[:-1][times[:-1] >= np.datetime64(max(told, default=datetime.min))]
    if not len(earlier) or not (level := median(earlier)):
        return None
    change = (values[-1] - level) / abs(level)
    if (-change if series.metric.higher_is_better else change) < SERIOUS:
        return None
    label, side = series.metric.label, "below" if change < 0 else "above"
    figures = f"{number(values[-1])} against {number(level)}"
    return f"far off: {label} is {percent(100 * change)} {side} its level ({figures})"


def _blindness(series: FittedSeries) -> str | None:
    """Why a serious loss would not have shown."""
    unseen = f"a {100 * SERIOUS:.0f} % loss would not show"
    if math.isinf(series.fit.limit):
        return f"too new: after {count(len(series.points), 'result')} {unseen}"
    if (excess := series.fit.limit / serious_size(series.metric.higher_is_better)) <= 1:
        return None
    repeats = math.ceil(median(series.points.repeats[-WINDOW:]) * excess**2)
    return f"too noisy: {unseen}; about {repeats:,} repeats a night would do"
