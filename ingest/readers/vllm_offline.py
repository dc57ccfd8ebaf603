"""`vllm bench throughput` and `vllm bench latency`, saved or printed."""

import re
from collections.abc import Mapping
from typing import Any

from data.errors import UserError
from data.model.metrics import recognise
from data.model.records import Result
from data.model.workload import Traits
from ingest.files import Line, blaming
from ingest.source import Source, Values, counts_of, dig, number, number_at
from ingest.traits import describe, figure, first_set, parallelism, rough

LINES = r"Throughput: [\d.]+ requests/s|Avg latency: [\d.]+ s|\d% percentile latency: "
_THROUGHPUT = re.compile(
    r"Throughput: (\S+) requests/s, (\S+) (?:total )?tokens/s(?:, (\S+) output tokens/s|\s*$)"
)
_LATENCY = re.compile(r"(?:Avg|(\d+)% percentile) latency: (\S+) seconds")


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    return [result for saved in objects if (result := read_result(saved, {}))]


def read_result(saved: Mapping[str, Any], settings: Mapping[str, Any]) -> Result | None:
    """Read one saved result.

    `settings` are the command's arguments, which only the PyTorch records keep.
    """
    values = Values()
    model = figure(first_set({**settings, **saved}, "model", "model_id")) or None
    if {"elapsed_time", "total_num_tokens"} <= saved.keys():
        # This rate counts input and output tokens.
        values.measure("total_token_throughput", number_at(saved, "tokens_per_second"))
        values.measure("request_throughput", number_at(saved, "requests_per_second"))
        count = number_at(saved, "num_requests")
        tokens = rough(number_at(saved, "total_num_tokens"), count)
        return Result(
            "vllm bench throughput",
            values.requiring("total_token_throughput"),
            _traits("vllm-throughput", model, settings, len=tokens, n=count),
            counts=counts_of(count, seconds=number_at(saved, "elapsed_time")),
            config=settings,
            model=model,
        )
    if "avg_latency" in saved and saved.keys() & {"percentiles", "latencies"}:
        values.measure("batch_latency", number_at(saved, "avg_latency"), "s")
        ranks = dig(saved, "percentiles")
        for rank in ranks if isinstance(ranks, dict) else ():
            if recognise(label := f"batch_latency p{rank}"):
                values.measure(label, number(ranks[rank], f"percentile {rank}"), "s")
        return Result(
            "vllm bench latency",
            values.requiring("batch_latency_mean"),
            _traits("vllm-latency", model, settings),
            config=settings,
            model=model,
        )
    return None


def _traits(tool: str, model: str | None, settings: Mapping[str, Any], **figures: Any) -> Traits:
    return describe(
        tool,
        model=model,
        **figures,
        in_=first_set(settings, "input_len"),
        out=first_set(settings, "output_len"),
        batch=first_set(settings, "batch_size"),
        **parallelism(settings),
    )


def read_lines(lines: list[Line]) -> list[Result]:
    results: list[Result] = []
    latencies = Values()
    for line in lines:
        with blaming(f"line {line.number}"):
            if rates := _THROUGHPUT.search(line.text):
                amounts = (number(group, "a rate") for group in rates.groups())
                results.append(_printed_throughput(*amounts))
                continue
            if not (latency := _LATENCY.search(line.text)):
                raise UserError("the result is cut off; did the benchmark finish?")
            if latency[1] is None:
                # The percentiles that follow the average belong to its result.
                latencies, traits = Values(), describe("vllm-latency")
                results.append(
                    Result("vllm bench latency, printed", latencies, traits, is_copy=True)
                )
            label = f"batch_latency p{latency[1]}" if latency[1] else "batch_latency"
            if recognise(label):
                latencies.measure(label, number(latency[2], "the latency"), "s")
    return results


def _printed_throughput(rate: float | None, total: float | None, output: float | None) -> Result:
    values = Values()
    values.measure("request_throughput", rate)
    values.measure("total_token_throughput", total)
    values.measure("output_token_throughput", output)
    if total and output:
        lengths = rough(abs(total - output), rate), rough(output, rate)
        traits = describe("vllm-throughput", in_=lengths[0], out=lengths[1])
    else:
        traits = describe("vllm-throughput", len=rough(total, rate))
    return Result("vllm bench throughput, printed", values, traits, is_copy=True)
