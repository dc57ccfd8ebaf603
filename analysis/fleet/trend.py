"""One series, laid out for drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from analysis.model.points import overtaken, points_of
from analysis.model.scale import median
from data.model.enums import Status
from data.model.findings import LaneKey
from data.model.history import CommitOrder, Floats, Lane
from data.model.metrics import Metric
from data.model.notes import Note
from data.model.records import STATUSES
from data.model.series import ChangeRow


@dataclass(frozen=True, slots=True)
class Mark:
    time: datetime
    commit: str
    run_id: int
    status: str


@dataclass(frozen=True, slots=True)
class Trend:
    lane: LaneKey
    metric: Metric
    points: list[Mark]
    values: Floats
    # The level that each point belongs to, and the noise around it as a fraction.
    levels: Floats
    noise: float
    changes: list[tuple[int, ChangeRow]]
    # Runs that gave no point. They are drawn as marks, never as zeros.
    failures: list[Mark]
    # People's notes, each at the time where it is drawn.
    notes: Sequence[tuple[datetime, str]] = ()

    def time_of(self, commit: str | None, *, last: bool = False) -> datetime | None:
        times = [mark.time for mark in (*self.points, *self.failures) if mark.commit == commit]
        return (max if last else min)(times, default=None)


def trend(
    lane: Lane, metric: Metric, order: CommitOrder, changes: Sequence[ChangeRow], noise: float
) -> Trend:
    times = _in_commit_order(lane)
    marks = {
        run_id: Mark(time, order.shas[rank], run_id, STATUSES[status])
        for run_id, time, rank, status in zip(
            lane.run_ids.tolist(), times, lane.ranks.tolist(), lane.statuses.tolist(), strict=True
        )
    }
    failures = [mark for mark in marks.values() if mark.status != Status.OK]
    if metric.name not in lane.values or not (points := points_of(lane, metric.name)):
        return Trend(lane.key, metric, [], np.empty(0), np.empty(0), 0.0, [], failures)

    levels, placed = np.full(len(points), median(points.values)), []
    for change in changes:
        at = (points.ranks == order.ranks[lane.key.branch, change.commit_sha]) & (
            points.times == np.datetime64(change.run_time)
        )
        placed.append((int(at.argmax()), change))
    placed.sort(key=lambda entry: entry[0])
    for number, (start, change) in enumerate(placed):
        if number == 0:
            levels[:start] = change.before_value
        levels[start:] = change.after_value
        if change.drift_end_commit:
            end = np.searchsorted(
                points.ranks, order.ranks[lane.key.branch, change.drift_end_commit]
            )
            levels[start:end] = np.linspace(
                change.before_value, change.after_value, len(levels[start:end])
            )
    drawn = [marks[run_id] for run_id in points.run_ids.tolist()]
    return Trend(lane.key, metric, drawn, points.values, levels, noise, placed, failures)


def with_notes(drawn: Trend, notes: Sequence[Note]) -> Trend:
    placed = (
        (drawn.time_of(note.commit) or note.time, note.text)
        for note in notes
        if note.covers(drawn.lane)
    )
    return replace(drawn, notes=[(time, text) for time, text in placed if time])


def _in_commit_order(lane: Lane) -> list[datetime]:
    """The times at which to draw a lane's runs.

    A run made late is drawn where its commit belongs, between those that ran on time.
    """
    late = overtaken(lane.ranks, lane.times)
    ticks = lane.times.astype(np.int64)
    if late.any():
        places = np.arange(len(ticks))
        ticks[late] = np.interp(places[late], places[~late], ticks[~late])
    times: list[datetime] = ticks.astype("datetime64[us]").tolist()
    return times
