"""Parse JSON and YAML documents, and find their values by dotted key."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from data.errors import UserError
from ingest.files import MIB, blaming, read_text
from ingest.source import suffix

MAX_YAML_RESULT = 16 * MIB
MAX_SIDE_FILE = 16 * MIB
MAX_NESTING = 64
TOO_DEEP = f"is nested more than {MAX_NESTING} levels deep; flatten it"
# Counted with every alias written out, which is where a small file can grow without bound.
MAX_YAML_VALUES = 100_000
YAML_ENDINGS = (".yaml", ".yml")
_FILE_AND_KEY = re.compile(r"([^:]*[./][^:]*|[A-Z_]+):(.*)")
_NAMED_LINE = re.compile(r"(?m)^[ \t]*+(?:export +)?(\w[\w .()/-]{0,80})[=:](.*)")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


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
        size = len(document)
        is_there = re.fullmatch(r"-?\d{1,9}", index) and -size <= int(index) < size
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


def parse_json(text: str) -> Any:
    """Parse a file of facts. A hash such as 1234e56 stays text, and pandas' NaN is None."""
    try:
        return json.loads(text, parse_float=str, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise UserError(f"not valid JSON ({error}); correct it") from error


def parse_yaml(text: str, most_values: int | None = None) -> list[Any]:
    """Parse the documents of a YAML text.

    Numbers and times stay text, so that `02:00:00` and `1234e56` are what was written. By default
    a long text may have a value for each character, which only aliases can exceed.
    """
    most = most_values or max(len(text), MAX_YAML_VALUES)
    budget = iter(range(most))

    def name(key: yaml.Node, depth: int) -> str:
        """A key as it was written, also where a value such as `on` would be a flag."""
        parsed = plain(key, depth)
        return str(key.value if isinstance(key, yaml.ScalarNode) else parsed)

    def plain(node: yaml.Node, depth: int) -> Any:
        if next(budget, None) is None:
            raise UserError(f"has over {most:,} values once its aliases are written out")
        if depth > MAX_NESTING:
            raise UserError(TOO_DEEP)
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            own = {name(key, depth + 1): plain(item, depth + 1) for key, item in node.value}
            bases = own.pop("<<", [])
            for base in bases if isinstance(bases, list) else [bases]:
                own = base | own if isinstance(base, dict) else own
            return own
        if node.tag.endswith(":bool"):
            return node.value.lower() in ("true", "yes", "on")
        return None if node.tag.endswith(":null") else node.value

    try:
        # The C loader would overflow its stack on deep nesting, so that is looked for first.
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise UserError(TOO_DEEP)
        return [plain(node, 0) for node in yaml.compose_all(text, _LOADER)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        problem = getattr(error, "problem", None) or "it is not text"
        if "nesting depth" in problem:
            # libyaml reads ahead, and may meet a limit of its own before we meet ours.
            raise UserError(TOO_DEEP) from error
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
        return parse_json(text)
    pairs = {name.strip(): item.strip().strip("\"'") for name, item in _NAMED_LINE.findall(text)}
    return pairs or text.strip()
