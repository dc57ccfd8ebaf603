"""Runs that gave no usable result or lost requests, as findings that last until a good night."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from analysis.explain.failures import explain_failure
from analysis.explain.hosts import failing_host
from analysis.explain.reruns import failed_reruns, failing_too
from analysis.findings.outcomes import (
    RECENT_NIGHTS,
    SHORTFALL,
    FailedRun,
    Night,
    around_failures,
    judge_nights,
    least_completed,
    shortfalls,
)
from analysis.model.points import without_reruns
from data.model.clues import LostRequests
from data.model.enums import State, Status
from data.model.findings import Failure
from data.model.history import CommitOrder, Lane, RunDetails
from data.model.records import MAX_LOST


def runs_needed(lane: Lane) -> list[int]:
    """The runs whose details `find_failures` needs."""
    current = without_reruns(lane)
    return [*current.run_ids[around_failures(current)].tolist(), *failed_reruns(lane)]


def find_failures(lane: Lane, details: Mapping[int, RunDetails]) -> list[Failure]:
    """A finding for each error and each stretch of nights with it. One that is forgiven is over."""
    found: list[Failure] = []
    # By signature, the place of the latest finding, and the night on which it was last forgiven.
    latest: dict[str, int] = {}
    forgiven: dict[str, int] = {}
    nights = list(judge_nights(without_reruns(lane), details))
    for night in nights:
        for failed in [*night.forgiven, *night.failed]:
            signature, time = failed.signature, failed.run.run_time
            since_forgiven = night.number - forgiven.pop(signature, -RECENT_NIGHTS)
            # What has come again began with the one that was forgiven.
            is_back = failed in night.failed and since_forgiven < RECENT_NIGHTS
            if signature in latest and ((was := found[latest[signature]]).ongoing or is_back):
                found[latest[signature]] = replace(
                    was,
                    state=State.CONFIRMED,
                    since=min(was.since, time),
                    until=max(was.until, time),
                    recovered_commit=None,
                    recovered_time=None,
                    failed_runs=was.failed_runs + 1,
                )
            else:
                latest[signature] = len(found)
                found.append(_failure(lane, failed, night, details))
            if failed in night.forgiven and failed.status != Status.INFRA:
                forgiven[signature] = night.number
        for place in latest.values():
            found[place] = _after(night, found[place])
    return [
        failing_host(failing_too(failure, lane, details), _for_and_against(failure, nights))
        for failure in found
    ]


def _for_and_against(failure: Failure, nights: Sequence[Night]) -> list[tuple[RunDetails, bool]]:
    """The good runs near the lane's failures, and those that failed as this one did."""
    runs = [(run, False) for night in nights for run in night.good]
    failed = (failed for night in nights for failed in (*night.forgiven, *night.failed))
    runs += [(own.run, True) for own in failed if own.signature == failure.signature]
    return sorted(runs, key=lambda pair: pair[0].run_time)


def _failure(
    lane: Lane, failed: FailedRun, night: Night, details: Mapping[int, RunDetails]
) -> Failure:
    run, good = failed.run, night.good_before
    failure = Failure(
        **lane.key._asdict(),
        signature=failed.signature,
        status=failed.status,
        good_commit=good[-1].commit_sha if good else None,
        good_time=good[-1].run_time if good else None,
        bad_commit=run.commit_sha,
        since=run.run_time,
        until=run.run_time,
    )
    at_commit = lane.run_ids[lane.ranks == lane.ranks[lane.run_ids == run.run_id][0]].tolist()
    others = [details[run_id] for run_id in at_commit if run_id in details]
    return explain_failure(failure, good, run, failed.root, others)


def _after(night: Night, failure: Failure) -> Failure:
    """The failure, recovered if a night shows it to be over."""
    # A run that gets as far as failing by itself shows that the machines work again.
    started = night.good + [failed.run for failed in night.failed if failed.status != Status.INFRA]
    if failure.ongoing and started and (not night.failed or failure.status == Status.INFRA):
        return failure.recovered(started[0].commit_sha, max(started[0].run_time, failure.until))
    return failure


def find_shortfalls(lane: Lane, order: CommitOrder) -> Iterator[Failure]:
    """Nights that completed fewer requests than usual, where no file says how many were sent.

    Their runs stay in their series: fewer may have been sent on purpose, and a run that is left
    out could hide a slowdown.
    """
    counts = lane.completed[lane.is_ok & (lane.completed >= 0)]
    if not len(counts) or counts.min() >= (1 - MAX_LOST) * counts.max():
        return
    nightly = least_completed(without_reruns(lane))
    commits, times = [order.shas[rank] for rank in nightly.ranks], nightly.times.tolist()
    for start, end, usual in shortfalls(nightly.completed.tolist()):
        failure = Failure(
            **lane.key._asdict(),
            signature=SHORTFALL,
            status=Status.DEGRADED,
            good_commit=commits[start - 1],
            good_time=times[start - 1],
            bad_commit=commits[start],
            since=times[start],
            until=max(times[start:end]),
            failed_runs=end - start,
        ).explained(clues=[LostRequests(int(nightly.completed[end - 1]), usual, is_stated=False)])
        yield failure.recovered(commits[end], times[end]) if end < len(times) else failure
