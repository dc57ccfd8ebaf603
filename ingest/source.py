"""What readers are given, and the few things that they all do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.metrics import convert
from data.model.records import Run
from data.model.words import Status
from ingest.files import open_text

HEAD = 64 * 1024
# A run is degraded when more than this share of its requests did not complete.
MAX_FAILED = 0.01


@dataclass(frozen=True, slots=True)
class TableStyle:
    """What a person says about tables that can be read in two ways."""

    day_first: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    head: str
    style: TableStyle

    @classmethod
    def open(cls, path: Path, style: TableStyle) -> "Source":
        with open_text(path) as file:
            return cls(path, file.read(HEAD), style)

    @property
    def is_whole(self) -> bool:
        return len(self.head) < HEAD

    @property
    def is_binary(self) -> bool:
        # A log of a node that crashed may hold a few stray bytes, and is still text.
        start = self.head[:4096]
        return start.count("\0") + start.count("\ufffd") > len(start) / 10

    @property
    def suffix(self) -> str:
        return suffix(self.path)


def suffix(path: Path) -> str:
    return "." + path.name.lower().removesuffix(".gz").rpartition(".")[2]


def dig(document: Any, *path: str | int) -> Any:
    """What lies at a path, or None wherever the document has another shape."""
    for step in path:
        if isinstance(document, dict):
            document = document.get(step)
        elif isinstance(document, list) and isinstance(step, int) and step < len(document):
            document = document[step]
        else:
            return None
    return document


def text_at(document: Any, *path: str | int) -> str | None:
    found = dig(document, *path)
    return None if found is None or isinstance(found, dict | list) else str(found).strip() or None


def number(item: object, name: str) -> float | None:
    """A measured amount, or None if it is absent."""
    if item is None:
        return None
    try:
        amount = float(item) if type(item) in (int, float, str) else math.nan  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        amount = math.nan
    if not 0 <= amount < 1e18:
        raise UserError(f"{name} is {str(item)[:40]!r}, not a measured number; did the run finish?")
    return amount


def number_at(document: Any, *path: str | int) -> float | None:
    return number(dig(document, *path), ".".join(map(str, path)))


def measure(run: Run, label: str, amount: float | None, unit: str = "") -> None:
    """Record an amount under our name for it, in our unit."""
    if amount is not None:
        metric, factor = convert(label, unit)
        run.values[metric.name] = amount * factor


def require(run: Run, metric: str) -> Run:
    if metric not in run.values:
        raise UserError(f"the result has no {metric}, so it is cut off; did the benchmark finish?")
    return run


def count_requests(run: Run, completed: float | None, asked: float | None) -> None:
    run.requests_completed = None if completed is None else int(completed)
    run.requests_asked = None if asked is None else int(asked)
    if completed is not None and asked and asked - completed > MAX_FAILED * asked:
        run.status = Status.DEGRADED


def rough(amount: float | None, per: float | None = 1) -> str | None:
    """A measured figure for a case name. Names that differ a little in these are one case."""
    return f"~{float(f'{amount / per:.3g}'):.0f}" if amount is not None and per else None


def workload(*words: str | None, model: str | None = None, **figures: object) -> str:
    """A case name such as `vllm_Qwen3-8B_random_in1024_out256_con64`, from what is known."""
    engine, *rest = words
    name = model and model.rstrip("/").rpartition("/")[2]
    known = [f"{key.rstrip('_')}{text}" for key, item in figures.items() if (text := _figure(item))]
    return "_".join(filter(None, [engine, name, *rest, *known])).replace(" ", "-")


def _figure(item: object) -> str:
    text = str(item).removesuffix(".0")
    absent = text.lower() in ("none", "null", "inf", "infinity", "nan", "not set", "")
    return "" if absent or isinstance(item, dict | list) else text


def is_set(item: object) -> bool:
    return bool(_figure(item))


def is_setting(item: object) -> bool:
    """Whether an unknown field is a knob. Nobody types many decimals, so those were measured."""
    return not isinstance(item, dict | list) and not (
        isinstance(item, float) and item != round(item, 4)
    )


def first_set(settings: Mapping[str, Any], *names: str) -> Any:
    return next((settings[name] for name in names if is_set(settings.get(name))), None)


def parallelism(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The degrees of parallelism and the GPU count, under any of their usual names."""
    degrees = {"tp": "tensor", "pp": "pipeline", "dp": "data", "ep": "expert"}
    found = {
        short: first_set(settings, short, f"{short}_size", f"{long}_parallel_size")
        for short, long in degrees.items()
    } | {"gpus": first_set(settings, "gpus", "num_gpus", "gpu_count")}
    return {name: item for name, item in found.items() if _figure(item) not in ("", "0", "1")}
