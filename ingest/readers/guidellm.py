"""GuideLLM's `benchmarks.json`: one run for each benchmark in it."""

from typing import Any

from data.model.records import Run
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

_RATES = {
    "output_tokens_per_second": "output_token_throughput",
    "tokens_per_second": "total_token_throughput",
    "requests_per_second": "request_throughput",
}
# Its `time_per_output_token_ms` includes the first token; the inter-token latency is our TPOT.
_LATENCIES = {
    "time_to_first_token_ms": ("ttft", "ms"),
    "inter_token_latency_ms": ("tpot", "ms"),
    "request_latency": ("e2el", "s"),
}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    return [
        _run(benchmark, position)
        for report in objects
        if isinstance(report.get("benchmarks"), list)
        for position, benchmark in enumerate(report["benchmarks"])
        if dig(benchmark, "metrics", "requests_per_second")
    ]


def _run(benchmark: dict[str, Any], position: int) -> Run:
    def statistic(name: str, *path: str) -> float | None:
        return number_at(benchmark, "metrics", name, "successful", *path)

    run = Run("guidellm", duration_seconds=number_at(benchmark, "duration"))
    for name, metric in _RATES.items():
        measure(run, metric, statistic(name, "mean"))
    for name, (latency, unit) in _LATENCIES.items():
        for path in (["mean"], ["median"], *(["percentiles", f"p{rank}"] for rank in (90, 95, 99))):
            measure(run, f"{latency} {path[-1]}", statistic(name, *path), unit)
    # Requests still in flight when the time ran out are "incomplete", which is no failure.
    totals = dig(benchmark, "metrics", "request_totals") or benchmark.get("request_totals")
    completed, errors = number_at(totals, "successful"), number_at(totals, "errored")
    count_requests(run, completed, None if completed is None else completed + (errors or 0))
    run.time, run.ended = (
        parse_time(text) if (text := text_at(benchmark, name)) else None
        for name in ("start_time", "end_time")
    )

    # Before 0.4 the load was under `args`, and the model under `worker`.
    config = benchmark.get("config") or benchmark.get("args")
    strategy = dig(config, "strategy")
    run.model = text_at(config, "backend", "model") or text_at(benchmark, "worker", "backend_model")
    run.config = {"strategy": strategy, "backend": dig(config, "backend")}
    profile = text_at(config, "profile", "kind") or text_at(config, "profile", "type_")
    # A sweep picks its rates from what it has just measured, so they differ every night.
    load = (
        {"step": position}
        if profile == "sweep"
        else {"rate": dig(strategy, "rate"), "con": dig(strategy, "streams")}
    )
    run.workload = workload(
        "guidellm",
        text_at(strategy, "type_"),
        model=run.model,
        in_=rough(statistic("prompt_token_count", "mean")),
        out=rough(statistic("output_token_count", "mean")),
        **load,
    )
    return require(run, "output_token_throughput")
