"""`trtllm-bench --report_json`, from TensorRT-LLM's `bench/dataclasses/reporting.py`."""

from collections.abc import Mapping
from typing import Any

from data.model.records import Run
from ingest.source import (
    Source,
    count_requests,
    dig,
    measure,
    number_at,
    parallelism,
    require,
    rough,
    text_at,
    workload,
)

_RATES = {
    "output_token_throughput": "system_output_throughput_tok_s",
    "total_token_throughput": "system_total_throughput_tok_s",
    "request_throughput": "request_throughput_req_s",
}
_PERCENTILES = {
    "e2el": ("performance", "request_latency_percentiles_ms"),
    "ttft": ("streaming_metrics", "ttft_percentiles"),
    "tpot": ("streaming_metrics", "tpot_percentiles"),
}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    return [
        _run(one)
        for one in objects
        if "performance" in one and one.keys() & {"engine", "world_info"}
    ]


def _run(report: dict[str, Any]) -> Run:
    run = Run("trtllm-bench", gpu=text_at(report, "machine", "name"))
    for metric, key in _RATES.items():
        measure(run, metric, number_at(report, "performance", key))
    measure(run, "e2el", number_at(report, "performance", "avg_request_latency_ms"))
    for latency, path in _PERCENTILES.items():
        for statistic in ("average", "p50", "p90", "p95", "p99"):
            measure(run, f"{latency} {statistic}", number_at(report, *path, statistic))
    total_ms = number_at(report, "performance", "total_latency_ms")
    run.duration_seconds = total_ms and total_ms / 1000
    count_requests(run, number_at(report, "request_info", "num_requests"), None)
    for section in ("engine", "world_info"):
        run.config |= found if isinstance(found := dig(report, section), dict) else {}
    run.config.pop("issue_rate", None)
    run.config["engine_version"] = run.config.pop("version", None)
    run.model = text_at(report, "engine", "model")
    names = ("avg_input_length", "avg_output_length", "avg_num_concurrent_requests")
    name_workload(run, run.config, *(number_at(report, "request_info", name) for name in names))
    return require(run, "output_token_throughput")


def name_workload(run: Run, settings: Mapping[str, Any], *measured: float | None) -> None:
    """The report has no concurrency setting, only the average that was reached."""
    lengths_in, lengths_out, concurrency = map(rough, measured)
    run.workload = workload(
        "trtllm-bench",
        model=run.model,
        in_=lengths_in,
        out=lengths_out,
        con=concurrency,
        n=None if concurrency else run.requests_completed,
        **parallelism(settings),
    )
