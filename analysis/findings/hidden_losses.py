"""Losses that no series shows by itself: one that a gain has masked, or a branch began with."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from math import prod
from statistics import median

from msgspec.structs import replace

from data.model.enums import Kind, State
from data.model.findings import Change, Finding, LaneKey, LaneRow, SharedGain
from data.model.series import SeriesRow
from data.model.settings import Settings


class _Fleet:
    """All lanes and their changes, oldest first, ready to be looked up."""

    def __init__(
        self, findings: Sequence[Finding], lanes: Sequence[LaneRow], settings: Settings
    ) -> None:
        self._lanes, self._settings = lanes, settings
        self.losses: dict[tuple[str, str], list[Change]] = defaultdict(list)
        self.gains: dict[tuple[str, str, str], list[Change]] = defaultdict(list)
        changes = (finding for finding in findings if isinstance(finding, Change))
        for change in sorted(changes, key=lambda change: change.since):
            if change.kind == Kind.REGRESSION:
                self.losses[change.lane[:2]].append(change)
            else:
                self.gains[change.gpu, change.branch, change.metric].append(change)

    def gains_after(self, loss: Change, time: datetime) -> list[Change]:
        """The gains since a time, in the metric and on the GPU type and branch of a loss."""
        return [
            gain for gain in self.gains[loss.gpu, loss.branch, loss.metric] if gain.since > time
        ]

    def is_back(self, loss: Change, level: float) -> bool:
        """Whether a level makes up over half of a loss, and leaves too little of it to matter."""
        least = self._settings.policy(loss.case_name, loss.gpu).min_change_pct / 100
        margin = max(least, 2 * loss.noise) * abs(loss.before / (loss.after - loss.before))
        return loss.progress(level) < min(margin, 1 / 2)

    def shared_factor(self, loss: Change, until: datetime) -> float:
        """What the typical spared case has gained since a loss was last seen, up to a time."""
        ratios: dict[LaneKey, list[float]] = defaultdict(list)
        for gain in self.gains_after(loss, loss.until):
            if gain.good_time and gain.good_time < until and gain.before * gain.after > 0:
                ratios[gain.lane].append(gain.after / gain.before)
        if len(ratios.keys() - {loss.lane}) < 2:
            return 1.0
        spared = [lane.key for lane in self._lanes if self._is_spared(lane, loss)]
        return median(prod(ratios[lane]) for lane in spared) if len(spared) > 1 else 1.0

    def _is_spared(self, lane: LaneRow, loss: Change) -> bool:
        ran = (lane.first_run or datetime.max) < loss.since and lane.last_run > loss.until
        return (ran and lane.key[1:] == loss.lane[1:]) and not any(
            other.branch == loss.branch and other.since <= loss.until and other.until >= loss.since
            for other in self.losses[lane.key[:2]]
        )


def unmask(
    findings: Sequence[Finding], lanes: Sequence[LaneRow], settings: Settings
) -> list[Finding]:
    """The findings, with each loss open again whose recovery the spared cases shared."""
    fleet = _Fleet(findings := list(map(_as_found, findings)), lanes, settings)
    return [_unmasked(own, fleet) if isinstance(own, Change) else own for own in findings]


def _as_found(finding: Finding) -> Finding:
    if isinstance(finding, Change) and (gain := finding.shared_gain):
        return replace(finding, shared_gain=None).recovered(gain.commit, gain.time)
    return finding


def _unmasked(loss: Change, fleet: _Fleet) -> Change:
    commit, time = loss.recovered_commit, loss.recovered_time
    if not (commit and time and loss.regained):
        return loss
    factor = fleet.shared_factor(loss, time)
    if loss.progress(loss.regained / factor) < 1 / 2:
        return loss
    loss = replace(loss, shared_gain=SharedGain(commit, time, 100 * (factor - 1)))
    for gain in fleet.gains_after(loss, time):
        if gain.lane == loss.lane and fleet.is_back(
            loss, gain.after / fleet.shared_factor(loss, gain.since)
        ):
            return loss.recovered(gain.bad_commit, gain.since)
    return replace(loss, state=State.CONFIRMED, recovered_commit=None, recovered_time=None)


def inherited_losses(
    findings: Sequence[Finding],
    lanes: Sequence[LaneRow],
    series: Sequence[SeriesRow],
    settings: Settings,
) -> Iterator[Change]:
    """A loss for each series that began at the bad level of one then open on another branch."""
    fleet, by_key = _Fleet(findings, lanes, settings), {lane.key: lane for lane in lanes}
    for row in series:
        lane, level = by_key[row.lane], row.first_level
        if level is None or not (start := lane.first_run):
            continue
        sources = (
            loss
            for loss in fleet.losses[row.lane[:2]]
            if loss.branch != row.branch and loss.metric == row.metric
            if loss.since <= start < (loss.recovered_time or datetime.max)
            if loss.state != State.SUSPECTED
            if any(
                abs(level - bad) < abs(loss.before - bad) / 2 for bad in (loss.after, loss.level)
            )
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
            yield _with_its_gains(loss, fleet)


def _with_its_gains(loss: Change, fleet: _Fleet) -> Change:
    for gain in fleet.gains_after(loss, loss.since):
        if gain.lane == loss.lane:
            if fleet.is_back(loss, gain.after):
                return loss.recovered(gain.bad_commit, gain.since)
            loss = replace(loss, today=gain.after)
    return loss
