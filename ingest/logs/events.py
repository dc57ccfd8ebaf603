"""What logs mean for a run: which stalls are its own, and why it has no result."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import accumulate
from pathlib import Path

from data.model.records import TIME_LIMIT, UNFINISHED, Event, Run
from data.model.words import Status
from data.secrets import redact
from ingest.folders.perf_sanity import Part
from ingest.logs.lines import clock
from ingest.logs.rules import Rules
from ingest.logs.scan import MAX_TEXT, Error, Log, Stall, scan

Window = tuple[datetime, datetime]
# A result's time is written a moment after the measurement ends, and to the whole second.
SLACK = timedelta(seconds=3)
MAX_ERRORS = 20
_STATUSES = {"hang": Status.HUNG, "infra": Status.INFRA}


def add_logs(
    parts: Sequence[Part], rules: Rules, secrets: Sequence[str], *, in_order: bool
) -> None:
    """Scan each log once, and give each run its events, status and the server's settings.

    `in_order` says that the parts ran one after another, as they are listed.
    """
    paths_of: list[tuple[Run, list[Path]]] = []
    sharing: dict[Path, list[Run]] = defaultdict(list)
    for part in parts:
        # What one client printed says nothing about the run of another.
        runs = [run for run in part.runs if not run.superseded]
        printed = {run.source for run in runs} & set(map(str, part.logs))
        shared = [path for path in part.logs if str(path) not in printed]
        for run in runs:
            paths_of.append((run, shared + [Path(run.source)] * (run.source in printed)))
            for path in paths_of[-1][1]:
                sharing[path].append(run)
    logs = {path: scan(path, rules, secrets) for path in sharing}
    for path, runs in sharing.items():
        own_logs = (logs.get(Path(run.source)) if run.source != str(path) else None for run in runs)
        _share_stalls(logs[path], runs, list(map(_window, runs, own_logs)), in_order=in_order)
    any_failed = any(run.status != Status.OK for run, _ in paths_of)
    for run, paths in paths_of:
        _conclude(run, [logs[path] for path in paths], secrets, others_failed=any_failed)
        for path in paths:
            run.config = logs[path].config | run.config


def _window(run: Run, own_log: Log | None) -> Window | None:
    """When a run was being measured, by the clock of the logs."""
    if not run.duration_seconds or run.duration_seconds > 1e7:
        return None
    duration = timedelta(seconds=run.duration_seconds)
    if run.ended:
        return clock(run.ended) - duration, clock(run.ended)
    if own_log and own_log.first_time and own_log.last_time:
        return own_log.first_time, max(own_log.last_time, own_log.first_time + duration)
    return None


def _share_stalls(
    log: Log, runs: Sequence[Run], windows: Sequence[Window | None], *, in_order: bool
) -> None:
    """Give each stall in a log to the run that was being measured at the time."""
    found: list[list[Event]] = [[] for _ in runs]
    for stall in log.stalls:
        owners = _by_time(stall, log, windows)
        if owners is None and len(runs) == 1:
            owners = [0]
        if owners is None and in_order:
            owners = _by_request_count(stall, log, runs)
        for index in range(len(runs)) if owners is None else owners:
            found[index].append(replace(stall.event, placed=owners is not None))
    for run, events in zip(runs, found, strict=True):
        # With no sign that the server came up, only a result shows that measuring began.
        if log.was_ready or run.tool != UNFINISHED:
            run.events += _totals(events)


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


def _by_request_count(stall: Stall, log: Log, runs: Sequence[Run]) -> list[int] | None:
    """TensorRT-LLM counts the requests it has taken, and each client sent a known number."""
    sent = [run.requests_asked or run.requests_completed or 0 for run in runs]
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
    run: Run, logs: Sequence[Log], secrets: Sequence[str], *, others_failed: bool
) -> None:
    """The result decides whether a run finished. The logs say why it did not."""
    run.log_bytes = sum(log.size for log in logs)
    ranked = sorted(
        ((_rank(error, log), error, log) for log in logs for error in _errors(log)),
        key=lambda entry: entry[0],
    )
    fatal = []
    if run.status != Status.OK:
        fatal = [(error, log) for _, error, log in ranked if not error.caught]
        if run.tool != UNFINISHED:
            # A server may idle, or be killed, once its client is done.
            fatal = [(error, log) for error, log in fatal if error.role == "failure"]
    events = []
    if fatal:
        events.append(replace(fatal[0][0].event, fatal=True))
        if run.tool == UNFINISHED:
            run.status = _STATUSES.get(events[0].kind, Status.FAILED)
    for _, error, _ in ranked:
        is_root = fatal and error is fatal[0][0]
        suspect = any(error is one for one, _ in fatal)
        # In a log shared with a run that failed, the error is that run's.
        told = error.role == "failure" or (suspect and error.role == "livelock")
        if told and not is_root and (suspect or error.caught or not others_failed):
            events.append(replace(error.event, kind="error", fatal=suspect))
    run.events = [*events[:MAX_ERRORS], *run.events, *(note for log in logs for note in log.notes)]
    if run.tool == UNFINISHED and logs:
        log = fatal[0][1] if fatal else max(logs, key=lambda log: log.size)
        lines = (redact(line[: 4 * MAX_TEXT], secrets) for line in log.last_lines.split("\n"))
        run.last_lines = "\n".join(line[:MAX_TEXT] for line in lines)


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
