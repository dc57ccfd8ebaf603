"""The JSON of `vllm bench startup`, by `vllm/benchmarks/startup.py`."""

from typing import Any

from data.model.records import Result
from ingest.source import Source, Values, number_at
from ingest.traits import describe


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    return [result for saved in objects if (result := _result(saved)).values]


def _result(saved: dict[str, Any]) -> Result:
    values = Values()
    # A server that it launches has started when it is ready.
    for name in ("ready", "startup"):
        for phase in ("cold", "warm"):
            values.measure(f"{phase}_startup_time", number_at(saved, f"avg_{phase}_{name}_time"))
    return Result("vllm bench startup", values, describe("vllm-startup"))
