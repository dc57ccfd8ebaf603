"""Take readings from a result, from config, and from the CSV of `nvidia-smi --query-gpu`."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from data.errors import UserError
from data.model.readings import READINGS, reading_at
from data.model.records import Config
from ingest.documents import look_up
from ingest.files import blaming, open_text
from ingest.source import suffix

_SMI_FIELD = re.compile(
    r"(?i)(?<![\w.])(clocks(_\w+_reasons)?|(enforced\.)?power|utilization|temperature|memory)\.[a-z]"
)
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:MHz|W|%|s)?")
_SHARES = {"active": 100.0, "true": 100.0, "not active": 0.0, "false": 0.0}
# NVML's bits for a clock that power or heat holds down. The others are idleness and settings.
_THROTTLED = 0x4 | 0x8 | 0x20 | 0x40 | 0x80


def readings_in_result(saved: Mapping[str, Any]) -> dict[str, float]:
    return {
        name: amount
        for name, reading in READINGS.items()
        for place in reversed(reading.results)
        if (amount := _quotient(saved, place))
    }


def _quotient(saved: Mapping[str, Any], place: str) -> float | None:
    top, _, bottom = place.partition(" / ")
    total = _amount(look_up(saved, top))
    count = _amount(look_up(saved, bottom)) if bottom else 1
    return total / count if total and count else None


def readings_in_config(config: Config) -> dict[str, float]:
    stated = ((name, _amount(text)) for key, text in config.items() if (name := reading_at(key)))
    return {name: amount for name, amount in stated if amount is not None}


def _amount(item: object) -> float | None:
    """A number, with or without its unit, or a flag as a share. None for `[N/A]` and the like."""
    if type(item) in (int, float):
        return float(item) if 0 <= item < 1e18 else None  # type: ignore[arg-type, operator]
    text = item.strip() if isinstance(item, str) else ""
    if re.fullmatch(r"0x[\da-fA-F]{1,16}", text):
        return 100.0 * bool(int(text, 16) & _THROTTLED)
    return float(found[1]) if (found := _AMOUNT.fullmatch(text)) else _SHARES.get(text.lower())


def is_telemetry(path: Path) -> bool:
    """Whether a file is a CSV of `nvidia-smi --query-gpu`, as opposed to a table of results."""
    if suffix(path) not in (".csv", ".log", ".txt"):
        return False
    with blaming(path), open_text(path) as file:
        header = file.readline(4096)
    is_table = re.search(r"(?i)commit|throughput|latency|ttft", header)
    return _SMI_FIELD.search(header) is not None and not is_table


def read_telemetry(path: Path) -> dict[str, float]:
    """Each reading's mean while a GPU was busy, on the worst GPU: the others wait for that one."""
    try:
        with blaming(path), open_text(path) as file:
            header = file.readline()
            separator = max(",;\t", key=header.count)
            names = [name.strip(' "\r\n') for name in header.split(separator)]
            rows = csv.DictReader(file, names, delimiter=separator)
            means = _means(rows, names)
    except csv.Error as error:
        raise UserError(f"{path}: not valid CSV ({error}); save it again") from error
    # With no sign of which GPUs worked, the worst could be one that stood idle.
    knows_load = any(name.startswith("utilization.gpu") for name in names)
    found: dict[str, float] = {}
    for column, of_gpus in means.items():
        name = reading_at(column) or ""
        worst = max if READINGS[name].hurts else min
        mean = worst(of_gpus) if knows_load or worst is max else fmean(of_gpus)
        found[name] = worst(mean, found.get(name, mean))
    return found


def _means(rows: Any, names: list[str]) -> dict[str, list[float]]:
    """For each column that holds a reading, its mean on each GPU."""
    columns = [name for name in names if reading_at(name)]
    load = next((name for name in names if name.startswith("utilization.gpu")), "")
    sums: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0])
    for row in rows:
        gpu = row.get("index") or row.get("uuid") or ""
        for column in columns if _amount(row.get(load)) != 0 else ():
            if (amount := _amount(row[column])) is not None:
                sums[column, gpu][0] += amount
                sums[column, gpu][1] += 1
    means = defaultdict(list)
    for (column, _), (total, count) in sums.items():
        means[column].append(total / count)
    return means
