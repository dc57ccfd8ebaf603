"""Why a number moved: every kind of clue, from the runs on both sides of a change."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from analysis.explain.compared import compared
from analysis.explain.config_diff import config_diff
from analysis.explain.contrast import Contrast
from analysis.explain.differences import differences
from analysis.explain.events import more_events
from analysis.explain.harmless_settings import has_flipped_idly
from analysis.explain.hosts import host_key, slow_host
from analysis.explain.latencies import latencies
from analysis.explain.nearby_runs import PastRun
from analysis.explain.readings import cause_by, moved_readings
from analysis.explain.reruns import reruns, same_commit
from analysis.explain.stalls import kind_of, stalls
from analysis.model.scale import distance
from data.model.clues import AnyClue, Difference, LostRequests, MoreEvents, ReadingMoved, Stall
from data.model.findings import Change
from data.model.history import CommitOrder, Lane
from data.model.metrics import is_speed
from data.model.readings import Reading
from data.model.records import MAX_LOST, Event

EVENTS_FOR_A_CLUE = 5


def explain_change(
    contrast: Contrast[Change],
    lane: Lane,
    order: CommitOrder,
    noises: Mapping[str, float],
    readings: Mapping[str, Reading],
    timed_runs: Collection[int] = (),
) -> Change:
    """The change, with what the runs next to it show. `in_hindsight` completes it."""
    finding = contrast.finding
    clues: list[AnyClue] = [
        *same_commit(finding),
        *reruns(finding, lane, order),
        *_readings(contrast, readings),
        *_fewer_requests(contrast),
        *(latencies(contrast, noises) if is_speed(finding.metric) else ()),
    ]
    config = []
    # Much changes in the weeks that a drift takes, and none of it at one point.
    if not finding.drift:
        config = config_diff(
            *([run.config for run in runs] for runs in (contrast.good, contrast.bad))
        )
        clues += differences(contrast, config)
        if contrast.is_worse and is_speed(finding.metric):
            clues += [*stalls(contrast, timed_runs), *more_events(contrast)]
    return finding.explained(
        clues=clues,
        config=config,
        events=[event for clue in clues for event in _log_lines(clue, contrast)],
        has_logs=any(run.has_logs for run in contrast.bad),
        compared=compared(contrast),
    )


def keys_to_follow(contrast: Contrast[Change]) -> list[str]:
    """The config keys whose history `in_hindsight` needs."""
    keys = [
        clue.keys[0] for clue in contrast.finding.explanation.clues if isinstance(clue, Difference)
    ]
    host = host_key(contrast.bad[0].config)
    return [*keys, host] if host and not contrast.finding.drift else keys


def in_hindsight(contrast: Contrast[Change], past: Sequence[PastRun]) -> Change:
    """Drop the differences that the series' history clears, and add a host that it blames."""
    finding = contrast.finding
    host = host_key(contrast.bad[0].config)
    blamed = list(slow_host(finding, host, past)) if host else []

    def stands(clue: AnyClue) -> bool:
        if not isinstance(clue, Difference):
            return True
        return not (blamed and host in clue.keys) and not has_flipped_idly(clue, finding, past)

    return finding.explained(clues=[*filter(stands, finding.explanation.clues), *blamed])


def _readings(contrast: Contrast[Change], readings: Mapping[str, Reading]) -> Iterator[AnyClue]:
    change = contrast.finding
    loss = distance(change.before, change.after) * (1 if contrast.is_worse else -1)
    for moved in moved_readings(contrast.good, contrast.bad, readings):
        if moved.metric != change.metric:
            yield replace(moved, cause=cause_by(moved, readings[moved.metric], change.metric, loss))


def _fewer_requests(contrast: Contrast[Change]) -> Iterator[LostRequests]:
    unstated = contrast.only(lambda run: run.requests_asked is None)
    was, now = unstated.typical(lambda run: run.requests_completed)
    if was and now and now < (1 - MAX_LOST) * was:
        yield LostRequests(round(now), round(was), is_stated=False)


def _log_lines(clue: AnyClue, contrast: Contrast[Change]) -> list[Event]:
    """The events behind a clue, from the first bad run that has any."""

    def backs(event: Event) -> bool:
        match clue:
            case Stall(kind=kind):
                return kind_of(event) == kind
            case MoreEvents(kind=kind, signature=signature):
                return event.kind == kind and signature in ("", event.signature)
        return isinstance(clue, ReadingMoved) and event.kind == clue.metric

    found = (list(filter(backs, run.events)) for run in contrast.bad)
    return next(filter(None, found), [])[:EVENTS_FOR_A_CLUE]
