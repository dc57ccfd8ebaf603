"""Readings: the numbers that tell of a run's circumstances. `readings.toml` explains the fields."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from data.model.enums import LogRole, Subject
from data.model.settings import LogRule


class Reading(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str
    unit: str = ""
    # None for a user's reading that does not say. It is told, and blames nothing.
    describes: Subject | None = None
    helps: tuple[str, ...] = ()
    hurts: tuple[str, ...] = ()
    least_pct: float = 1.0
    least_points: float | None = None
    clears_commits: bool = False
    better: Literal["higher", "lower"] | None = None
    margin_pct: float | None = None
    results: tuple[str, ...] = ()
    keys: str | None = None
    logs: tuple[str, ...] = ()
    asked: str | None = None
    counts_below: float | None = None
    also: tuple[str, ...] = ()


READINGS = msgspec.toml.decode(
    Path(__file__).with_suffix(".toml").read_bytes(), type=dict[str, Reading]
)


def readings_with(rules: Iterable[LogRule]) -> dict[str, Reading]:
    """The built-in readings, and those that a user's log rules add, which may act either way."""
    own = {
        rule.kind: Reading(rule.kind, describes=rule.describes, helps=("*",), hurts=("*",))
        for rule in rules
        if rule.role in (LogRole.METRIC, LogRole.GAUGE) or (not rule.role and rule.has("value"))
    }
    return own | READINGS


@lru_cache(maxsize=2**12)
def reading_at(key: str) -> str | None:
    """The reading that a config key or a column holds, by its whole name or its last part."""
    names = [re.sub(r"[\W_]+", "_", part).strip("_").lower() for part in (key, key.split(".")[-1])]
    holders = (
        name
        for name, reading in READINGS.items()
        if reading.keys and any(re.fullmatch(reading.keys, plain) for plain in names)
    )
    return next(holders, None)
