"""What commits from before a finding gave when they were run after it."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import numpy as np

from analysis.findings.outcomes import failed_run
from analysis.model.noise import WINDOW, Noise
from analysis.model.points import late_reruns, republished
from analysis.model.scale import distance, median
from analysis.model.shift import REAL, SURE, Level, shift, wander
from data.model.clues import Rerun, SameCommit, SameLabel
from data.model.enums import Cause, Status
from data.model.findings import Change, Failure
from data.model.history import CommitOrder, Lane, RunDetails
from data.text import is_hash


def same_commit(change: Change) -> Iterator[SameCommit | SameLabel]:
    if (commit := change.bad_commit) and commit == change.good_commit:
        yield SameCommit(cause=Cause.ENVIRONMENT) if is_hash(commit) else SameLabel(commit)


def reruns(change: Change, lane: Lane, order: CommitOrder) -> Iterator[Rerun]:
    """A clue for the code if reruns lie at the old level, and against it if at the new one."""
    if change.good_commit == change.bad_commit:
        return
    values, since = lane.values[change.metric], np.datetime64(change.since)
    # Up to the last commit that is surely good: noise may hide where a small step is.
    last_good = change.widest[0] if change.widest else change.good_commit
    older = lane.ranks <= order.ranks[change.branch, last_good or ""]
    older &= lane.is_ok & ~np.isnan(values)
    asked = older & (lane.times > since)
    if not asked.any():
        return
    asked &= ~republished(lane)
    asked &= lane.ranks >= np.unique(lane.ranks[older])[-change.points_before :][0]
    asked &= lane.times < np.datetime64(change.recovered_time or datetime.max)
    if not asked.any():
        return
    level, runs = median(values[asked]), int(asked.sum())

    def lies_off(other: float, chance: float = REAL) -> bool:
        apart = Level(distance(other, level), runs)
        return shift(Level(0, change.points_before), apart, Noise(change.noise, WINDOW)).has_moved(
            chance
        )

    commit = order.shas[lane.ranks[asked].max()]
    if change.progress(level) <= 1 / 2:
        if lies_off(change.after):
            yield Rerun(commit, cause=Cause.CODE)
    elif lies_off(change.before, SURE) and is_hash(commit):
        # One run that lies at neither level is an outlier, which clears nothing.
        is_outlier = lies_off(change.after) and distance(change.after, level) > wander(change.noise)
        if not is_outlier or sum(change.progress(value) > 1 / 2 for value in values[asked]) > 1:
            yield Rerun(commit, cause=Cause.ENVIRONMENT)


def failed_reruns(lane: Lane) -> dict[int, int]:
    """The ids of the reruns of old commits that failed, each with its commit's rank."""
    failed = late_reruns(lane.ranks, lane.times) & ~lane.is_ok
    return dict(zip(lane.run_ids[failed].tolist(), lane.ranks[failed].tolist(), strict=True))


def failing_too(failure: Failure, lane: Lane, details: Mapping[int, RunDetails]) -> Failure:
    """The failure, with a clue against the code if a commit from before it now fails alike."""
    if failure.status == Status.INFRA:
        return failure
    good = [details[run_id] for run_id in failure.explanation.good_runs]
    for run_id, rank in failed_reruns(lane).items():
        run, first_bad = details[run_id], lane.ranks[lane.times == np.datetime64(failure.since)]
        during = failure.since < run.run_time < (failure.recovered_time or datetime.max)
        was_good = rank < first_bad.min() and lane.is_ok[lane.ranks == rank].any()
        is_alike = during and was_good and failed_run(run, good).signature == failure.signature
        if is_alike and is_hash(run.commit_sha):
            clue = Rerun(run.commit_sha, cause=Cause.ENVIRONMENT)
            return failure.explained(clues=[*failure.explanation.clues, clue])
    return failure
