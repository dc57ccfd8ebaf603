"""The JSON of the serving benchmark that TensorRT-LLM, vLLM, SGLang and their forks share."""

import re
from collections.abc import Mapping
from typing import Any

from data.model.metrics import recognise
from data.model.records import Run
from ingest.folders.facts import NAMES, make_facts
from ingest.source import (
    Source,
    count_requests,
    first_set,
    is_set,
    is_setting,
    measure,
    number,
    number_at,
    parallelism,
    require,
    rough,
    text_at,
    workload,
)
from ingest.times import parse_time

_TELLTALES = {"output_throughput", "request_throughput", "total_output_tokens", "completed"}
_LATENCY = re.compile(r"(mean|median|p\d+)_(ttft|tpot|itl|e2el|e2e_latency)(_ms)?")
# What was measured, as opposed to what was set.
_OUTCOME = re.compile(
    r"^(mean|median|std|p[\d.]+|total|max_output|max_concurrent|spec_decode|percentiles)_"
    r"|throughput|goodput|per_iter|accept|_ms$|^(duration|completed|failed|date|concurrency|rtfx)$"
    r"|^(good_completed|server_info)$"
)
_OWN_FACTS = {
    "commit": ("commit", "commit_id", "commit_sha", "git_commit"),
    "gpu": ("gpu", "gpu_type"),
}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    return [read_result(result) for result in objects if is_result(result)]


def is_result(result: Mapping[str, Any]) -> bool:
    """AIPerf has some of these keys too, but an object under each."""
    found = [result[key] for key in _TELLTALES & result.keys()]
    return len(found) >= 2 and not any(isinstance(item, dict) for item in found)


def read_result(result: Mapping[str, Any]) -> Run:
    stated = {name: first_set(result, *_OWN_FACTS.get(name, (name,))) for name in NAMES}
    facts = make_facts(stated)
    run = Run("serving benchmark", **{name: getattr(facts, name) for name in NAMES})
    if date := text_at(result, "date"):
        run.time = run.ended = parse_time(date)
    for key, item in result.items():
        if latency := _LATENCY.fullmatch(key):
            if recognise(key):
                # InferenceX's fork drops `_ms` and gives seconds.
                measure(run, key, number(item, key), "ms" if latency[3] else "s")
        elif key.endswith("_throughput") and recognise(key):
            measure(run, key, number(item, key))
        elif key not in NAMES and not _OUTCOME.search(key) and is_setting(item):
            run.config[key] = item
    # SGLang records the server's own settings.
    server = result.get("server_info")
    for key, item in server.items() if isinstance(server, dict) else ():
        if not isinstance(item, dict | list):
            run.config["engine_version" if key == "version" else f"server_info.{key}"] = item

    completed, failed = number_at(result, "completed"), number_at(result, "failed")
    asked = number_at(result, "num_prompts")
    if failed is not None and completed is not None:
        asked = max(asked or 0, completed + failed)
    count_requests(run, completed, asked)
    run.duration_seconds = number_at(result, "duration")
    tokens = number_at(result, "total_input_tokens"), number_at(result, "total_output_tokens")
    name_workload(run, {**(server if isinstance(server, dict) else {}), **result}, *tokens)
    return require(
        run, "output_token_throughput" if tokens[1] is not None else "request_throughput"
    )


def name_workload(
    run: Run, settings: Mapping[str, Any], input_tokens: float | None, output_tokens: float | None
) -> None:
    """Name the case from the client's settings, and where they are silent from what it sent."""
    model = first_set(settings, "model_id", "model", "model_path")
    run.model = model and str(model)
    backend = str(first_set(settings, "backend") or "")
    dataset = first_set(settings, "dataset_name")
    lengths = [first_set(settings, f"random_{side}_len") for side in ("input", "output")]
    # The random lengths have defaults, which other datasets ignore.
    stated = "random" in str(dataset) and all(lengths)
    if not stated:
        lengths = [rough(total, run.requests_completed) for total in (input_tokens, output_tokens)]
    concurrency, rate = settings.get("max_concurrency"), settings.get("request_rate")
    requests: object = None
    if not (is_set(concurrency) or is_set(rate) or stated):
        # With no limit on them, the number of requests is the load.
        requests = run.requests_asked or rough(run.requests_completed)
    label = first_set(settings, "label", "tag")
    run.workload = workload(
        "serve" if backend.startswith("openai") else backend or "serve",
        dataset and str(dataset),
        label and str(label),
        model=run.model,
        in_=lengths[0],
        out=lengths[1],
        con=concurrency,
        rate=rate,
        burst=None
        if str(settings.get("burstiness")) in ("1", "1.0")
        else settings.get("burstiness"),
        n=requests,
        **parallelism(settings),
    )
