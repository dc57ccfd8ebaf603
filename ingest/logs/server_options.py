"""A server's options and what it chose by itself, as config."""

import re
from collections import defaultdict
from collections.abc import Sequence

from data.model.records import Config
from ingest.files import Line
from ingest.flags import parse_flags
from ingest.logs.rules import Hit

# Drawn at each start, so they differ between any two runs.
_FRESH_KEY = re.compile(r"(?:^|\.)(?:random_seed|engine_id|instance_id|nccl_port)$")
_FRESH_VALUE = re.compile(
    r"(?<!GPU-)\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}| at 0x[\da-f]+|ipc://|/tmp/tmp\w{8}\b"
)
_OPENING = re.compile(r"non-default args: \{|server_args=(?:ServerArgs\(|\{)")
# Options that name the choice, unless the log says later that the engine fell back to another.
_ASKED_FOR = {
    "server.attn_backend": "chosen.attention_backend",
    "server.moe_config.backend": "chosen.moe_backend",
}
_SIZES = ("chosen.kv_cache_tokens", "chosen.max_running_requests")
# A model's layers may each use another of these. Of any other setting the last line holds.
_SEVERAL = ("chosen.attention_backend", "chosen.moe_backend", "chosen.gemm_kernel")
MAX_SEVERAL = 10


def read_flags(line: Line, hit: Hit) -> Config:
    """The options of the engine that the rule's group names."""
    # They may be longer than a `Line`, and TensorRT-LLM gives them on the next one.
    first, second, *_ = (line.text + line.after() + "\n").split("\n", 2)
    opening = _OPENING.search(first)
    printed = hit.groups.get("flags") or (first[opening.end() :] if opening else second)
    config = {
        f"server.{name}": value
        for name, value in parse_flags(printed).items()
        if not (_FRESH_KEY.search(name) or _FRESH_VALUE.search(value))
    }
    engine = next((name for name in hit.groups if name != "flags"), None)
    return config | {"chosen.engine": engine} if engine else config


def add_setting(config: Config, hit: Hit) -> None:
    for name, found in hit.groups.items():
        key, value = f"{hit.rule.kind}.{name}", hit.rule.signature or found.replace("'", "")
        if key in _SIZES:
            value = value.replace(",", "")[:18]
        elif key in _SEVERAL and key in config:
            value = _joined([config[key], value])
        config[key] = value


def with_choices_asked_for(config: Config) -> Config:
    return {key: config[option] for option, key in _ASKED_FOR.items() if option in config} | config


def merge(configs: Sequence[Config]) -> Config:
    """The config of a deployment with several servers, such as one to prefill and one to decode."""
    values: dict[str, set[str]] = defaultdict(set)
    for config in configs:
        for key, value in config.items():
            values[key].add(value)
    return {
        # The smallest server sets the limit, and a size has to stay a number.
        key: min(each, key=lambda size: (len(size), size))
        if key in _SIZES
        else " | ".join(sorted(each))
        for key, each in values.items()
    }


def _joined(values: Sequence[str]) -> str:
    return ", ".join(sorted({item for value in values for item in value.split(", ")})[:MAX_SEVERAL])
