"""Set a bisection up from an incident, and read stored runs as its observations."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from analysis.bisect import bisection
from analysis.bisect.bisection import Observation
from analysis.detect.changes import distance
from analysis.findings.outcomes import GOOD_RUNS, failed_run
from analysis.findings.points import overtaken
from data.model.clues import LostRequests
from data.model.findings import Finding, LaneKey
from data.model.history import CommitOrder, Lane, RunDetails
from data.model.words import Kind, Status

# A change of this many noises is settled by one run.
CLEAR = 6


@dataclass(frozen=True, slots=True)
class Range:
    good: str
    bad: str
    # When the bad commit first ran. Later runs are the search's own.
    shown_at: datetime
    good_run_ids: list[int]


def clearest(findings: Sequence[Finding], durations: Mapping[LaneKey, float]) -> Finding:
    """The case that settles a step in the least time: its duration times the runs a step takes."""

    def cost(finding: Finding) -> tuple[float, float]:
        evidence = finding.evidence
        size = distance(evidence.before or 0, evidence.after or 0)
        clarity = size / evidence.noise if evidence.noise else math.inf
        seconds = durations.get(finding.lane) or max(durations.values(), default=1.0)
        return seconds * max(1, (CLEAR / clarity) ** 2), -clarity

    return min(findings, key=cost)


def nightly_range(finding: Finding, lane: Lane, order: CommitOrder) -> Range:
    """The range as the nightly runs alone give it, which a search's own runs do not move."""
    ends = finding.evidence.widest or (finding.good_commit, finding.bad_commit)
    good, bad = (order.ranks[finding.branch, commit or ""] for commit in ends)
    nightly = ~overtaken(lane.ranks, lane.times)
    earlier = np.flatnonzero(nightly & (lane.ranks <= good) & lane.is_ok)
    later = np.flatnonzero(nightly & (lane.ranks >= bad))
    if len(earlier) and len(later):
        good, bad = lane.ranks[earlier[-1]], lane.ranks[later[0]]
    shown_at = max([finding.since, *lane.times[later[:1]].tolist()])
    good_run_ids = lane.run_ids[earlier[-GOOD_RUNS:]].tolist()
    return Range(order.shas[good], order.shas[bad], shown_at, good_run_ids)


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
        if (evidence := _evidence(finding, run, good_runs)) is not None:
            since_change = run.run_time >= finding.since
            observations.append(Observation(position, evidence, since_change, is_own))
        elif is_own:
            unclear.add(position)
    return observations, unclear


def witnesses(
    searched: Finding, members: Sequence[Finding], outliers: Collection[str]
) -> list[Finding]:
    """One finding for each other case that shares the incident's range."""
    sharing = [one for one in members if one.lane != searched.lane and one.keys[0] not in outliers]
    leading_last = sorted(sharing, key=lambda one: -one.evidence.precedence)
    return list({one.lane: one for one in leading_last}.values())


def witnessed(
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
                total[position] += _evidence(finding, run, good_runs) or 0
    # Whenever they ran, the change had begun if they show it.
    return [
        Observation(position, bisection.weigh_odds(evidence), evidence > 0, since_search=False)
        for position, evidence in total.items()
    ]


def _evidence(finding: Finding, run: RunDetails, good_runs: Sequence[RunDetails]) -> float | None:
    """None for a run that broke in another way, and so tells nothing."""
    if finding.kind == Kind.FAILURE:
        is_bad = _fails_alike(finding, run, good_runs)
        return None if is_bad is None else bisection.weigh_odds(math.inf if is_bad else -math.inf)
    if run.status != Status.OK or finding.metric not in run.values:
        return None
    known = finding.evidence
    noise = bisection.search_noise(known.noise, known.points_before, known.points_after)
    return bisection.weigh(run.values[finding.metric], known.before or 0, known.after or 0, noise)


def _fails_alike(finding: Finding, run: RunDetails, good_runs: Sequence[RunDetails]) -> bool | None:
    if run.status != Status.OK:
        return True if failed_run(run, good_runs).signature == finding.signature else None
    # Where no file says how many requests were sent, a run that lost some is ok.
    for clue in finding.evidence.clues:
        if isinstance(clue, LostRequests) and not clue.is_stated and run.requests_completed:
            return run.requests_completed < (clue.completed + clue.expected) / 2
    return False
