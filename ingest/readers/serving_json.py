"""The JSON of the serving benchmark that TensorRT-LLM, vLLM, SGLang and their forks share."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from data.model.metrics import recognise
from data.model.records import FACTS, Counts, Result
from data.model.workload import Traits
from ingest.documents import leaves
from ingest.folders.facts import make_facts
from ingest.requests.errors import errors_in
from ingest.requests.inline import timings_in
from ingest.source import Source, Values, counts_of, is_setting, number, number_at, time_at
from ingest.traits import (
    describe,
    figure,
    first_set,
    limit,
    parallelism,
    rough,
    trait_named,
    traits_in,
)

_TELLTALES = {"output_throughput", "request_throughput", "total_output_tokens", "completed"}
_LATENCY = re.compile(r"(mean|median|p[\d.]+)_(ttft|tpot|itl|e2el|e2e_latency)(_ms)?")
_OTHER_METRICS = {
    "accept_length": "acceptance_length",
    "spec_decode_acceptance_length": "acceptance_length",
    "mean_avg_decoded_tokens_per_iter": "acceptance_length",
    "request_goodput": "request_goodput",
    # TensorRT-LLM's spelling.
    "request_goodput:": "request_goodput",
}
# What was measured, as opposed to what was set.
_OUTCOME = re.compile(
    r"^(mean|median|std|p[\d.]+|total|max_output|max_concurrent|spec_decode|percentiles)_"
    r"|throughput|goodput|per_iter|accept|_ms$|^(duration|completed|failed|date|concurrency|rtfx)$"
    r"|^(good_completed|server_info|successful_requests|failed_requests|errors|steady_state)$"
    r"|^slo_attainment|^probe_(completed|failed)$"
)
_NOT_SWEPT = re.compile(
    r"^(endpoint_type|backend|label|model_id|tokenizer_id|num_prompts|request_rate|burstiness"
    r"|max_concurrency|run_number|dataset_name)$"
)
_OWN_FACTS = {
    "commit": ("commit", "commit_id", "commit_sha", "git_commit"),
    "gpu": ("gpu", "gpu_type"),
}


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    return [read_result(saved) for saved in objects if is_result(saved)]


def is_result(saved: Mapping[str, Any]) -> bool:
    """Whether an object is this tool's result.

    AIPerf has some of these keys too, but an object under each.
    """
    found = [saved[key] for key in _TELLTALES & saved.keys()]
    return len(found) >= 2 and not any(isinstance(item, dict) for item in found)


def read_result(saved: Mapping[str, Any]) -> Result:
    facts = make_facts({name: first_set(saved, *_OWN_FACTS.get(name, (name,))) for name in FACTS})
    date = time_at(saved, "date")
    values, config = Values(), {}
    measured, added = _parts_of_sweep(saved)
    for key, item in saved.items():
        if latency := _LATENCY.fullmatch(key):
            if recognise(key):
                # InferenceX's fork drops `_ms` and gives seconds.
                values.measure(key, number(item, key), "ms" if latency[3] else "s")
        elif key in _OTHER_METRICS:
            values.measure(_OTHER_METRICS[key], number(item, key))
        elif key.endswith("_throughput") and recognise(key):
            values.measure(key, number(item, key))
        elif key in FACTS or key in measured or _OUTCOME.search(key):
            continue
        elif is_setting(item):
            config[key] = item
        elif key in added:
            config |= _nested_setting(key, item)
    swept = _swept(config) if "run_number" in saved else traits_in(config)
    # SGLang records the server's own settings.
    server = saved["server_info"] if isinstance(saved.get("server_info"), dict) else {}
    for key, item in server.items():
        if not isinstance(item, dict | list):
            config["engine_version" if key == "version" else f"server_info.{key}"] = item

    counts = counts_of(*_counts(saved), number_at(saved, "duration"), date)
    tokens = number_at(saved, "total_input_tokens"), number_at(saved, "total_output_tokens")
    settings = {**server, **saved}
    return Result(
        "serving benchmark",
        checked(values, settings, tokens[1], counts),
        traits_of(settings, counts, *tokens, swept),
        facts if facts.time and facts.time.tzinfo else replace(facts, time=date or facts.time),
        counts,
        config,
        model_of(settings),
        errors=errors_in(saved),
        timings=timings_in(saved),
    )


def _parts_of_sweep(saved: Mapping[str, Any]) -> tuple[set[str], set[str]]:
    """The keys that a sweep's client measured, and those that `vllm bench sweep` added.

    Each release measures new things, so names cannot tell. Their order does: the client writes
    its settings and then its figures, from `duration` on, and the sweep adds `run_number` and
    what it varies.
    """
    keys = list(saved)
    if not saved.keys() >= {"duration", "run_number"} or keys == sorted(keys):
        return set(), set()
    first, last = keys.index("duration"), keys.index("run_number")
    return {key for key in keys[first:last] if not trait_named(key)}, set(keys[last:])


def _nested_setting(key: str, item: object) -> dict[str, Any]:
    """The dotted keys of a setting such as `speculative_config`. Empty if any was measured."""
    fields = {name: field for name, field in leaves(item, key=key) if not isinstance(field, list)}
    return fields if all(map(is_setting, fields.values())) else {}


def _swept(config: Mapping[str, Any]) -> dict[str, str]:
    """The traits of a point of a sweep, which may vary any setting."""
    knobs = sorted(key for key in config if config[key] is not None and not _NOT_SWEPT.search(key))
    # One that a combination does not set is at its default, which is not unknown.
    stated = {"with": "+".join(knobs) or "defaults"}
    return traits_in(config) | {key: figure(config[key]) for key in knobs} | stated


def _counts(saved: Mapping[str, Any]) -> tuple[float | None, float | None]:
    """The requests that completed, and those that were sent if anything tells."""
    # The latter is what SGLang's offline benchmark calls them.
    key = "completed" if "completed" in saved else "successful_requests"
    completed, failed = number_at(saved, key), number_at(saved, "failed")
    asked = number_at(saved, "num_prompts")
    errors = saved.get("errors")
    if failed is None and isinstance(errors, list) and errors:
        # There is an entry for each request, which is empty if it succeeded.
        failed, asked = sum(map(bool, errors)), asked or len(errors)
        completed = None if completed is None else min(completed, max(asked - failed, 0))
    if failed is not None and completed is not None:
        asked = max(asked or 0, completed + failed)
    return completed, asked


def checked(
    values: Values, settings: Mapping[str, Any], output_tokens: float | None, counts: Counts
) -> Values:
    """The values that were really measured.

    An embedding or reranking run generates nothing, so its zeros are no measurements.
    """
    names = " ".join(str(settings.get(key)) for key in ("backend", "endpoint_type", "endpoint"))
    generates = not re.search(r"embed|rerank|pooling|score", names)
    if not generates and not output_tokens and counts.completed:
        return Values({name: amount for name, amount in values.items() if amount})
    return values.requiring(
        "request_throughput" if output_tokens is None else "output_token_throughput"
    )


def model_of(settings: Mapping[str, Any]) -> str | None:
    return figure(first_set(settings, "model_id", "model", "model_path")) or None


def traits_of(
    settings: Mapping[str, Any],
    counts: Counts,
    input_tokens: float | None,
    output_tokens: float | None,
    swept: Mapping[str, str],
) -> Traits:
    """From the client's settings, and where they are silent from what it sent."""
    backend = figure(first_set(settings, "backend"))
    dataset = figure(first_set(settings, "dataset_name"))
    lengths = [first_set(settings, f"random_{side}_len") for side in ("input", "output")]
    # The random lengths have defaults, which other datasets ignore.
    is_stated = "random" in dataset and all(lengths)
    if not is_stated:
        lengths = [rough(total, counts.completed) for total in (input_tokens, output_tokens)]
    ramp = [figure(settings.get(f"ramp_up_{key}")) for key in ("strategy", "start_rps", "end_rps")]
    is_limited = first_set(settings, "max_concurrency", "request_rate") or is_stated
    label = figure(first_set(settings, "label", "tag"))
    burstiness = figure(settings.get("burstiness"))
    return describe(
        "serve" if backend.startswith("openai") or not backend else backend,
        dataset,
        label,
        model=model_of(settings),
        minor={**swept, "ramp": "-".join(filter(None, ramp)) or "off", "burst": burstiness},
        # A client that can label its results and did not is known to have no label.
        untitled={"label": label or "-"} if settings.keys() & {"label", "tag"} else None,
        in_=lengths[0],
        out=lengths[1],
        con=limit(settings, "max_concurrency"),
        rate=limit(settings, "request_rate"),
        burst=None if burstiness == "1" else burstiness,
        # With no limit on them, the number of requests is the load.
        n=None if is_limited else counts.asked or rough(counts.completed),
        **parallelism(settings),
    )
