"""From the columns of a plain table to results, with array operations throughout."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from numpy.typing import NDArray

from data.errors import UserError
from data.model.enums import Status
from data.model.metrics import Metric, convert, metric_named
from data.model.records import Facts, Result, Rows, in_utc
from data.model.workload import Traits
from ingest.tables.columns import Table, role
from ingest.tables.numbers import BadCell, is_numeric
from ingest.traits import traits_in

_SHARED = ("case", "gpu", "branch", "pr", "model", "status")
Indexes = NDArray[Any]
Amounts = NDArray[np.float64]


def table_runs(table: Table, unit: str) -> list[Result]:
    """Turn a table into results.

    `unit` is what an error calls a row: a line in a text file, a row elsewhere.
    """
    if table.cells.empty:
        raise UserError("the table has a header and no rows; did the export finish?")
    if ("metric" in table.places) != ("value" in table.places):
        raise UserError("the table needs both a metric and a value column, or neither")
    try:
        results = list(_results(table))
    except BadCell as bad:
        raise UserError(f"{unit} {table.cells.index[bad.row]}: {bad}") from bad
    if not results:
        raise UserError("no row has a value; fill them in, or give the rows the status failed")
    return results


def _results(table: Table) -> Iterator[Result]:
    """Group rows into results.

    One result stands for all the rows that differ only in commit, time and values.
    """
    is_long = "metric" in table.places
    others = {
        at: name for at, name in table.names.items() if role(name) in (None, "measured", "trait")
    }
    measured = [
        at
        for at, name in others.items()
        if not is_long
        and (role(name) == "measured" or (role(name) is None and is_numeric(table.cells[at])))
    ]
    shared = {name: table.column(name) for name in _SHARED}
    config = {name: table.texts(at) for at, name in others.items() if at not in measured}
    commits, times = table.column("commit"), table.column("time")
    moments = np.array([time and in_utc(time) for time in times.values], dtype="datetime64[us]")
    has_zones = any(time and time.tzinfo for time in times.values)
    groups = _combinations(*(column.codes for column in [*shared.values(), *config.values()]))
    values: _LongValues | _WideValues
    if is_long:
        values = _LongValues(table, _combinations(groups, commits.codes, times.codes))
    else:
        values = _WideValues(table, measured)
    # Arrow would keep the memory of the cells' texts, which nothing after this can use.
    pyarrow.default_memory_pool().release_unused()

    by_group = np.argsort(groups, kind="stable")
    for start, end in pairwise(np.flatnonzero(np.diff(groups[by_group], prepend=-1, append=-1))):
        rows, amounts = values.of(by_group[start:end])
        case, gpu, branch, pr, model, status = (column.at(rows[0]) for column in shared.values())
        settings = {name: column.at(rows[0]) for name, column in config.items()}
        # A row with no value is a gap in its series, unless it says how its run failed.
        kept = np.full(len(rows), status != Status.OK)
        for column in amounts.values():
            kept |= ~np.isnan(column)
        if not kept.all():
            rows, amounts = rows[kept], {metric: one[kept] for metric, one in amounts.items()}
        if len(rows):
            of_runs = commits.codes[rows], commits.values, moments[times.codes[rows]]
            yield Result(
                "table",
                traits=Traits(minor=traits_in(settings) | ({"model": model} if model else {})),
                facts=Facts(gpu=gpu, case=case, branch=branch, pr=pr),
                config=settings,
                model=model,
                ending=status,
                rows=Rows(*of_runs, has_zones, amounts, rows),
            )


class _WideValues:
    """A run in each row, and a metric in each column."""

    def __init__(self, table: Table, measured: list[int]) -> None:
        self._columns = {}
        for at in measured:
            metric, amounts = table.amounts(at)
            self._columns[metric] = _checked(metric, amounts)

    def of(self, rows: Indexes) -> tuple[Indexes, dict[Metric, Amounts]]:
        return rows, {metric: column[rows] for metric, column in self._columns.items()}


class _LongValues:
    """A value in each row. Rows that agree in all else are one run."""

    def __init__(self, table: Table, occasions: Indexes) -> None:
        labels, units = table.column("metric"), table.column("unit")
        self._amounts = table.numbers(table.places["value"]).copy()
        self._kinds = _combinations(labels.codes, units.codes)
        self._metrics: list[Metric] = []
        factors = []
        for row in np.unique(self._kinds, return_index=True)[1]:
            try:
                metric, factor = convert(labels.at(row), units.at(row))
            except UserError as error:
                raise BadCell(row, str(error)) from error
            self._metrics.append(metric)
            factors.append(factor)
        for kind in np.unique(self._kinds[self._amounts < 0]):
            _checked(self._metrics[kind], np.where(self._kinds == kind, self._amounts, 0))
        nameless = np.array([not metric.name for metric in self._metrics])[self._kinds]
        if (nameless := nameless & ~np.isnan(self._amounts)).any():
            raise BadCell(nameless.argmax(), "a value with no metric; fill it in")
        self._amounts *= np.array(factors)[self._kinds]
        # The same metric again, in whatever unit, for the same commit and time, begins another run.
        names = pd.factorize(np.array([metric.name for metric in self._metrics]))[0][self._kinds]
        again = pd.Series(occasions).groupby([occasions, names]).cumcount().to_numpy()
        self._runs = _combinations(occasions, again) if again.any() else occasions

    def of(self, rows: Indexes) -> tuple[Indexes, dict[Metric, Amounts]]:
        """The first row of each run among these, and the runs' values."""
        _, firsts, runs = np.unique(self._runs[rows], return_index=True, return_inverse=True)
        kinds = self._kinds[rows]
        amounts: dict[Metric, Amounts] = {}
        for kind in np.unique(kinds):
            column = amounts.setdefault(self._metrics[kind], np.full(len(firsts), np.nan))
            column[runs[kinds == kind]] = self._amounts[rows[kinds == kind]]
        return rows[firsts], amounts


def _checked(metric: Metric, amounts: Amounts) -> Amounts:
    if metric_named(metric.name).higher_is_better is not None and (amounts < 0).any():
        raise BadCell(int((amounts < 0).argmax()), "a throughput or latency cannot be negative")
    return amounts


def _combinations(*codes: Indexes) -> NDArray[np.int64]:
    """Number the distinct combinations of codes from 0, in sorted order."""
    numbers = np.zeros(len(codes[0]), dtype=np.int64)
    for column in codes:
        if largest := int(column.max()):
            numbers = pd.factorize(numbers * (largest + 1) + column, sort=True)[0]
    return numbers
