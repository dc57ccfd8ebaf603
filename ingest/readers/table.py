"""Plain tables as people save them: CSV, TSV, JSON Lines, Parquet and Excel.

This module finds the cells; `ingest.tables` gives them their meaning. Cells are
read as text, so that no guess can drop a row or turn the hash 1234e56 into a number.
"""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from data.errors import UserError
from data.model.records import Result
from ingest.files import TooLarge, blaming, open_text
from ingest.source import Source
from ingest.tables.columns import Table, is_header, role
from ingest.tables.delimited import MAX_CELLS, read_cells
from ingest.tables.runs import table_runs
from ingest.tables.workbook import read_sheets

MAX_TITLE_ROWS = 30
MAX_COLUMNS = 1000


def read_json(objects: list[dict[str, Any]], source: Source) -> list[Result]:
    if not objects or not is_header(list(objects[0])):
        return []
    if any(isinstance(item, dict) and role(name) for name, item in objects[0].items()):
        return []
    names = list(dict.fromkeys(name for row in objects for name in row))
    rows = ([row.get(name) for name in names] for row in objects)
    return table_runs(Table(names, _cells(rows, names, 1), source.style, "."), "row")


def read_file(source: Source) -> list[Result]:
    if source.head.startswith("PAR1"):
        return _parquet(source)
    if source.head.startswith("PK\x03\x04"):
        return _workbook(source)
    return [] if source.is_binary else _delimited(source)


def _cells(rows: Iterable[Sequence[Any]], names: Sequence[str], first: int) -> pd.DataFrame:
    width = len(names)
    texts = [[_text(cell) for cell in row[:width]] + [""] * (width - len(row)) for row in rows]
    return pd.DataFrame(
        texts, index=range(first, first + len(texts)), columns=range(width), dtype="str"
    )


def _text(cell: object) -> str:
    return (
        "" if cell is None else str(cell).removesuffix(".0") if type(cell) is float else str(cell)
    )


def _delimited(source: Source) -> list[Result]:
    for skipped, line in enumerate(islice(io.StringIO(source.head, newline=""), MAX_TITLE_ROWS)):
        for separator in ",;\t|":
            if separator not in line:
                continue
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if is_header(names):
                cells = _read_csv(source, separator, skipped, names)
                decimal = "." if separator == "," else None
                return table_runs(Table(names, cells, source.style, decimal), "line")
    return []


def _read_csv(source: Source, separator: str, skipped: int, names: list[str]) -> pd.DataFrame:
    if len(names) > MAX_COLUMNS:
        raise TooLarge(f"has over {MAX_COLUMNS:,} columns; use metric and value columns instead")
    numeric = {at for at, name in enumerate(names) if role(name) in ("value", "measured")}
    with open_text(source.path) as file:
        for _ in range(skipped + 1):
            file.readline()
        return read_cells(file, separator, len(names), skipped + 2, numeric)


def _parquet(source: Source) -> list[Result]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(source.path)
        names = file.schema_arrow.names
        if not is_header(names):
            return []
        if file.metadata.num_rows * len(names) > MAX_CELLS:
            raise TooLarge(f"has over {MAX_CELLS:,} cells; split it")
        columns = {}
        for at, name in enumerate(names):
            column = file.read([name]).column(0)
            if pyarrow.types.is_floating(column.type):
                # pandas writes a missing number as NaN.
                column = pyarrow.array(column.to_numpy(), from_pandas=True)
            if not pyarrow.types.is_nested(column.type):
                text = column.cast("string").fill_null("")
                numeric = role(name) in ("value", "measured")
                columns[at] = (text if numeric else text.dictionary_encode()).to_pandas()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError("the Parquet data is cut off or damaged; save it again") from error
    cells = pd.DataFrame(columns).set_axis(pd.RangeIndex(1, file.metadata.num_rows + 1))
    return table_runs(Table(names, cells, source.style, "."), "row")


def _workbook(source: Source) -> list[Result]:
    if source.suffix not in (".xlsx", ".xlsm") and "xl/" not in source.head:
        return []
    results = []
    for sheet in read_sheets(source.path):
        for skipped, row in enumerate(sheet.rows[:MAX_TITLE_ROWS]):
            if is_header(names := list(map(_text, row[:MAX_COLUMNS]))):
                with blaming(f"sheet {sheet.title!r}"):
                    cells = _cells(sheet.rows[skipped + 1 :], names, skipped + 2)
                    table = Table(names, cells, source.style, ".")
                    sheet.require_values(table.cells.index, table.names)
                    results += table_runs(table, "row")
                break
    return results
