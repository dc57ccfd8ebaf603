"""InferenceX's `agg_*.json`, from its `utils/process_result.py`."""

import re
from typing import Any

from data.errors import UserError
from data.metrics import recognise
from data.records import Run
from ingest.source import Source, measure, number, number_at, require, text_at, workload

_OUTCOME = re.compile(r"^(mean|median|std|p[\d.]+|avg)_|tput|throughput|power|joules")
_ROLE = ("num_workers", "tp", "ep")


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    return [
        _run(result)
        for result in objects
        if result.keys() & {"tput_per_gpu", "output_tput_per_gpu"}
    ]


def _run(result: dict[str, Any]) -> Run:
    # A runner is named after its GPU, as in `b200-nv`.
    gpu = (text_at(result, "hw") or "").partition("-")[0] or None
    run = Run("inferencex", gpu=gpu, model=text_at(result, "model"))
    if "num_decode_gpu" in result:
        decode = number_at(result, "num_decode_gpu") or 0
        prefill = number_at(result, "num_prefill_gpu")
        gpus = decode + prefill if prefill else 0
        layout = {
            role: "x".join(text_at(result, f"{role}_{part}") or "" for part in _ROLE)
            + "dpa" * _is_on(result, f"{role}_dp_attention")
            for role in ("prefill", "decode")
        }
    else:
        gpus = decode = number_at(result, "tp") or 0
        layout = {name: text_at(result, name) or "" for name in ("tp", "ep")}
    if not gpus:
        raise UserError("the result gives rates for each GPU but no number of GPUs; save it again")
    # When disaggregated, the output rate is divided by the decode GPUs alone.
    for metric, key, divisor in (
        ("total_token_throughput", "tput_per_gpu", gpus),
        ("output_token_throughput", "output_tput_per_gpu", decode or gpus),
    ):
        each = number_at(result, key)
        measure(run, metric, each and each * divisor)
    for key, item in result.items():
        if not _OUTCOME.search(key):
            run.config[key] = item
        elif (known := recognise(key)) and known.unit == "ms":
            measure(run, key, number(item, key), "s")
    speculation = text_at(result, "spec_decoding")
    run.workload = workload(
        text_at(result, "framework") or "inferencex",
        text_at(result, "precision"),
        None if speculation == "none" else speculation,
        text_at(result, "engine_mode"),
        "dpa" * _is_on(result, "dp_attention"),
        model=run.model,
        in_=result.get("isl"),
        out=result.get("osl"),
        con=result.get("conc"),
        **layout,
    )
    return require(run, "total_token_throughput")


def _is_on(result: dict[str, Any], key: str) -> bool:
    return str(result.get(key)).lower() == "true"
