"""InferenceX's `agg_*.json`, from its `utils/process_result.py`."""

import re
from typing import Any

from data.errors import UserError
from data.model.metrics import recognise
from data.model.records import Run
from ingest.source import (
    Source,
    count_requests,
    is_setting,
    measure,
    number,
    number_at,
    parallelism,
    require,
    text_at,
    workload,
)

_OUTCOME = re.compile(r"^(mean|median|std|p[\d.]+|avg)_|tput|throughput|power|joules")
_ROLES, _DEGREES = ("prefill", "decode"), ("num_workers", "tp", "ep")
# A runner is named after its GPU, as in `b200-nv` or `cluster:mi355x-a`.
_GPU = re.compile(r"(?i)(?<![a-z0-9])[a-z]{1,3}\d{2,4}[a-z]?(?![a-z0-9])")


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Run]:
    return [
        _run(result)
        for result in objects
        if result.keys() & {"tput_per_gpu", "output_tput_per_gpu"}
    ]


def _run(result: dict[str, Any]) -> Run:
    runner = text_at(result, "hw")
    named = _GPU.search(runner or "")
    run = Run("inferencex", gpu=named[0] if named else runner, model=text_at(result, "model"))
    gpus, decode, layout = _layout(result)
    if not gpus:
        raise UserError("the result gives rates for each GPU but no number of GPUs; save it again")
    outcome = (number_at(result, "benchmark_outcome", key) for key in ("completed", "requested"))
    count_requests(run, *outcome)
    # When disaggregated, the output rate is divided by the decode GPUs alone.
    for metric, key, divisor in (
        ("total_token_throughput", "tput_per_gpu", gpus),
        ("output_token_throughput", "output_tput_per_gpu", decode or gpus),
    ):
        each = number_at(result, key)
        measure(run, metric, each and each * divisor)
    for key, item in result.items():
        if not _OUTCOME.search(key) and is_setting(item):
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


def _layout(result: dict[str, Any]) -> tuple[float, float, dict[str, Any]]:
    """The number of all GPUs and of those that decode, and the parallelism for the case's name."""
    if "num_decode_gpu" not in result:
        pp, pcp = (number_at(result, key) or 1 for key in ("pp", "pcp_size"))
        gpus = (number_at(result, "tp") or 0) * pp * pcp
        others = {
            key[:3]: result[key] for key in ("pcp_size", "dcp_size") if result.get(key, 1) != 1
        }
        return gpus, gpus, parallelism(result) | others
    prefill, decode = (number_at(result, f"num_{role}_gpu") or 0 for role in _ROLES)
    layout = {
        role: "x".join(filter(None, (text_at(result, f"{role}_{part}") for part in _DEGREES)))
        + "dpa" * _is_on(result, f"{role}_dp_attention")
        + f"pp{result.get(f'{role}_pp')}" * (result.get(f"{role}_pp", 1) != 1)
        for role in _ROLES
    }
    # On one node both roles are the same GPUs.
    shared = result.get("is_multinode") is False
    return prefill and (prefill if shared else prefill + decode), decode, layout


def _is_on(result: dict[str, Any], key: str) -> bool:
    return str(result.get(key)).lower() == "true"
