"""From the cells of a plain table to runs. Tables can have millions of rows, so this works on
whole columns, and on each distinct text only once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data.errors import UserError
from data.metrics import CATALOGUE, Metric, convert, recognise
from data.records import STATUSES, Rows, Run
from ingest.facts import clean_commit, clean_pr
from ingest.source import TableStyle
from ingest.table_numbers import BadCell, is_numeric, parse_numbers
from ingest.times import day_comes_first, parse_time

_SPELLINGS = {
    "case": ("casename", "testcase"),
    "gpu": ("gputype",),
    "commit": ("commitsha", "commitid", "commithash", "gitcommit", "sha"),
    "time": ("runtime", "date", "datetime", "timestamp"),
    "pr": ("pullrequest",),
    **dict.fromkeys(("branch", "status", "model", "metric", "value", "unit"), ()),
}
_ROLES = {word: name for name, words in _SPELLINGS.items() for word in (name, *words)}
_STATUSES = {name: name for name in STATUSES} | {
    **dict.fromkeys(("", "pass", "passed", "success"), "ok"),
    **dict.fromkeys(("fail", "failure", "error"), "failed"),
    "timeout": "hung",
}


@cache
def role(name: str) -> str | None:
    """What a column holds: one of `_SPELLINGS`, "measured" for a known metric, or None."""
    word = re.sub(r"[\W_]|utc", "", name.lower())
    return _ROLES.get(word, "measured" if recognise(name) else None)


def is_header(names: Sequence[str]) -> bool:
    roles = {role(name) for name in names if len(name) < 200}
    measured = "measured" in roles or {"metric", "value"} <= roles
    return {"case", "commit"} <= roles or (measured and bool(roles & {"case", "commit"}))


@dataclass(frozen=True, slots=True)
class _Column:
    """The distinct values of a column, and for each row which of them it has."""

    codes: NDArray[Any]
    values: list[Any]

    def of(self, rows: Any) -> Any:
        return np.array(self.values, dtype=object)[self.codes[rows]]


class Table:
    """`cells` has a column for each position in `names`, and is indexed by line or row number."""

    def __init__(
        self,
        names: Sequence[str],
        cells: pd.DataFrame,
        unit: str,
        style: TableStyle,
        usual_decimal: str | None,
    ) -> None:
        self.names = {
            at: name.strip() for at, name in enumerate(names) if at in cells and name.strip()
        }
        self.unit, self.style, self.usual_decimal = unit, style, usual_decimal
        self.roles: dict[str, int] = {}
        for at, name in self.names.items():
            kind = role(name)
            meaning = convert(name)[0].name if kind == "measured" else kind
            if meaning and (other := self.roles.setdefault(meaning, at)) != at:
                raise UserError(
                    f"columns {self.names[other]!r} and {name!r} are both {meaning}; remove one"
                )
        blank, header = np.ones(len(cells), dtype=bool), np.ones(len(cells), dtype=bool)
        for at in self.names:
            blank &= (cells[at].str.strip() == "").to_numpy(dtype=bool) if blank.any() else False
            header &= (cells[at] == names[at]).to_numpy(dtype=bool) if header.any() else False
        # Files that were joined end to end repeat their header.
        self.cells = cells[~(blank | header)] if (blank | header).any() else cells

    def runs(self) -> list[Run]:
        if self.cells.empty:
            raise UserError("the table has a header and no rows; did the export finish?")
        try:
            return self._runs()
        except BadCell as bad:
            raise UserError(f"{self.unit} {self.cells.index[bad.row]}: {bad}") from bad

    def _runs(self) -> list[Run]:
        is_long = "metric" in self.roles or "value" in self.roles
        if is_long and not {"metric", "value"} <= self.roles.keys():
            raise UserError("the table needs both a metric and a value column, or neither")
        others = [at for at, name in self.names.items() if role(name) in (None, "measured")]
        measured = (
            []
            if is_long
            else [at for at in others if role(self.names[at]) or is_numeric(self.cells[at])]
        )
        shared = {name: self._column(name, _name) for name in ("case", "gpu", "branch", "model")}
        shared |= {"pr": self._column("pr", lambda text: clean_pr(text) or None)}
        shared |= {"status": self._column("status", _status)}
        config = {self.names[at]: self._parse(at, str) for at in others if at not in measured}
        commits, times = self._column("commit", _commit), self._times()

        templates = _number([*shared.values(), *config.values()])
        if is_long:
            metrics, values = self._long()
            run_of_row = _number([_Column(templates, []), commits, times])
            # The same metric again, for the same commit and time, begins another run.
            again = pd.Series(run_of_row).groupby([run_of_row, metrics.codes]).cumcount().to_numpy()
            if again.any():
                run_of_row = _number([_Column(run_of_row, []), _Column(again, [])])
            rows = np.arange(len(values))
        else:
            rows, metrics, values = self._wide(measured)
            run_of_row = np.argsort(np.argsort(templates, kind="stable"))
        first_rows = np.unique(run_of_row, return_index=True)[1]
        present = np.flatnonzero(~np.isnan(values))
        present = present[np.argsort(run_of_row[rows[present]], kind="stable")]
        owners = run_of_row[rows[present]]
        self._check_measured(owners, first_rows, shared["status"])

        run_commits, names = (
            commits.of(first_rows),
            _Column(metrics.codes, [one.name for one in metrics.values]).of(present),
        )
        run_times = np.array(times.values, dtype="datetime64[us]")[times.codes[first_rows]]
        own_metrics = tuple(one for one in metrics.values if one.name not in CATALOGUE)
        values, runs = values[present], []
        for start, end in pairwise(
            np.flatnonzero(np.diff(templates[first_rows], prepend=-1, append=-1))
        ):
            row, theirs = first_rows[start], slice(*np.searchsorted(owners, [start, end]))
            facts = {name: column.values[column.codes[row]] for name, column in shared.items()}
            run = Run("table", own_metrics=own_metrics, **facts)
            run.config = {key: one.values[one.codes[row]] for key, one in config.items()}
            run.rows = Rows(
                run_commits[start:end],
                run_times[start:end],
                owners[theirs] - start,
                names[theirs],
                values[theirs],
            )
            runs.append(run)
        return runs

    def _check_measured(
        self, owners: NDArray[Any], first_rows: NDArray[Any], status: _Column
    ) -> None:
        unmeasured = np.bincount(owners, minlength=len(first_rows)) == 0
        for row in first_rows[unmeasured]:
            if status.values[status.codes[row]] == "ok":
                raise BadCell(row, "no value; fill it in, or give the row the status failed")

    def _parse(self, at: int, parse: Callable[[str], Any]) -> _Column:
        codes, texts = pd.factorize(self.cells[at])
        values: dict[Any, int] = {}
        merged = np.zeros(len(texts), dtype=np.int32)
        for code, text in enumerate(texts.tolist()):
            try:
                merged[code] = values.setdefault(parse(text.strip()), len(values))
            except UserError as error:
                raise BadCell(int((codes == code).argmax()), str(error)) from error
        return _Column(merged[codes], list(values))

    def _column(self, name: str, parse: Callable[[str], Any]) -> _Column:
        if name not in self.roles:
            return _Column(np.zeros(len(self.cells), dtype=np.int8), [parse("")])
        column = self._parse(self.roles[name], parse)
        if name in ("case", "gpu", "commit") and None in column.values and len(column.values) > 1:
            row = int((column.codes == column.values.index(None)).argmax())
            raise BadCell(row, f"no {name}, though other rows have one; fill it in")
        return column

    def _times(self) -> _Column:
        day_first = self.style.day_first
        if day_first is None and "time" in self.roles:
            day_first = day_comes_first(self.cells[self.roles["time"]].unique())
        return self._column("time", lambda text: parse_time(text, day_first) if text else None)

    def _numbers(self, at: int, factors: Any, known: Any) -> NDArray[np.float64]:
        values = parse_numbers(self.cells[at], self.style.decimal, self.usual_decimal)
        if (negative := (values < 0) & known).any():
            raise BadCell(int(negative.argmax()), "a throughput or latency cannot be negative")
        return np.asarray(values * factors)

    def _long(self) -> tuple[_Column, NDArray[np.float64]]:
        labels, units = self._column("metric", str), self._column("unit", str)
        pairs = _number([labels, units])
        converted: list[tuple[Metric, float]] = []
        for row in np.unique(pairs, return_index=True)[1]:
            label, unit = (column.values[column.codes[row]] for column in (labels, units))
            try:
                converted.append(convert(label, unit))
            except UserError as error:
                raise BadCell(row, str(error)) from error
        metrics = [metric for metric, _ in converted]
        known = np.array([metric.name in CATALOGUE for metric in metrics])[pairs]
        values = self._numbers(
            self.roles["value"], np.array([by for _, by in converted])[pairs], known
        )
        if (
            nameless := np.array([not one.name for one in metrics])[pairs] & ~np.isnan(values)
        ).any():
            raise BadCell(int(nameless.argmax()), "a value with no metric; fill it in")
        first = {metric.name: code for code, metric in reversed(list(enumerate(metrics)))}
        return _Column(
            np.array([first[one.name] for one in metrics], dtype=np.int32)[pairs], metrics
        ), values

    def _wide(self, measured: list[int]) -> tuple[NDArray[Any], _Column, NDArray[np.float64]]:
        converted = [convert(self.names[at]) for at in measured]
        columns = [
            self._numbers(at, factor, metric.name in CATALOGUE)
            for at, (metric, factor) in zip(measured, converted, strict=True)
        ]
        rows = np.tile(np.arange(len(self.cells)), len(measured))
        codes = np.repeat(np.arange(len(measured)), len(self.cells))
        return (
            rows,
            _Column(codes, [metric for metric, _ in converted]),
            np.concatenate([[], *columns]),
        )


def _number(columns: Sequence[_Column]) -> NDArray[np.int64]:
    """Number the distinct combinations of codes from 0, in sorted order."""
    numbers = np.zeros(len(columns[0].codes), dtype=np.int64)
    for column in columns:
        if size := int(column.codes.max()):
            numbers = pd.factorize(numbers * (size + 1) + column.codes, sort=True)[0]
    return numbers


def _name(text: str) -> str | None:
    if "\ufffd" in text:
        raise UserError(f"{text!r} is not in UTF-8 or UTF-16; save the file as CSV UTF-8")
    return text or None


def _commit(text: str) -> str | None:
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", text):
        raise UserError(f"a spreadsheet turned a hash into {text}; format that column as text")
    return _name(clean_commit(text))


def _status(text: str) -> str:
    if text.lower() not in _STATUSES:
        raise UserError(f"the status {text!r} is none of {', '.join(STATUSES)}")
    return _STATUSES[text.lower()]
