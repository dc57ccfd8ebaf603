"""The metric catalogue: from any tool's label and unit to ours."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from data.errors import UserError
from data.model.readings import READINGS

_FILE = tomllib.loads(Path(__file__).with_name("metrics.toml").read_text(encoding="utf-8"))
_UNIT_SUFFIX = re.compile(
    r"(?i)\s*[(\[\uff08]([^()\[\]]*)[)\]\uff09]\s*$|[_ ](ms|us|ns|s|sec|seconds|tok_s|req_s|tps)$"
)
_PERCENTILE = re.compile(r"(?i)(?<![a-z\d])p(\d{1,2}(?:\.\d+)?)(?![a-z\d])")
# A throughput of 0 is a run that failed. Slow requests print as 0.00 a second in a good run.
TOKEN_RATES = ("output_token_throughput", "total_token_throughput", "throughput")
# Every benchmark tool gives one of these, and two runs rarely share its value.
TELLING = (*TOKEN_RATES, "batch_latency_mean")
STEP_TIMES = ("device_step_time_mean", "device_step_time_median")
# The metrics that are judged only from a large change on, with that change in percent.
MARGINS: dict[str, float] = _FILE["margins"] | {
    name: reading.margin_pct for name, reading in READINGS.items() if reading.margin_pct
}
# After a score's name, the metric that holds its sampling error.
STDERR = "_stderr"
_SCORE = re.compile(
    r"(?i)(?<![a-z])(accuracy|acc|exact.match|em|f1|mcc|bleu|chrf|rouge\w+|perplexity|bits.per.byte"
    r"|pass.?(at|@).?\d+|eval.score|gsm8k|mmlu|gpqa|humaneval|aime)(?![a-z])"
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
    for name, reading in READINGS.items():
        is_higher = reading.better == "higher" if reading.better else None
        yield Metric(name, reading.label, reading.unit, is_higher), [name, *reading.also]
    for family, entry in _FILE["latencies"].items():
        for statistic, spellings in _FILE["statistics"].items():
            stand_ins = tuple(
                f"{other}_{nearest}"
                for other in (family, *entry.get("stand_ins", ()))
                for nearest in (statistic, "mean", "median", "p99", "p95", "p90")
            )
            label = f"{entry['label']} {statistic}"
            endings = [statistic, *spellings]
            if statistic == "mean":
                endings.append("")
            names = [
                f"{name} {end}" for name in (family, *entry.get("also", ())) for end in endings
            ]
            yield Metric(f"{family}_{statistic}", label, "ms", False, stand_ins), names


CATALOGUE = {metric.name: metric for metric, _ in _entries()}
_BY_WORDS = {_words(name): metric for metric, names in _entries() for name in names}


def metric_named(name: str) -> Metric:
    known = recognise(name)
    return known if known and known.name == name else Metric(name, name)


def split_unit(label: str) -> tuple[str, str]:
    """Part a label from its unit. `P99 TTFT (ms)` and `p99_ttft_ms` each carry a unit."""
    found = _UNIT_SUFFIX.search(label)
    return (label[: found.start()], found[1] or found[2] or "") if found else (label, "")


def _look_up(label: str) -> Metric | None:
    percentile = _PERCENTILE.search(label)
    rank = f"p{float(percentile[1]):g}" if percentile else "p99"
    metric = _BY_WORDS.get(_words(_PERCENTILE.sub("p50" if rank == "p50" else "p99", label)))
    if metric is None or rank in ("p50", "p99"):
        return metric
    name = metric.name.replace("p99", rank)
    return CATALOGUE.get(name) or replace(
        metric, name=name, label=metric.label.replace("p99", rank)
    )


@cache
def recognise(label: str) -> Metric | None:
    return _look_up(label) or _look_up(split_unit(label)[0])


def unit_factor(unit: str, wanted: str) -> float | None:
    """The factor from one unit to another, or None if they measure different things."""
    spelled, target = (
        re.sub(r"\bsec(onds?)?\b", "s", re.sub(r" ?\bper |_", "/", one.lower())).replace(" ", "")
        for one in (unit, wanted)
    )
    if spelled == target:
        return 1.0
    tables = (table for table in _FILE["units"].values() if spelled in table and target in table)
    return next((table[spelled] / table[target] for table in tables), None)


@cache
def convert(label: str, unit: str = "") -> tuple[Metric, float]:
    """The metric that a label means, and the factor that brings its values to our unit."""
    metric = recognise(label)
    if not _look_up(label):
        unit = unit or split_unit(label)[1]
    if metric is None or not metric.unit:
        name = metric.name if metric else label.strip()
        return Metric(name, name, unit, metric.higher_is_better if metric else None), 1.0
    factor = unit_factor(unit or metric.unit, metric.unit)
    if factor is None:
        raise UserError(
            f"{label!r} is in {unit!r}, which is no unit of {metric.name}; "
            f"use {metric.unit}, or another name if it is another metric"
        )
    return metric, factor


@cache
def is_score(name: str) -> bool:
    """Whether a metric says how right the answers were, as opposed to how fast they came."""
    return _SCORE.search(name) is not None and not recognise(name)


@cache
def is_speed(name: str) -> bool:
    """Whether a metric is a result of the benchmark, and neither a score nor a reading."""
    return not (name in READINGS or is_score(name))
