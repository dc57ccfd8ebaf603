"""What the columns of a plain table hold.

A table can have millions of rows, so each distinct text is parsed only once.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data.errors import UserError
from data.model.enums import Status
from data.model.metrics import Metric, convert, recognise, split_unit
from ingest.folders.facts import clean_commit, clean_pr
from ingest.source import TableStyle
from ingest.tables.numbers import BadCell, parse_numbers
from ingest.times import day_comes_first, run_time
from ingest.traits import trait_named

_SPELLINGS = {
    "case": ("casename", "testcase"),
    "gpu": ("gputype",),
    "commit": ("commitsha", "commitid", "commithash", "gitcommit", "sha"),
    "time": ("runtime", "date", "datetime", "timestamp"),
    "pr": ("pullrequest",),
    **dict.fromkeys(("branch", "status", "model", "metric", "value", "unit"), ()),
}
_ROLES = {word: name for name, words in _SPELLINGS.items() for word in (name, *words)}
_NAMING = ("case", "gpu", "commit", "time")
_SUMMARY = r"(grand |sub-?)?totals?:?|(sum|average|avg\.?|(geo)?mean|median):?"
_UNIT = re.compile(r"(?<=\d)\s?([^\W\d]+(?:/[^\W\d]+)?)\s?$")
_STATUSES: dict[str, Status] = {
    **{status.value: status for status in Status},
    **dict.fromkeys(("", "pass", "passed", "success"), Status.OK),
    **dict.fromkeys(("fail", "failure", "error"), Status.FAILED),
    "timeout": Status.HUNG,
}


@cache
def role(name: str) -> str | None:
    """What a column holds: one of `_SPELLINGS`, "measured", "trait", or None if it is unknown."""
    word = re.sub(r"[\W_]|utc", "", name.lower())
    return _ROLES.get(word, "measured" if recognise(name) else trait_named(name) and "trait")


def is_header(names: Sequence[str]) -> bool:
    roles = {role(name) for name in names if len(name) < 200}
    measured = "measured" in roles or {"metric", "value"} <= roles
    return {"case", "commit"} <= roles or (measured and bool(roles & {"case", "commit"}))


@dataclass(frozen=True, slots=True)
class Column:
    """The distinct values of a column, and for each row which of them it has."""

    codes: NDArray[Any]
    values: list[Any]

    def at(self, row: int) -> Any:
        return self.values[self.codes[row]]


class Table:
    """`cells` is text, has a column for each position in `names`, and is indexed by row number.

    `decimal` is the mark that this kind of file usually has, if there is such a thing.
    """

    def __init__(
        self, names: Sequence[str], cells: pd.DataFrame, style: TableStyle, decimal: str | None
    ) -> None:
        stripped = enumerate(map(str.strip, names))
        self.names = {at: name for at, name in stripped if name and at in cells}
        self.style, self.decimal = style, decimal
        if units := self._units_row(cells):
            self.names |= units
            cells = cells.iloc[1:]
        self.places: dict[str, int] = {}
        for at, name in self.names.items():
            meaning = convert(name)[0].name if role(name) == "measured" else role(name)
            if (
                meaning
                and meaning != "trait"
                and (first := self.places.setdefault(meaning, at)) != at
            ):
                both = f"columns {self.names[first]!r} and {name!r} are both {meaning}"
                raise UserError(f"{both}; remove one")
        is_data = ~(self._is_filler(cells) | self._is_summary(cells))
        self.cells = cells if is_data.all() else cells[is_data]

    def _units_row(self, cells: pd.DataFrame) -> dict[int, str]:
        """The metrics' names with their units, where those stand in a row below the header."""
        first = {at: text.strip(" ()[]") for at in self.names for text in cells[at].iloc[:1]}
        naming = [text for at, text in first.items() if role(self.names[at]) in _NAMING[:3]]
        if any(text.strip("-") for text in naming) or re.search(r"\d", "".join(first.values())):
            return {}
        return {
            at: f"{split_unit(name)[0]} ({unit})" if unit != "-" and recognise(name) else name
            for at, name in self.names.items()
            if (unit := first.get(at))
        }

    def _is_filler(self, cells: pd.DataFrame) -> NDArray[np.bool_]:
        """Empty rows, and the header again where files were joined end to end."""
        blank, header = np.ones(len(cells), dtype=bool), np.ones(len(cells), dtype=bool)
        for at, name in self.names.items():
            if (blank | header).any():
                blank &= _matches(cells[at], "")
                header &= _matches(cells[at], re.escape(name))
        return blank | header

    def _is_summary(self, cells: pd.DataFrame) -> NDArray[np.bool_]:
        """Totals and averages, which say so where a run has its name, or have no names at all."""
        naming = [self.places[name] for name in _NAMING if name in self.places]
        labelled = np.any([_matches(cells[at], _SUMMARY) for at in naming], axis=0)
        nameless = np.all([_matches(cells[at], "") for at in naming], axis=0)
        # A nameless row among the others has more likely lost its names.
        trailing = np.logical_and.accumulate((nameless | labelled)[::-1])[::-1]
        return np.asarray(labelled | trailing)

    def column(self, name: str) -> Column:
        """The column with this role. Where the table has none, every row is blank."""
        parse = self._time_parser() if name == "time" else _PARSERS.get(name, _name)
        if name not in self.places:
            return Column(np.zeros(len(self.cells), dtype=np.int8), [parse("")])
        column = self.texts(self.places[name], parse)
        if name in ("case", "gpu", "commit") and None in column.values and len(column.values) > 1:
            row = int((column.codes == column.values.index(None)).argmax())
            raise BadCell(row, f"no {name}, though other rows have one; fill it in or remove it")
        return _one_spelling(column) if name == "case" else column

    def texts(self, at: int, parse: Callable[[str], Any] = str) -> Column:
        codes, texts = pd.factorize(self.cells[at])
        values: dict[Any, int] = {}
        merged = np.zeros(len(texts), dtype=np.int32)
        for code, text in enumerate(texts.tolist()):
            try:
                merged[code] = values.setdefault(parse(text.strip()), len(values))
            except UserError as error:
                raise BadCell(int((codes == code).argmax()), str(error)) from error
        return Column(merged[codes], list(values))

    def numbers(self, at: int) -> NDArray[np.float64]:
        """Read a column as numbers.

        The column's texts are let go, since a large table has no room for both.
        """
        texts = self.cells[at]
        del self.cells[at]
        return parse_numbers(texts, self.style.decimal, self.decimal)

    def amounts(self, at: int) -> tuple[Metric, NDArray[np.float64]]:
        """A column's metric, and its values in that metric's unit. A cell may state its own."""
        name, cells = self.names[at], self.cells[at]
        metric, factor = convert(name)
        if not recognise(name) or not any(map(_UNIT.search, cells.iloc[:1000])):
            return metric, self.numbers(at) * factor
        factors = self.texts(at, lambda text: convert(name, "".join(_UNIT.findall(text)))[1])
        self.cells = self.cells.copy(deep=False)
        self.cells[at] = cells.map(lambda text: _UNIT.sub("", text))
        return metric, self.numbers(at) * np.array(factors.values)[factors.codes]

    def _time_parser(self) -> Callable[[str], Any]:
        day_first = self.style.day_first
        if day_first is None and "time" in self.places:
            day_first = day_comes_first(self.cells[self.places["time"]].unique())
        return lambda text: run_time(text, day_first) if text else None


def _one_spelling(column: Column) -> Column:
    """Unify a column's names.

    Names that differ only as a hand types them take the spelling that most rows have.
    """
    plain = [normalize("NFKC", name or "").casefold().rstrip(".") for name in column.values]
    usual: dict[str, int] = {}
    for code in np.argsort(-np.bincount(column.codes), kind="stable").tolist():
        usual.setdefault(plain[code], code)
    return Column(np.array([usual[name] for name in plain], np.int32)[column.codes], column.values)


def _matches(cells: "pd.Series[Any]", pattern: str) -> NDArray[np.bool_]:
    return cells.str.fullmatch(rf"\s*(?:{pattern})\s*", case=False).to_numpy(dtype=bool)


def _name(text: str) -> str | None:
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise UserError(f"{text!r} is not in UTF-8 or UTF-16; save the file as CSV UTF-8")
    return text.replace("\N{NO-BREAK SPACE}", " ") or None


def _commit(text: str) -> str | None:
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", text):
        raise UserError(f"a spreadsheet turned a hash into {text}; format that column as text")
    return _name(clean_commit(text))


def _status(text: str) -> Status:
    if text.lower() not in _STATUSES:
        raise UserError(f"the status {text!r} is none of {', '.join(Status)}")
    return _STATUSES[text.lower()]


_PARSERS: dict[str, Callable[[str], Any]] = {
    "commit": _commit,
    "status": _status,
    "pr": lambda text: clean_pr(text) or None,
    "metric": str,
    "unit": str,
}
