"""Pieces that several pages show. Users' text goes through `st.text`, `st.code` or a table only."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import pandas as pd
import streamlit as st

from dashboard import session
from data.model.findings import Incident
from data.model.metrics import metric_named
from data.model.records import Event
from data.model.words import Cause, Triage
from data.store import browse, history
from data.text import age
from report.detail import commit_url, label, where

_SIGNS = {"regression": "▼", "failure": "✕", "missing": "○", "improvement": "▲"}
_COLOURS = {"regression": "orange", "failure": "violet", "missing": "gray", "improvement": "blue"}
ROW_HEIGHT = 35


def tags(incident: Incident, as_of: datetime, *, is_new: bool = False) -> str:
    """Markdown made only of our own words and numbers."""
    colour = _COLOURS[incident.kind] if incident.is_open else "gray"
    facts = [incident.state, *[f"cause: {incident.cause}"] * (incident.cause != Cause.UNKNOWN)]
    facts += [incident.triage] * (incident.triage != Triage.NEW)
    facts += [f"open for {age(as_of - incident.since)}"] * incident.is_open
    badge = f":{colour}-badge[**{_SIGNS[incident.kind]} {label(incident)}**]"
    return f"{badge}{' :blue-badge[**new**]' * is_new} :gray[{' · '.join(facts)}]"


def story(incident: Incident) -> None:
    with st.container(key=f"where{incident.incident_id}"):
        st.text(where(incident))
    st.text(incident.summary.replace(" %", "\N{NO-BREAK SPACE}%"))


def table(rows: Sequence[Mapping[str, Any]], most_rows: int = 12, **options: Any) -> None:
    height: int | Literal["content"] = (
        "content" if len(rows) <= most_rows else ROW_HEIGHT * (most_rows + 1) + 3
    )
    st.dataframe(pd.DataFrame(rows), hide_index=True, height=height, placeholder="", **options)


def chart(figure: Any, key: str, **options: Any) -> None:
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **options)


def log_lines(events: Sequence[Event]) -> None:
    for event in events:
        amount = (
            f", {event.seconds:.1f} s"
            if event.seconds
            else f", {event.occurrences} times" * (event.occurrences > 1)
        )
        st.text(f"{event.kind}{amount}: {event.source}, line {event.line}")
        st.code(event.text, language=None, wrap_lines=True)


def chart_of_runs(figure: Any, key: str) -> None:
    """A chart in which selecting a point opens its run, and puts it in the link."""

    def select() -> None:
        points = st.session_state[key].selection.points
        if chosen := [point["customdata"] for point in points if "customdata" in point]:
            st.query_params["run"] = str(chosen[0])

    chart(figure, key, on_select=select, selection_mode="points")
    if wanted := st.query_params.get("run"):
        with st.container(border=True):
            _run(wanted)
    else:
        st.caption("Select a point to open its run. The band is twice the noise around each level.")


def _run(wanted: str) -> None:
    with session.database() as db:
        is_number = wanted.isascii() and wanted.isdigit() and len(wanted) < 18
        run = next(iter(history.run_details(db, [int(wanted)] if is_number else []).values()), None)
        commit = browse.commit_details(db, run.commit_sha) if run else {}
    if run is None:
        session.problem(f"The link names an unknown run: {wanted}.")
        return
    st.subheader(f"Run {run.run_id}: {run.status}", anchor=False)
    st.text(f"{run.case_name} on {run.gpu}, {run.run_time:%Y-%m-%d %H:%M} UTC")
    st.text(f"Commit: {run.commit_sha} {commit.get('subject', '')}\nSource: {run.source}")
    if url := commit_url(session.settings(), run.commit_sha, commit.get("url")):
        st.link_button("Open the commit", url)
    left, right = st.columns(2)
    with left:
        if run.values:
            metrics = map(metric_named, run.values)
            table(
                [
                    {"Metric": one.label, "Value": run.values[one.name], "Unit": one.unit}
                    for one in metrics
                ],
                8,
            )
    with right:
        if run.config:
            table([{"Key": key, "Value": text} for key, text in run.config.items()], 8)
    log_lines(run.events)
    if run.last_lines:
        st.code(run.last_lines, language=None, height=200)
