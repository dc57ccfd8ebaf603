"""Tables and charts. Users' text never goes through Markdown, which fetches what it names."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd
import streamlit as st

from dashboard import markup
from data.model.profiles import KernelDiff
from report.profiles import kernel_rows

ROW_HEIGHT = 33
# A table that scrolls ends in the middle of a row, which shows that there is more.
HALF_ROW = 19
# As data/text.py writes a number or a percentage.
_FIGURE = re.compile(r"([+-]?\d{1,3}(?:,\d{3})*(?:\.\d+)?(?:e[+-]\d+)?)( %|)")


def heading(title: str, note: str = "") -> None:
    markup.show("parts.html", "heading", title, note)


def note(words: str) -> None:
    markup.show("parts.html", "note", words)


def onward(words: str, page: str, **query: object) -> None:
    markup.show("parts.html", "onward", words, markup.address(page, **query))


def table(rows: Sequence[Mapping[str, object]], most_rows: int = 12) -> None:
    """The cells that the command line prints. A column of figures sorts as numbers."""
    frame = pd.DataFrame([{name: str(cell) for name, cell in row.items()} for row in rows])
    formats = {}
    # Config values stay as they were written: version 1.10 is not 1.1.
    for name in [] if "Key" in frame else frame.columns:
        if figures := _figures(frame[name].tolist()):
            frame[name], formats[name] = figures
    height: int | Literal["content"] = (
        "content" if len(rows) <= most_rows else ROW_HEIGHT * (most_rows + 1) + HALF_ROW
    )
    columns = {name: st.column_config.NumberColumn(format=form) for name, form in formats.items()}
    st.dataframe(frame, hide_index=True, height=height, placeholder="", column_config=columns)


def _figures(cells: Sequence[str]) -> tuple[list[float | None], str] | None:
    """The numbers and their format, if every cell is empty or a figure in one unit."""
    found = {cell: _FIGURE.fullmatch(cell) for cell in cells if cell}
    figures = {cell: match for cell, match in found.items() if match}
    units = {match[2] for match in figures.values()}
    if len(figures) < len(found) or len(units) != 1:
        return None
    numbers = {cell: float(match[1].replace(",", "")) for cell, match in figures.items()}
    sign = "+" if all(cell[0] in "+-" for cell in figures) else ""
    decimals = {len(match[1].partition(".")[2]) for match in figures.values()}
    digits = f".{decimals.pop()}f" if len(decimals) == 1 else ".15g"
    return list(map(numbers.get, cells)), f"%{sign},{digits}{units.pop().replace('%', '%%')}"


def kernels(title: str, caption: str, diff: KernelDiff) -> None:
    heading(title, caption)
    if rows := kernel_rows(diff):
        longest = max(
            max(change.us_before, change.us_after) for change in diff.changes[: len(rows)]
        )
        markup.show("incidents.html", "kernels", diff, rows, longest or 1)


def to_copy(label: str, write: Callable[[], str]) -> None:
    """Offer a text to copy.

    Written only once it is opened, which spares every other visit the wait.
    """
    drawer = st.expander(label, on_change="rerun")
    if drawer.open:
        drawer.code(write(), language=None, wrap_lines=True)


def chart(figure: Any, key: str, **options: Any) -> None:
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **options)
