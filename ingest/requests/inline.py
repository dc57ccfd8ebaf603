"""Per-request data inside a result: the serving benchmark's, GuideLLM's and genai-bench's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from data.model.requests import Timings
from ingest.requests.request import MISSHAPEN, Request
from ingest.requests.summary import started_in_turn, summarise

_UNLIMITED = ("inf", "infinity", "none")


def timings_in(result: Mapping[str, Any]) -> Timings | None:
    """Summarise a result's per-request data.

    None if the result has no such data, or has it in a shape that we do not know. Forks change
    these lists freely, and the result's own figures stand without them.
    """
    try:
        if "ttfts" in result:
            return _serving(result)
        if "individual_request_metrics" in result:
            return _genai_bench(result)
        return _guidellm(result) if "requests" in result else None
    except MISSHAPEN:
        return None


def _serving(result: Mapping[str, Any]) -> Timings | None:
    absent = [None] * len(result["ttfts"])
    columns = zip(
        result["ttfts"],
        result.get("itls") or absent,
        result.get("latencies") or result.get("e2els") or absent,
        result.get("output_lens") or absent,
        result.get("start_times") or absent,
        result.get("errors") or absent,
        strict=True,
    )
    requests = []
    for ttft, itls, latency, tokens, start, error in columns:
        if ttft and not error:
            gaps = np.array(itls or (), dtype=float).reshape(-1)
            latency = latency or ttft + float(gaps.sum())
            requests.append(Request(ttft, latency, tokens or gaps.size + 1, start, gaps))
    duration = float(result.get("duration") or 0)
    # At a set rate, the times between requests are drawn at random and not saved.
    if not result.get("start_times") and str(result.get("request_rate")).lower() in _UNLIMITED:
        concurrency = int(result.get("max_concurrency") or len(requests))
        requests = started_in_turn(requests, concurrency, duration)
    return summarise(requests, duration)


def _guidellm(benchmark: Mapping[str, Any]) -> Timings | None:
    requests = [
        Request(
            request["time_to_first_token_ms"] / 1000,
            request["request_latency"],
            request.get("output_tokens") or 0,
            request.get("request_start_time") or request.get("start_time"),
        )
        for request in benchmark["requests"]["successful"]
        if request["time_to_first_token_ms"]
    ]
    # It can be told to keep only a sample, whose tokens are not the run's.
    completed = benchmark.get("metrics", {}).get("request_totals", {}).get("successful")
    if completed and completed > len(requests):
        requests = [Request(request.ttft, request.latency, request.tokens) for request in requests]
    return summarise(requests)


def _genai_bench(result: Mapping[str, Any]) -> Timings | None:
    unit = 0.001 if result.get("_time_unit") == "ms" else 1
    return summarise(
        Request(
            unit * request["ttft"], unit * request["e2e_latency"], request["num_output_tokens"] or 0
        )
        for request in result["individual_request_metrics"]
        if request["ttft"] and not request.get("error_code")
    )
