"""Values in JSON and YAML documents, by dotted key, in a result or in a file near it."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from data.errors import UserError
from ingest.config import MAX_NESTING, TOO_DEEP
from ingest.files import MIB, blaming, read_text
from ingest.source import suffix

MAX_YAML_RESULT = 16 * MIB
MAX_SIDE_FILE = 16 * MIB
YAML_ENDINGS = (".yaml", ".yml")
_FILE_AND_KEY = re.compile(r"([^:]*[./][^:]*|[A-Z_]+):(.*)")
_NAMED_LINE = re.compile(r"(?m)^[ \t]*+(?:export +)?(\w[\w .()/-]{0,80})[=:](.*)")
# Every scalar stays text, so that `1234e56` is what was written.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def split_place(place: str) -> tuple[str | None, str]:
    """The file, if one is named, and the key of `manifest.json:build.sha`."""
    found = _FILE_AND_KEY.fullmatch(place)
    return (found[1], found[2]) if found else (None, place)


def look_up(document: Any, key: str) -> Any:
    """What lies at `a.b.0.c`, or None. A name may itself hold a dot, as `p99.9` does."""
    if not key:
        return document
    if isinstance(document, list):
        index, _, rest = key.partition(".")
        is_there = re.fullmatch(r"-?\d{1,9}", index) and -len(document) <= int(index) < len(
            document
        )
        return look_up(document[int(index)], rest) if is_there else None
    if isinstance(document, dict):
        for end in (len(key), *(dot.start() for dot in re.finditer(r"\.", key))):
            name, rest = key[:end], key[end + 1 :]
            if name in document and (found := look_up(document[name], rest)) is not None:
                return found
    return None


def leaves(document: Any, depth: int = 4, key: str = "") -> Iterator[tuple[str, Any]]:
    """The dotted keys and values near the top of a document."""
    if not isinstance(document, dict):
        yield key, document
    elif depth:
        for name, item in document.items():
            yield from leaves(item, depth - 1, f"{key}.{name}" if key else str(name))


def parse_yaml(text: str) -> list[Any]:
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise UserError(TOO_DEEP)
        return list(yaml.load_all(text, _LOADER))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or "it is not text"
        raise UserError(f"{where}not valid YAML ({problem}); correct it") from error


def read_side_file(path: Path) -> Any:
    """JSON, YAML, lines of `NAME=VALUE` or `Some name: value`, or else just its text."""
    status = path.stat()
    with blaming(path):
        return _read_side_file(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=64)
def _read_side_file(path: Path, _version: object) -> Any:
    text = read_text(path, MAX_SIDE_FILE)
    if suffix(path) in YAML_ENDINGS:
        return next(iter(parse_yaml(text)), None)
    if suffix(path) == ".json":
        try:
            return json.loads(text, parse_float=str)
        except (ValueError, RecursionError) as error:
            raise UserError(f"not valid JSON ({error}); correct it") from error
    pairs = {name.strip(): item.strip().strip("\"'") for name, item in _NAMED_LINE.findall(text)}
    return pairs or text.strip()
