"""The summaries of AIPerf and GenAI-Perf, as JSON, as the CSV twin and as the console's table."""

import csv
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from data.errors import UserError
from data.model.enums import Status
from data.model.metrics import split_unit
from data.model.records import Facts, Result
from ingest.config import flatten
from ingest.files import Line, blaming
from ingest.requests.errors import errors_in
from ingest.source import Source, Values, counts_of, dig, number_at, text_at, time_at
from ingest.traits import describe, rough

_RATES = ("output_token_throughput", "total_token_throughput", "request_throughput")
# Their inter-token latency is an average within each request, which we call TPOT.
_LATENCIES = {
    "time_to_first_token": "ttft",
    "inter_token_latency": "tpot",
    "inter_chunk_latency": "itl",
    "request_latency": "e2el",
}
_STATISTICS = re.compile(r"avg|p\d\d?")
LINES = r"NVIDIA (AIPerf|GenAI-Perf) \| (LLM|Embeddings) Metrics *\r?$|│|┃|└"
# `input_config` has been arranged differently in most releases, so settings go by their endings.
_SETTINGS = {
    "model": r"models\.items\.0\.name|model_names|^model",
    "in_": r"isl\.mean|(synthetic_)?input_tokens[._]mean|synthetic_tokens\.mean",
    "out": r"osl\.mean|output_tokens[._]mean",
    "con": r"concurrency",
    "rate": r"(request_)?rate",
}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    # Version 0.1 keeps the metrics under `records`.
    exports = [
        saved | saved["records"] if isinstance(saved.get("records"), dict) else saved
        for saved in objects
    ]
    return [
        _result(export)
        for export in exports
        if any(dig(export, name, "unit") for name in (*_RATES, "error_request_count"))
    ]


def read_file(source: Source) -> list[Result]:
    if re.match(r'"?Metric"?,"?avg', source.head):
        if source.is_whole and not source.head.endswith("\n"):
            raise UserError("the last line is cut off; ingest the JSON export beside it")
        return [_from_rows("aiperf, CSV", csv.reader(source.head.splitlines()))]
    return []


def read_lines(lines: list[Line]) -> list[Result]:
    """Read the console's output.

    The console has several tables. A label too long for its cell goes on in the next row.
    """
    results = []
    rows: list[list[str]] | None = None
    for line in lines:
        cells = [cell.strip() for cell in re.split("[│┃]", line.text)[1:-1]]
        if "NVIDIA" in line.text and "Metrics" in line.text:
            rows = []
        elif rows is None:
            continue
        elif "…" in line.text:
            raise UserError(f"line {line.number}: the terminal cut a cell; ingest the JSON export")
        elif "└" in line.text:
            with blaming(f"line {line.number}"):
                results.append(_from_rows("aiperf, printed", rows))
            rows = None
        elif any(cells[1:]):
            rows.append(cells)
        elif cells and rows:
            rows[-1][0] += f" {cells[0]}"
    if rows is not None:
        raise UserError(f"line {lines[-1].number}: the table is cut off; save it again")
    return results


def _from_rows(tool: str, rows: Iterable[list[str]]) -> Result:
    export: dict[str, Any] = {}
    columns: list[str] = []
    for row in filter(any, rows):
        if row[0] in ("Metric", "Statistic"):
            columns = ["avg" if name == "Value" else name for name in row[1:]]
            continue
        label, unit = split_unit(row[0])
        cells = zip(columns, (cell.replace(",", "") for cell in row[1:]), strict=False)
        figures = {name: cell for name, cell in cells if cell not in ("", "N/A")}
        export.setdefault(label.strip().lower().replace(" ", "_"), figures | {"unit": unit})
    return replace(_result(export), tool=tool, is_copy=True)


def _result(export: dict[str, Any]) -> Result:
    values = Values()
    for name in (*_RATES, "goodput"):
        values.measure(name, number_at(export, name, "avg"), text_at(export, name, "unit") or "")
    values.measure("acceptance_length", number_at(export, "spec_decode_acceptance_length", "avg"))
    for name, latency in _LATENCIES.items():
        figures, unit = dig(export, name), text_at(export, name, "unit")
        for statistic in filter(
            _STATISTICS.fullmatch, figures if isinstance(figures, dict) else ()
        ):
            amount = number_at(export, name, statistic)
            if amount is not None and not unit:
                raise UserError(f"{name} has no unit; export it again")
            values.measure(f"{latency} {statistic}", amount, unit or "")
    completed = number_at(export, "request_count", "avg")
    errors = number_at(export, "error_request_count", "avg") or 0
    asked = (completed or 0) + errors
    counts = counts_of(
        asked - errors if asked else None,
        asked or None,
        number_at(export, "benchmark_duration", "avg"),
        time_at(export, "end_time"),
    )
    is_partial = export.get("was_cancelled") is True or export.get("is_complete") is False
    given = export.get("input_config")
    settings = flatten(given) if isinstance(given, dict) else {}
    workload = _workload(export, settings)
    model = workload.pop("model")
    return Result(
        "aiperf",
        values if is_partial or counts.lost_many else values.requiring("request_throughput"),
        describe("aiperf", model=model, minor=None, untitled=None, **workload),
        Facts(time=time_at(export, "start_time")),
        counts,
        {key: text for key, text in settings.items() if "command" not in key},
        model,
        ending=Status.DEGRADED if is_partial else Status.OK,
        errors=errors_in(export),
    )


def _workload(export: dict[str, Any], settings: dict[str, str]) -> dict[str, str | None]:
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
    return found
