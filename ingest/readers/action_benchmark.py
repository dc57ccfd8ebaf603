"""The `data.js` in which github-action-benchmark keeps a history."""

import json
import re
from collections import defaultdict
from functools import cache
from typing import Any

from data.errors import UserError
from data.model.metrics import Metric, convert, recognise, split_unit
from data.model.records import Commit, Run
from data.secrets import redact
from ingest.files import blaming, read_text
from ingest.folders.facts import clean_commit
from ingest.source import Source, dig, measure, number, text_at
from ingest.times import parse_time

_START = re.compile(r"\s*window\.BENCHMARK_DATA\s*=\s*")
_BIGGER_IS_BETTER = ("customBiggerIsBetter", "benchmarkjs", "pytest")
# A value whose name ends like `_tp` is a setting.
_SETTING = re.compile(r"(.*) _(\w+)")
# In words, as in "median time per output token".
_LONGEST_METRIC = 6
_SEPARATORS = " -_/:|,"


def read_file(source: Source) -> list[Run]:
    if not (start := _START.match(source.head)):
        return []
    try:
        history = json.loads(read_text(source.path)[start.end() :].rstrip().removesuffix(";"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"the history is cut off or damaged ({error}); fetch it again") from error
    return read_json([history], source)


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    runs = []
    for history in objects:
        suites = dig(history, "entries")
        for suite, entries in suites.items() if isinstance(suites, dict) else ():
            for position, entry in enumerate(entries if isinstance(entries, list) else (), 1):
                if isinstance(dig(entry, "benches"), list):
                    with blaming(f"entry {position} of {suite!r}"):
                        runs += _entry(entry, "" if suite == "Benchmark" else f"{suite}: ")
    return runs


def _entry(entry: dict[str, Any], suite: str) -> list[Run]:
    sha, date = text_at(entry, "commit", "id"), text_at(entry, "date")
    if not sha or not date:
        raise UserError("it has no commit id or no date; fetch the file again")
    sha, time = clean_commit(sha), parse_time(date)
    stamp = text_at(entry, "commit", "timestamp")
    commit = Commit(
        sha=sha,
        parent=None,
        commit_time=parse_time(stamp) if stamp else time,
        subject=redact((text_at(entry, "commit", "message") or "").partition("\n")[0]),
        author=text_at(entry, "commit", "author", "name") or "",
        url=redact(text_at(entry, "commit", "url") or "") or None,
        in_repository=False,
    )
    runs: dict[str, list[Run]] = defaultdict(list)
    for bench in entry["benches"]:
        name, unit = text_at(bench, "name"), text_at(bench, "unit") or ""
        if not name or dig(bench, "value") is None:
            raise UserError("a value has no name or no number; fetch the file again")
        setting = _SETTING.fullmatch(name)
        case, metric = (setting[1], None) if setting else _split(name, unit)
        repeats = runs[case]
        # A case measured several times in one entry lists its metrics again.
        if not repeats or (metric and metric in repeats[-1].values):
            repeats.append(Run("github-action-benchmark", case=suite + case, commit=sha, time=time))
            repeats[-1].commit_details = commit
        run = repeats[-1]
        run.config |= _extra(text_at(bench, "extra") or "")
        if setting:
            run.config[setting[2]] = bench["value"]
        elif metric == name == case:
            run.values[name] = _signed(bench["value"], name)
            run.own_metrics = (Metric(name, name, unit, entry.get("tool") in _BIGGER_IS_BETTER),)
        elif metric:
            measure(run, metric, number(bench["value"], name), unit or split_unit(name)[1])
    return [run for repeats in runs.values() for run in repeats if run.values]


def _signed(item: object, name: str) -> float:
    negative = isinstance(item, int | float) and item < 0
    size = number(-item if negative else item, name) or 0.0  # type: ignore[operator]
    return -size if negative else size


@cache
def _split(name: str, unit: str) -> tuple[str, str]:
    """The case and the metric that a free-text name holds, or the whole name as both."""
    label, own_unit = split_unit(name)
    starts = [0, *(gap.end() for gap in re.finditer(f"[{re.escape(_SEPARATORS)}]+", label))]
    for start in starts[-_LONGEST_METRIC:]:
        case, ending = label[:start].rstrip(_SEPARATORS), label[start:]
        if re.search(r"(?i)\b(peak|input|prefill|user|gpu)$", case):
            break
        known = recognise(ending)
        names = [known.name] if known else []
        if names == ["throughput"]:
            names = ["output_token_throughput", "request_throughput"]
        for metric in names:
            try:
                convert(metric, unit or own_unit)
            except UserError:
                continue
            return case or "benchmark", metric
    return name, name


def _extra(text: str) -> dict[str, str]:
    """`ROCm: 7.2.2 | Docker: …`, as teams commonly write it."""
    parts = (part.partition(": ") for part in re.split(r" \| |\n", text))
    return {key.strip(): setting.strip() for key, colon, setting in parts if colon}
