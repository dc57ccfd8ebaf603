"""How numbers, commits and times are written, so that every place writes them alike."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

HASH = re.compile(r"[0-9a-f]{7,64}")
_LARGER_UNITS = {"ns": "µs", "us": "ms", "µs": "ms", "ms": "s"}


def is_hash(commit: str | None) -> bool:
    """Whether a name is a commit's hash, and no label. Eight digits may well be a date."""
    return bool(commit and HASH.fullmatch(commit) and not re.fullmatch(r"20\d{6,12}", commit))


def short(commit: str | None) -> str:
    """Shorten a hash as git does. A version label stays whole."""
    return commit[:7] if commit and len(commit) > 12 and HASH.fullmatch(commit) else commit or ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def from_to(before: float, after: float, unit: str) -> str:
    """Two levels, in a unit that keeps them short: `1.2 to 2.4 s` for so many nanoseconds."""
    while unit in _LARGER_UNITS and min(before, after) >= 100_000:
        before, after, unit = before / 1000, after / 1000, _LARGER_UNITS[unit]
    return f"{number(before)} to {number(after)} {'' if unit == 'score' else unit}".strip()


def percent(change_pct: float) -> str:
    """The size of a change, for a sentence that gives its direction in words."""
    size = abs(change_pct)
    return f"{size:,.0f} %" if size >= 9.95 else f"{size:.1f} %"


def signed(change_pct: float | None) -> str:
    return "" if change_pct is None else f"{change_pct:+,.1f} %"


def change_pct(before: float, after: float) -> float | None:
    return round(100 * (after - before) / abs(before), 1) if before else None


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 9 more`."""
    shown = [*names[:most], *([f"{len(names) - most:,} more"] if len(names) > most else [])]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def day(time: datetime) -> str:
    return f"{time.day} {time:%B}"


def age(span: timedelta) -> str:
    if (hours := span // timedelta(hours=1)) < 1:
        return "under an hour"
    return count(hours // 24, "day") if hours >= 48 else count(hours, "hour")


def one_line(text: str) -> str:
    """Users' text for a terminal, header or table cell: no line breaks and no escape codes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
