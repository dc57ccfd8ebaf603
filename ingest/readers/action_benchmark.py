"""The `data.js` in which github-action-benchmark keeps a history."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from data.errors import UserError
from data.model.metric_names import split_name
from data.model.metrics import Metric, metric_named, split_unit
from data.model.records import Commit, Facts, Result
from data.secrets import redact
from ingest.files import blaming, read_text
from ingest.folders.facts import clean_commit
from ingest.source import Source, Values, dig, number, text_at
from ingest.times import parse_time, run_time

_START = re.compile(r"\s*window\.BENCHMARK_DATA\s*=\s*")
_BIGGER_IS_BETTER = ("customBiggerIsBetter", "benchmarkjs", "pytest")
# A value whose name ends like `_tp` is a setting.
_SETTING = re.compile(r"(.*) _(\w+)")


def read_file(source: Source) -> list[Result]:
    if not (start := _START.match(source.head)):
        return []
    try:
        history = json.loads(read_text(source.path)[start.end() :].rstrip().removesuffix(";"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"the history is cut off or damaged ({error}); fetch it again") from error
    return read_json([history], source)


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    runs = []
    for history in objects:
        suites = dig(history, "entries")
        for suite, entries in suites.items() if isinstance(suites, dict) else ():
            for position, entry in enumerate(entries if isinstance(entries, list) else (), 1):
                if isinstance(dig(entry, "benches"), list):
                    with blaming(f"entry {position} of {suite!r}"):
                        runs += _entry(entry, "" if suite == "Benchmark" else f"{suite}: ")
    return runs


def _entry(entry: dict[str, Any], suite: str) -> list[Result]:
    sha, date = text_at(entry, "commit", "id"), text_at(entry, "date")
    if not sha or not date:
        raise UserError("it has no commit id or no date; fetch the file again")
    sha, time = clean_commit(sha), run_time(date)
    stamp = text_at(entry, "commit", "timestamp")
    commit = Commit(
        sha=sha,
        parent=None,
        commit_time=parse_time(stamp or date),
        subject=redact((text_at(entry, "commit", "message") or "").partition("\n")[0]),
        author=text_at(entry, "commit", "author", "name") or "",
        url=redact(text_at(entry, "commit", "url") or "") or None,
        in_repository=False,
    )
    higher_is_better = entry.get("tool") in _BIGGER_IS_BETTER
    return [
        Result(
            "github-action-benchmark",
            measured.values,
            facts=Facts(sha, case=suite + measured.case, time=time),
            config=measured.config,
            own_metrics=tuple(
                Metric(name, name, unit, higher_is_better) for name, unit in measured.units.items()
            ),
            commit=commit,
        )
        for measured in _gather(entry["benches"])
        if measured.values
    ]


@dataclass(slots=True)
class _Measured:
    case: str
    values: Values = field(default_factory=Values)
    config: dict[str, Any] = field(default_factory=dict)
    # Those of the metrics that the catalogue lacks.
    units: dict[str, str] = field(default_factory=dict)


def _gather(benches: list[Any]) -> list[_Measured]:
    runs: dict[tuple[str, str | None], list[_Measured]] = defaultdict(list)
    for bench in benches:
        name, unit = text_at(bench, "name"), text_at(bench, "unit") or ""
        if not name or dig(bench, "value") is None:
            raise UserError("a value has no name or no number; fetch the file again")
        setting = _SETTING.fullmatch(name)
        case, metric = (setting[1], "") if setting else split_name(name, unit)
        # Speeds come from one run of the benchmark. Any other figure has a job of its own.
        is_speed = metric_named(metric).unit in ("ms", "tokens/s", "requests/s")
        repeats = runs[case, None if setting or is_speed else metric]
        # A case measured several times in one entry lists its metrics again.
        if not repeats or metric in repeats[-1].values:
            repeats.append(_Measured(case))
        run = repeats[-1]
        run.config |= _extra(text_at(bench, "extra") or "")
        if setting:
            run.config[setting[2]] = bench["value"]
        elif metric_named(metric).unit:
            run.values.measure(metric, number(bench["value"], name), unit or split_unit(name)[1])
        else:
            run.values[metric], run.units[metric] = _signed(bench["value"], name), unit
    return [run for repeats in runs.values() for run in repeats]


def _signed(item: object, name: str) -> float:
    negative = isinstance(item, int | float) and item < 0
    size = number(-item if negative else item, name) or 0.0  # type: ignore[operator]
    return -size if negative else size


def _extra(text: str) -> dict[str, str]:
    """Read a result's extra text as config.

    `ROCm: 7.2.2 | Docker: …`, as teams commonly write it.
    """
    parts = (part.partition(": ") for part in re.split(r" \| |\n", text))
    return {key.strip(): setting.strip() for key, colon, setting in parts if colon}
