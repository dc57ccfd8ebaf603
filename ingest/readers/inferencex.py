"""InferenceX's `agg_*.json`, from its `utils/process_result.py`."""

import re
from typing import Any

from data.errors import UserError
from data.model.metrics import recognise
from data.model.records import Facts, Result
from ingest.source import Source, Values, counts_of, is_setting, number, number_at, text_at
from ingest.traits import describe, parallelism

_OUTCOME = re.compile(r"^(mean|median|std|p[\d.]+|avg)_|tput|throughput|power|joules")
_ROLES, _DEGREES = ("prefill", "decode"), ("num_workers", "tp", "ep")
# A runner is named after its GPU, as in `b200-nv` or `cluster:mi355x-a`.
_GPU = re.compile(r"(?i)(?<![a-z0-9])[a-z]{1,3}\d{2,4}[a-z]?(?![a-z0-9])")


def read_json(objects: list[dict[str, Any]], _source: Source) -> list[Result]:
    return [
        _result(result)
        for result in objects
        if result.keys() & {"tput_per_gpu", "output_tput_per_gpu"}
    ]


def _result(result: dict[str, Any]) -> Result:
    runner = text_at(result, "hw")
    named = _GPU.search(runner or "")
    values, config, model = Values(), {}, text_at(result, "model")
    gpus, decode, layout = _layout(result)
    if not gpus:
        raise UserError("the result gives rates for each GPU but no number of GPUs; save it again")
    completed, asked = (
        number_at(result, "benchmark_outcome", key) for key in ("completed", "requested")
    )
    # When disaggregated, the output rate is divided by the decode GPUs alone.
    for metric, key, divisor in (
        ("total_token_throughput", "tput_per_gpu", gpus),
        ("output_token_throughput", "output_tput_per_gpu", decode or gpus),
    ):
        each = number_at(result, key)
        values.measure(metric, each and each * divisor)
    for key, item in result.items():
        if not _OUTCOME.search(key) and is_setting(item):
            config[key] = item
        elif (known := recognise(key)) and known.unit == "ms":
            values.measure(key, number(item, key), "s")
    speculation = text_at(result, "spec_decoding")
    traits = describe(
        text_at(result, "framework") or "inferencex",
        text_at(result, "precision"),
        None if speculation == "none" else speculation,
        text_at(result, "engine_mode"),
        "dpa" if _is_on(result, "dp_attention") else None,
        model=model,
        minor={"gpus": gpus},
        in_=result.get("isl"),
        out=result.get("osl"),
        con=result.get("conc"),
        **layout,
    )
    return Result(
        "inferencex",
        values.requiring("total_token_throughput"),
        traits,
        Facts(gpu=named[0] if named else runner),
        counts_of(completed, asked),
        config,
        model,
    )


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
    layout = {role: _role_layout(result, role) for role in _ROLES}
    # On one node both roles are the same GPUs.
    shared = result.get("is_multinode") is False
    return prefill and (prefill if shared else prefill + decode), decode, layout


def _role_layout(result: dict[str, Any], role: str) -> str:
    layout = "x".join(filter(None, (text_at(result, f"{role}_{part}") for part in _DEGREES)))
    if _is_on(result, f"{role}_dp_attention"):
        layout += "dpa"
    stages = result.get(f"{role}_pp", 1)
    return layout if stages == 1 else f"{layout}pp{stages}"


def _is_on(result: dict[str, Any], key: str) -> bool:
    return str(result.get(key)).lower() == "true"
