"""The metric catalogue: from any tool's label and unit to ours."""

import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from data.errors import UserError

_FILE = tomllib.loads(Path(__file__).with_name("metrics.toml").read_text(encoding="utf-8"))
_UNIT_SUFFIX = re.compile(
    r"(?i)\s*[(\[]([^()\[\]]*)[)\]]\s*$|[_ ](ms|us|ns|s|sec|seconds|tok_s|req_s|tps)$"
)


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    label: str
    unit: str = ""
    higher_is_better: bool | None = None
    stand_ins: tuple[str, ...] = ()


def _words(label: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z0-9]+", label.lower()))


def _entries() -> Iterator[tuple[Metric, list[str]]]:
    for name, entry in _FILE["metrics"].items():
        higher, stand_ins = entry["better"] == "higher", tuple(entry.get("stand_ins", ()))
        metric = Metric(name, entry["label"], entry["unit"], higher, stand_ins)
        yield metric, [name, *entry.get("also", ())]
    for family, entry in _FILE["latencies"].items():
        for statistic, spellings in _FILE["statistics"].items():
            stand_ins = tuple(
                f"{other}_{nearest}"
                for other in (family, *entry.get("stand_ins", ()))
                for nearest in (statistic, "mean", "median", "p99", "p95", "p90")
            )
            label = f"{entry['label']} {statistic}"
            endings = [statistic, *spellings, *[""] * (statistic == "mean")]
            names = [
                f"{name} {end}" for name in (family, *entry.get("also", ())) for end in endings
            ]
            yield Metric(f"{family}_{statistic}", label, "ms", False, stand_ins), names


CATALOGUE = {metric.name: metric for metric, _ in _entries()}
_BY_WORDS = {_words(name): metric for metric, names in _entries() for name in names}


def metric_named(name: str) -> Metric:
    return CATALOGUE.get(name) or Metric(name, name)


def split_unit(label: str) -> tuple[str, str]:
    """`P99 TTFT (ms)` and `p99_ttft_ms` each carry a unit."""
    found = _UNIT_SUFFIX.search(label)
    return (label[: found.start()], found[1] or found[2] or "") if found else (label, "")


@cache
def recognise(label: str) -> Metric | None:
    return _BY_WORDS.get(_words(label)) or _BY_WORDS.get(_words(split_unit(label)[0]))


@cache
def convert(label: str, unit: str = "") -> tuple[Metric, float]:
    """The metric that a label means, and the factor that brings its values to our unit."""
    metric = recognise(label)
    if _words(label) not in _BY_WORDS:
        unit = unit or split_unit(label)[1]
    if metric is None or not metric.unit:
        name = metric.name if metric else label.strip()
        return Metric(name, name, unit), 1.0
    spelled = re.sub(r"\bsec(onds?)?\b", "s", re.sub(r" ?\bper |_", "/", unit.lower()))
    factors = _FILE["units"][metric.unit]
    factor = factors.get(spelled.replace(" ", "") or metric.unit)
    if factor is None:
        raise UserError(
            f"{label!r} is in {unit!r}, which is no unit of {metric.name}; "
            f"use {metric.unit}, or another name if it is another metric"
        )
    return metric, float(factor)


def headline(wanted: Collection[str], present: Collection[str]) -> list[str]:
    """The metrics of one case that open incidents, most telling first."""
    nearest = (
        next((name for name in (one, *metric_named(one).stand_ins) if name in present), None)
        for one in wanted
    )
    return list(dict.fromkeys(filter(None, nearest))) or sorted(present)
