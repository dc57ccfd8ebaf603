"""The rules of `logs/rules.toml` and the settings, compiled to be tried on a line all at once."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import re2

from data.errors import UserError
from data.model.settings import FILE, LogRule
from ingest.files import fast_pattern

_FAILURES = ("crash", "oom", "hang", "bad_arguments", "infra")
_GROUP = re.compile(r"\(\?P?<\w+>")


class Rules:
    def __init__(self, rules: Sequence[LogRule]) -> None:
        every = [(_with_role(rule), _compile(rule)) for rule in rules]
        self.gauges = [(rule, pattern) for rule, pattern in every if rule.role == "gauge"]
        self._rules = [(rule, pattern) for rule, pattern in every if rule.role != "gauge"]
        bare = [_GROUP.sub("(?:", rule.pattern) for rule, _ in self._rules]
        self.any = fast_pattern("|".join(f"(?:{pattern})" for pattern in bare), capture=False)
        self._set = re2.Set.SearchSet(self.any.options)
        for pattern in bare:
            self._set.Add(pattern.encode())
        self._set.Compile()

    def match(self, line: bytes) -> tuple[LogRule, dict[str, str]] | None:
        """The first rule that matches, and what its named groups hold."""
        if not (indexes := self._set.Match(line)):
            return None
        rule, pattern = self._rules[min(indexes)]
        return rule, groups(pattern.search(line)) if "<" in rule.pattern else {}


def groups(match: Any) -> dict[str, str]:
    named = match.groupdict().items()
    return {_text(name): _text(found) for name, found in named if found}


def _text(item: str | bytes) -> str:
    return item if isinstance(item, str) else item.decode(errors="replace")


@cache
def load_rules(own: tuple[LogRule, ...]) -> Rules:
    text = Path(__file__).with_suffix(".toml").read_bytes()
    return Rules([*own, *msgspec.toml.decode(text, type=dict[str, list[LogRule]])["rules"]])


def _with_role(rule: LogRule) -> LogRule:
    timed = re.search("<(ms|seconds)>", rule.pattern)
    usual = "failure" if rule.kind in _FAILURES else "stall" if timed else "note"
    return msgspec.structs.replace(
        rule, role=rule.role or ("marker" if rule.kind == "harmless" else usual)
    )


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
