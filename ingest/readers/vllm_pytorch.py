"""vLLM's records for the PyTorch dashboard, from `convert_to_pytorch_benchmark_format`.

Each record holds one metric and repeats the rest of the result, so they are put together again.
"""

import json
from typing import Any

from data.model.records import Run
from ingest.readers import serving_json, vllm_offline
from ingest.source import Source, dig, first_set, parallelism, text_at, workload


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    results: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for record in objects:
        values, name = dig(record, "metric", "benchmark_values"), text_at(record, "metric", "name")
        if isinstance(values, list) and values and name:
            parts = (
                dig(record, "benchmark", "extra_info", "args"),
                dig(record, "metric", "extra_info"),
            )
            settings, rest = (part if isinstance(part, dict) else {} for part in parts)
            settings = {"model": text_at(record, "model", "name")} | settings
            result = results.setdefault(json.dumps([settings, rest]), (settings, dict(rest)))[1]
            result[name] = values[0]
    return [run for settings, result in results.values() if (run := _run(settings, result))]


def _run(settings: dict[str, Any], result: dict[str, Any]) -> Run | None:
    if serving_json.is_result(result):
        run = serving_json.read_result(settings | result)
    elif offline := vllm_offline.read_result(result):
        run = offline
        run.config, run.model = settings, text_at(settings, "model")
        run.workload = workload(
            run.workload,
            model=run.model,
            in_=first_set(settings, "input_len"),
            out=first_set(settings, "output_len"),
            batch=first_set(settings, "batch_size"),
            **parallelism(settings),
        )
    else:
        return None
    run.tool, run.is_copy = "vllm, PyTorch records", True
    return run
