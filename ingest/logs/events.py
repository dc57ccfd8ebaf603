"""What logs mean for a run: how it ended and why, what slowed it, and what its server chose."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data.model.enums import LogRole, Status
from data.model.records import FAILED_TRY, Event, Logged
from ingest.logs.excerpts import excerpt
from ingest.logs.lines import clock
from ingest.logs.log_kinds import Purpose
from ingest.logs.quoting import Quoter
from ingest.logs.root_error import Error, Fate, Rank
from ingest.logs.rules import Fault, Rules
from ingest.logs.scan import Log, scan
from ingest.logs.server_options import merge
from ingest.logs.shared_server import Attempt, SharedLog, window
from ingest.logs.unknown_errors import exit_error, is_death, request_error

MAX_ERRORS = 20
_STATUSES: dict[str, Status] = {Fault.HANG: Status.HUNG, Fault.INFRA: Status.INFRA}


@dataclass(frozen=True, slots=True)
class LogSummary:
    """What the logs of one folder say."""

    of_each: list[Logged]
    # What they say with no result beside them: all that is left if the results are leftovers.
    alone: Logged
    # Whether the server died, which is the failure of any workload that was still to come.
    has_died: bool
    # The logs that a client wrote.
    clients: set[Path]
    began_measuring: bool


def read_logs(
    attempts: Sequence[Attempt], rules: Rules, secrets: Sequence[str], *, in_order: bool
) -> LogSummary:
    """Scan each log once. `in_order` says that the attempts were made as they are listed."""
    logs, shared_by = _share(attempts, rules, secrets, in_order)
    hidden = sorted({*secrets, *(secret for log in logs for secret in log.quoter.secrets)})
    stated = next((attempt for attempt in attempts if attempt.exit), None)
    ending = _ending(stated, logs) if stated else None
    suspects = {
        attempt: _suspects(
            attempt,
            shared_by[attempt],
            None if _is_followed_by_a_good_run(attempt, attempts, in_order) else ending,
            Quoter(str(attempt.source), hidden),
        )
        for attempt in attempts
    }
    blamed = {error for own in suspects.values() for error in own}
    has_failure = bool(blamed) or any(map(_shows_an_end, logs))
    told = [
        _logged(attempt, shared_by[attempt], suspects[attempt], blamed, has_failure)
        for attempt in attempts
    ]
    # A signal with which scripts stop their server is a death only where it cost a run.
    has_cost_a_run = any(ending in own[:1] for own in suspects.values())
    has_died = _has_died(logs) or has_cost_a_run or (ending is not None and is_death(ending))
    clients = {Path(log.quoter.source) for log in logs if log.purpose == Purpose.CLIENT}
    alone = _alone(logs, ending, has_exit=stated is not None)
    return LogSummary(told, alone, has_died, clients, any(log.began_measuring for log in logs))


def _share(
    attempts: Sequence[Attempt], rules: Rules, secrets: Sequence[str], in_order: bool
) -> tuple[list[Log], dict[Attempt, list[SharedLog]]]:
    """Return every log, and those that tell of each attempt."""
    # What one client printed says nothing about the run of another.
    printed = {attempt.source for attempt in attempts}
    sharers: dict[Path, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        for path in attempt.logs:
            if path not in printed or path == attempt.source:
                sharers[path].append(attempt)
    logs = {path: scan(path, rules, secrets) for path in sharers}
    shared_by: dict[Attempt, list[SharedLog]] = {attempt: [] for attempt in attempts}
    for path, log in logs.items():
        windows = {
            attempt: window(
                attempt.counts, None if attempt.source == path else logs.get(attempt.source)
            )
            for attempt in sharers[path]
        }
        shared = SharedLog(log, windows, in_order=in_order)
        for attempt in windows:
            shared_by[attempt].append(shared)
    return list(logs.values()), shared_by


def _ending(attempt: Attempt, logs: Sequence[Log]) -> Error | None:
    """How the folder's job ended. Where the scheduler ended it, an exit code adds nothing."""
    was_ended = any(error.role == LogRole.ENDING for log in logs for error in log.errors)
    if attempt.exit is None or (was_ended and not attempt.exit.timed_out):
        return None
    return exit_error(attempt.exit, Quoter(str(attempt.source), []))


def _is_followed_by_a_good_run(
    attempt: Attempt, attempts: Sequence[Attempt], in_order: bool
) -> bool:
    """Whether a later run went well.

    If so, the way that the server ended is not what went wrong in this attempt.
    """
    if attempt.is_ok or not attempt.exit:
        return False
    if in_order:
        return any(later.is_ok for later in attempts[attempts.index(attempt) :])
    ended, ends = attempt.counts.ended, [other.counts.ended for other in attempts if other.is_ok]
    return any(ended and end and clock(end) > clock(ended) for end in ends)


def _suspects(
    attempt: Attempt, shared: Sequence[SharedLog], ending: Error | None, quoter: Quoter
) -> list[Error]:
    """The errors that may have ended a run, the likeliest first."""
    logs = [each.log for each in shared]
    if attempt.result is None:
        return _without_a_result(logs, ending)
    if deaths := [death for each in shared if (death := each.death(attempt))]:
        # The machine's fault is told in a log of its own.
        errors = [error for log in logs for error in log.errors if error.rank == Rank.MACHINE]
        errors += [error for death in deaths for error in death.errors if error not in errors]
        return [error for error in _ranked(errors) if error.rank <= Rank.DEATH]
    # A server may idle, or be killed, once its client is done.
    if attempt.is_ok:
        return []
    # A request can fail of an error that the server outlives.
    errors = [error for log in logs for error in _errors(log) if error.role == LogRole.FAILURE]
    return _ranked([*errors, *filter(None, [request_error(attempt.result, quoter), ending])])


def _without_a_result(logs: Sequence[Log], ending: Error | None) -> list[Error]:
    """The errors that could explain a missing result.

    An error that the server outlived is not why there is no result. Nor is anything that a client
    says, if it lost its server and the job says how that ended.
    """
    errors = [error for log in logs for error in _errors(log) if error.fate < Fate.OUTLIVED]
    clients = [error for log in logs if log.purpose == Purpose.CLIENT for error in _errors(log)]
    if ending and any(error.rank == Rank.LOST_CONNECTION for error in clients):
        errors = [error for error in errors if error not in clients]
    return _ranked([*errors, ending] if ending else errors)


def _errors(log: Log) -> list[Error]:
    return [*log.errors, log.last_error] if log.last_error else log.errors


def _ranked(errors: Sequence[Error]) -> list[Error]:
    """Order errors, the likeliest cause first.

    Within a rank the first in its log is the cause, and of several logs' the machine's fault.
    """
    errors = sorted(
        (error for error in errors if error.fate != Fate.CAUGHT), key=lambda one: one.order
    )
    firsts = {
        error.event.source: error for error in reversed(errors) if error.rank == errors[0].rank
    }
    machine = [first for first in firsts.values() if first.event.kind == Fault.INFRA][-1:]
    return [*machine, *(error for error in errors if error not in machine)]


def _logged(
    attempt: Attempt,
    shared: Sequence[SharedLog],
    suspects: Sequence[Error],
    blamed: set[Error],
    has_failure: bool,
) -> Logged:
    logs = [each.log for each in shared]
    others = [
        event for log in logs for event in _other_errors(attempt, log, logs, blamed, has_failure)
    ]
    events = [*_fatal_events(suspects), *others][:MAX_ERRORS]
    events += [event for one in shared for event in (*one.stalls(attempt), *one.notes())]
    root = suspects[0] if suspects else None
    has_died = any(one.death(attempt) for one in shared)
    return Logged(
        size=sum(log.size for log in logs),
        status=_status(attempt, root, has_died),
        events=tuple(events),
        config=merge([log.config for log in logs]),
        values={name: value for one in shared for name, value in one.values(attempt).items()},
        last_lines=excerpt(root, logs) if root or (logs and not attempt.result) else None,
        shows_a_run=attempt.exit is not None or _show_a_run(logs),
        has_clock=any(log.first_time for log in logs),
    )


def _other_errors(
    attempt: Attempt, log: Log, logs: Sequence[Log], blamed: set[Error], has_failure: bool
) -> Iterator[Event]:
    """The errors of a log that ended no run. An `error` counts as harmless on other nights too."""
    for error in _errors(log):
        if error.role != LogRole.FAILURE or error in blamed:
            continue
        if attempt.result and _ended_a_try(error, log, logs):
            yield replace(error.event, kind=FAILED_TRY)
        # In a log shared with a run that failed, an error that was not caught may be that run's.
        elif error.fate == Fate.CAUGHT or not has_failure:
            yield replace(error.event, kind="error")


def _ended_a_try(error: Error, log: Log, logs: Sequence[Log]) -> bool:
    """Whether an error beside a result is one that its log did not outlive."""
    if log.purpose == Purpose.REPORT:
        return False
    if error.event.signature in log.failed_tries:
        return True
    # A server may log nothing while it works. If it is the only one, the result shows it going on.
    is_the_only_server = not any(other.has_served for other in logs if other is not log)
    if error is log.last_error:
        return not is_the_only_server
    return error.event.signature in log.unanswered and not (log.has_served and is_the_only_server)


def _show_a_run(logs: Sequence[Log]) -> bool:
    """Whether logs with no result beside them are those of a benchmark that should have one."""
    purposes = {log.purpose for log in logs}
    has_errors = any(_errors(log) for log in logs)
    return has_errors or not purposes <= {Purpose.REPORT, Purpose.OTHER}


def _fatal_events(suspects: Sequence[Error]) -> list[Event]:
    """The root, and those that take its place if good runs turn out to log it too."""
    others = [
        suspect for suspect in suspects[1:] if suspect.role in (LogRole.FAILURE, LogRole.WAITING)
    ]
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


def _alone(logs: Sequence[Log], ending: Error | None, *, has_exit: bool) -> Logged:
    """What the logs say without any result.

    It is stored beside good runs too, so it quotes the logs only where they hold an error.
    """
    suspects = _without_a_result(logs, ending)
    return Logged(
        size=sum(log.size for log in logs),
        status=_STATUSES.get(suspects[0].event.kind, Status.FAILED) if suspects else None,
        events=tuple(_fatal_events(suspects)[:MAX_ERRORS]),
        config=merge([log.config for log in logs]),
        last_lines=excerpt(suspects[0], logs) if suspects else None,
        shows_a_run=has_exit or _show_a_run(logs),
        has_clock=any(log.first_time for log in logs),
    )


def _has_died(logs: Sequence[Log]) -> bool:
    has_suspects = bool(_without_a_result(logs, None))
    return has_suspects and any(_shows_an_end(log) or _breaks_off(log) for log in logs)


def _shows_an_end(log: Log) -> bool:
    """Whether the server died or hung, or its job was ended for it."""
    endings = (Rank.MACHINE, Rank.STUCK, Rank.TIME_LIMIT, Rank.CANCELLED)
    has_died = any(
        death.seems_under_load or death.causes for death in log.deaths if not death.was_restarted
    )
    return has_died or any(error.rank in endings for error in log.errors)


def _breaks_off(log: Log) -> bool:
    """Whether a log breaks off.

    An error is the last thing in it: a crash, or else a harmless one and then a silent kill.
    """
    return not log.stopped_at and any(error.rank == Rank.FAILURE for error in log.errors)
