"""Recognise a file by its content, and hand it to the readers."""

import json
import pkgutil
import re
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.records import Result
from ingest import layouts, readers
from ingest.documents import (
    MAX_NESTING,
    MAX_YAML_RESULT,
    TOO_DEEP,
    YAML_ENDINGS,
    look_up,
    parse_yaml,
)
from ingest.files import Grep, Line, TooLarge, blaming, fast_pattern, read_text
from ingest.folders.facts import make_facts
from ingest.layouts import Layout
from ingest.readings import readings_in_result
from ingest.source import Source, TableStyle

MAX_JSON_VALUES = 20_000_000
MAX_JSON_KEYS = 7_000_000
_JSON_ENDINGS = (".json", ".jsonl")
_TABLE_ENDINGS = (".csv", ".tsv", ".js", ".xlsx", ".parquet")
_JSON_START = re.compile(r"\s*(\{\s*(\"|\}|$)|\[\s*(\{|\]|$))")
_RESULT_WORDS = re.compile(
    r'throughput|tput|latency|ttft|"(benchmarks|commit|metric|model_id|alias)"|_startup_time"'
)
_YAML_RESULT_WORDS = re.compile(r"\b(s_test_case_name|output_tokens_per_sec|request_performance):")
_BETWEEN_DOCUMENTS = re.compile(r"[\s,]*")


@cache
def _readers(function: str) -> list[Any]:
    names = (module.name for module in pkgutil.iter_modules(readers.__path__))
    modules = (import_module(f"{readers.__name__}.{name}") for name in names)
    return [module for module in modules if hasattr(module, function)]


@cache
def _printed_lines() -> tuple[Any, list[Any]]:
    patterns = [reader.LINES for reader in _readers("read_lines")]
    return fast_pattern("|".join(patterns), capture=False), list(map(fast_pattern, patterns))


@dataclass(frozen=True, slots=True)
class Guide:
    """What a person says about how to read files."""

    style: TableStyle = field(default_factory=TableStyle)
    layouts: tuple[Layout, ...] = ()
    # For a fact, its key in the result itself.
    fact_keys: tuple[tuple[str, str], ...] = ()


def read_results(path: Path, guide: Guide) -> list[Result]:
    """The results in a file, if it holds any. A damaged result is an error."""
    with blaming(path):
        source = Source.open(path, guide.style)
        own = [layout for layout in guide.layouts if path.match(layout.files or "")]
        if source.suffix in (*_JSON_ENDINGS, *_TABLE_ENDINGS) and not source.head.strip():
            raise UserError("is empty; did the benchmark finish?")
        if source.suffix in YAML_ENDINGS:
            is_result = own or _YAML_RESULT_WORDS.search(source.head)
            return _from_objects(_yaml_objects(path), source, guide, own) if is_result else []
        if _JSON_START.match(source.head) and (objects := _objects(source, own)) is not None:
            return _from_objects(objects, source, guide, own)
        for reader in _readers("read_file"):
            if results := reader.read_file(source):
                return list(results)
        if source.is_binary:
            return []
        results = _printed_results(path)
        if not results and source.suffix in _JSON_ENDINGS and _may_be_result(source):
            raise UserError("line 1: not valid JSON; remove what stands before the first {")
        return results


def _from_objects(
    objects: list[dict[str, Any]], source: Source, guide: Guide, own: list[Layout]
) -> list[Result]:
    found = chain(
        (layouts.read(one, objects, source.path) for one in (*own, *layouts.built_in_layouts())),
        (reader.read_json(objects, source) for reader in _readers("read_json")),
    )
    results = next(filter(None, found), [])
    if own and not results:
        raise UserError(
            f"has nothing at {own[0].first_key!r}; if the benchmark finished, correct [[layouts]]"
        )
    if len(objects) == len(results):
        results = [
            replace(result, extras=readings_in_result(saved))
            for result, saved in zip(results, objects, strict=True)
        ]
    if not guide.fact_keys:
        return results
    # Where one object holds several results, its facts are those of them all.
    holders = objects if len(objects) == len(results) else objects[:1] * len(results)
    stated = (
        make_facts({name: look_up(finding, key) for name, key in guide.fact_keys})
        for finding in holders
    )
    return [
        replace(one, facts=facts.over(one.facts))
        for one, facts in zip(results, stated, strict=True)
    ]


def _yaml_objects(path: Path) -> list[dict[str, Any]]:
    documents = parse_yaml(read_text(path, MAX_YAML_RESULT))
    listed = (document if isinstance(document, list) else [document] for document in documents)
    return [one for document in listed for one in document if isinstance(one, dict)]


def _may_be_result(source: Source) -> bool:
    return _RESULT_WORDS.search(source.head) is not None


def _printed_results(path: Path) -> list[Result]:
    any_reader, each_reader = _printed_lines()
    # Without the text around them, which would keep a whole large log in memory.
    lines = [Line(line.number, line.raw, line.is_whole) for line in Grep(path, any_reader)]
    return [
        result
        for reader, pattern in zip(_readers("read_lines"), each_reader, strict=True)
        for result in reader.read_lines([line for line in lines if pattern.search(line.raw)])
    ]


def _objects(source: Source, own: list[Layout]) -> list[dict[str, Any]] | None:
    """The objects of a document, an array, or documents one after another. None if it is text."""
    may_be_result = bool(own) or _may_be_result(source)
    documents, decoder = [], json.JSONDecoder()
    text = source.head
    try:
        text = text if source.is_whole else _bounded(read_text(source.path))
        at = _after_gap(text, 0)
        while at < len(text):
            document, end = decoder.raw_decode(text, at)
            documents += document if isinstance(document, list) else [document]
            at = _after_gap(text, end)
    except TooLarge:
        if may_be_result:
            raise
        return []
    except RecursionError as error:
        raise UserError(TOO_DEEP) from error
    except json.JSONDecodeError as error:
        # A log may begin with a line of JSON.
        if source.suffix not in _JSON_ENDINGS and (documents or not may_be_result):
            return None
        place = f"line {error.lineno}, column {error.colno}"
        if error.msg.startswith("Unterminated") or (
            len(text.rstrip()) - error.pos < 10 and "}" not in text[error.pos :]
        ):
            raise UserError(f"{place}: the JSON is cut off; did the benchmark finish?") from error
        if may_be_result:
            raise UserError(f"{place}: not valid JSON ({error.msg}); save it again") from error
    except ValueError as error:
        raise UserError("holds a number that is too long to be real; save it again") from error
    if text.count("{") + text.count("[") > MAX_NESTING and may_be_result:
        _check_nesting(documents)
    return [document for document in documents if isinstance(document, dict)]


def _bounded(text: str) -> str:
    """Refuse JSON with too many values.

    A small value takes far more memory once parsed than it does as text.
    """
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES or text.count('":') > MAX_JSON_KEYS:
        raise TooLarge(
            f"has over {MAX_JSON_VALUES:,} values or {MAX_JSON_KEYS:,} keys; "
            "split it, or save a table as CSV"
        )
    return text


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN_DOCUMENTS.match(text, at)
    return gap.end() if gap else at


def _check_nesting(level: list[Any]) -> None:
    for _ in range(MAX_NESTING):
        children = (
            item.values() if isinstance(item, dict) else item[:1] if isinstance(item, list) else ()
            for item in level
        )
        level = [child for group in children for child in group if isinstance(child, dict | list)]
        if not level:
            return
    raise UserError(TOO_DEEP)
