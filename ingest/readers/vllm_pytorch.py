"""vLLM's records for the PyTorch dashboard, from `convert_to_pytorch_benchmark_format`.

Each record holds one metric and repeats the rest of the result, so they are put together again.
"""

import json
from dataclasses import replace
from typing import Any

from data.model.records import Result
from ingest.readers import serving_json, vllm_offline
from ingest.source import Source, dig, text_at


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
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
    found = (_result(settings, saved) for settings, saved in results.values())
    return [replace(one, tool="vllm, PyTorch records", is_copy=True) for one in found if one]


def _result(settings: dict[str, Any], saved: dict[str, Any]) -> Result | None:
    if serving_json.is_result(saved):
        return serving_json.read_result(settings | saved)
    return vllm_offline.read_result(saved, settings)
