"""Ask the database anything, in a sandbox."""

import base64
import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pandas as pd
import streamlit as st

from dashboard import filters, markup, session, url_state, widgets
from data.errors import UserError
from data.store import lookups, sandbox
from data.text import count

EXAMPLES = lookups.example_queries()
# A browser holds larger whole numbers only roughly.
EXACT = 2**53


def use_example() -> None:
    if st.session_state.example:
        st.query_params["query"] = st.session_state.query = EXAMPLES[st.session_state.example]


def use_typed() -> None:
    st.query_params["query"] = st.session_state.query
    st.session_state.example = None


def column(cells: Sequence[Any]) -> "pd.Series[Any]":
    """Make a column of cells.

    A table takes numbers or text in each column, so whatever else there is becomes text.
    """
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {float}:
        return pd.Series(cells, dtype=float)
    if kinds == {int} and all(abs(cell or 0) <= EXACT for cell in cells):
        return pd.Series(cells, dtype="Int64")
    return pd.Series([None if cell is None else str(cell) for cell in cells], dtype=str)


def download(answer: sandbox.Answer) -> None:
    """Offer the answer as a file.

    Streamlit's own button holds its file before it is pressed, when the query may be another.
    """
    csv = "".join(sandbox.csv_lines(answer.columns, answer.rows))
    content = base64.b64encode(csv.encode()).decode()
    # The time makes each script new, so that it runs for each press.
    markup.script(f"downloadCsv('{content}'); // {time.time()}")


def show(answer: sandbox.Answer) -> None:
    names = sandbox.distinct(answer.columns)
    frame = pd.DataFrame(
        {name: column([row[at] for row in answer.rows]) for at, name in enumerate(names)}
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        view = url_state.switch("Show as", "view", ["table", "chart"])
        cut = ", cut off at the limit; `perfsanity sql` gives all" if answer.is_cut else ""
        st.caption(count(len(frame), "row") + cut)
    if view == "chart":
        from dashboard.figures import answers

        widgets.chart(answers.answer(frame), "answer")
    else:
        st.dataframe(frame, hide_index=True, placeholder="NULL")


scope = filters.bar()
lanes = [(*place, scope.branch) for place in scope.cases] if filters.in_link() else None
left, right = st.columns([3, 1], gap="medium")
with right:
    widgets.heading("Views")
    views = groupby(
        lookups.schema(session.database()), lambda row: (row["view_name"], row["about"])
    )
    markup.show("parts.html", "views", [(*view, list(columns)) for view, columns in views])
with left:
    st.selectbox(
        "Examples",
        list(EXAMPLES),
        index=None,
        key="example",
        on_change=use_example,
        placeholder="Start from a common question",
        label_visibility="collapsed",
    )
    query = st.query_params.get("query", next(iter(EXAMPLES.values())))
    # To set the field on every drawing would wipe what is typed and not yet run.
    if "query" not in st.session_state or st.session_state.get("linked_query") != query:
        st.session_state.query = st.session_state.linked_query = query
    with st.form("sql", border=False):
        st.text_area("Query", key="query", height=190, label_visibility="collapsed")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.form_submit_button("Run", type="primary", on_click=use_typed)
            wants_file = st.form_submit_button("Download CSV", on_click=use_typed)
            limits = f"{sandbox.SECONDS} s, {sandbox.MEMORY_MIB:,} MiB and {sandbox.ROWS:,} rows"
            held = f" The views hold the {count(len(lanes), 'case')} narrowed to." if lanes else ""
            st.caption(f"Read-only, and limited to {limits}.{held}")
    try:
        answer = sandbox.ask_apart(session.path(), query, lanes=lanes)
        if wants_file:
            download(answer)
        show(answer)
    except UserError as error:
        session.problem(str(error))
