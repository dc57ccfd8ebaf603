"""`vllm bench throughput` and `vllm bench latency`, saved or printed."""

import re
from collections.abc import Mapping
from typing import Any

from data.errors import UserError
from data.model.metrics import recognise
from data.model.records import Run
from ingest.files import Line, blaming
from ingest.source import (
    Source,
    count_requests,
    dig,
    measure,
    number,
    number_at,
    require,
    rough,
    workload,
)

LINES = r"Throughput: [\d.]+ requests/s|Avg latency: [\d.]+ s|\d% percentile latency: "
_THROUGHPUT = re.compile(
    r"Throughput: (\S+) requests/s, (\S+) (?:total )?tokens/s(?:, (\S+) output tokens/s|\s*$)"
)
_LATENCY = re.compile(r"(?:Avg|(\d+)% percentile) latency: (\S+) seconds")


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    return [run for result in objects if (run := read_result(result))]


def read_result(result: Mapping[str, Any]) -> Run | None:
    if {"elapsed_time", "total_num_tokens"} <= result.keys():
        run = Run("vllm bench throughput", duration_seconds=number_at(result, "elapsed_time"))
        # This rate counts input and output tokens.
        measure(run, "total_token_throughput", number_at(result, "tokens_per_second"))
        measure(run, "request_throughput", number_at(result, "requests_per_second"))
        count_requests(run, number_at(result, "num_requests"), None)
        tokens = rough(number_at(result, "total_num_tokens"), run.requests_completed)
        run.workload = workload("vllm-throughput", len=tokens, n=run.requests_completed)
        return require(run, "total_token_throughput")
    if {"avg_latency", "percentiles"} <= result.keys() or {
        "avg_latency",
        "latencies",
    } <= result.keys():
        run = Run("vllm bench latency", workload="vllm-latency")
        measure(run, "batch_latency", number_at(result, "avg_latency"), "s")
        for rank in ("50", "90", "99"):
            amount = number(dig(result, "percentiles", rank), f"percentile {rank}")
            measure(run, f"batch_latency p{rank}", amount, "s")
        return require(run, "batch_latency_mean")
    return None


def read_lines(lines: list[Line]) -> list[Run]:
    runs: list[Run] = []
    for line in lines:
        with blaming(f"line {line.number}"):
            if rates := _THROUGHPUT.search(line.text):
                runs.append(_printed_throughput(*(number(one, "a rate") for one in rates.groups())))
            elif not (latency := _LATENCY.search(line.text)):
                raise UserError("the result is cut off; did the benchmark finish?")
            elif latency[1] is None:
                runs.append(
                    Run("vllm bench latency, printed", is_copy=True, workload="vllm-latency")
                )
                measure(runs[-1], "batch_latency", number(latency[2], "the latency"), "s")
            elif runs and recognise(label := f"batch_latency p{latency[1]}"):
                measure(runs[-1], label, number(latency[2], "the latency"), "s")
    return runs


def _printed_throughput(requests: float | None, total: float | None, output: float | None) -> Run:
    run = Run("vllm bench throughput, printed", is_copy=True)
    measure(run, "request_throughput", requests)
    measure(run, "total_token_throughput", total)
    measure(run, "output_token_throughput", output)
    lengths = (
        {"in_": rough(abs(total - output), requests), "out": rough(output, requests)}
        if total and output
        else {"len": rough(total, requests)}
    )
    run.workload = workload("vllm-throughput", model=None, **lengths)
    return run
