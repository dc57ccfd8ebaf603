"""What readers are given, and the few things that they all do."""

import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from data.errors import UserError
from data.model.metrics import convert
from data.model.records import Counts, in_utc
from ingest.files import open_text
from ingest.times import run_time

HEAD = 64 * 1024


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


def dig(document: Any, *path: str) -> Any:
    """What lies at a path, or None wherever the document has another shape."""
    for step in path:
        document = document.get(step) if isinstance(document, dict) else None
    return document


def text_at(document: Any, *path: str) -> str | None:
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


def number_at(document: Any, *path: str) -> float | None:
    return number(dig(document, *path), ".".join(path))


class Values(dict[str, float]):
    """What a result measured, under our names and in our units."""

    def measure(self, label: str, amount: float | None, unit: str = "") -> None:
        if amount is not None:
            metric, factor = convert(label, unit)
            self[metric.name] = amount * factor

    def requiring(self, metric: str) -> "Values":
        if metric not in self:
            raise UserError(
                f"the result has no {metric}, so it is cut off; did the benchmark finish?"
            )
        return self


def counts_of(
    completed: float | None,
    asked: float | None = None,
    seconds: float | None = None,
    ended: datetime | None = None,
) -> Counts:
    return Counts(
        asked=None if asked is None else int(asked),
        completed=None if completed is None else int(completed),
        seconds=seconds,
        ended=ended and in_utc(ended),
    )


def time_at(document: Any, *path: str) -> datetime | None:
    text = text_at(document, *path)
    return run_time(text) if text else None


def is_setting(item: object) -> bool:
    """Whether an unknown field is a knob. Nobody types many decimals, so those were measured."""
    return not isinstance(item, dict | list) and not (
        isinstance(item, float) and item != round(item, 4)
    )
