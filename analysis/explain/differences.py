"""Which differences in the config can be a cause. The rest stay in the diff."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from analysis.explain.config_diff import origin, size
from analysis.explain.contrast import Contrast
from analysis.explain.hosts import HOST_KEY
from data.model.clues import EngineChoice, Machine, Setting
from data.model.enums import Cause
from data.model.findings import Change, ConfigChange, Finding
from data.model.gpus import gpu_type
from data.model.metrics import is_score
from data.model.readings import READINGS, reading_at
from data.model.records import Config, is_incidental
from data.secrets import is_mark
from data.text import is_hash

_ENGINE_VERSION = re.compile(r"(?:^|\.)engine_version$")
_DATED_BUILD = re.compile(r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d")
_MACHINE_KEY = re.compile(
    r"(?i)(?:^|[._])(?:versions?|driver|cuda|rocm|nccl|torch|docker|image|container|host(?:name)?"
    r"|node(?:list|name)?|gpu(?:_name|_type|_model)?|device_name|vram)$|^versions?\."
)
_GPU_KEY = re.compile(r"(?i)(?:^|[._])(?:gpus?|device|accelerator)(?:_name|_type|_model)?$")
_MODEL_KEY = re.compile(r"(?i)(?:model|tokenizer|checkpoint)(?:_?(?:id|name|path|dir))*$")
# More `versions.*` keys than this are a whole environment, of which few packages do any work.
MAX_CHOSEN_LIBRARIES = 20
_ON_THE_HOT_PATH = re.compile(
    r"torch|triton|flash|nccl|rccl|cuda|cudnn|cublas|cutlass|cute|nvidia|rocm|hip|aiter|driver"
    r"|xformers|deep[-_]?(?:gemm|ep)|kernel|tensorrt|transformers|tokenizers|xgrammar|nixl|ucx"
)
_ASKED_KEYS = {f"workload.{reading.asked}" for reading in READINGS.values() if reading.asked}
# A note, or a bar that results are held to. `long_prefill_token_threshold` is a setting.
_NOTE = r"(?:note|comment|description|remark|owner|author|label|threshold|tolerance|baseline)s?"
_NOTE_FILLER = (
    r"accuracy|perf|performance|regression|alert|pass|fail|min|max|pct|percent|score|value|model"
    r"|run|test|case|release|throughput|latency|ttft|tpot|[_\- ]"
)
_NOTE_KEY = re.compile(rf"(?i)(?:^|\.)(?:{_NOTE_FILLER})*(?:{_NOTE}(?:{_NOTE_FILLER})*)+(?:\.|$)")


def differences(
    contrast: Contrast[Finding], changes: Sequence[ConfigChange]
) -> Iterator[Setting | Machine | EngineChoice]:
    old, new = contrast.good[-1].config if contrast.good else {}, contrast.bad[0].config
    candidates = [
        change
        for change in changes
        if (contrast.is_same_code or not _follows_commit(change))
        and not _is_a_reading(change, contrast)
        and not _is_idle_host(change, contrast)
        and not _is_newly_printed(change, old, new)
        and not _is_respelled(change)
        and not _is_inert(change, new)
        and not _is_engines_own(change, changes, new)
    ]
    alike: dict[tuple[str, str | None, str | None], list[ConfigChange]] = defaultdict(list)
    for change in candidates:
        alike[knob_name(change.key), change.before, change.after].append(change)
    for (name, before, after), same in alike.items():
        keys = tuple(change.key for change in same)
        if all(origin(key) == "chosen" for key in keys):
            if not _is_harmless_size(same[0], contrast):
                yield EngineChoice(name, before, after, keys, cause=Cause.CODE)
        elif _is_about_machine(same[0]):
            yield Machine(name, before, after, keys, cause=Cause.ENVIRONMENT)
        else:
            yield Setting(name, before, after, keys, cause=Cause.CONFIG)


def is_setting(key: str, configs: Sequence[Config]) -> bool:
    """Whether a key that differs among these configs is a choice, and no fact or machine."""
    before, after, *_ = dict.fromkeys(config.get(key) for config in configs)
    change = ConfigChange(key, before, after)
    if origin(key) in ("chosen", "versions") or is_incidental(key) or _is_about_machine(change):
        return False
    return not (_is_respelled(change) or _is_inert(change, configs[0]) or _follows_commit(change))


def knob_name(key: str) -> str:
    """A key as its owner would call it. A variable is one knob whichever role it is set for."""
    if origin(key) == "env":
        return key.rpartition(".")[2]
    return key if origin(key) == "file" else key.partition(".")[2] or key


def _follows_commit(change: ConfigChange) -> bool:
    """The engine's version and its nightly image move with the code."""
    is_dated = any(_DATED_BUILD.search(text or "") for text in (change.before, change.after))
    is_image = re.search(r"(?i)(?:docker|image|container)$", change.key)
    return bool(_ENGINE_VERSION.search(change.key) or (is_dated and is_image))


def _is_a_reading(change: ConfigChange, contrast: Contrast[Finding]) -> bool:
    """Whether it states a reading or the asked workload, which must account for a change."""
    if not (isinstance(contrast.finding, Change) and contrast.good):
        return origin(change.key) == "chosen" and bool(reading_at(change.key))
    fields = (reading.asked for reading in READINGS.values() if reading.asked)
    runs = contrast.good[-1], contrast.bad[0]
    asked = {tuple(_plain(str(getattr(run.asked, name))) for run in runs) for name in fields}
    is_asked = (_plain(str(change.before)), _plain(str(change.after))) in asked
    return is_asked or bool(reading_at(change.key)) or change.key in _ASKED_KEYS


def _is_idle_host(change: ConfigChange, contrast: Contrast[Finding]) -> bool:
    """Whether it is a new host beside an error or wrong answers, which new code explains better."""
    is_slower = isinstance(contrast.finding, Change) and not is_score(contrast.finding.metric)
    return bool(HOST_KEY.search(change.key)) and not (is_slower or contrast.is_same_code)


def _is_newly_printed(change: ConfigChange, old: Config, new: Config) -> bool:
    """Whether an option only came or went in the log.

    Engines and clients gain and lose options from one version to the next.
    """
    if change.before is not None and change.after is not None:
        return False
    if origin(change.key) == "server" and _prints_only_what_was_set(new):
        # Yet it prints every field of an option that has fields.
        option = ".".join(change.key.split(".")[:2])
        lacking = old if change.before is None else new
        return any(key.startswith(f"{option}.") for key in lacking)
    return origin(change.key) in ("server", "result")


def was_set_by_user(key: str, config: Config) -> bool:
    """Whether a key is surely a person's choice, and no default that a program printed."""
    if origin(key) == "server":
        return _prints_only_what_was_set(config)
    return not key.startswith("result.server_info.")


def _prints_only_what_was_set(config: Config) -> bool:
    """Whether a server printed only the options that were set.

    vLLM's `non-default args` does. Its older list of all options has many that are null.
    """
    options = (text for key, text in config.items() if re.fullmatch(r"server\.\w+", key))
    return config.get("chosen.engine") == "vllm" and "null" not in options


def _is_respelled(change: ConfigChange) -> bool:
    if change.before is None or change.after is None:
        # A variable that is empty, and a key that is null, are as good as unset.
        return (change.before or change.after or "null") == "null"
    both = change.before, change.after
    if _GPU_KEY.search(change.key) and all(text[:1].isalpha() for text in both):
        # A driver that does not know the card says "AMD Radeon Graphics" or the like.
        is_generic = any("graphics" in text.casefold() for text in both)
        return is_generic or gpu_type(change.before) == gpu_type(change.after)
    if _MODEL_KEY.search(change.key):
        return model_name(change.before) == model_name(change.after)
    return _plain(change.before) == _plain(change.after)


@lru_cache(maxsize=2**12)
def model_name(path: str) -> str:
    """A model's bare name.

    `acme/Chat-8B`, `/models/chat-8b/` and its folder in the Hugging Face cache are one model.
    """
    cached = re.search(r"models--[^/]+--([^/]+)", path)
    return (cached[1] if cached else path.rstrip("/").rpartition("/")[2]).casefold()


def _plain(text: str) -> str:
    """A value in one spelling. `8` is `8.0` and `True` is `true`, but version 2.1 is not 2.10."""
    return re.sub(r"^(\d+)\.0$", r"\1", text.strip().casefold())


def _is_inert(change: ConfigChange, config: Config) -> bool:
    """Whether a key can have no effect.

    Notes, thresholds, credentials and idle packages change nothing that is measured.
    """
    if any(is_mark(text or "") for text in (change.before, change.after)):
        return True
    if origin(change.key) == "versions":
        is_freeze = sum(origin(key) == "versions" for key in config) > MAX_CHOSEN_LIBRARIES
        return is_freeze and not _ON_THE_HOT_PATH.search(change.key.lower())
    return origin(change.key) not in ("env", "server") and bool(_NOTE_KEY.search(change.key))


def _is_engines_own(change: ConfigChange, changes: Sequence[ConfigChange], config: Config) -> bool:
    """Whether the engine chose a value.

    A server that prints every option prints its own choices among them.
    """
    choice = ConfigChange(f"chosen.{knob_name(change.key)}", change.before, change.after)
    is_printed = origin(change.key) == "server" and not _prints_only_what_was_set(config)
    return is_printed and choice in changes


def _is_harmless_size(change: ConfigChange, contrast: Contrast[Finding]) -> bool:
    """Whether a size moved the harmless way.

    More room for the KV cache explains no regression, and less no improvement.
    """
    was, now = size(change.key, change.before), size(change.key, change.after)
    return was is not None and now is not None and (now > was) == contrast.is_worse


def _is_about_machine(change: ConfigChange) -> bool:
    """Whether a key describes the surroundings. A variable that switches a feature does not."""
    is_switch = {change.before, change.after} <= {None, "0", "1", "true", "false"}
    is_library = all(
        is_hash(text) and not str(text).isdecimal() for text in (change.before, change.after)
    )
    return is_library or (not is_switch and _MACHINE_KEY.search(change.key) is not None)
