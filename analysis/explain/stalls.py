"""Time in which the server stood still, and its share of the time lost."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial

from analysis.explain.contrast import Contrast
from data.model.clues import Stall
from data.model.enums import Cause
from data.model.findings import Finding
from data.model.history import RunDetails
from data.model.records import Event
from data.model.requests import PAUSE

# Stalls must have grown by this factor, since those that the good runs had too explain nothing.
MIN_GROWTH = 1.5
# Stalls that account for less of the lost time than this are mentioned, not blamed.
MIN_SHARE = 0.2
# The kind of a stall that the requests' own timings show, as against one that a log tells of.
PAUSES = "pause"
_THROUGHPUTS = ("output_token_throughput", "total_token_throughput", "request_throughput")


def kind_of(event: Event) -> str:
    return PAUSES if event.signature == PAUSE else event.kind


def stalls(contrast: Contrast[Finding], timed_runs: Collection[int] = ()) -> Iterator[Stall]:
    """The stalls that grew. `timed_runs` are those that came with per-request data."""
    timed = [event for run in contrast.bad for event in run.events if event.seconds]
    lost = _lost_seconds(contrast)
    for kind in sorted(set(map(kind_of, timed))):
        if kind == PAUSES:
            able = contrast.only(lambda run: run.run_id in timed_runs)
        else:
            able = contrast.only(lambda run: run.has_logs)
        was, now = able.typical(partial(_stalled_seconds, kind))
        if not now or now <= MIN_GROWTH * (was or 0):
            continue
        placed = all(event.placed for event in timed if kind_of(event) == kind)
        share = min((now - (was or 0)) / lost, 1.0) if lost and placed else None
        cause = Cause.CODE if share is None or share >= MIN_SHARE else Cause.UNKNOWN
        yield Stall(kind, was, now, share, placed, cause=cause)


def _stalled_seconds(kind: str, run: RunDetails) -> float:
    """How long a run stood still.

    Workers stall side by side, so the one that stalled longest sets the time lost.
    """
    by_source: dict[str, float] = defaultdict(float)
    for event in run.events:
        if kind_of(event) == kind:
            by_source[event.source] += event.seconds or 0
    return max(by_source.values(), default=0.0)


def _lost_seconds(contrast: Contrast[Finding]) -> float | None:
    """How much sooner the slow runs would have ended at the old throughput."""
    _, duration = contrast.typical(lambda run: run.duration_seconds)
    for metric in _THROUGHPUTS:
        was, now = contrast.levels(metric)
        if duration and was and now:
            return duration * (1 - now / was) if now < was else None
    return None
