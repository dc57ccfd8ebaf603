"""Cases that stopped while others went on, each judged by its own rhythm."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from analysis.model.points import BACK_TO_BACK, overtaken
from data.model.enums import Status
from data.model.findings import Failure, Finding, LaneRow, Silence
from data.model.history import DAY, CommitOrder, Lane, Times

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
    failures = [own for own in findings if isinstance(own, Failure) and own.explanation.bad_runs]
    latest = max(failures, key=lambda finding: (finding.ongoing, finding.until), default=None)
    last_commit = order.shas[lane.ranks[fresh[-1]]]
    # A failure that is over although its run was of the newest night was a first try.
    tonight = lane.times[lane.nights == lane.nights[fresh[-1]]] if latest else ()
    was_retried = (
        latest is not None and not latest.ongoing and np.datetime64(latest.until) in tonight
    )
    return LaneRow(
        **lane.key._asdict(),
        last_status=latest.status if latest and latest.ongoing else Status.OK,
        last_commit=last_commit,
        last_run=last_run,
        due=due,
        overdue=overdue,
        doubt=doubt,
        was_retried=was_retried,
        first_commit=order.shas[lane.ranks[0]],
        first_run=lane.times[0].item(),
    )


def find_silences(lanes: Sequence[LaneRow]) -> list[Silence]:
    """The lanes that are overdue. Other lanes tell the time, so the clock plays no part."""
    newest = max((lane.last_run for lane in lanes), default=datetime.min)
    return [
        Silence(
            **lane.key._asdict(),
            good_commit=lane.last_commit,
            good_time=lane.last_run,
            since=lane.due,
            until=lane.overdue,
        ).filed(noticed=lane.overdue)
        for lane in lanes
        if lane.due and lane.overdue and newest > lane.overdue
    ]


def settled(silence: Silence, lane: Lane, order: CommitOrder) -> Silence:
    """The silence, recovered if it has ended. Runs that were uploaded late end none."""
    fresh = fresh_runs(lane, order)
    later = fresh[lane.times[fresh] > np.datetime64(silence.good_time)]
    if len(later) and (returned := lane.times[later[0]].item()) > silence.until:
        return silence.recovered(order.shas[lane.ranks[later[0]]], returned)
    return silence
