"""The cells of a CSV or TSV file as text, read a block at a time into compact columns."""

import csv
import io
from collections.abc import Collection, Iterator
from typing import Any, TextIO

import pandas as pd
import pyarrow
import pyarrow.csv

from data.errors import UserError
from ingest.files import BLOCK, MIB, TooLarge

# A table is held whole until it is stored, at about 20 bytes a cell.
MAX_CELLS = 75_000_000
MAX_TEXT = 1024 * MIB
MAX_ROW = 16 * MIB


def read_cells(
    file: TextIO, separator: str, width: int, first_line: int, numeric: Collection[int]
) -> pd.DataFrame:
    """The rest of the file, indexed by line. Columns that are not `numeric` keep each text once."""
    columns: list[list[Any]] = [[] for _ in range(width)]
    line, size = first_line, 0
    for text in _blocks(file):
        if "\0" in text:
            raise UserError("holds a NUL byte, so it is damaged; save it again")
        block = _regular(text, separator, width) or _ragged(text, separator, width, line)
        for at, cells in enumerate(block):
            columns[at].append(cells if at in numeric else cells.dictionary_encode())
        line, size = line + len(block[0]), size + len(text)
        if (line - first_line) * width > MAX_CELLS or size > MAX_TEXT:
            raise TooLarge(f"has over {MAX_CELLS:,} cells or {MAX_TEXT // MIB:,} MiB; split it")
    frame = {
        at: pyarrow.chunked_array(chunks or [pyarrow.array([], "large_string")]).to_pandas()
        for at, chunks in enumerate(columns)
    }
    return pd.DataFrame(frame, copy=False).set_axis(pd.RangeIndex(first_line, line))


def _blocks(file: TextIO) -> Iterator[str]:
    """Whole rows. A quoted cell may hold line breaks, and a stray quote never closes."""
    while text := file.read(BLOCK):
        parts = [text, file.readline(MAX_ROW)]
        quotes = text.count('"') + parts[1].count('"')
        while quotes % 2 and parts[-1] and len(parts) < 10_000:
            parts.append(file.readline(MAX_ROW))
            quotes += parts[-1].count('"')
        if len(parts[-1]) == MAX_ROW:
            raise TooLarge(f"has a row of over {MAX_ROW // MIB} MiB; is it a table?")
        yield "".join(parts)


def _regular(text: str, separator: str, width: int) -> list[Any] | None:
    """Read a block with Arrow, if it can.

    Arrow is far faster than `csv`, but takes only full rows with no space before a quote.
    """
    if ' "' in text or text.count('"') % 2:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**30),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, "large_string")),
        )
    except pyarrow.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns]


def _ragged(text: str, separator: str, width: int, first_line: int) -> list[Any]:
    csv.field_size_limit(MAX_ROW)
    rows: list[list[str]] = []
    lines = io.StringIO(text, newline="")
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            if any(row[width:]):
                raise UserError(
                    f"line {first_line + len(rows)}: more cells than the header has; "
                    f"put quotes around any that hold {separator!r}"
                )
            rows.append(row)
    except csv.Error as error:
        raise UserError(f"line {first_line + len(rows)}: {error}; correct it") from error
    last = first_line + len(rows) - 1
    if text.count('"') % 2 and rows[-1] and rows[-1][-1].endswith(("\n", "\r")):
        raise UserError(f"line {last}: a quote is not closed; correct it")
    if len(rows[-1]) < width and any(rows[-1]) and not text.endswith(("\n", "\r")):
        raise UserError(f"line {last}: the row is cut off; save the file again")
    padded = (row[:width] + [""] * (width - len(row)) for row in rows)
    return [pyarrow.array(cells, "large_string") for cells in zip(*padded, strict=True)]
