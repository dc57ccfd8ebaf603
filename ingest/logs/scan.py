"""Stream one log and note what the rules find. `events` decides what that means for a run."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from data.model.records import LIVELOCK, Config, Event
from data.model.settings import LogRule
from data.secrets import redact
from ingest.config import parse_flags
from ingest.files import Grep, Line, blaming
from ingest.logs.lines import (
    ITERATION,
    message,
    stamp,
    validation_reason,
    varying_removed,
    whole_number,
)
from ingest.logs.rules import Rules, groups

MAX_TEXT = 600
MAX_ERRORS = 50
MAX_STALLS = 2000
LAST_LINES = 30
LIVELOCK_REPEATS = 5
# Ranks report one stall within this many lines of each other.
RANK_LINES = 200
_WARNING = re.compile(r"\bWARN(ING)?\b|\[W\]|Warning:|\b[Rr]etry(ing)?\b|[Ff]alling back")
_AMOUNT = re.compile(r"\d{1,15}(\.\d+)?", re.ASCII)
_PROGRESS = re.compile(rb"\biter = \d|Avg generation throughput|(Decode|Prefill) batch")


@dataclass(slots=True)
class Stall:
    event: Event
    # The log's own times around it, and how many requests the server had taken by then.
    before: datetime | None
    after: datetime | None
    iteration: int | None
    requests: int | None


@dataclass(slots=True)
class Error:
    event: Event
    role: str
    # Logged as a warning, raised before the server came up, or replaced by another exception.
    caught: bool = False


@dataclass(slots=True)
class Log:
    size: int = 0
    stalls: list[Stall] = field(default_factory=list)
    notes: list[Event] = field(default_factory=list)
    errors: list[Error] = field(default_factory=list)
    config: Config = field(default_factory=dict)
    was_ready: bool = False
    livelock: Event | None = None
    last_progress: int = 0
    last_lines: str = ""
    first_time: datetime | None = None
    last_time: datetime | None = None
    requests: int | None = None

    @property
    def shows_a_run(self) -> bool:
        return bool(
            self.errors or self.stalls or self.notes or self.was_ready or self.last_progress
        )


def scan(path: Path, rules: Rules, secrets: Sequence[str] = ()) -> Log:
    scanner = _Scanner(str(path), secrets)
    lines = Grep(path, rules.any)
    with blaming(path):
        for line in lines:
            if found := rules.match(line.raw):
                scanner.take(line, *found)
    return scanner.finish(lines, rules)


class _Scanner:
    def __init__(self, source: str, secrets: Sequence[str]) -> None:
        self.source, self.secrets = source, secrets
        self.log = Log()
        self.notes: dict[tuple[str, str], Event] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        self.peaks: dict[tuple[str, str], float] = defaultdict(float)
        self.errors: dict[str, Error] = {}
        self.latest_error: Error | None = None
        # Stalls before this index belong to a measurement that has finished.
        self.settled = 0
        self.wrappers = 0
        self.shutting_down = self.warned = False

    def take(self, line: Line, rule: LogRule, found: dict[str, str]) -> None:
        if rule.role == "marker":
            self._marker(line, rule.kind, found)
        elif rule.role == "ending":
            self._error(line, rule)
            self.shutting_down = True
        elif self.shutting_down:
            return
        elif rule.role == "stall":
            self._stall(line, rule, found)
        elif rule.role == "note":
            self._note(line, rule, found)
        else:
            self._error(line, rule)

    def _event(self, kind: str, signature: str, number: int, text: str) -> Event:
        signature, text = (redact(one[: 4 * MAX_TEXT], self.secrets) for one in (signature, text))
        return Event(kind, signature[:MAX_TEXT], self.source, number, text.strip()[:MAX_TEXT])

    def _signature(self, rule: LogRule, text: str) -> str:
        return rule.signature or varying_removed(redact(text[: 4 * MAX_TEXT], self.secrets))

    def _marker(self, line: Line, kind: str, found: dict[str, str]) -> None:
        log = self.log
        if kind == "ready":
            del log.stalls[self.settled :]
            log.was_ready, self.shutting_down, self.wrappers = True, False, 0
            for error in self.errors.values():
                error.caught = True
        elif kind in ("finished", "shutdown"):
            self.settled, self.shutting_down = len(log.stalls), kind == "shutdown"
        elif kind == "traceback":
            previous = line.block[max(line.start - 400, 0) : line.start].decode(errors="replace")
            opening = previous.rstrip().rpartition("\n")[2] + line.text
            self.warned = "ERROR" not in line.text and _WARNING.search(opening) is not None
        elif kind == "handled" and self.latest_error and self.latest_error.event.kind == "crash":
            self.latest_error.role = "wrapper"
        elif kind == "flags":
            log.config |= {
                f"server.{name}": text for name, text in parse_flags(found.get("flags", "")).items()
            }
        elif kind == "version":
            log.config["server.engine_version"] = found["version"]

    def _error(self, line: Line, rule: LogRule) -> None:
        self.latest_error = None
        self.wrappers += rule.role == "wrapper"
        if rule.role == "wrapper" and self.wrappers > MAX_ERRORS:
            # One for each request that a crash cancelled. They would only cost time.
            return
        if len(self.errors) >= MAX_ERRORS:
            # Keep the first, which tend to be the roots, and always the latest.
            self.errors.popitem()
        text = message(line.text[: 8 * MAX_TEXT])
        if "validation error" in text:
            # pydantic gives the reason on the lines that follow.
            text += ": " + validation_reason(line.after())
        signature = self._signature(rule, text)
        prefix = line.text.partition(text[:40])[0]
        caught = (
            self.warned
            or _WARNING.search(line.text if rule.kind == "infra" else prefix) is not None
        )
        caught, self.warned = caught and rule.role != "ending", False
        known = self.errors.get(signature)
        if known and (caught or not known.caught):
            known.event = replace(known.event, occurrences=known.event.occurrences + 1)
        else:
            event = self._event(rule.kind, signature, line.number, text)
            self.latest_error = self.errors[signature] = Error(event, rule.role or "", caught)

    def _note(self, line: Line, rule: LogRule, found: dict[str, str]) -> None:
        key = rule.kind, rule.signature or rule.kind
        if key not in self.notes:
            self.notes[key] = self._event(*key, line.number, line.text)
        self.counts[key] += int(_amount(found, "count") or 1)
        self.peaks[key] = max(self.peaks[key], _amount(found, "percent"))

    def _stall(self, line: Line, rule: LogRule, found: dict[str, str]) -> None:
        stalls = self.log.stalls
        if len(stalls) >= MAX_STALLS:
            return
        before, after = line.before(), line.after()
        earlier = [match[0] for match in ITERATION.finditer(before)]
        if ITERATION.search(line.text) and not _was_busy(line.text, earlier):
            return
        event = self._event(
            rule.kind, found.get("name") or rule.signature or rule.kind, line.number, line.text
        )
        following = ITERATION.search(line.text + after)
        stall = Stall(
            replace(
                event, seconds=_amount(found, "seconds") or _amount(found, "ms") / 1000 or None
            ),
            before=stamp(before, last=True),
            after=stamp(line.text + after),
            iteration=whole_number(earlier[-1], "iter") if earlier else None,
            requests=whole_number(following[0], "currank_total_requests") if following else None,
        )
        alike = (
            one
            for one in reversed(stalls[self.settled :])
            if one.event.signature == event.signature
        )
        if (twin := next(alike, None)) and _is_same_stall(twin, stall):
            longest = max(twin.event.seconds or 0, stall.event.seconds or 0)
            twin.event = replace(twin.event, seconds=longest or None)
        else:
            stalls.append(stall)

    def finish(self, lines: Grep, rules: Rules) -> Log:
        """Some things show only at the end of a log."""
        log, tail = self.log, lines.tail
        log.size, log.errors = max(lines.size, 1), list(self.errors.values())
        log.notes = [
            replace(event, occurrences=self.counts[key], percent=self.peaks[key] or None)
            for key, event in self.notes.items()
        ]
        text = tail.decode(errors="replace")

        def number(offset: int) -> int:
            return lines.lines - tail.count(b"\n", offset)

        for rule, pattern in rules.gauges:
            for match in list(pattern.finditer(tail))[-1:]:
                line = tail[tail.rfind(b"\n", 0, match.start()) + 1 : match.end()].decode(
                    errors="replace"
                )
                event = self._event(
                    rule.kind, rule.signature or rule.kind, number(match.start()), line
                )
                log.notes.append(replace(event, percent=_amount(groups(match), "percent")))
        for progress in list(_PROGRESS.finditer(tail))[-1:]:
            log.last_progress = number(progress.start())
        if iterations := list(ITERATION.finditer(text)):
            last = iterations[-1]
            log.requests = whole_number(last[0], "currank_total_requests")
            same = list(takewhile(lambda match: match[1] == last[1], reversed(iterations)))
            repeats = max(Counter(_rank(match[0]) for match in same).values())
            if repeats >= LIVELOCK_REPEATS:
                name = f"{LIVELOCK} at iter = 0" if last[1] == "0" else LIVELOCK
                first = lines.lines - text.count("\n", same[-1].start())
                log.livelock = replace(
                    self._event("hang", name, first, last[0]), occurrences=repeats
                )
        ending = text[-LAST_LINES * 4 * MAX_TEXT :].splitlines()
        whole = ending[len(text) > LAST_LINES * 4 * MAX_TEXT :][-LAST_LINES:]
        log.last_lines = "\n".join(whole)
        log.first_time = stamp(lines.head.decode(errors="replace"))
        log.last_time = stamp("\n".join(ending), last=True)
        return log


def _amount(found: dict[str, str], name: str) -> float:
    text = found.get(name, "")
    return float(text) if _AMOUNT.fullmatch(text) else 0.0


def _rank(line: str) -> int | None:
    return whole_number(line, "(?:global_)?rank")


def _was_busy(line: str, earlier: list[str]) -> bool:
    """A long step after one with nothing scheduled is an idle server."""
    previous = [other for other in earlier if _rank(other) == _rank(line)][-1:]
    scheduled = [whole_number(one, "num_scheduled_requests") for one in (*previous, line)]
    return len(scheduled) == 2 and all(scheduled)


def _is_same_stall(first: Stall, second: Stall) -> bool:
    """Each rank prints its own line, but they stall together."""
    if first.iteration is not None and second.iteration is not None:
        return second.iteration - first.iteration <= 1
    if first.after and second.after and first.event.seconds:
        return (second.after - first.after).total_seconds() < first.event.seconds / 2
    return second.event.line - first.event.line <= RANK_LINES
