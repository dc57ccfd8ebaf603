"""Per-request data in a file beside the result: AIPerf's, inference-perf's and LLMPerf's."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from data.errors import UserError
from data.model.requests import Timings
from ingest.files import TooLarge, blaming, open_text, read_text
from ingest.requests.request import MISSHAPEN, Request
from ingest.requests.summary import summarise

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1}
_STAGE = re.compile(r"stage_(\d+)_lifecycle_metrics")


def _aiperf(path: Path) -> Iterator[Request]:
    def seconds(metric: dict[str, Any]) -> Any:
        return np.multiply(metric["value"], _SECONDS[metric["unit"]])

    with open_text(path) as file:
        for record in map(msgspec.json.decode, filter(str.strip, file)):
            about, metrics = record["metadata"], record.get("metrics") or {}
            is_warm_up = "warmup" in (about.get("benchmark_phase"), about.get("phase_kind"))
            if "time_to_first_token" in metrics and not (is_warm_up or record.get("error")):
                yield Request(
                    seconds(metrics["time_to_first_token"]),
                    seconds(metrics["request_latency"]),
                    metrics.get("output_sequence_length", {}).get("value", 0),
                    about["request_start_ns"] / 1e9,
                    seconds(metrics.get("inter_chunk_latency", {"value": [], "unit": "s"})),
                )


class _Streamed(msgspec.Struct):
    output_token_times: list[float] = []
    output_tokens: int = 0
    # Later versions keep both of those here.
    response_metrics: "_Streamed | None" = None


class _Lifecycle(msgspec.Struct):
    """Naming the fields leaves out the prompts and answers, which are most of the file."""

    start_time: float
    info: _Streamed | None = None
    error: Any = None


def _inference_perf(path: Path) -> Iterator[Request]:
    for record in msgspec.json.decode(read_text(path), type=list[_Lifecycle]):
        info, start = record.info or _Streamed(), record.start_time
        streamed = info.response_metrics or info
        if not record.error:
            times = streamed.output_token_times or [start]
            tokens = streamed.output_tokens or len(times)
            yield Request(times[0] - start, times[-1] - start, tokens, start, np.diff(times))


def _llmperf(path: Path) -> Iterator[Request]:
    for record in msgspec.json.decode(read_text(path)):
        if not record.get("error_code"):
            times = record["ttft_s"], record["end_to_end_latency_s"]
            yield Request(*times, record["number_output_tokens"])


# By the ending of the file's name. What stands before that begins its result's name too.
_READERS: dict[str, Callable[[Path], Iterator[Request]]] = {
    "profile_export.jsonl": _aiperf,
    "per_request_lifecycle_metrics.json": _inference_perf,
    "individual_responses.json": _llmperf,
}
_ENDING = re.compile(rf"({'|'.join(map(re.escape, _READERS))})(\.gz)?$")


def is_side_file(path: Path) -> bool:
    return _ENDING.search(path.name) is not None


def read_side_file(path: Path, completed: Mapping[Path, int | None]) -> dict[Path, Timings]:
    """A summary for each result that the file is about.

    `completed` has the results in its folder, and how many requests succeeded in each.
    """
    stem, ending, *_ = _ENDING.split(path.name)
    results = {one: count for one, count in completed.items() if one.name.startswith(stem)}
    if not results:
        return {}
    with blaming(path):
        try:
            owned = _by_result(list(_READERS[ending](path)), results)
            summaries = {result: summarise(requests) for result, requests in owned.items()}
        except TooLarge:
            # The result stands without it, and no remedy would make it smaller.
            return {}
        except (*MISSHAPEN, msgspec.DecodeError, RecursionError) as error:
            raise UserError(
                "the per-request data is cut off or damaged; copy the file again, or remove it"
            ) from error
    return {result: summary for result, summary in summaries.items() if summary}


def _by_result(
    requests: list[Request], completed: Mapping[Path, int | None]
) -> dict[Path, list[Request]]:
    stages = sorted(
        (int(found[1]), request) for request in completed if (found := _STAGE.search(request.name))
    )
    if not stages:
        return dict.fromkeys(completed, requests)
    # One file has all of inference-perf's stages, which ran one after another.
    if sum(completed[result] or 0 for _, result in stages) != len(requests):
        return {}
    in_order = iter(sorted(requests, key=lambda request: request.start or 0))
    return {result: list(islice(in_order, completed[result] or 0)) for _, result in stages}
