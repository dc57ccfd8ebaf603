"""Nights that completed fewer requests than usual, where no file says how many were sent.

Their runs stay `ok` and in their series, since fewer may have been sent on purpose, and a run
that is left out could hide a slowdown.
"""

import numpy as np

from analysis.findings.outcomes import Shortfall, least_completed, shortfalls
from analysis.findings.points import without_reruns
from data.model.clues import LostRequests
from data.model.findings import Evidence, Finding
from data.model.history import CommitOrder, Lane
from data.model.records import MAX_LOST
from data.model.words import Kind, State, Status

SIGNATURE = "fewer requests"


def find_shortfalls(lane: Lane, order: CommitOrder) -> list[Finding]:
    counts = lane.completed[lane.is_ok & ~np.isnan(lane.completed)]
    if not len(counts) or counts.min() >= (1 - MAX_LOST) * counts.max():
        return []
    nightly = least_completed(without_reruns(lane))
    return [_finding(nightly, loss, order) for loss in shortfalls(nightly.completed.tolist())]


def _finding(nightly: Lane, loss: Shortfall, order: CommitOrder) -> Finding:
    commits, times = [order.shas[rank] for rank in nightly.ranks], nightly.times.tolist()
    lost = LostRequests(int(nightly.completed[loss.end - 1]), loss.usual, is_stated=False)
    finding = Finding(
        **nightly.key._asdict(),
        kind=Kind.FAILURE,
        state=State.CONFIRMED,
        signature=SIGNATURE,
        good_commit=commits[loss.start - 1],
        good_time=times[loss.start - 1],
        bad_commit=commits[loss.start],
        since=times[loss.start],
        until=max(times[loss.start : loss.end]),
        evidence=Evidence(status=Status.DEGRADED, points_after=loss.end - loss.start, clues=[lost]),
    )
    if loss.end < len(times):
        finding.recover(commits[loss.end], times[loss.end])
    return finding
