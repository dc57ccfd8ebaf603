"""What to quote where no rule knows the error: a last line, a result's errors, or an exit code."""

import re
from dataclasses import replace

from data.model.enums import LogRole
from data.model.records import TIME_LIMIT, Exit, Result
from ingest.logs.lines import GOES_ON, WARNING, message
from ingest.logs.quoting import MAX_TEXT, Quoter
from ingest.logs.root_error import LOST_CONNECTION, Error, Rank
from ingest.logs.rules import Fault, Rules

CLOSING_LINES = 200
# By Linux's numbers, whatever system reads the files.
_SIGNALS = {
    1: "SIGHUP",
    2: "SIGINT",
    3: "SIGQUIT",
    4: "SIGILL",
    5: "SIGTRAP",
    6: "SIGABRT",
    7: "SIGBUS",
    8: "SIGFPE",
    9: "SIGKILL",
    11: "SIGSEGV",
    13: "SIGPIPE",
    15: "SIGTERM",
}
_CRASH_SIGNALS = {"SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGSEGV"}
_MAX_SIGNAL = 64
_ERROR = re.compile(
    r"(?i:\b(?:error|fatal|panic)(?:\[\w+\])?: |\b(?:error|failed) (?:loading|while|to) )"
    r"|\b(?:ERROR|FATAL|CRITICAL)\b|\[E\]|panicked at |^(?:[\d.]+ E |[EF]\d{4} )"
)
_ROUTINE = re.compile(r"\b(?:INFO|DEBUG)\b|\[[ID]\]|^[\d.]+ [ID] ")
# What a program prints on its way out: stack frames, hints, and that it is leaving.
_AFTERMATH = re.compile(
    r"(?i)^(?:\s|$|#?\d+:? +(?:0x|\S+::)|goroutine )|\+0x[\da-f]+|\b(?:exit(?:ing|ed)?|aborted"
    r"|cleaning up|killed|core dumped|usage:|note:|hint:|caused by|backtrace)(?!\w)|--help|with -h"
)
_TOLD_TO_STOP = re.compile(r"(?i)SIGTERM|SIGINT|interrupt|graceful")


def last_error(
    tail: str, last_line: int, rules: Rules, quoter: Quoter, *, is_client: bool
) -> Error | None:
    """Return the error line that a log ends with, unless a rule knows that line.

    The work of an unknown engine cannot be recognised, so any ordinary line that follows an error
    is taken to show that the server outlived it.
    """
    found = None
    for back, whole in enumerate(reversed(tail.rsplit("\n", CLOSING_LINES)[-CLOSING_LINES:])):
        line = whole.rstrip("\r").rpartition("\r")[2][-4 * MAX_TEXT :]
        said, is_aftermath = _ERROR.search(line), _AFTERMATH.search(line)
        is_passing = _ROUTINE.search(line) or WARNING.search(line) or GOES_ON.search(line)
        if said and not is_passing and not rules.any.search(line.encode()):
            text = message(line, said.start(), keeps_lead_in=True)
            found = quoter.event(Fault.CRASH, quoter.signature(text), last_line - back, text)
            # "Exiting due to an error" is the quote only if nothing comes before it.
            if not is_aftermath:
                break
        elif not is_aftermath or _TOLD_TO_STOP.search(line):
            break
    if found is None:
        return None
    if is_client or LOST_CONNECTION.search(found.text):
        return Error(found, LogRole.WRAPPER)
    return Error(found, LogRole.FAILURE, given_rank=Rank.LAST_LINE)


def request_error(result: Result, quoter: Quoter) -> Error | None:
    """Return the commonest of a result's own errors."""
    for said, count in result.errors:
        lines = [line.strip() for line in said.splitlines() if line.strip()]
        if not lines:
            continue
        # Python's clients keep a whole traceback, and Rust's a chain of causes.
        text = lines[-1] if lines[0].startswith("Traceback") else " ".join(lines)
        event = quoter.event(Fault.CRASH, quoter.signature(text), 0, text)
        rank = Rank.LOST_CONNECTION if LOST_CONNECTION.search(text) else Rank.REQUEST
        return Error(replace(event, occurrences=count), LogRole.FAILURE, given_rank=rank)
    return None


def exit_error(ending: Exit, quoter: Quoter) -> Error | None:
    """Say how a job ended. After a time limit, the exit code is only that of the kill."""
    if ending.timed_out:
        text = "The job's time limit ended the run."
        return Error(quoter.event(Fault.HANG, TIME_LIMIT, 0, text), LogRole.ENDING)
    if not ending.code:
        return None
    if signal := _signal(ending.code):
        signature, text = signal, f"The server was ended by {signal} (exit code {ending.code})."
    else:
        signature, text = f"exit code {ending.code}", f"The server exited with code {ending.code}."
    rank = Rank.CRASH_SIGNAL if signal in _CRASH_SIGNALS else Rank.EXIT
    return Error(quoter.event(Fault.CRASH, signature, 0, text), LogRole.ENDING, given_rank=rank)


def is_death(ending: Error) -> bool:
    """Whether no script ends a good run this way. Scripts do stop or kill their servers."""
    return ending.rank in (Rank.TIME_LIMIT, Rank.CRASH_SIGNAL)


def _signal(code: int) -> str | None:
    """The signal behind an exit code. A shell reports signal n as 128 + n, and Python as -n."""
    number = -code if code < 0 else code - 128
    return _SIGNALS.get(number, f"signal {number}") if 0 < number <= _MAX_SIGNAL else None
