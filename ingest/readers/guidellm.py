"""GuideLLM's `benchmarks.json`: one run for each benchmark in it."""

from typing import Any

from data.model.records import Facts, Result
from ingest.requests.errors import errors_in
from ingest.requests.inline import timings_in
from ingest.source import Source, Values, counts_of, dig, number_at, text_at, time_at
from ingest.traits import describe, rough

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
_PERCENTILES = {rank: rank for rank in ("p75", "p90", "p95", "p99")} | {"p999": "p99.9"}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    return [
        _result(benchmark, position)
        for report in objects
        if isinstance(report.get("benchmarks"), list)
        for position, benchmark in enumerate(report["benchmarks"])
        if dig(benchmark, "metrics", "requests_per_second")
    ]


def _result(benchmark: dict[str, Any], position: int) -> Result:
    def statistic(name: str, *path: str) -> float | None:
        return number_at(benchmark, "metrics", name, "successful", *path)

    values = Values()
    for name, metric in _RATES.items():
        # As it prints them: `successful` leaves out the requests that the time limit cut off.
        total = number_at(benchmark, "metrics", name, "total", "mean")
        values.measure(metric, statistic(name, "mean") if total is None else total)
    for name, (latency, unit) in _LATENCIES.items():
        for middle in ("mean", "median"):
            values.measure(f"{latency} {middle}", statistic(name, middle), unit)
        for rank, label in _PERCENTILES.items():
            values.measure(f"{latency} {label}", statistic(name, "percentiles", rank), unit)
    # Requests still in flight when the time ran out are "incomplete", which is no failure.
    totals = dig(benchmark, "metrics", "request_totals") or benchmark.get("request_totals")
    completed, errors = number_at(totals, "successful"), number_at(totals, "errored")
    asked = None if completed is None else completed + (errors or 0)
    seconds, ended = number_at(benchmark, "duration"), time_at(benchmark, "end_time")

    # Before 0.4 the load was under `args`, and the model under `worker`.
    config = benchmark.get("config") or benchmark.get("args")
    strategy = dig(config, "strategy")
    model = text_at(config, "backend", "model") or text_at(benchmark, "worker", "backend_model")
    profile = text_at(config, "profile", "kind") or text_at(config, "profile", "type_")
    # A sweep picks its rates from what it has just measured, so they differ every night.
    load = (
        {"step": position}
        if profile == "sweep"
        else {"rate": dig(strategy, "rate"), "con": dig(strategy, "streams")}
    )
    traits = describe(
        "guidellm",
        text_at(strategy, "type_"),
        model=model,
        in_=rough(statistic("prompt_token_count", "mean")),
        out=rough(statistic("output_token_count", "mean")),
        **load,
    )
    return Result(
        "guidellm",
        values.requiring("output_token_throughput"),
        traits,
        Facts(time=time_at(benchmark, "start_time")),
        counts_of(completed, asked, seconds, ended),
        {"strategy": strategy, "backend": dig(config, "backend")},
        model,
        errors=errors_in(benchmark),
        timings=timings_in(benchmark),
    )
