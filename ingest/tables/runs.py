"""From the columns of a plain table to runs, with array operations throughout."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data.errors import UserError
from data.model.metrics import CATALOGUE, Metric, convert
from data.model.records import Rows, Run
from ingest.tables.columns import Column, Table, role
from ingest.tables.numbers import BadCell, is_numeric

_SHARED = ("case", "gpu", "branch", "pr", "model", "status")


@dataclass(frozen=True, slots=True)
class _Values:
    """Every number in a table: the row it stands in, its metric, and its amount in our unit."""

    rows: NDArray[Any]
    metrics: Column
    amounts: NDArray[np.float64]


def table_runs(table: Table, unit: str) -> list[Run]:
    """`unit` is what an error calls a row: a line in a text file, a row elsewhere."""
    if table.cells.empty:
        raise UserError("the table has a header and no rows; did the export finish?")
    if ("metric" in table.places) != ("value" in table.places):
        raise UserError("the table needs both a metric and a value column, or neither")
    try:
        return list(_runs(table))
    except BadCell as bad:
        raise UserError(f"{unit} {table.cells.index[bad.row]}: {bad}") from bad


def _runs(table: Table) -> Iterator[Run]:
    """One `Run` stands for all the rows that differ only in commit, time and values."""
    is_long = "metric" in table.places
    others = {at: name for at, name in table.names.items() if role(name) in (None, "measured")}
    measured = [
        at
        for at, name in others.items()
        if not is_long and (role(name) or is_numeric(table.cells[at]))
    ]
    shared = {name: table.column(name) for name in _SHARED}
    config = {name: table.texts(at) for at, name in others.items() if at not in measured}
    commits, times = table.column("commit"), table.column("time")
    groups = _combinations(*(column.codes for column in [*shared.values(), *config.values()]))

    # Runs are numbered so that those of one group follow each other.
    if is_long:
        values = _long_values(table)
        run_of_row = _combinations(groups, commits.codes, times.codes)
        # The same metric again, for the same commit and time, begins another run.
        again = pd.Series(run_of_row).groupby([run_of_row, values.metrics.codes]).cumcount()
        run_of_row = _combinations(run_of_row, again.to_numpy()) if again.any() else run_of_row
    else:
        values = _wide_values(table, measured)
        run_of_row = np.argsort(np.argsort(groups, kind="stable"))
    first_rows = np.unique(run_of_row, return_index=True)[1]
    present = np.flatnonzero(~np.isnan(values.amounts))
    present = present[np.argsort(run_of_row[values.rows[present]], kind="stable")]
    owners = run_of_row[values.rows[present]]
    for row in first_rows[np.bincount(owners, minlength=len(first_rows)) == 0]:
        if shared["status"].at(row) == "ok":
            raise BadCell(row, "no value; fill it in, or give the row the status failed")

    names = Column(values.metrics.codes, [metric.name for metric in values.metrics.values])
    own_metrics = tuple(one for one in values.metrics.values if one.name not in CATALOGUE)
    of_runs = commits.take(first_rows), commits.codes[first_rows], times.take(first_rows, "M8[us]")
    metrics, amounts = names.take(present), values.amounts[present]
    for start, end in pairwise(np.flatnonzero(np.diff(groups[first_rows], prepend=-1, append=-1))):
        row, theirs = first_rows[start], slice(*np.searchsorted(owners, [start, end]))
        commit, place, time = (array[start:end] for array in of_runs)
        yield Run(
            "table",
            rows=Rows(
                commit, place, time, owners[theirs] - start, metrics[theirs], amounts[theirs]
            ),
            own_metrics=own_metrics,
            config={key: column.at(row) for key, column in config.items()},
            **{name: column.at(row) for name, column in shared.items()},
        )


def _long_values(table: Table) -> _Values:
    labels, units = table.column("metric"), table.column("unit")
    pairs = _combinations(labels.codes, units.codes)
    conversions = []
    for row in np.unique(pairs, return_index=True)[1]:
        try:
            conversions.append(convert(labels.at(row), units.at(row)))
        except UserError as error:
            raise BadCell(row, str(error)) from error
    numbers = table.numbers(table.places["value"])
    return _converted(np.arange(len(numbers)), pairs, conversions, numbers)


def _wide_values(table: Table, measured: list[int]) -> _Values:
    rows = np.tile(np.arange(len(table.cells)), len(measured))
    kinds = np.repeat(np.arange(len(measured)), len(table.cells))
    numbers = np.concatenate([[], *map(table.numbers, measured)])
    return _converted(rows, kinds, [convert(table.names[at]) for at in measured], numbers)


def _converted(
    rows: NDArray[Any],
    kinds: NDArray[Any],
    conversions: list[tuple[Metric, float]],
    numbers: NDArray[np.float64],
) -> _Values:
    """`kinds` says which of the conversions each number needs."""
    metrics = [metric for metric, _ in conversions]
    for problem, applies, is_wrong in (
        (
            "a throughput or latency cannot be negative",
            [one.name in CATALOGUE for one in metrics],
            numbers < 0,
        ),
        (
            "a value with no metric; fill it in",
            [not one.name for one in metrics],
            ~np.isnan(numbers),
        ),
    ):
        if (wrong := np.array(applies, dtype=bool)[kinds] & is_wrong).any():
            raise BadCell(rows[wrong.argmax()], problem)
    # One metric may come in several units.
    code_of = {metric.name: code for code, metric in enumerate(metrics)}
    codes = np.array([code_of[metric.name] for metric in metrics], dtype=np.int32)[kinds]
    factors = np.array([factor for _, factor in conversions])[kinds]
    return _Values(rows, Column(codes, metrics), numbers * factors)


def _combinations(*codes: NDArray[Any]) -> NDArray[np.int64]:
    """Number the distinct combinations of codes from 0, in sorted order."""
    numbers = np.zeros(len(codes[0]), dtype=np.int64)
    for column in codes:
        if largest := int(column.max()):
            numbers = pd.factorize(numbers * (largest + 1) + column, sort=True)[0]
    return numbers
