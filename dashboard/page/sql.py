"""Ask the database anything, in a sandbox."""

from itertools import groupby

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dashboard import figures, session, widgets
from data.errors import UserError
from data.store import browse, sandbox
from data.text import count

EXAMPLES = browse.example_queries()


def use_example() -> None:
    st.query_params["query"] = EXAMPLES[st.session_state.example]


def draw(frame: pd.DataFrame) -> None:
    """The first column goes across, and each numeric one after it is a line or a set of bars."""
    across, figure = frame.iloc[:, 0], go.Figure()
    is_named = not pd.api.types.is_numeric_dtype(across)
    is_time = is_named and across.astype(str).str.match(r"\d{4}-\d\d-\d\d").all()
    for name in frame.iloc[:, 1:].select_dtypes("number"):
        trace = go.Bar if is_named and not is_time else go.Scatter
        figure.add_trace(
            trace(
                x=across.map(figures.plain) if is_named else across,
                y=frame[name],
                name=figures.plain(name),
            )
        )
    if figure.data:
        widgets.chart(
            figures.styled(figure, 400, showlegend=True, colorway=figures.PALETTE), "answer"
        )
    else:
        st.info("A chart needs a numeric column after the first.")


def show(answer: sandbox.Answer) -> None:
    # A table takes one type in each column, so lists and structs are shown as text.
    rows = [
        [str(cell) if isinstance(cell, list | dict) else cell for cell in row]
        for row in answer.rows
    ]
    frame = pd.DataFrame(rows, columns=sandbox.distinct(answer.columns))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        view = session.choice("Show as", "view", ["table", "chart"], "table", width=140)
        csv = "".join(sandbox.csv_lines(answer.columns, rows))
        st.download_button("Download CSV", csv, "perfsanity.csv", "text/csv", on_click="ignore")
    if view == "chart":
        draw(frame)
    else:
        st.dataframe(frame, hide_index=True, placeholder="NULL")
    st.caption(
        count(len(rows), "row")
        + ", cut off at the limit; `perfsanity sql` gives all" * answer.is_cut
    )


left, right = st.columns([7, 3], gap="large")
with right, session.database() as db:
    st.subheader("Views", anchor=False)
    for (view, about), columns in groupby(
        browse.schema(db), lambda row: (row["view_name"], row["about"])
    ):
        with st.expander(f"`{view}`"):
            st.markdown(
                "\n".join(
                    [about, *(f"- `{one['column_name']}`: {one['comment']}" for one in columns)]
                )
            )
with left:
    st.selectbox(
        "Examples",
        list(EXAMPLES),
        index=None,
        key="example",
        on_change=use_example,
        placeholder="Start from a common question",
    )
    query = session.text("Query", "query", next(iter(EXAMPLES.values())), area=True, height=170)
    limits = f"{sandbox.SECONDS} s, {sandbox.MEMORY_MIB:,} MiB and {sandbox.ROWS:,} rows"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Run", type="primary")
        st.caption(f"Read-only, and limited to {limits}.")
    try:
        show(sandbox.ask_apart(session.path(), query))
    except UserError as error:
        session.problem(str(error))
