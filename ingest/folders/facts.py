"""What a result file does not say: from options, `run-info.json` and folder names."""

import difflib
import json
import re
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.records import FACTS, Facts
from data.text import HASH
from ingest.config import flatten
from ingest.files import MIB, blaming, read_text
from ingest.times import run_time

RUN_INFO = "run-info.json"


def clean_commit(text: str) -> str:
    return text.lower() if HASH.fullmatch(text.lower()) else text


def clean_pr(text: str) -> str:
    """A spreadsheet turns 123 into 123.0, and people write #123."""
    return text.lstrip("#").removesuffix(".0")


def make_facts(stated: dict[str, Any]) -> Facts:
    """Facts from their names and values. Any other name is config."""
    texts = {}
    for name in FACTS:
        item = stated.get(name)
        if isinstance(item, dict | list | bool):
            raise UserError(f"{name} must be text, not {json.dumps(item)[:40]}")
        if item is not None and str(item).strip():
            texts[name] = str(item).strip()
    return Facts(
        commit=texts.get("commit") and clean_commit(texts["commit"]),
        gpu=texts.get("gpu"),
        case=texts.get("case"),
        branch=texts.get("branch"),
        pr=texts.get("pr") and clean_pr(texts["pr"]),
        time=run_time(texts["time"]) if "time" in texts else None,
        config=tuple(
            flatten(
                {key: item for key, item in stated.items() if key not in FACTS and item is not None}
            ).items()
        ),
    )


class FolderFacts:
    """Each `run-info.json` speaks for its folder and those below; the nearest comes first."""

    def __init__(self) -> None:
        self._known: dict[Path, Facts] = {}

    def of(self, folder: Path) -> Facts:
        if folder not in self._known:
            facts = self.of(folder.parent) if folder.parent != folder else Facts()
            if (folder / RUN_INFO).is_file():
                with blaming(folder / RUN_INFO):
                    facts = _read_run_info(folder / RUN_INFO).over(facts)
            self._known[folder] = facts
        return self._known[folder]


def _read_run_info(path: Path) -> Facts:
    try:
        # An unquoted hash such as 1234e56 stays text.
        stated = json.loads(read_text(path, MIB), parse_float=str)
    except (ValueError, RecursionError) as error:
        raise UserError(f"not valid JSON ({error}); correct it") from error
    if not isinstance(stated, dict):
        raise UserError('must be one object, such as {"commit": "6dee167", "gpu": "B200"}')
    stated = {key.lower() if key.lower() in FACTS else key: item for key, item in stated.items()}
    for key in stated.keys() - {*FACTS, "env"}:
        for meant in difflib.get_close_matches(key, {*FACTS, "env"} - stated.keys(), 1, 0.8):
            raise UserError(f"has the key {key!r}; did you mean {meant!r}?")
    return make_facts(stated)


class PathPattern:
    """Takes facts from a path, as `{commit}/{gpu}/{case}` says. `*` stands for anything."""

    def __init__(self, pattern: str) -> None:
        names = re.findall(r"\{([^}]*)\}", pattern)
        if not names or not set(names) <= set(FACTS) or len(set(names)) < len(names):
            known = ", ".join(f"{{{name}}}" for name in FACTS)
            raise UserError(f"--path-pattern {pattern!r} must use some of {known}, each once")
        parts = pattern.strip("/").split("/")
        escaped = re.escape("/".join(parts)).replace(r"\*", "[^/]*")
        self._regex = re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+?)", escaped))
        self._depth, self._names_file = len(parts), "." in parts[-1]

    def facts(self, path: Path, root: Path) -> Facts:
        """The pattern starts below the folder given, unless a hash shows otherwise."""
        parts = path.parts if self._names_file else path.parent.parts
        below_root, last = len(root.parts), len(parts) - self._depth
        starts = [last] if self._names_file else range(1, last + 1)
        found = {
            start: match.groupdict()
            for start in starts
            if (match := self._regex.fullmatch("/".join(parts[start : start + self._depth])))
        }
        for stated in reversed(found.values()):
            if HASH.fullmatch(stated.get("commit", "")):
                return make_facts(stated)
        # Above the folder given lie names that have nothing to do with the archive.
        inside = [
            stated
            for start, stated in found.items()
            if start >= below_root or (path.parent == root and start == last)
        ]
        return make_facts(inside[0]) if inside else Facts()
