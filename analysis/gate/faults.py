"""What a case shows besides a shift: a failure, a loss of requests, a broken limit, a lost metric.

Each is judged as at night. The gate only adds whether the base has it too.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median

import numpy as np

from analysis.findings.outcomes import (
    SHORTFALL,
    FailedRun,
    Night,
    beyond_limit,
    judge_nights,
    least_completed,
    shortfalls,
)
from analysis.model.points import points_of
from data.model.comparison import BrokenLimit, CaseFailure, Relation
from data.model.enums import Status
from data.model.findings import Change, Finding
from data.model.history import Lane, RunDetails
from data.model.judged import is_only_shown, judged
from data.model.records import MAX_LOST
from data.model.settings import Policy, Settings
from data.model.sides import Place, Sides
from data.text import percent

# A loss of requests is worse than another if it is this many times as large.
CLEARLY_WORSE = 1.25


@dataclass(frozen=True, slots=True)
class NightFault:
    """One way in which a night went wrong, and how badly."""

    text: str
    is_infra: bool = False
    # The runs that had it, of those that were made, and the largest share of requests lost.
    runs: int = 1
    tried: int = 1
    lost: float = 0.0

    def is_worse_than(self, other: "NightFault") -> bool:
        is_more_often = self.runs > other.runs and self.runs * other.tried > other.runs * self.tried
        return is_more_often or self.lost > CLEARLY_WORSE * other.lost + MAX_LOST


# By signature.
Faults = dict[str, NightFault]


def failure(place: Place, sides: Sides, policy: Policy) -> CaseFailure | None:
    """How the newest night of the head went wrong, beside that of the base."""
    if not (lane := sides.lanes.get(place)):
        return None
    base, head, forgiven = _faults(lane, sides.details)
    if head and all(fault.is_infra for fault in head.values()):
        relation = Relation.INFRA
    elif head.keys() - base.keys():
        relation = Relation.DIFFERENT if base else Relation.ONLY_HEAD
    elif head:
        is_worse = any(fault.is_worse_than(base[signature]) for signature, fault in head.items())
        relation = Relation.WORSE if is_worse else Relation.SAME
    elif base or forgiven:
        relation, head = Relation.ONLY_BASE if base else Relation.RETRIED, forgiven
    else:
        return None
    texts = ("; ".join(fault.text for fault in side.values()) or None for side in (base, head))
    return CaseFailure(*place, relation, next(texts), next(texts), policy.advisory)


def _faults(lane: Lane, details: Mapping[int, RunDetails]) -> tuple[Faults, Faults, Faults]:
    """The faults of the base's newest night, those of the head's, and the head's that are over."""
    base: Faults = {}
    head: Faults = {}
    over: Faults = {}
    recent = lane[np.array([run_id in details for run_id in lane.run_ids.tolist()])]
    for night in judge_nights(recent, details) if len(recent.run_ids) else ():
        if recent.ranks[recent.nights == night.number][0] == lane.ranks[-1]:
            head = _of(night, night.failed)
            over |= _of(night, night.forgiven + night.failed)
        elif not any(run.status == Status.INFRA for run in night.failed):
            # A night that the infrastructure stopped says nothing of the base.
            base = _of(night, night.failed)
    on_base, on_head = _losses(lane)
    return base | on_base, head | on_head, over


def _of(night: Night, runs: list[FailedRun]) -> Faults:
    tried = len(night.good + night.failed + night.forgiven)
    faults = {}
    for run in runs:
        same = [other.run for other in runs if other.signature == run.signature]
        cause = run.root and (run.root.signature if run.root.kind == "hang" else run.root.text)
        text = run.status + (f": {cause}" if cause else "")
        lost = [
            1 - (other.requests_completed or 0) / other.requests_asked
            for other in same
            if other.requests_asked
        ]
        if run.status == Status.DEGRADED and lost and not cause:
            text += f": lost {percent(100 * max(lost))} of its requests"
        text += f" ({len(same)} of {tried} runs)" if night.good else ""
        faults[run.signature] = NightFault(
            text, run.status == Status.INFRA, len(same), tried, max(lost, default=0)
        )
    return faults


def _losses(lane: Lane) -> tuple[Faults, Faults]:
    """Any loss of requests that no file states, on the base's newest night and on the head's."""
    nightly = least_completed(lane)
    counts, head_nights = nightly.completed.tolist(), int((nightly.ranks == lane.ranks[-1]).sum())
    found = list(shortfalls(counts))

    def at(place: int) -> Faults:
        usual = next((loss.usual for loss in found if loss.start <= place < loss.end), None)
        if usual is None:
            return {}
        text = f"completed {counts[place]:,.0f} requests of the usual {usual:,}"
        return {SHORTFALL: NightFault(text, lost=1 - counts[place] / usual)}

    return at(len(counts) - head_nights - 1), at(len(counts) - 1) if head_nights else {}


def broken_limits(place: Place, sides: Sides, policy: Policy) -> Iterator[BrokenLimit]:
    lane = sides.lanes.get(place)
    for name, limit in policy.limits.items():
        # One entry may set a limit for many cases, not all of which have the metric.
        if not lane or name not in lane.values:
            continue
        points, higher = points_of(lane, name), sides.metrics[name].higher_is_better
        if higher is None or not points:
            continue
        if points.ranks[-1] == lane.ranks[-1]:
            if beyond_limit(points, limit, higher_is_better=higher):
                yield BrokenLimit(*place, name, limit, float(points.values[-1]), policy.advisory)
        elif name in _lost(place, sides):
            yield BrokenLimit(*place, name, limit, None, policy.advisory)


def lost_metrics(place: Place, sides: Sides, settings: Settings) -> list[str]:
    """The metrics that the base is judged on, and that the head's good runs lack."""
    lost = _lost(place, sides)
    had = {name for run in sides.base_runs.get(place, ()) for name in run.values}
    names = judged(settings, (sides.metrics[name] for name in had)) if lost else ()
    return [name for name in names if name in lost and not is_only_shown(name, settings)]


def _lost(place: Place, sides: Sides) -> set[str]:
    """The metrics of the base's newest commit that no run of the head has."""
    base, head = (
        [run for run in runs.get(place, ()) if run.status == Status.OK]
        for runs in (sides.base_runs, sides.head_runs)
    )
    had = {name for run in base if run.commit_sha == base[-1].commit_sha for name in run.values}
    return had.difference(*(run.values for run in head)) if head else set()


def still_shows(finding: Finding, sides: Sides) -> bool:
    """Whether the head fails too, or is nearer to the finding's bad level than to its good one."""
    place = finding.case_name, finding.gpu
    lane = sides.lanes.get(place)
    if lane and not all(fault.is_infra for fault in _faults(lane, sides.details)[1].values()):
        return True
    runs = [run for run in sides.head_runs.get(place, ()) if run.status == Status.OK]
    values = [run.values[finding.metric] for run in runs if finding.metric in run.values]
    return isinstance(finding, Change) and bool(values) and finding.progress(median(values)) > 1 / 2
