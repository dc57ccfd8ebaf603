"""The rules of `rules.toml` and the settings, compiled to be tried on a line all at once."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import re2

from data.errors import UserError
from data.model.enums import LogRole
from data.model.readings import READINGS
from data.model.settings import FILE, LogRule
from ingest.files import fast_pattern

GAUGE_BYTES = 256 * 1024
_GROUP = re.compile(r"\(\?P?<\w+>")
_AMOUNT = re.compile(r"\d{1,15}(\.\d+)?", re.ASCII)


class Fault(StrEnum):
    """The kinds of event that say why a run did not finish."""

    CRASH = auto()
    OOM = auto()
    HANG = auto()
    BAD_ARGUMENTS = auto()
    INFRA = auto()


class Marker(StrEnum):
    """The kinds of line that are no event, but say where in the run the log is."""

    HARMLESS = auto()
    READY = auto()
    MEASURING = auto()
    FINISHED = auto()
    SIGNALLED = auto()
    SHUTDOWN = auto()
    TRACEBACK = auto()
    HANDLED = auto()
    FLAGS = auto()


class Hit(NamedTuple):
    """A rule that matched a line, and what its named groups hold."""

    rule: LogRule
    groups: dict[str, str]
    pattern: Any

    def start(self, line: bytes) -> int:
        """How many characters of the line come before the match."""
        return len(_text(line[: self.pattern.search(line).start()]))

    def amount(self, group: str) -> float:
        return _amount(self.groups.get(group, ""))


class Rules:
    def __init__(self, rules: Sequence[LogRule]) -> None:
        every = [(_with_role(rule), _compile(rule)) for rule in rules]
        self._gauges = [(rule, pattern) for rule, pattern in every if rule.role == LogRole.GAUGE]
        self._rules = [(rule, pattern) for rule, pattern in every if rule.role != LogRole.GAUGE]
        bare = [_GROUP.sub("(?:", rule.pattern) for rule, _ in self._rules]
        self.any = fast_pattern("|".join(f"(?:{pattern})" for pattern in bare), capture=False)
        self._set = re2.Set.SearchSet(self.any.options)
        for pattern in bare:
            self._set.Add(pattern.encode())
        self._set.Compile()

    def match(self, line: bytes) -> Iterator[Hit]:
        """The first rule that matches, and every setting and metric: a line can give several."""
        metrics = set()
        for place, index in enumerate(sorted(self._set.Match(line) or ())):
            rule, pattern = self._rules[index]
            if rule.kind == Marker.HARMLESS and place == 0:
                return
            is_new_metric = rule.role == LogRole.METRIC and rule.kind not in metrics
            if place == 0 or rule.role == LogRole.SETTING or is_new_metric:
                metrics.add(rule.kind)
                groups = _groups(pattern.search(line)) if "<" in rule.pattern else {}
                yield Hit(rule, groups, pattern)

    def gauges(self, text: bytes) -> Iterator[tuple[LogRule, float, int]]:
        """Each gauge that a text gives, with its percentage and where its last match ends."""
        for rule, pattern in self._gauges:
            if matches := _last_matches(pattern, text):
                yield rule, _percent(matches), matches[-1].end()


@cache
def load_rules(own: tuple[LogRule, ...]) -> Rules:
    text = Path(__file__).with_suffix(".toml").read_bytes()
    built_in = msgspec.toml.decode(text, type=dict[str, list[LogRule]])["rules"]
    readings = [
        LogRule(
            name, pattern, None if "<value>" in pattern else LogRole.GAUGE, reading.label.lower()
        )
        for name, reading in READINGS.items()
        for pattern in reading.logs
    ]
    return Rules([*own, *built_in, *readings])


def _last_matches(pattern: Any, text: bytes) -> list[Any]:
    """A pattern's matches near the end of a text. A busy server logs thousands, which cost time."""
    return list(pattern.finditer(text, max(len(text) - GAUGE_BYTES, 0))) or list(
        pattern.finditer(text)
    )


def _percent(matches: Sequence[Any]) -> float:
    last = _groups(matches[-1])
    if "part" not in last:
        return _amount(last.get("percent", ""))
    readings = [_groups(match) for match in matches]
    part = sum(_amount(reading.get("part", "")) for reading in readings)
    whole = part + sum(_amount(reading.get("rest", "")) for reading in readings)
    return round(100 * part / whole, 1) if whole else 0.0


def _amount(text: str) -> float:
    return float(text) if _AMOUNT.fullmatch(text) else 0.0


def _groups(match: Any) -> dict[str, str]:
    return {_text(name): _text(found) for name, found in match.groupdict().items() if found}


def _text(item: str | bytes) -> str:
    return item if isinstance(item, str) else item.decode(errors="replace")


def _with_role(rule: LogRule) -> LogRule:
    if rule.kind == Marker.HARMLESS:
        usual = LogRole.MARKER
    elif rule.kind in tuple(Fault):
        usual = LogRole.FAILURE
    elif rule.has("value"):
        usual = LogRole.METRIC
    else:
        usual = LogRole.STALL if rule.has("ms") or rule.has("seconds") else LogRole.NOTE
    return msgspec.structs.replace(rule, role=rule.role or usual)


def _compile(rule: LogRule) -> Any:
    try:
        pattern = fast_pattern(rule.pattern)
    except re2.error as error:
        problem = _text(error.args[0])
        raise UserError(
            f"{FILE}: the log rule {rule.pattern!r} is not valid RE2 ({problem})"
        ) from error
    if pattern.search(b""):
        raise UserError(f"{FILE}: the log rule {rule.pattern!r} matches every line; narrow it")
    return pattern
