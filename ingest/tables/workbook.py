"""The cells of an Excel workbook, as it shows them."""

import zipfile
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data.errors import UserError
from ingest.files import MIB, TooLarge

# Unpacked. A cell takes about ten times its XML in memory.
MAX_WORKBOOK = 64 * MIB
MAX_CELLS = 5_000_000


@dataclass(frozen=True, slots=True)
class Sheet:
    title: str
    rows: list[list[Any]]
    # The formulas that were saved without their results: row, column from 0, and name.
    uncomputed: list[tuple[int, int, str]]

    def require_values(self, rows: Container[int], columns: Container[int]) -> None:
        for row, column, name in self.uncomputed:
            if row in rows and column in columns:
                raise UserError(
                    f"cell {name} holds a formula with no saved result; "
                    "open the workbook in a spreadsheet program and save it"
                )


def read_sheets(path: Path) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > MAX_WORKBOOK:
            raise TooLarge(f"unpacks to over {MAX_WORKBOOK // MIB} MiB; save it as CSV")
        with path.open("rb") as file:
            shown = openpyxl.load_workbook(file, data_only=True)
            written = openpyxl.load_workbook(file, read_only=True)
            return [_sheet(sheet, written[sheet.title]) for sheet in shown.worksheets]
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise UserError("the workbook is cut off or damaged; save it again") from error


def _sheet(shown: Any, written: Any) -> Sheet:
    # Some programs state a wrong size, which would hide rows.
    written.reset_dimensions()
    rows, uncomputed, cells = [], [], 0
    for number, row in enumerate(written.rows, 1):
        if (cells := cells + len(row)) > MAX_CELLS:
            raise TooLarge(f"has over {MAX_CELLS:,} cells in a sheet; save it as CSV")
        rows.append([cell.value for cell in row])
        for column, cell in enumerate(row):
            if cell.data_type == "f":
                result = shown[cell.coordinate]
                rows[-1][column] = result.value
                # A formula that gave empty text is saved with the type of text.
                if result.value is None and result.data_type == "n":
                    uncomputed.append((number, column, cell.coordinate))
    for merged in shown.merged_cells.ranges:
        # A cell that spans several rows stands in each of them.
        column, spanned = merged.min_col - 1, rows[merged.min_row - 1 : merged.max_row]
        for row in spanned:
            row += [None] * (column + 1 - len(row))
            row[column] = spanned[0][column]
    return Sheet(shown.title, rows, uncomputed)
