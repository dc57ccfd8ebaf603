"""The report that `trtllm-bench` prints, from version 0.16 on."""

import re

from data.errors import UserError
from data.model.records import Result
from ingest.files import Line, blaming
from ingest.readers.trtllm_bench_json import traits_of
from ingest.source import Values, counts_of, number

# `trtllm-bench latency` had a layout of its own, whose "total" rate counts output tokens only.
OLD_LATENCY = "= THROUGHPUT OVERVIEW"
TITLE = f"= PERFORMANCE OVERVIEW|{OLD_LATENCY}"
# Up to 0.17.
_OLD_OUTPUT = "Token Throughput (tokens/sec)"
_METRICS = {
    "Total Output Throughput (tokens/sec)": "output_token_throughput",
    "Total Token Throughput (tokens/sec)": "total_token_throughput",
    _OLD_OUTPUT: "output_token_throughput",
    "Request Throughput (req/sec)": "request_throughput",
    "Average request latency (ms)": "e2el_mean",
    "Average time-to-first-token [TTFT] (ms)": "ttft_mean",
    "Average time-to-first-token (ms)": "ttft_mean",
    "Average inter-token latency (ms)": "tpot_mean",
    "Average time-per-output-token [TPOT] (ms)": "tpot_mean",
}
_SETTINGS = {
    "Model": "model",
    "TensorRT-LLM Version": "engine_version",
    "TensorRT LLM Version": "engine_version",
    "KV Cache Dtype": "kv_cache_dtype",
    "Dtype": "dtype",
    "Quantization": "quantization",
    "TP Size": "tp_size",
    "PP Size": "pp_size",
    "EP Size": "ep_size",
    "Max Runtime Batch Size": "max_batch_size",
    "Max Runtime Tokens": "max_num_tokens",
    "Scheduling Policy": "scheduling_policy",
    "KV Memory Percentage": "kv_cache_percentage",
}
_REQUESTS, _DURATION = "Number of requests", "Total Latency (ms)"
_SHAPE = (
    "Average Input Length (tokens)",
    "Average Output Length (tokens)",
    "Number of concurrent requests",
)
_LABELS = "|".join(map(re.escape, [*_METRICS, *_SETTINGS, *_SHAPE, _REQUESTS, _DURATION]))
_FIELD = rf"({_LABELS}|\[(?:Latency|TTFT|TPOT)\] (?:P50|P90|P95|P99|AVERAGE)) *:"
LINES = f"{TITLE}|{_FIELD}"
_VALUE = re.compile(_FIELD + r"\s*(.*)")


def read_lines(lines: list[Line]) -> list[Result]:
    """Read the printed reports.

    Settings come before a title and numbers after it; the request's shape may do either.
    """
    reports: list[tuple[int, dict[str, str]]] = []
    fields: dict[str, str] = {}
    titled = False
    for line in lines:
        if title := re.search(TITLE, line.text):
            fields = {} if titled else fields
            fields["title"] = title[0]
            reports.append((line.number, fields))
            titled = True
        elif field := _VALUE.search(line.text):
            label, amount = field[1], field[2].strip()
            if label == _OLD_OUTPUT and re.search(
                r"(?<!\d)[A-Za-z]\s?$", line.text[: field.start()]
            ):
                # The end of a longer label, which is another metric.
                continue
            starts_next = label in _SETTINGS or (
                label in (*_SHAPE, _REQUESTS) and _DURATION in fields
            )
            if titled and starts_next:
                fields, titled = {}, False
            if titled and not line.is_whole and not re.fullmatch(r"\d+\.\d{4}", amount):
                raise UserError(f"line {line.number}: the report is cut off; save it again")
            if titled and fields.get(label, amount) != amount:
                raise UserError(f"line {line.number}: two reports are mixed; save each to a file")
            fields[label] = amount
    results = []
    for start, report in reports:
        with blaming(f"line {start}"):
            results.append(_result(report))
    return results


def _result(fields: dict[str, str]) -> Result:
    def amount(label: str) -> float | None:
        return number(fields.get(label), label)

    config = {key: fields[label] for label, key in _SETTINGS.items() if label in fields}
    values = Values()
    for label in sorted(fields, key=lambda label: label != _OLD_OUTPUT):
        if label in _METRICS:
            values.measure(_METRICS[label], amount(label))
        elif label.startswith("["):
            values.measure(label[1:].replace("]", "").replace("Latency", "e2el"), amount(label))
    if fields["title"] == OLD_LATENCY and "total_token_throughput" in values:
        values["output_token_throughput"] = values.pop("total_token_throughput")
    values.requiring("output_token_throughput").requiring("request_throughput")
    total_ms = amount(_DURATION)
    if total_ms is None:
        raise UserError("the report is cut off before its total latency; save it again")
    counts = counts_of(amount(_REQUESTS), seconds=total_ms / 1000)
    shape = list(map(amount, _SHAPE))
    return Result(
        "trtllm-bench, printed",
        values,
        traits_of(config, counts, *(shape if any(shape) else _implied_shape(values))),
        counts=counts,
        config=config,
        model=config.get("model"),
        is_copy=True,
    )


def _implied_shape(values: dict[str, float]) -> list[float | None]:
    """The workload that the figures imply.

    An overview alone still gives tokens per request, and by Little's law the concurrency.
    """
    rate, output = values["request_throughput"], values["output_token_throughput"]
    total, latency = values.get("total_token_throughput"), values.get("e2el_mean")
    if not rate:
        return [None, None, None]
    return [total and abs(total - output) / rate, output / rate, latency and rate * latency / 1000]
