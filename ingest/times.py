"""Dates as tools and people write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser

from data.errors import UserError
from data.model.records import in_utc, now

MAX_AHEAD = timedelta(days=366)
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})\b")
# As names of files have it, where a colon is unwelcome.
_COMPACT = re.compile(r"^(\d{4})-?(\d\d)-?(\d\d)[T_ -]?(\d\d)[_-]?(\d\d)[_-]?(\d\d)?(?=Z?$)")
# dateutil reads UTC+9 as POSIX does, which is west. People mean east. JavaScript adds a remark.
_OFFSET_FROM_UTC = re.compile(
    r"(?i) *\(?(?:UTC|GMT) ?([+-])(\d{1,2})(?::?(\d\d))?(?![\d.])\)?(?: \(.*\))?"
)
_ZONES = {"PST": -8, "PDT": -7, "EST": -5, "EDT": -4, "CET": 1, "CEST": 2, "JST": 9, "KST": 9}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """What a column of dates such as 13/06/2026 gives away. None if it gives nothing away."""
    for text in texts:
        if found := _NUMERIC_DATE.match(text.strip()):
            if int(found[1]) > 12 or int(found[3]) > 12:
                return int(found[1]) > 12
            if found[2] == ".":
                return True
    return None


def parse_time(text: str) -> datetime:
    return in_utc(_stated(text, day_first=None))


def end_of(text: str) -> datetime:
    """The end of a range, which includes the whole of a day that is given without a time."""
    time = parse_time(text)
    is_day = ":" not in text and time.time() == datetime.min.time()
    return time + timedelta(days=1, microseconds=-1) if is_day else time


def run_time(text: str, day_first: bool | None = None) -> datetime:
    """When something ran, with its zone if the text has one."""
    time = _stated(text, day_first)
    if in_utc(time) > now() + MAX_AHEAD:
        # It would be the newest run for years, and make every other case look stopped.
        raise UserError(f"{text[:60]!r} is over a year ahead; correct it")
    return time


def _stated(text: str, day_first: bool | None) -> datetime:
    try:
        time = _parse(_OFFSET_FROM_UTC.sub(_offset, text).strip(), day_first)
        if not 1990 < in_utc(time).year < 2200:
            raise ValueError(time.year)
        return time
    except (ValueError, OverflowError, OSError) as error:
        raise UserError(f"{text[:60]!r} is not a time; write it as 2026-06-08T02:00:00Z") from error


def _parse(text: str, day_first: bool | None) -> datetime:
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        seconds = round(float(text.replace(",", ".")) * 86400)
        return _SPREADSHEET_EPOCH + timedelta(seconds=seconds)
    if re.fullmatch(r"(\d{10}|\d{13})(\.\d+)?", text):
        return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
    try:
        return datetime.fromisoformat(_COMPACT.sub(r"\1\2\3T\4\5\6", text))
    except ValueError:
        pass
    found = _NUMERIC_DATE.match(text)
    if found and day_first is None:
        day_first = day_comes_first([text])
        if day_first is None and int(found[1]) != int(found[3]):
            raise UserError(
                f"{text!r} could be day-first or month-first; write it as 2026-06-08, "
                "or pass --dates dmy or --dates mdy"
            )
    if found and int(found[3 if day_first else 1]) > 12:
        raise UserError(f"{text!r} has its day and month in another order than the other dates")
    # dateutil fills in what is missing, so two different defaults show whether anything was.
    one, other = (
        parser.parse(
            text,
            default=datetime(year, month, month),
            dayfirst=bool(found and day_first),
            tzinfos=_zone,
        )
        for year, month in ((2000, 1), (2001, 2))
    )
    if one != other:
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None and name not in _ZONES:
        raise ValueError(name)
    return offset if offset is not None or not name else 3600 * _ZONES[name]


def _offset(found: re.Match[str]) -> str:
    return f" {found[1]}{int(found[2]):02}:{found[3] or '00'}"
