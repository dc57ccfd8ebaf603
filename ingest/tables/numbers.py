"""Numbers as people write them: 1234.5, 1234,5, "1,234.5", 1.234,5 and 1 234,5."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from numpy.typing import NDArray

# What stands where nothing was measured, or where a division went wrong.
_BLANKS = (
    *("", "-", "–", "—", "n/a", "na", "null", "none", "<na>"),  # noqa: RUF001
    *("nan", "-nan", "inf", "+inf", "-inf", "infinity", "-infinity"),
    *("#n/a", "#div/0!", "#num!", "#value!"),
)
# Enough cells to tell a column of numbers from one of words.
SAMPLE = 100_000
_SPACING = "[ '’]"  # noqa: RUF001


class BadCell(Exception):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def _pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{group}|{_SPACING})\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"


def _texts(cells: "pd.Series[Any]") -> tuple["pd.Series[Any]", NDArray[np.bool_]]:
    texts = cells.astype("str").str.normalize("NFKC").str.strip()
    return texts, texts.str.lower().isin(_BLANKS).to_numpy()


def is_numeric(cells: "pd.Series[Any]") -> bool:
    """Whether a column holds numbers.

    Mostly numbers: a stray word among them is then an error, not a reason to ignore them.
    """
    texts, blank = _texts(cells.iloc[:: max(len(cells) // SAMPLE, 1)])
    numbers = texts.str.fullmatch(f"{_pattern('.')}|{_pattern(',')}").sum()
    return bool(numbers > (~blank).sum() / 2)


def parse_numbers(
    cells: "pd.Series[Any]", stated: str | None, usual: str | None
) -> NDArray[np.float64]:
    """Read a column's numbers.

    NaN where a cell is blank. The column's own cells say which decimal mark it uses. Where all fit
    both marks, as 1,234 does, the one `usual` for the kind of file decides.
    """
    values = _plain(cells) if (stated or usual) == "." else None
    if values is None:
        values = _written(cells, stated, usual)
    if (huge := np.abs(values) >= 1e18).any():
        raise BadCell(int(huge.argmax()), "the number is too large to be measured; correct it")
    return values


def _plain(cells: "pd.Series[Any]") -> NDArray[np.float64] | None:
    """What programs write needs no look at each cell."""
    try:
        values = pyarrow.array(cells).cast("float64").to_numpy(zero_copy_only=False)
    except pyarrow.ArrowException:
        return None
    return np.where(np.isinf(values), np.nan, values)


def _written(cells: "pd.Series[Any]", stated: str | None, usual: str | None) -> NDArray[np.float64]:
    texts, blank = _texts(cells)
    fits = {}
    for decimal in stated or ".,":
        fits[decimal] = texts.str.fullmatch(_pattern(decimal)).to_numpy(dtype=bool) | blank
        if fits[decimal].all() and decimal in (usual, stated):
            break
    decimal = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[decimal].all():
        row = int(fits[decimal].argmin())
        raise BadCell(row, f"{texts.iloc[row][:40]!r} is not a number like the others; correct it")
    if len(fits) == 2 and all(fit.all() for fit in fits.values()):
        marked = texts.str.contains("[.,]").to_numpy(dtype=bool)
        if marked.any():
            row = int(marked.argmax())
            raise BadCell(
                row,
                f"{texts.iloc[row]!r} could have a decimal mark or a thousands mark; "
                "pass --decimal . or --decimal ,",
            )
    if texts.str.contains(f"{_SPACING}|," if decimal == "." else f"{_SPACING}|[.,]").any():
        texts = texts.str.replace(f"{_SPACING}|{',' if decimal == '.' else '[.]'}", "", regex=True)
        texts = texts.str.replace(",", ".")
    values = texts.mask(blank).astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(values, dtype=np.float64)
