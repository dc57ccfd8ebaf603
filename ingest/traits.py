"""Describe a workload from a result's settings, a table's columns or a config's keys."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from data.model.workload import ROUGH, Traits, Workload, workload_in_name, workload_of

UNLIMITED = "inf"
_NOT_JOB = ("result.", "server.", "chosen.", "env.")
_DEGREES = {"tp": "tensor", "pp": "pipeline", "dp": "data", "ep": "expert"}
# The names that tools and people give each trait, in lower case and without punctuation.
_SPELLINGS = {
    "con": r"(max|num)?conc(urren(cy|trequests))?(level|list)?|con"
    r"|(num|concurrent)?(users|clients)",
    "rate": r"(request|target|arrival)rate|rate|(target)?(qps|rps)",
    "in": r"isl|(random|mean)?(input|prompt)(seq(uence)?)?len(gth)?|(input|prompt)tokens",
    "out": r"osl|(random|mean)?(output|gen)(seq(uence)?)?len(gth)?|outputtokens",
    "batch": r"batch(size)?|bs",
    "gpus": r"(num|n)?gpus|gpucount",
    **{short: rf"{short}(size)?|{long}parallel(size|ism)?" for short, long in _DEGREES.items()},
}
# Settings that people sweep. A key that is none of these, such as a build number, splits nothing.
_SWEPT = re.compile(
    r"num_?prompts|max_?(num_?)?(seqs|batch(ed)?_?(size|tokens)|tokens|model_?len)|dataset(_?name)?"
    r"|precision|dtype|quant(ization)?|backend|engine|framework|prefix_?len|range_?ratio"
)


def rough(amount: float | None, per: float | None = 1) -> str | None:
    """A figure that was measured. Workloads that differ a little in one are the same."""
    return f"{ROUGH}{amount / per:.0f}" if amount is not None and per else None


def stated_traits(traits: Traits) -> frozenset[tuple[str, str]]:
    """The defining traits that were set. Those that were measured vary within one workload."""
    return frozenset(pair for pair in traits.defining.items() if not pair[1].startswith(ROUGH))


def figure(item: object) -> str:
    """A setting as text, or empty where it is not set."""
    if item is None or isinstance(item, (dict, list)):
        return ""
    text = str(item).strip().removesuffix(".0")
    return "" if text.lower() in ("none", "null", "inf", "infinity", "nan", "not set") else text


def first_set(settings: Mapping[str, Any], *names: str) -> Any:
    return next((settings[name] for name in names if figure(settings.get(name))), None)


def limit(settings: Mapping[str, Any], name: str) -> str | None:
    """A load as a trait.

    A load that a result leaves unlimited is known. One that it does not mention is not.
    """
    return figure(settings[name]) or UNLIMITED if name in settings else None


def parallelism(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The degrees of parallelism and the GPU count, under any of their usual names."""
    return {
        short: first_set(settings, short, f"{short}_size", f"{long}_parallel_size")
        for short, long in _DEGREES.items()
    } | {"gpus": first_set(settings, "gpus", "num_gpus", "gpu_count")}


def describe(
    tool: str,
    *words: str | None,
    model: str | None = None,
    minor: Mapping[str, object] | None = None,
    untitled: Mapping[str, object] | None = None,
    **figures: object,
) -> Traits:
    """Traits, with a title such as `vllm_Qwen3-8B_random_in1024_out256_con64`.

    All but the `minor` ones define the workload.
    """
    stated = _known({key.rstrip("_"): item for key, item in figures.items()})
    shown = [
        f"{key}{_rounded(text)}"
        for key, text in stated.items()
        if text != UNLIMITED and not (key in (*_DEGREES, "gpus") and text in ("0", "1"))
    ]
    name = model and model.rstrip("/").rpartition("/")[2]
    kind = "_".join(filter(None, words)).replace(" ", "-")
    title = "_".join(filter(None, [tool, name, kind, *shown])).replace(" ", "-")
    # A vLLM client calls its backend `vllm` or `openai`, by its version.
    family = "serve" if tool == "vllm" else tool
    defining = _known({"tool": family, "model": name, "kind": kind, **(untitled or {})}) | stated
    return Traits(title, defining, _known(minor or {}))


def _known(traits: Mapping[str, object]) -> dict[str, str]:
    texts = {key: item if item == UNLIMITED else figure(item) for key, item in traits.items()}
    return {key: str(text) for key, text in texts.items() if text}


def _rounded(text: str) -> str:
    found = re.fullmatch(rf"{ROUGH}(\d+)", text)
    return f"{ROUGH}{float(f'{int(found[1]):.3g}'):.0f}" if found else text


@cache
def trait_named(label: str) -> str | None:
    """The trait that a column or a setting holds, if it is one that tells workloads apart."""
    plain = re.sub(r"\(.*\)|[\W_]", "", label.lower())
    known = (name for name, spelling in _SPELLINGS.items() if re.fullmatch(spelling, plain))
    swept = re.sub(r"\W+", "_", label.strip().lower())
    return next(known, swept if _SWEPT.fullmatch(swept) else None)


def traits_in(settings: Mapping[str, Any]) -> dict[str, str]:
    """The traits among settings, by the last part of each key. One with two values is unknown."""
    found: dict[str, set[str]] = {}
    for key, item in settings.items():
        if (name := trait_named(key.rpartition(".")[2])) and (text := _plain(item)):
            found.setdefault(name, set()).add(text)
    return {name: texts.pop() for name, texts in found.items() if len(texts) == 1}


def _plain(item: object) -> str:
    """A trait in one spelling. A spreadsheet may write 1024 as `1,024` or `1024.00`."""
    text = str(item).strip()
    if text.lower() in (UNLIMITED, "infinity"):
        return UNLIMITED
    if re.fullmatch(r"[1-9]\d{0,2}([, ]\d{3})+", text):
        return re.sub(r"\D", "", text)
    if re.fullmatch(r"\d+[.,]\d+", text):
        return f"{float(text.replace(',', '.')):g}"
    return figure(item)


def load_in(config: Mapping[str, str]) -> dict[str, str]:
    """What a job's own files say of the load. A server's settings only say what it allows."""
    stated = traits_in({key: text for key, text in config.items() if not key.startswith(_NOT_JOB)})
    return {key: stated[key] for key in ("in", "out", "con", "rate") if key in stated}


def read_workload(
    model: str | None, traits: Traits, config: Mapping[str, str], name: str
) -> Workload:
    """What is stated comes first, then what was measured, and last what the name gives away."""
    stated = {key: text for key, text in traits.every.items() if not text.startswith(ROUGH)}
    gpus = _gpu_count(traits.every) or _gpu_count(traits_in(config))
    return (
        Workload(model, gpu_count=gpus)
        .over(workload_of(traits.minor | stated))
        .over(workload_of(traits.every))
        .over(workload_in_name(name))
    )


def _gpu_count(traits: Mapping[str, str]) -> int | None:
    """The number of GPUs that the settings imply.

    Data parallelism is left out, since in some engines its ranks are the tensor ranks.
    """
    gpus, tensor, pipeline = (
        int(text) if (text := traits.get(key, "")).isdecimal() and len(text) < 7 else 0
        for key in ("gpus", "tp", "pp")
    )
    return gpus or tensor * (pipeline or 1) or None
