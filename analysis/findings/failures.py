"""Runs that did not give a usable result, as findings that last until the case runs well again."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

import numpy as np

from analysis.explain import endings
from analysis.explain.sides import Sides
from analysis.findings.points import late_reruns
from data.model.clues import Rerun
from data.model.findings import Evidence, Finding
from data.model.history import Lane, RunDetails
from data.model.records import FAILED_TRY, STATUSES, Event
from data.model.words import Cause, Kind, State, Status

GOOD_RUNS = 5
# Runs of one commit that are this close are repeats, even where one hung until its time limit.
ONE_JOB = np.timedelta64(6, "h")


def _judged(lane: Lane) -> np.ndarray:
    """A rerun of an old commit says nothing on whether the case works today."""
    judged = np.flatnonzero(~late_reruns(lane.ranks, lane.times))
    return judged if lane.is_ok.all() else np.setdiff1d(judged, _beside_failures(lane, judged))


def _beside_failures(lane: Lane, judged: np.ndarray) -> list[int]:
    """Good repeats around a failure, which do not show it gone. Only a first try is forgiven."""
    tried = judged[lane.statuses[judged] != STATUSES.index(Status.INFRA)]
    ranks, times, is_ok = lane.ranks[tried], lane.times[tried], lane.is_ok[tried]
    beside = []
    for at in np.flatnonzero(~is_ok[1:] & (ranks[1:] == ranks[:-1])) + 1:
        first, end = np.searchsorted(ranks, [ranks[at], ranks[at] + 1])
        near = first + np.flatnonzero(np.abs(times[first:end] - times[at]) < ONE_JOB)
        good = near[is_ok[near]]
        if near[0] < at < good.max(initial=0):
            beside += tried[good].tolist()
    return beside


def runs_needed(lane: Lane) -> list[int]:
    return [*_around_failures(lane), *_failed_reruns(lane)]


def _failed_reruns(lane: Lane) -> dict[int, int]:
    """Reruns of old commits that failed, each with its commit's rank."""
    failed = late_reruns(lane.ranks, lane.times) & ~lane.is_ok
    return dict(zip(lane.run_ids[failed].tolist(), lane.ranks[failed].tolist(), strict=True))


def _around_failures(lane: Lane) -> list[int]:
    """Every run that is not ok, the good ones before it, and the one after."""
    judged = _judged(lane)
    bad = ~lane.is_ok[judged]
    if not bad.any():
        return []
    near = np.flatnonzero(bad)[:, None] + np.arange(-GOOD_RUNS, 2)
    return list(map(int, lane.run_ids[judged[np.unique(near.clip(0, len(judged) - 1))]]))


def root_event(run: RunDetails, good: Sequence[RunDetails]) -> Event | None:
    """The event that ended a run. An error that good runs outlive explains nothing."""
    harmless = {event.signature for one in good for event in one.events if event.kind != FAILED_TRY}
    return next((one for one in run.events if one.fatal and one.signature not in harmless), None)


def signature(run: RunDetails, good: Sequence[RunDetails]) -> str:
    """What makes two failures the same: the root event, or else just the status."""
    root = root_event(run, good)
    return root.signature if root else run.status


def find_failures(lane: Lane, details: Mapping[int, RunDetails]) -> list[Finding]:
    findings: list[Finding] = []
    ongoing: dict[str, Finding] = {}
    good: list[RunDetails] = []
    for run in (details[run_id] for run_id in _around_failures(lane)):
        for name, finding in list(ongoing.items()):
            # A run that gets as far as failing by itself shows that the machines work again.
            has_started = run.status != Status.INFRA and finding.evidence.status == Status.INFRA
            if run.status == Status.OK or (has_started and name != signature(run, good)):
                ongoing.pop(name).recover(run.commit_sha, run.run_time)
        if run.status == Status.OK:
            good = [*good[1 - GOOD_RUNS :], run]
            continue
        name = signature(run, good)
        if name not in ongoing:
            ongoing[name] = _finding(lane, run, good)
            findings.append(ongoing[name])
        finding = ongoing[name]
        finding.since = min(finding.since, run.run_time)
        finding.until = max(finding.until, run.run_time)
        finding.evidence.points_after += 1
    if reruns := _failed_reruns(lane):
        for finding in findings:
            finding.evidence.clues += _failing_too(finding, lane, reruns, details)
    return findings


def _failing_too(
    finding: Finding, lane: Lane, reruns: Mapping[int, int], details: Mapping[int, RunDetails]
) -> Iterator[Rerun]:
    """A commit from before the failure that now fails in the same way clears the code."""
    if finding.evidence.status == Status.INFRA:
        return
    good = [details[run_id] for run_id in finding.evidence.good_runs]
    first_bad = lane.ranks[lane.times == np.datetime64(finding.since)].min()
    for run_id, rank in reruns.items():
        run = details[run_id]
        during = finding.since < run.run_time < (finding.recovered_time or datetime.max)
        was_good = lane.is_ok[lane.ranks == rank].any()
        if rank < first_bad and during and was_good and signature(run, good) == finding.signature:
            yield Rerun(run.commit_sha, cause=Cause.ENVIRONMENT)
            return


def _finding(lane: Lane, run: RunDetails, good: Sequence[RunDetails]) -> Finding:
    root = root_event(run, good)
    status = run.status
    if status == Status.INFRA and root and root != root_event(run, []) and root.kind != "infra":
        # The good runs get past that hiccup too, so it does not excuse what came after it.
        status = Status.FAILED
    finding = Finding(
        **lane.key._asdict(),
        kind=Kind.FAILURE,
        state=State.CONFIRMED,
        signature=signature(run, good),
        good_commit=good[-1].commit_sha if good else None,
        good_time=good[-1].run_time if good else None,
        bad_commit=run.commit_sha,
        since=run.run_time,
        until=run.run_time,
        evidence=Evidence(status=status),
    )
    finding.evidence = endings.explained(Sides(finding, good, [run]), root)
    return finding
