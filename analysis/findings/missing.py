"""Cases that stopped while others went on, each judged by its own rhythm."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from analysis.findings.points import BACK_TO_BACK, overtaken
from data.model.findings import Finding, LaneRow
from data.model.history import DAY, CommitOrder, Lane, Times
from data.model.words import Kind, State, Status

MIN_GAPS = 3
RECENT_GAPS = 15
# A gap of up to this many usual ones may be a weekend.
WEEKEND = 3.5


def fresh_runs(lane: Lane, order: CommitOrder) -> np.ndarray:
    """Indexes, by time, of the runs that keep a lane current. Runs of old commits do not."""
    ranks, times = lane.ranks, lane.times
    is_in_order = (ranks[1:] > ranks[:-1]).all() and (times[1:] > times[:-1]).all()
    if is_in_order and (times <= order.superseded[ranks] + DAY).all():
        # Most lanes are so, and thousands are summarised every night.
        return np.arange(len(times))
    fresh = ~overtaken(lane.ranks, lane.times)
    first = np.searchsorted(lane.ranks, lane.ranks)
    rerun = lane.times - lane.times[first] > BACK_TO_BACK
    # For a lane that measures one release every night, reruns are the rhythm.
    if rerun.mean() < 0.5:
        lag = (lane.times - order.superseded[lane.ranks]).clip(np.timedelta64(0, "us"))
        usual = np.sort(lag)[len(lag) // 2]
        fresh &= lag <= usual + np.where(rerun, 0, 2) * DAY
    indexes = np.flatnonzero(fresh) if fresh.any() else np.arange(len(fresh))
    return indexes[np.argsort(lane.times[indexes], kind="stable")]


def rhythm(times: Times) -> tuple[datetime, datetime] | tuple[None, None]:
    """When the run after these is due, and when it is overdue."""
    days = times.astype("datetime64[D]")
    nights = times[np.append(days[1:] != days[:-1], True)]
    gaps = np.sort(np.diff(nights[-RECENT_GAPS - 1 :]))
    if len(gaps) < MIN_GAPS:
        return None, None
    usual = max(gaps[len(gaps) // 2], DAY)
    habit = max(usual, gaps[-2], gaps[gaps <= WEEKEND * usual][-1])
    return (times[-1] + habit).item(), (times[-1] + habit + usual / 2).item()


def summarise(
    lane: Lane, order: CommitOrder, findings: Sequence[Finding], doubt: str | None
) -> LaneRow:
    """How a lane stands, given its findings and any doubt that it is well."""
    fresh = fresh_runs(lane, order)
    due, overdue = rhythm(lane.times[fresh])
    last_run = lane.times[fresh[-1]].item()
    failures = [
        finding for finding in findings if finding.evidence.bad_runs and finding.evidence.status
    ]
    latest = max(failures, key=lambda finding: (finding.ongoing, finding.until), default=None)
    last_commit = order.shas[lane.ranks[fresh[-1]]]
    # A failure that is over although its run was of the newest night was a first try.
    tonight = lane.times[lane.nights == lane.nights[fresh[-1]]] if latest else ()
    was_retried = (
        latest is not None and not latest.ongoing and np.datetime64(latest.until) in tonight
    )
    return LaneRow(
        **lane.key._asdict(),
        model=lane.model,
        last_status=(latest and latest.ongoing and latest.evidence.status) or Status.OK,
        last_commit=last_commit,
        last_run=last_run,
        due=due,
        overdue=overdue,
        doubt=doubt,
        was_retried=was_retried,
    )


def find_missing(lanes: Sequence[LaneRow]) -> list[Finding]:
    """Time is told by the other lanes, of any branch, so that the clock plays no part."""
    newest = max((lane.last_run for lane in lanes), default=datetime.min)
    return [
        Finding(
            **lane.key._asdict(),
            kind=Kind.MISSING,
            state=State.CONFIRMED,
            good_commit=lane.last_commit,
            good_time=lane.last_run,
            since=lane.due,
            until=lane.overdue,
            noticed=lane.overdue,
        )
        for lane in lanes
        if lane.due and lane.overdue and newest > lane.overdue
    ]


def settle(finding: Finding, lane: Lane, order: CommitOrder) -> None:
    """Close a silence that has ended. If the runs were only uploaded late, there was none."""
    fresh = fresh_runs(lane, order)
    later = fresh[lane.times[fresh] > np.datetime64(finding.good_time)]
    if len(later) and (returned := lane.times[later[0]].item()) > finding.until:
        finding.recover(order.shas[lane.ranks[later[0]]], returned)
