"""The answer to a query as a chart, in which no two rows are added together."""

from typing import Any

import pandas as pd

from dashboard.figures import PALETTE, axis, figure, look, plain, stacked
from data.errors import UserError

MOST_MEASURES = 4
# Longer text, such as a summary, names no line.
LONGEST_NAME = 100


def answer(frame: pd.DataFrame) -> Any:
    """Draw a query's answer.

    The first column goes across, each column of numbers gets a row, and text splits lines.
    """
    across, rest = frame.iloc[:, 0], frame.iloc[:, 1:]
    measures = list(rest.select_dtypes("number"))
    if not measures or frame.empty:
        raise UserError("A chart needs rows, and a column of numbers after the first.")
    texts = rest.drop(columns=measures)
    groups = _joined(texts[[name for name in texts if texts[name].str.len().max() <= LONGEST_NAME]])
    is_number = pd.api.types.is_numeric_dtype(across)
    is_ordered = is_number or across.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all()
    if groups.nunique() > len(PALETTE):
        if is_ordered:
            raise UserError(f"That is {groups.nunique()} lines; narrow it to {len(PALETTE)}.")
        across, groups = _joined(pd.concat([across, groups], axis=1)), pd.Series("", frame.index)
    places = across if is_number else across.fillna("NULL").map(plain)
    if pd.concat([places, groups], axis=1).duplicated().any():
        kind = {"mode": "markers"}
    else:
        kind = {"mode": "lines+markers"} if is_ordered else {"type": "bar"}
    traces = [
        kind
        | {"x": places[rows], "y": frame[measure][rows], "yaxis": f"y{row}"}
        | {"name": plain(name), "legendgroup": name, "showlegend": bool(name) and row == 1}
        | {"marker": {"color": look(position)[0]}}
        for row, measure in enumerate(measures[:MOST_MEASURES], 1)
        for position, (name, rows) in enumerate(groups.groupby(groups).groups.items())
    ]
    layout = stacked([axis(str(measure)) for measure in measures[:MOST_MEASURES]])
    layout["xaxis"] |= {"type": "-" if is_ordered else "category"}
    return figure(traces, 200 * min(len(measures), MOST_MEASURES) + 200, barmode="group", **layout)


def _joined(columns: pd.DataFrame) -> "pd.Series[str]":
    rows = columns.fillna("NULL").to_numpy(dtype=object)
    return pd.Series([" · ".join(map(str, row)) for row in rows], columns.index, dtype=str)
