"""Losses that no series shows by itself: one that a gain has masked, or a branch began with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from statistics import median

from msgspec.structs import replace

from data.model.enums import Kind, State
from data.model.findings import Change, Finding, LaneKey, LaneRow, SharedGain
from data.model.series import SeriesRow


class _Changes:
    """All changes, ready to be looked up."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self.losses: dict[tuple[str, str], list[Change]] = defaultdict(list)
        self.gains: dict[LaneKey, list[Change]] = defaultdict(list)
        self.gains_at: dict[tuple[str, str, str, str | None], list[Change]] = defaultdict(list)
        changes = (finding for finding in findings if isinstance(finding, Change))
        for change in sorted(changes, key=lambda change: change.since):
            if change.kind == Kind.REGRESSION:
                self.losses[change.lane[:2]].append(change)
            elif change.state == State.CONFIRMED:
                self.gains[change.lane].append(change)
                self.gains_at[*change.lane[1:], change.metric, change.bad_commit].append(change)

    def settled(self, loss: Change, after: datetime, factor: float = 1.0) -> Change:
        """The loss, recovered if a later gain makes up half of it, apart from a shared factor."""
        for gain in self.gains[loss.lane]:
            is_later = gain.metric == loss.metric and gain.since > after
            if is_later and loss.progress(gain.after / factor) < 1 / 2:
                return loss.recovered(gain.bad_commit, gain.since)
        return loss


def unmask(findings: Sequence[Finding], lanes: Sequence[LaneRow]) -> list[Finding]:
    """The findings, with each loss open again whose recovery most of the spared cases shared."""
    changes = _Changes(findings := list(map(_as_found, findings)))
    return [
        _unmasked(finding, changes, lanes) if isinstance(finding, Change) else finding
        for finding in findings
    ]


def _as_found(finding: Finding) -> Finding:
    if isinstance(finding, Change) and (gain := finding.shared_gain):
        return replace(finding, shared_gain=None).recovered(gain.commit, gain.time)
    return finding


def _unmasked(loss: Change, changes: _Changes, lanes: Sequence[LaneRow]) -> Change:
    commit, time = loss.recovered_commit, loss.recovered_time
    gains = changes.gains_at.get((loss.gpu, loss.branch, loss.metric, commit), [])
    if not (gains and commit and time and loss.regained):
        return loss
    spared = {
        lane.key
        for lane in lanes
        if lane.key[1:] == loss.lane[1:] and (lane.first_run or time) < loss.since
        if lane.last_run >= loss.until
        if not any(
            other.branch == loss.branch and other.since <= time and other.until >= loss.since
            for other in changes.losses[lane.key[:2]]
        )
    }
    ratios = [gain.after / gain.before for gain in gains if gain.lane in spared and gain.before > 0]
    if len(ratios) <= max(len(spared) / 2, 1) or (factor := median(ratios)) <= 0:
        return loss
    if loss.progress(loss.regained / factor) < 1 / 2:
        return loss
    gain = SharedGain(commit, time, 100 * (factor - 1))
    still_open = replace(loss, state=State.CONFIRMED, recovered_commit=None, recovered_time=None)
    return changes.settled(replace(still_open, shared_gain=gain), time, factor)


def inherited_losses(
    findings: Sequence[Finding], lanes: Sequence[LaneRow], series: Sequence[SeriesRow]
) -> Iterator[Change]:
    """A loss for each series that began at the bad level of one then open on another branch."""
    changes, by_key = _Changes(findings), {lane.key: lane for lane in lanes}
    for row in series:
        lane, level = by_key[row.lane], row.first_level
        if level is None or not (start := lane.first_run):
            continue
        sources = (
            loss
            for loss in changes.losses[row.lane[:2]]
            if loss.branch != row.branch and loss.metric == row.metric
            if loss.since <= start < (loss.recovered_time or datetime.max)
            if loss.state != State.SUSPECTED and loss.progress(level) > 1 / 2
        )
        if source := next(sources, None):
            loss = Change(
                **row.lane._asdict(),
                kind=Kind.REGRESSION,
                state=State.CONFIRMED if row.points > 1 else State.SUSPECTED,
                metric=row.metric,
                bad_commit=lane.first_commit,
                since=start,
                until=lane.last_run,
                before=source.before,
                after=level,
                unit=source.unit,
                noise=row.noise,
                precedence=source.precedence,
                inherited=(source.branch, source.bad_commit or ""),
            )
            yield changes.settled(loss, start)
