"""`trtllm-bench --report_json`, from TensorRT-LLM's `bench/dataclasses/reporting.py`."""

from collections.abc import Mapping
from typing import Any

from data.model.records import Counts, Facts, Result
from data.model.workload import Traits
from ingest.source import Source, Values, counts_of, dig, number_at, text_at
from ingest.traits import describe, figure, parallelism, rough, traits_in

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


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    return [
        _result(saved)
        for saved in objects
        if "performance" in saved and saved.keys() & {"engine", "world_info"}
    ]


def _result(report: dict[str, Any]) -> Result:
    values = Values()
    for metric, key in _RATES.items():
        values.measure(metric, number_at(report, "performance", key))
    values.measure("e2el", number_at(report, "performance", "avg_request_latency_ms"))
    for latency, path in _PERCENTILES.items():
        for statistic in ("average", "p50", "p90", "p95", "p99"):
            values.measure(f"{latency} {statistic}", number_at(report, *path, statistic))
    total_ms = number_at(report, "performance", "total_latency_ms")
    counts = counts_of(
        number_at(report, "request_info", "num_requests"), seconds=total_ms and total_ms / 1000
    )
    config: dict[str, Any] = {}
    for section in ("engine", "world_info"):
        config |= found if isinstance(found := dig(report, section), dict) else {}
    config.pop("issue_rate", None)
    config["engine_version"] = config.pop("version", None)
    names = ("avg_input_length", "avg_output_length", "avg_num_concurrent_requests")
    shape = (number_at(report, "request_info", name) for name in names)
    return Result(
        "trtllm-bench",
        values.requiring("output_token_throughput"),
        traits_of(config, counts, *shape),
        Facts(gpu=text_at(report, "machine", "name")),
        counts,
        config,
        text_at(report, "engine", "model"),
    )


def traits_of(settings: Mapping[str, Any], counts: Counts, *measured: float | None) -> Traits:
    """A report's workload.

    The report has no concurrency setting, only the average that was reached.
    """
    lengths_in, lengths_out, concurrency = map(rough, measured)
    return describe(
        "trtllm-bench",
        model=figure(settings.get("model")),
        minor=traits_in(settings),
        in_=lengths_in,
        out=lengths_out,
        con=concurrency,
        n=None if concurrency else counts.completed,
        **parallelism(settings),
    )
