"""Stream one log and note what the rules find. `events` decides what that means for a run."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import msgspec

from data.model.enums import LogRole
from data.model.records import LIVELOCK, Config, Event
from ingest.config import secrets_in
from ingest.files import CONTEXT, Grep, Line, blaming
from ingest.logs.errors import Errors
from ingest.logs.lines import ITERATION, iteration_rank, stamp, whole_number
from ingest.logs.log_kinds import Purpose, purpose_of
from ingest.logs.quoting import Quoter
from ingest.logs.root_error import Death, Error, Sign, signs_in
from ingest.logs.rules import GAUGE_BYTES, Fault, Hit, Marker, Rules
from ingest.logs.server_options import add_setting, read_flags, with_choices_asked_for
from ingest.logs.stalls import (
    COMPILATION,
    MAX_STALL_LINES,
    LoggedStall,
    add_stall,
    read_stall,
    shows_serving,
)
from ingest.logs.unknown_errors import last_error

LIVELOCK_REPEATS = 5
# Past this, a reading is added to the one before it.
MAX_READINGS = 100_000


@dataclass(slots=True)
class LogReading:
    """The values that a log gives for a metric at one time, summed with their weights."""

    time: datetime | None
    total: float = 0.0
    weight: float = 0.0


@dataclass(frozen=True, slots=True)
class Log:
    quoter: Quoter
    size: int
    stalls: list[LoggedStall]
    notes: list[Event]
    gauges: list[Event]
    # Shares that were summed over the end of a long log only, so they tell of its last run.
    closing_shares: list[Event]
    errors: list[Error]
    # The error that it ends with, if no rule knows that line.
    last_error: Error | None
    # The signatures of the errors that ended a try, and of those that nothing follows.
    failed_tries: set[str]
    unanswered: set[str]
    deaths: list[Death]
    purpose: Purpose
    readings: dict[str, list[LogReading]]
    config: Config
    was_ready: bool
    was_working: bool
    began_measuring: bool
    # Whether it holds a server that came up.
    has_served: bool
    # How many results it printed, and how many requests TensorRT-LLM had taken by its end.
    results: int
    requests: int | None
    first_time: datetime | None
    last_time: datetime | None
    # The line at which the server began to stop, and the log's last megabyte up to there.
    stopped_at: int | None
    tail: bytes

    @property
    def shows_a_run(self) -> bool:
        has_events = bool(self.errors or self.stalls or self.notes or self.gauges)
        return has_events or self.was_ready or self.was_working


def scan(path: Path, rules: Rules, secrets: Sequence[str] = ()) -> Log:
    scanner = _Scanner(Quoter(str(path), list(secrets)))
    lines = Grep(path, rules.any)
    with blaming(path):
        for line in lines:
            for hit in rules.match(line.raw):
                scanner.take(line, hit)
    return scanner.finish(lines, rules)


class _Scanner:
    def __init__(self, quoter: Quoter) -> None:
        self.quoter, self.errors = quoter, Errors(quoter)
        self.config: Config = {}
        self.notes: dict[tuple[str, str], Event] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        # What may yet turn out to be warm-up, and what belongs to a measurement that has finished.
        self.new_stalls: list[LoggedStall] = []
        self.new_readings: dict[str, list[LogReading]] = {}
        self.stalls: list[LoggedStall] = []
        self.readings: dict[str, list[LogReading]] = {}
        # Those of the latest start-up or warm-up, which count only for a metric that has no others.
        self.early_readings: dict[str, list[LogReading]] = {}
        self.stall_lines = 0
        # The line at which warm-up last ended, and whether the latest server is past its start-up.
        self.ready_at: int | None = None
        self.is_serving = False
        self.has_served = self.has_shut_down = self.began_measuring = False
        self.stopped_at: int | None = None

    def take(self, line: Line, hit: Hit) -> None:
        match hit.rule.role:
            case LogRole.MARKER:
                self._marker(line, hit)
            case LogRole.SETTING:
                add_setting(self.config, hit)
            case LogRole.ENDING:
                # What ends the job does not kill a server that has already stopped.
                is_fatal = hit.rule.fatal and not self.stopped_at
                rule = msgspec.structs.replace(hit.rule, fatal=is_fatal)
                self.errors.take(line, hit._replace(rule=rule))
                self._stop(line)
            case _ if self.stopped_at:
                pass
            case LogRole.STALL:
                self._stall(line, hit)
            case LogRole.NOTE:
                self._note(line, hit)
            case LogRole.METRIC:
                self._reading(line, hit)
            case _:
                self.errors.take(line, hit)

    def _marker(self, line: Line, hit: Hit) -> None:
        if hit.rule.fatal and not self.stopped_at:
            self.errors.dying(line)
        match hit.rule.kind:
            case Marker.READY:
                self.errors.ready()
                self.has_served, self.has_shut_down = True, False
                self._drop_warm_up(line)
            case Marker.MEASURING:
                self.errors.measuring()
                self.began_measuring = True
                self._drop_warm_up(line)
            case Marker.FINISHED:
                self.errors.finished()
                self._settle()
            case Marker.SIGNALLED:
                self.errors.signalled()
                self.has_shut_down = True
                self._stop(line)
            case Marker.SHUTDOWN:
                self.has_shut_down = True
                self._stop(line)
            case Marker.TRACEBACK:
                self.errors.traceback(line)
            case Marker.HANDLED:
                self.errors.handled()
            case Marker.FLAGS:
                self.errors.starting(line)
                self.stopped_at, self.is_serving, self.has_shut_down = None, False, False
                flags = read_flags(line, hit)
                self.config |= flags
                self.quoter.hide(secrets_in([flags]))

    def _drop_warm_up(self, line: Line) -> None:
        self.early_readings |= self.new_readings
        self.new_stalls, self.new_readings = [], {}
        self.ready_at, self.is_serving = line.number, True
        self.stopped_at, self.stall_lines = None, len(self.stalls)

    def _settle(self) -> None:
        self.stalls += self.new_stalls
        for metric, readings in self.new_readings.items():
            self.readings.setdefault(metric, []).extend(readings)
        self.new_stalls, self.new_readings = [], {}

    def _stop(self, line: Line) -> None:
        self._settle()
        self.stopped_at = self.stopped_at or line.number

    def _stall(self, line: Line, hit: Hit) -> None:
        self.stall_lines += 1
        if self.stall_lines > MAX_STALL_LINES:
            return
        # Not every server says that it is ready, so start-up lasts until something shows its end.
        self.is_serving = self.is_serving or shows_serving(line)
        is_start_up = hit.rule.kind == COMPILATION and not self.is_serving
        if not is_start_up and (stall := read_stall(line, hit, self.quoter)):
            add_stall(self.new_stalls, stall)

    def _note(self, line: Line, hit: Hit) -> None:
        key = hit.rule.kind, hit.rule.signature or hit.rule.kind
        if key not in self.notes:
            self.notes[key] = self.quoter.event(*key, line.number, line.text)
        self.counts[key] += int(hit.amount("count") or 1)
        if (percent := hit.amount("percent")) > (self.notes[key].percent or 0):
            self.notes[key] = replace(self.notes[key], percent=percent)

    def _reading(self, line: Line, hit: Hit) -> None:
        value, weight = hit.amount("value"), hit.amount("weight") if "weight" in hit.groups else 1
        if not ("value" in hit.groups and weight):
            return
        readings, time = self.new_readings.setdefault(hit.rule.kind, []), stamp(line.text)
        if not readings or (readings[-1].time != time and len(readings) < MAX_READINGS):
            readings.append(LogReading(time))
        readings[-1].total += value * weight
        readings[-1].weight += weight

    def finish(self, lines: Grep, rules: Rules) -> Log:
        """Complete a log with what shows only at its end."""
        self._settle()
        self.errors.finish(lines.tail, lines.lines)
        text = lines.tail.decode(errors="replace")
        iterations = list(ITERATION.finditer(text))
        notes = [replace(event, occurrences=self.counts[key]) for key, event in self.notes.items()]
        head, tail = lines.head.decode(errors="replace"), _tail_before(lines, self.stopped_at)
        was_working = Sign.WORK in signs_in(lines.tail)
        shows_an_engine = bool(self.ready_at or was_working or self.config or self.stall_lines)
        purpose = purpose_of(lines.path.name, head, shows_an_engine=shows_an_engine)
        for error in self.errors.by_signature.values():
            error.is_clients = purpose == Purpose.CLIENT
        gauges, closing_shares = self._gauges(lines, rules)
        return Log(
            self.quoter,
            size=max(lines.size, 1),
            stalls=self.stalls,
            notes=notes,
            gauges=gauges,
            closing_shares=closing_shares,
            errors=[*self._livelock(iterations, lines.lines), *self.errors.by_signature.values()],
            last_error=self._last_error(tail, lines.lines, rules, purpose),
            failed_tries=self.errors.failed_tries,
            unanswered=set() if self.has_shut_down else self.errors.unanswered,
            deaths=self.errors.deaths,
            purpose=purpose,
            readings=self.early_readings | self.readings,
            config=with_choices_asked_for(self.config),
            was_ready=self.ready_at is not None,
            was_working=was_working,
            began_measuring=self.began_measuring,
            has_served=self.has_served or was_working,
            results=self.errors.results,
            requests=whole_number(iterations[-1][0], "currank_total_requests")
            if iterations
            else None,
            first_time=stamp(head),
            last_time=stamp(text, last=True),
            stopped_at=self.stopped_at,
            tail=tail,
        )

    def _last_error(self, tail: bytes, lines: int, rules: Rules, purpose: Purpose) -> Error | None:
        """The error that a log ends in.

        A server that lived to shut down has outlived its errors, and a report ends no run.
        """
        if self.has_shut_down or purpose == Purpose.REPORT:
            return None
        text, last_line = (
            tail[-CONTEXT:].decode(errors="replace"),
            (self.stopped_at or lines + 1) - 1,
        )
        return last_error(text, last_line, rules, self.quoter, is_client=purpose == Purpose.CLIENT)

    def _gauges(self, lines: Grep, rules: Rules) -> tuple[list[Event], list[Event]]:
        """Return the gauges of the whole log, and the shares that hold only for its end."""
        gauges: list[Event] = []
        closing_shares: list[Event] = []
        tail = _tail_after(lines, self.ready_at or 0)
        for rule, percent, end in rules.gauges(tail):
            text = tail[tail.rfind(b"\n", 0, end) + 1 : end].decode(errors="replace")
            number = lines.lines - tail.count(b"\n", end)
            event = self.quoter.event(rule.kind, rule.signature or rule.kind, number, text)
            is_partial = rule.has("part") and len(tail) > GAUGE_BYTES
            (closing_shares if is_partial else gauges).append(replace(event, percent=percent))
        return gauges, closing_shares

    def _livelock(self, iterations: list[re.Match[str]], last_line: int) -> list[Error]:
        """Find a livelock.

        One rank prints the same iteration again and again, to the end of the log.
        """
        same = list(takewhile(lambda match: match[1] == iterations[-1][1], reversed(iterations)))
        repeats = max(Counter(iteration_rank(match[0]) for match in same).values(), default=0)
        if repeats < LIVELOCK_REPEATS:
            return []
        first = same[-1]
        name = f"{LIVELOCK} at iter = 0" if first[1] == "0" else LIVELOCK
        number = last_line - first.string.count("\n", first.start())
        event = self.quoter.event(Fault.HANG, name, number, same[0][0])
        return [Error(replace(event, occurrences=repeats), LogRole.WAITING)]


def _tail_after(lines: Grep, number: int) -> bytes:
    """The part of a log's tail that comes after the line with this number."""
    earlier = lines.tail.count(b"\n") + 1 - (lines.lines - number)
    return lines.tail.split(b"\n", max(earlier, 0))[-1]


def _tail_before(lines: Grep, number: int | None) -> bytes:
    """The whole lines of a log's tail that come before the one with this number."""
    tail = lines.tail if lines.size == len(lines.tail) else lines.tail.partition(b"\n")[2]
    later = lines.lines + 1 - number if number else 0
    return tail.rsplit(b"\n", later)[0] if tail.count(b"\n") >= later else b""
