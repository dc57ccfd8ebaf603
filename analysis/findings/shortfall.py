"""Runs that completed fewer requests than usual, where no file says how many were sent.

They stay `ok` and in their series, since fewer may have been sent on purpose, and a run that is
left out could hide a slowdown.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from analysis.findings.points import late_reruns
from data.model.clues import LostRequests
from data.model.findings import Evidence, Finding
from data.model.history import CommitOrder, Lane
from data.model.words import Kind, State, Status

SIGNATURE = "fewer requests"
# The share that also makes a run `degraded` where its file states the failures.
MIN_SHORTFALL = 0.01
RECENT_RUNS = 5
# A benchmark that runs for a set time has no fixed count: stay this many ranges clear of it.
WOBBLES = 3


def usual_counts(counts: Sequence[int]) -> Iterator[int | None]:
    """For each count that falls short, the usual one. For any other, None."""
    recent: list[int] = []
    for count, following in zip(counts, [*counts[1:], None], strict=True):
        usual = sorted(recent)[len(recent) // 2] if recent else count
        wobble = max(recent, default=0) - min(recent, default=0)
        margin = max(MIN_SHORTFALL * usual, WOBBLES * wobble)
        if abs(count - usual) > margin and count == following:
            # Failures do not strike twice in just the same number, so this many are sent now.
            recent = []
        elif len(recent) > 1 and count < usual - margin:
            yield usual
            continue
        recent = [*recent[1 - RECENT_RUNS :], count]
        yield None


def find_shortfalls(lane: Lane, order: CommitOrder) -> list[Finding]:
    counted = np.flatnonzero(lane.is_ok & ~np.isnan(lane.completed))
    counts = lane.completed[counted]
    if not len(counts) or counts.min() >= (1 - MIN_SHORTFALL) * counts.max():
        return []
    counted = counted[~late_reruns(lane.ranks, lane.times)[counted]]
    completed = lane.completed[counted].astype(int).tolist()
    commits = [order.shas[rank] for rank in lane.ranks[counted]]
    times = lane.times[counted].tolist()
    findings: list[Finding] = []
    for place, usual in enumerate(usual_counts(completed)):
        ongoing = findings[-1] if findings and findings[-1].ongoing else None
        if usual is None:
            if ongoing:
                ongoing.recover(commits[place], times[place])
            continue
        if ongoing is None:
            ongoing = Finding(
                **lane.key._asdict(),
                kind=Kind.FAILURE,
                state=State.CONFIRMED,
                signature=SIGNATURE,
                good_commit=commits[place - 1],
                good_time=times[place - 1],
                bad_commit=commits[place],
                since=times[place],
                until=times[place],
                evidence=Evidence(status=Status.DEGRADED),
            )
            findings.append(ongoing)
        ongoing.until = max(ongoing.until, times[place])
        ongoing.evidence.points_after += 1
        ongoing.evidence.clues = [LostRequests(completed[place], usual, is_stated=False)]
    return findings
