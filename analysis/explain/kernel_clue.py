"""Which profiles speak of a regression, and whether their diff explains it."""

from collections.abc import Mapping, Sequence

from analysis.explain.kernels import WITNESSES
from data.model.enums import Cause
from data.model.findings import Change, Finding
from data.model.history import CommitOrder
from data.model.profiles import Diagnosis, KernelDiff, ProfiledRun

# Kernels that added less than this part of what the run lost are told of, and not blamed.
MIN_PART = 1 / 3


def nearest(
    finding: Change,
    others: Sequence[Finding],
    runs: Sequence[ProfiledRun],
    values: Mapping[int, float],
    order: CommitOrder,
) -> tuple[list[ProfiledRun], list[ProfiledRun]]:
    """The good and the bad profiles of the finding's case, each side nearest first.

    A profile from beyond one of the `others`, the lane's other changes, would show that too.
    One inside the range, whose run was set aside, goes by that run's value where a side has none.
    """

    def rank(commit: str | None) -> int | None:
        return order.ranks.get((finding.branch, commit or ""))

    good, bad = rank(finding.good_commit), rank(finding.bad_commit)
    if good is None or bad is None:
        return [], []
    moves = [
        rank(commit) for other in others for commit in (other.bad_commit, other.recovered_commit)
    ]
    borders = [place for place in [*moves, rank(finding.recovered_commit)] if place is not None]
    first = max((place for place in borders if place <= good and place < bad), default=0)
    end = min((place for place in borders if place > bad), default=len(order.shas))
    placed = sorted(
        (place, run.run_time, run.run_id, run)
        for run in runs
        if run.branch == finding.branch and not run.pr
        if (place := rank(run.commit_sha)) is not None and first <= place < end
    )
    before, after, inside = [], [], []
    for place, time, _, run in placed:
        # When one commit is both good and bad, only the time tells its runs apart.
        if place >= bad and (place > good or time >= finding.since):
            after.append(run)
        elif place <= good:
            before.append(run)
        elif run.run_id in values:
            inside.append((run, finding.progress(values[run.run_id]) > 1 / 2))
    before = before or [run for run, is_bad in inside if not is_bad]
    after = after or [run for run, is_bad in inside if is_bad]
    return before[::-1][: 1 + WITNESSES], after[: 1 + WITNESSES]


def cause_of(diff: KernelDiff, finding: Change) -> Cause:
    """The cause that a kernel diff points to.

    Code, where a kernel or the host's waits grew by enough to account for the change.
    """
    if diff.reading == Diagnosis.HOST:
        before, after = (100 - (idle or 0) for idle in (diff.idle_pct_before, diff.idle_pct_after))
        grown_pct = 100 * (before / max(after, 0.1) - 1)
    else:
        grown_pct = diff.growth_pct if diff.reading == Diagnosis.KERNELS else 0
    # A tail latency can grow many times over for a small loss of speed.
    lost_pct = min(abs(finding.change_pct or 0), 50)
    return Cause.CODE if grown_pct > MIN_PART * lost_pct else Cause.UNKNOWN
