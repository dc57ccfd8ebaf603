"""Runs that gave no usable result, as findings that last until the case has a good night."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import numpy as np

from analysis.explain import endings
from analysis.explain.sides import Sides
from analysis.findings.outcomes import (
    RECENT_NIGHTS,
    FailedRun,
    Night,
    around_failures,
    failed_run,
    judge_nights,
)
from analysis.findings.points import late_reruns, without_reruns
from data.model.clues import Rerun
from data.model.findings import Evidence, Finding
from data.model.history import Lane, RunDetails
from data.model.words import Cause, Kind, State, Status


def runs_needed(lane: Lane) -> list[int]:
    current = without_reruns(lane)
    return [*current.run_ids[around_failures(current)].tolist(), *_failed_reruns(lane)]


def _failed_reruns(lane: Lane) -> dict[int, int]:
    """Reruns of old commits that failed, each with its commit's rank."""
    failed = late_reruns(lane.ranks, lane.times) & ~lane.is_ok
    return dict(zip(lane.run_ids[failed].tolist(), lane.ranks[failed].tolist(), strict=True))


def find_failures(lane: Lane, details: Mapping[int, RunDetails]) -> list[Finding]:
    """A finding for each error and each stretch of nights with it. One that is forgiven is over."""
    findings: list[Finding] = []
    ongoing: dict[str, Finding] = {}
    # By signature, the last one that was forgiven, and on which night.
    forgiven: dict[str, tuple[Finding, int]] = {}
    for night in judge_nights(without_reruns(lane), details):
        for failure in [*night.forgiven, *night.failed]:
            finding = ongoing.get(failure.signature)
            earlier, when = forgiven.pop(failure.signature, (None, 0))
            if earlier and failure in night.failed and night.number - when < RECENT_NIGHTS:
                # It has come again, so it began with the one that was forgiven.
                finding = earlier
                finding.state, finding.recovered_commit, finding.recovered_time = (
                    State.CONFIRMED,
                    None,
                    None,
                )
            if not finding:
                findings.append(finding := _finding(lane, failure, night))
            finding.since = min(finding.since, failure.run.run_time)
            finding.until = max(finding.until, failure.run.run_time)
            finding.evidence.points_after += 1
            ongoing[failure.signature] = finding
            if failure in night.forgiven and failure.status != Status.INFRA:
                forgiven[failure.signature] = finding, night.number
        _recover(ongoing, night)
    if reruns := _failed_reruns(lane):
        for finding in findings:
            finding.evidence.clues += _failing_too(finding, lane, reruns, details)
    return findings


def _recover(ongoing: dict[str, Finding], night: Night) -> None:
    """End the findings that a night shows to be over."""
    # A run that gets as far as failing by itself shows that the machines work again.
    started = night.good + [
        failure.run for failure in night.failed if failure.status != Status.INFRA
    ]
    for signature, finding in list(ongoing.items()):
        if started and (not night.failed or finding.evidence.status == Status.INFRA):
            ongoing.pop(signature).recover(
                started[0].commit_sha, max(started[0].run_time, finding.until)
            )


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
        signature = failed_run(run, good).signature
        if rank < first_bad and during and was_good and signature == finding.signature:
            yield Rerun(run.commit_sha, cause=Cause.ENVIRONMENT)
            return


def _finding(lane: Lane, failure: FailedRun, night: Night) -> Finding:
    run, good = failure.run, night.good_before
    finding = Finding(
        **lane.key._asdict(),
        kind=Kind.FAILURE,
        state=State.CONFIRMED,
        signature=failure.signature,
        good_commit=good[-1].commit_sha if good else None,
        good_time=good[-1].run_time if good else None,
        bad_commit=run.commit_sha,
        since=run.run_time,
        until=run.run_time,
        evidence=Evidence(status=failure.status),
    )
    finding.evidence = endings.explained(Sides(finding, good, [run]), failure.root)
    return finding
