"""Set a bisection up from an incident, and read stored runs as its observations."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from analysis.bisect.bisection import Observation
from analysis.findings.outcomes import GOOD_RUNS, failed_run
from analysis.model.points import overtaken
from analysis.model.scale import distance, log_scale
from analysis.model.shift import MOST_EVIDENCE, evidence
from data.model.clues import LostRequests
from data.model.enums import Status
from data.model.findings import Change, Finding, LaneKey, precedence
from data.model.history import CommitOrder, Lane, RunDetails

# A change of this many noises is settled by one run.
CLEAR = 6


@dataclass(frozen=True, slots=True)
class SearchRange:
    good: str
    bad: str
    # When the bad commit first ran. Later runs are the search's own.
    shown_at: datetime
    good_run_ids: list[int]


def clearest(findings: Sequence[Finding], durations: Mapping[LaneKey, float]) -> Finding:
    """The case that settles a step in the least time: its duration times the runs a step takes."""

    def cost(finding: Finding) -> tuple[float, float]:
        clarity = math.inf
        if isinstance(finding, Change) and finding.noise:
            clarity = distance(finding.before, finding.after) / finding.noise
        seconds = durations.get(finding.lane) or max(durations.values(), default=1.0)
        return seconds * max(1, (CLEAR / clarity) ** 2), -clarity

    return min(findings, key=cost)


def nightly_range(finding: Finding, lane: Lane, order: CommitOrder) -> SearchRange:
    """The range as the nightly runs alone give it, which a search's own runs do not move."""
    widest = isinstance(finding, Change) and finding.widest
    ends = widest or (finding.good_commit, finding.bad_commit)
    good, bad = (order.ranks[finding.branch, commit or ""] for commit in ends)
    nightly = ~overtaken(lane.ranks, lane.times)
    earlier = np.flatnonzero(nightly & (lane.ranks <= good) & lane.is_ok)
    later = np.flatnonzero(nightly & (lane.ranks >= bad))
    if len(earlier) and len(later):
        good, bad = lane.ranks[earlier[-1]], lane.ranks[later[0]]
    shown_at = max([finding.since, *lane.times[later[:1]].tolist()])
    good_run_ids = lane.run_ids[earlier[-GOOD_RUNS:]].tolist()
    return SearchRange(order.shas[good], order.shas[bad], shown_at, good_run_ids)


def observe(
    finding: Finding,
    shown_at: datetime,
    runs: Sequence[tuple[int, RunDetails]],
    good_runs: Sequence[RunDetails],
) -> tuple[list[Observation], set[int]]:
    """From runs and their positions: observations, and the positions that broke in another way."""
    observations, unclear = [], set()
    for position, run in runs:
        is_own = run.run_time > shown_at
        if (odds := _odds(finding, run, good_runs)) is not None:
            since_change = run.run_time >= finding.since
            observations.append(Observation(position, odds, since_change, is_own))
        elif is_own:
            unclear.add(position)
    return observations, unclear


def other_cases(
    searched: Finding, members: Sequence[Finding], outliers: Collection[str]
) -> list[Finding]:
    """One finding for each other case that shares the incident's range."""
    sharing = [
        member for member in members if member.lane != searched.lane and member.key not in outliers
    ]
    leading_last = sorted(sharing, key=lambda one: -precedence(one))
    return list({finding.lane: finding for finding in leading_last}.values())


def shown_by_others(
    others: Sequence[Finding],
    runs: Mapping[LaneKey, Sequence[tuple[int, RunDetails]]],
    good_runs: Sequence[RunDetails],
    shas: Sequence[str],
) -> list[Observation]:
    """What the incident's other cases showed inside the range, before they recovered.

    Together they count as one run of each commit. They may have another cause after all, and then
    the case that is searched has to be able to outvote them.
    """
    total: dict[int, float] = defaultdict(float)
    for finding in others:
        recovered = finding.recovered_commit
        end = shas.index(recovered) if recovered in shas else len(shas) - 1
        for position, run in runs.get(finding.lane, ()):
            if 0 < position < end:
                total[position] += _odds(finding, run, good_runs) or 0
    # Whenever they ran, the change had begun if they show it.
    return [
        Observation(position, np.clip(odds, -MOST_EVIDENCE, MOST_EVIDENCE), odds > 0, False)
        for position, odds in total.items()
    ]


def _odds(finding: Finding, run: RunDetails, good_runs: Sequence[RunDetails]) -> float | None:
    """A run's evidence that its commit is bad. None for a run that broke in another way."""
    if not isinstance(finding, Change):
        is_bad = _fails_alike(finding, run, good_runs)
        return None if is_bad is None else MOST_EVIDENCE if is_bad else -MOST_EVIDENCE
    if run.status != Status.OK or finding.metric not in run.values:
        return None
    logs = log_scale(np.array([run.values[finding.metric], finding.before, finding.after]))
    return evidence(logs[:1], logs[1], logs[2], finding.noise).item()


def _fails_alike(finding: Finding, run: RunDetails, good_runs: Sequence[RunDetails]) -> bool | None:
    if run.status != Status.OK:
        return True if failed_run(run, good_runs).signature == finding.signature else None
    # Where no file says how many requests were sent, a run that lost some is ok.
    for clue in finding.explanation.clues:
        if isinstance(clue, LostRequests) and not clue.is_stated and run.requests_completed:
            return run.requests_completed < (clue.completed + clue.expected) / 2
    return False
