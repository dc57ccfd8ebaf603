"""What logs mean for a run: how it ended and why, what slowed it, and what its server chose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data.model.records import Event, Logged
from data.model.words import LogRole, Status
from ingest.logs.choices import merge
from ingest.logs.excerpts import excerpt
from ingest.logs.fates import Error, Fate, Rank
from ingest.logs.rules import Fault, Rules
from ingest.logs.scan import Log, scan
from ingest.logs.sharing import Attempt, SharedLog, window

__all__ = ["Attempt", "read_logs"]

MAX_ERRORS = 20
_STATUSES: dict[str, Status] = {Fault.HANG: Status.HUNG, Fault.INFRA: Status.INFRA}


@dataclass(frozen=True, slots=True)
class Told:
    """What the logs of one folder say."""

    of_each: list[Logged]
    # What they say with no result beside them: all that is left if the results are leftovers.
    alone: Logged
    # Whether the server died, which is the failure of any workload that was still to come.
    has_died: bool


def read_logs(
    attempts: Sequence[Attempt], rules: Rules, secrets: Sequence[str], *, in_order: bool
) -> Told:
    """Scan each log once. `in_order` says that the attempts were made as they are listed."""
    # What one client printed says nothing about the run of another.
    printed = {one.source for one in attempts}
    sharers: dict[Path, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        for path in attempt.logs:
            if path not in printed or path == attempt.source:
                sharers[path].append(attempt)
    logs = {path: scan(path, rules, secrets) for path in sharers}
    shared_by: dict[Attempt, list[SharedLog]] = defaultdict(list)
    for path, log in logs.items():
        windows = {
            one: window(one.counts, None if one.source == path else logs.get(one.source))
            for one in sharers[path]
        }
        shared = SharedLog(log, windows, in_order=in_order)
        for attempt in windows:
            shared_by[attempt].append(shared)
    suspects = {attempt: _suspects(attempt, shared_by[attempt]) for attempt in attempts}
    has_failure = any(suspects.values()) or any(map(_shows_an_end, logs.values()))
    told = [_logged(one, shared_by[one], suspects[one], has_failure) for one in attempts]
    return Told(told, _alone(list(logs.values())), _has_died(list(logs.values())))


def _suspects(attempt: Attempt, shared: Sequence[SharedLog]) -> list[Error]:
    """The errors that may have ended a run, the likeliest first."""
    errors = [error for one in shared for error in one.log.errors]
    if attempt.result is None:
        return _ranked(errors)
    if deaths := [death for one in shared if (death := one.death(attempt))]:
        # The machine's fault is told in a log of its own.
        errors = [error for error in errors if error.rank == Rank.MACHINE]
        errors += [error for death in deaths for error in death.errors if error not in errors]
        return [error for error in _ranked(errors) if error.rank <= Rank.DEATH]
    # A server may idle, or be killed, once its client is done.
    return [] if attempt.is_ok else _ranked([one for one in errors if one.role == LogRole.FAILURE])


def _ranked(errors: Sequence[Error]) -> list[Error]:
    """Within a rank the first in its log is the cause, and of several logs' the machine's fault."""
    errors = sorted((one for one in errors if one.fate != Fate.CAUGHT), key=lambda one: one.order)
    firsts = {one.event.source: one for one in reversed(errors) if one.rank == errors[0].rank}
    machine = [one for one in firsts.values() if one.event.kind == Fault.INFRA][-1:]
    return [*machine, *(one for one in errors if one not in machine)]


def _logged(
    attempt: Attempt, shared: Sequence[SharedLog], suspects: Sequence[Error], has_failure: bool
) -> Logged:
    logs = [one.log for one in shared]
    # In a log shared with a run that failed, an error that was not caught is that run's.
    harmless = [
        replace(error.event, kind="error")
        for log in logs
        for error in log.errors
        if error.role == LogRole.FAILURE and (error.fate == Fate.CAUGHT or not has_failure)
    ]
    events = [*_fatal_events(suspects), *harmless][:MAX_ERRORS]
    events += [event for one in shared for event in (*one.stalls(attempt), *one.log.notes)]
    root = suspects[0] if suspects else None
    has_died = any(one.death(attempt) for one in shared)
    return Logged(
        size=sum(log.size for log in logs),
        status=_status(attempt, root, has_died),
        events=tuple(events),
        config=merge([log.config for log in logs]),
        values={name: value for one in shared for name, value in one.values(attempt).items()},
        last_lines=excerpt(root, logs) if logs and (root or not attempt.result) else None,
        shows_a_run=bool(logs),
        has_clock=any(log.first_time for log in logs),
    )


def _fatal_events(suspects: Sequence[Error]) -> list[Event]:
    """The root, and those that take its place if good runs turn out to log it too."""
    others = [one for one in suspects[1:] if one.role in (LogRole.FAILURE, LogRole.WAITING)]
    return [
        *(replace(root.event, fatal=True) for root in suspects[:1]),
        *(replace(error.event, kind="error", fatal=True) for error in others),
    ]


def _status(attempt: Attempt, root: Error | None, has_died: bool) -> Status | None:
    if root is None:
        return None
    status = _STATUSES.get(root.event.kind, Status.FAILED)
    # A result that counts its lost requests has said how it ended, though not who is to blame.
    if attempt.result and not attempt.is_ok and not (has_died and status == Status.INFRA):
        return None
    return status


def _alone(logs: Sequence[Log]) -> Logged:
    """It is stored beside good runs too, so it quotes the logs only where they hold an error."""
    suspects = _ranked([error for log in logs for error in log.errors])
    return Logged(
        size=sum(log.size for log in logs),
        status=_STATUSES.get(suspects[0].event.kind, Status.FAILED) if suspects else None,
        events=tuple(_fatal_events(suspects)[:MAX_ERRORS]),
        config=merge([log.config for log in logs]),
        last_lines=excerpt(suspects[0], logs) if suspects else None,
        shows_a_run=bool(logs),
        has_clock=any(log.first_time for log in logs),
    )


def _has_died(logs: Sequence[Log]) -> bool:
    has_suspects = bool(_ranked([error for log in logs for error in log.errors]))
    return has_suspects and any(_shows_an_end(log) or _breaks_off(log) for log in logs)


def _shows_an_end(log: Log) -> bool:
    """Whether the server died or hung, or its job was ended for it."""
    endings = (Rank.MACHINE, Rank.STUCK, Rank.TIME_LIMIT, Rank.CANCELLED)
    has_died = any(
        one.seems_under_load or one.causes for one in log.deaths if not one.was_restarted
    )
    return has_died or any(error.rank in endings for error in log.errors)


def _breaks_off(log: Log) -> bool:
    """An error is the last thing in it: a crash, or else a harmless one and then a silent kill."""
    return not log.stopped_at and any(error.rank == Rank.FAILURE for error in log.errors)
