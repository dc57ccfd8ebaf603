"""The summaries of AIPerf and GenAI-Perf, as JSON and as the CSV twin."""

import csv
import re
from typing import Any

from data.errors import UserError
from data.model.metrics import split_unit
from data.model.records import Run
from data.model.words import Status
from ingest.config import flatten
from ingest.source import (
    Source,
    count_requests,
    dig,
    measure,
    number_at,
    require,
    rough,
    text_at,
    workload,
)
from ingest.times import parse_time

_RATES = ("output_token_throughput", "total_token_throughput", "request_throughput")
# Their inter-token latency is an average within each request, which we call TPOT.
_LATENCIES = {
    "time_to_first_token": "ttft",
    "inter_token_latency": "tpot",
    "inter_chunk_latency": "itl",
    "request_latency": "e2el",
}
# `input_config` has been arranged differently in most releases, so settings go by their endings.
_SETTINGS = {
    "model": r"models\.items\.0\.name|model_names|^model",
    "in_": r"isl\.mean|(synthetic_)?input_tokens[._]mean|synthetic_tokens\.mean",
    "out": r"osl\.mean|output_tokens[._]mean",
    "con": r"concurrency",
    "rate": r"(request_)?rate",
}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    # Version 0.1 keeps the metrics under `records`.
    exports = [
        one | one["records"] if isinstance(one.get("records"), dict) else one for one in objects
    ]
    return [
        _run(export)
        for export in exports
        if any(dig(export, name, "unit") for name in (*_RATES, "error_request_count"))
    ]


def read_file(source: Source) -> list[Run]:
    if not re.match(r'"?Metric"?,"?avg', source.head):
        return []
    export: dict[str, Any] = {}
    columns: list[str] = []
    for row in filter(any, csv.reader(source.head.splitlines())):
        if row[0] == "Metric":
            columns = ["avg" if name == "Value" else name for name in row[1:]]
            continue
        label, unit = split_unit(row[0])
        cells = zip(columns, (cell.replace(",", "") for cell in row[1:]), strict=False)
        figures = {name: cell for name, cell in cells if cell not in ("", "N/A")}
        export.setdefault(label.strip().lower().replace(" ", "_"), figures | {"unit": unit})
    if source.is_whole and not source.head.endswith("\n"):
        raise UserError("the last line is cut off; ingest the JSON export beside it")
    run = _run(export)
    run.tool, run.is_copy = "aiperf, CSV", True
    return [run]


def _run(export: dict[str, Any]) -> Run:
    run = Run("aiperf")
    for name in _RATES:
        measure(run, name, number_at(export, name, "avg"), text_at(export, name, "unit") or "")
    for name, latency in _LATENCIES.items():
        for statistic in ("avg", "p50", "p90", "p95", "p99"):
            amount, unit = number_at(export, name, statistic), text_at(export, name, "unit")
            if amount is not None and not unit:
                raise UserError(f"{name} has no unit; export it again")
            measure(run, f"{latency} {statistic}", amount, unit or "")
    completed = number_at(export, "request_count", "avg")
    errors = number_at(export, "error_request_count", "avg") or 0
    if completed or errors:
        count_requests(run, completed or 0, (completed or 0) + errors)
    if export.get("was_cancelled") is True:
        run.status = Status.DEGRADED
    run.duration_seconds = number_at(export, "benchmark_duration", "avg")
    run.time, run.ended = (
        parse_time(text) if (text := text_at(export, name)) else None
        for name in ("start_time", "end_time")
    )
    _name_workload(run, export)
    return run if run.status == Status.DEGRADED else require(run, "request_throughput")


def _name_workload(run: Run, export: dict[str, Any]) -> None:
    given = export.get("input_config")
    settings = flatten(given) if isinstance(given, dict) else {}
    run.config = {key: text for key, text in settings.items() if "command" not in key}
    warm_ups = tuple(
        key.rpartition(".")[0] + "." for key, text in settings.items() if text == "warmup"
    )
    found: dict[str, str | None] = dict.fromkeys(_SETTINGS)
    for key, text in settings.items():
        if text not in ("null", "-1", "") and not key.startswith(warm_ups) and "warmup" not in key:
            for name, ending in _SETTINGS.items():
                if re.search(rf"(?:^|\.)(?:{ending})$", key):
                    found[name] = found[name] or text
    for name, side in (("in_", "input"), ("out", "output")):
        found[name] = found[name] or rough(number_at(export, f"{side}_sequence_length", "avg"))
    run.model = found.pop("model")
    run.workload = workload("aiperf", model=run.model, **found)
