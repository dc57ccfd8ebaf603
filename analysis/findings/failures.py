"""Runs that did not give a usable result, as findings that last until the case runs well again."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np

from analysis.explain.changes import explain_by_config, explain_by_rerun
from analysis.explain.config_checks import over_capacity
from analysis.explain.config_diff import knob_name, named_in
from analysis.findings.points import late_reruns
from data.model.findings import Evidence, Finding
from data.model.history import Lane, RunDetails
from data.model.records import LIVELOCK, TIME_LIMIT, Event
from data.model.words import Cause, Kind, State, Status
from data.text import clip, some

GOOD_RUNS = 5


def _judged(lane: Lane) -> np.ndarray:
    """A rerun of an old commit says nothing on whether the case works today."""
    return np.flatnonzero(~late_reruns(lane.ranks, lane.times))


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
    """The event that ended a run. An error that good runs log as well explains nothing."""
    harmless = {event.signature for one in good for event in one.events}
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
        if run.status == Status.OK:
            for finding in ongoing.values():
                finding.recover(run.commit_sha, run.run_time)
            ongoing.clear()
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
        if run.status != Status.INFRA:
            # The run got as far as failing by itself, so the infrastructure works again.
            for other in [one for one in ongoing.values() if one.cause == Cause.INFRASTRUCTURE]:
                other.recover(run.commit_sha, run.run_time)
                del ongoing[other.signature]
    if findings and (reruns := _failed_reruns(lane)):
        for finding in findings:
            _ask_reruns(finding, lane, reruns, details, good)
    return findings


def _ask_reruns(
    finding: Finding,
    lane: Lane,
    reruns: Mapping[int, int],
    details: Mapping[int, RunDetails],
    good: Sequence[RunDetails],
) -> None:
    """A commit from before the failure that now fails in the same way clears the code."""
    if finding.cause == Cause.INFRASTRUCTURE:
        return
    first_bad = lane.ranks[lane.times == np.datetime64(finding.since)].min()
    for run_id, rank in reruns.items():
        run = details[run_id]
        during = finding.since < run.run_time < (finding.recovered_time or datetime.max)
        was_good = lane.is_ok[lane.ranks == rank].any()
        if rank < first_bad and during and was_good and signature(run, good) == finding.signature:
            explain_by_rerun(finding, Cause.ENVIRONMENT, run.commit_sha)
            return


def _finding(lane: Lane, run: RunDetails, good: Sequence[RunDetails]) -> Finding:
    root = root_event(run, good)
    evidence = Evidence(status=run.status, has_logs=run.has_logs, last_lines=run.last_lines)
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
        evidence=evidence,
    )
    evidence.events = [root] if root else []
    if root and root.signature != TIME_LIMIT:
        evidence.clues = [root.signature]
    if run.status == Status.INFRA:
        finding.cause = Cause.INFRASTRUCTURE
        evidence.reasons = [*_what_happened(run, root), "No commit is to blame; run it again."]
        return finding

    if evidence.clues and good and finding.good_commit != finding.bad_commit:
        finding.cause = Cause.CODE
    clues = list(evidence.clues)
    explain_by_config(finding, good, [run])
    evidence.clues = clues
    evidence.reasons[:0] = _what_happened(run, root)
    if root and root.kind != "hang" and (named := named_in(root.text, run.config)):
        settings = dict.fromkeys(f"{knob_name(key)}={clip(run.config[key], 60)}" for key in named)
        evidence.reasons.append(f"The message points to {some(list(settings), 2)} in the config.")
        evidence.named = {key: run.config[key] for key in named}
        if finding.cause == Cause.UNKNOWN:
            finding.cause = Cause.CONFIG
    if run.status == Status.HUNG and evidence.clues:
        evidence.over_capacity = over_capacity(run.config)
        if evidence.over_capacity:
            finding.cause = Cause.CONFIG
    return finding


def _what_happened(run: RunDetails, root: Event | None) -> list[str]:
    sentences = []
    if run.status == Status.DEGRADED and run.requests_asked and run.requests_completed is not None:
        done, asked = run.requests_completed, run.requests_asked
        sentences.append(f"Only {done:,} of {asked:,} requests completed.")
    if root is None:
        if run.status != Status.DEGRADED:
            lacking = "Its log shows no cause." if run.has_logs else "No log came with it."
            sentences.append(lacking)
    elif root.signature == TIME_LIMIT:
        sentences.append("The time limit ended it, and the log shows no error before that.")
    elif root.signature.startswith(LIVELOCK):
        sentences.append(f"The log repeats one step to its end ({root.signature}).")
    else:
        sentences.append(f"“{clip(root.text, 300)}”")
    return sentences
