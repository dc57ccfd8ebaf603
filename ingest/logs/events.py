"""What logs mean for a run: which stalls are its own, and why it has no result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

from data.model.records import TIME_LIMIT, Counts, Event, Logged, Result
from data.model.words import Status
from data.secrets import redact
from ingest.logs.lines import clock
from ingest.logs.rules import Rules
from ingest.logs.scan import MAX_TEXT, Error, Log, Stall, scan

Window = tuple[datetime, datetime]
# A result's time is written a moment after the measurement ends, and to the whole second.
SLACK = timedelta(seconds=3)
MAX_ERRORS = 20
_STATUSES = {"hang": Status.HUNG, "infra": Status.INFRA}


@dataclass(frozen=True, slots=True, eq=False)
class Attempt:
    """A result, or the lack of one, with the logs beside it. `source` is the result's file."""

    result: Result | None
    source: Path
    logs: Sequence[Path]

    @property
    def counts(self) -> Counts:
        return self.result.counts if self.result else Counts()


def read_logs(
    attempts: Sequence[Attempt], rules: Rules, secrets: Sequence[str], *, in_order: bool
) -> tuple[list[Logged], Logged | None]:
    """Scan each log once. Returns what they say of each attempt, and of a server that died.

    The latter is the failure of any workload that was still to come. `in_order` says that the
    attempts were made one after another, as they are listed.
    """
    # What one client printed says nothing about the run of another.
    printed = {one.source for one in attempts}
    paths_of = {
        one: [path for path in one.logs if path not in printed or path == one.source]
        for one in attempts
    }
    sharing: dict[Path, list[Attempt]] = defaultdict(list)
    for attempt, paths in paths_of.items():
        for path in paths:
            sharing[path].append(attempt)
    logs = {path: scan(path, rules, secrets) for path in sharing}
    stalls: dict[Attempt, list[Event]] = defaultdict(list)
    for path, sharers in sharing.items():
        windows = [
            _window(one.counts, None if one.source == path else logs.get(one.source))
            for one in sharers
        ]
        for attempt, events in _share_stalls(logs[path], sharers, windows, in_order=in_order):
            stalls[attempt] += events
    any_failed = any(not one.result or one.result.status != Status.OK for one in attempts)
    told = [
        _conclude(one.result, [logs[path] for path in paths], stalls[one], secrets, any_failed)
        for one, paths in paths_of.items()
    ]
    every = list(logs.values())
    return told, _conclude(None, every, [], secrets, True) if any(map(_died, every)) else None


def _died(log: Log) -> bool:
    return any(not error.caught and _rank(error, log) in (0, 1, 2, 4) for error in _errors(log))


def _window(counts: Counts, own_log: Log | None) -> Window | None:
    """When a run was being measured, by the clock of the logs."""
    if not counts.seconds or counts.seconds > 1e7:
        return None
    duration = timedelta(seconds=counts.seconds)
    if counts.ended:
        return clock(counts.ended) - duration, clock(counts.ended)
    if own_log and own_log.first_time and own_log.last_time:
        return own_log.first_time, max(own_log.last_time, own_log.first_time + duration)
    return None


def _share_stalls(
    log: Log, attempts: Sequence[Attempt], windows: Sequence[Window | None], *, in_order: bool
) -> Iterator[tuple[Attempt, list[Event]]]:
    """Give each stall in a log to the run that was being measured at the time."""
    found: list[list[Event]] = [[] for _ in attempts]
    for stall in log.stalls:
        owners = _by_time(stall, log, windows)
        if owners is None and len(attempts) == 1:
            owners = [0]
        if owners is None and in_order:
            owners = _by_request_count(stall, log, attempts)
        for index in range(len(attempts)) if owners is None else owners:
            found[index].append(replace(stall.event, placed=owners is not None))
    for attempt, events in zip(attempts, found, strict=True):
        # With no sign that the server came up, only a result shows that measuring began.
        if log.was_ready or attempt.result:
            yield attempt, _totals(events)


def _by_time(stall: Stall, log: Log, windows: Sequence[Window | None]) -> list[int] | None:
    known = [one for one in windows if one]
    if len(known) < len(windows) or not (log.first_time and log.last_time and stall.after):
        return None
    start, end = min(one[0] for one in known), max(one[1] for one in known)
    # A client in another time zone, or a log of another day, cannot be lined up.
    if start < log.first_time - SLACK or end > log.last_time + timedelta(minutes=1):
        return None
    earliest = stall.before or stall.after
    if stall.event.seconds and stall.event.seconds < 1e7:
        earliest = min(earliest, stall.after - timedelta(seconds=stall.event.seconds))
    owners = [
        index
        for index, (begin, finish) in enumerate(known)
        if stall.after > begin + SLACK * bool(stall.event.seconds) and earliest < finish - SLACK
    ]
    return owners if len(owners) <= 1 else None


def _by_request_count(stall: Stall, log: Log, attempts: Sequence[Attempt]) -> list[int] | None:
    """TensorRT-LLM counts the requests it has taken, and each client sent a known number."""
    sent = [one.counts.asked or one.counts.completed or 0 for one in attempts]
    if not (all(sent) and stall.requests and log.requests):
        return None
    warm_up, odd = divmod(log.requests - sum(sent), len(sent))
    if odd or not 0 <= warm_up <= min(sent):
        return None
    for index, last in enumerate(accumulate(count + warm_up for count in sent)):
        if stall.requests <= last:
            return [index] if stall.requests > last - sent[index] else []
    return None


def _totals(events: Sequence[Event]) -> list[Event]:
    totals: dict[tuple[str, str, bool], Event] = {}
    for event in events:
        key = event.kind, event.signature, event.placed
        if known := totals.get(key):
            seconds = (known.seconds or 0) + (event.seconds or 0)
            event = replace(known, occurrences=known.occurrences + 1, seconds=seconds or None)
        totals[key] = event

    def seconds_of(kind: str) -> float:
        return sum(event.seconds or 0 for event in events if event.kind == kind)

    # The long step that a compilation causes is not a second stall.
    explained = seconds_of("jit_stall") >= seconds_of("stall") / 2
    return [event for event in totals.values() if not (explained and event.kind == "stall")]


def _conclude(
    result: Result | None,
    logs: Sequence[Log],
    stalls: Sequence[Event],
    secrets: Sequence[str],
    others_failed: bool,
) -> Logged:
    """The result decides whether a run finished. The logs say why it did not."""
    ranked = sorted(
        ((_rank(error, log), error, log) for log in logs for error in _errors(log)),
        key=lambda entry: entry[0],
    )
    fatal = []
    if not result or result.status != Status.OK:
        fatal = [(error, log) for _, error, log in ranked if not error.caught]
        if result:
            # A server may idle, or be killed, once its client is done.
            fatal = [(error, log) for error, log in fatal if error.role == "failure"]
    events, status, last_lines = [], None, None
    if fatal:
        events.append(replace(fatal[0][0].event, fatal=True))
        if not result:
            status = _STATUSES.get(events[0].kind, Status.FAILED)
    for _, error, _ in ranked:
        is_root = fatal and error is fatal[0][0]
        suspect = any(error is one for one, _ in fatal)
        # In a log shared with a run that failed, the error is that run's.
        told = error.role == "failure" or (suspect and error.role == "livelock")
        if told and not is_root and (suspect or error.caught or not others_failed):
            events.append(replace(error.event, kind="error", fatal=suspect))
    if not result and logs:
        log = fatal[0][1] if fatal else max(logs, key=lambda log: log.size)
        lines = (redact(line[: 4 * MAX_TEXT], secrets) for line in log.last_lines.split("\n"))
        last_lines = "\n".join(line[:MAX_TEXT] for line in lines)
    return Logged(
        size=sum(log.size for log in logs),
        status=status,
        events=(*events[:MAX_ERRORS], *stalls, *(note for log in logs for note in log.notes)),
        config={key: text for log in reversed(logs) for key, text in log.config.items()},
        last_lines=last_lines,
    )


def _errors(log: Log) -> list[Error]:
    return [*log.errors, *([Error(log.livelock, "livelock")] if log.livelock else [])]


def _rank(error: Error, log: Log) -> int:
    """Lower is likelier to be the cause. Within a rank, the first in its log is."""
    if error.role == "ending":
        # A time limit says how a run ended, not why.
        return 4 if error.event.signature == TIME_LIMIT else 0
    if error.role == "failure":
        return 1 if error.event.line > log.last_progress else 3
    return 2 if error.role == "livelock" else 5
