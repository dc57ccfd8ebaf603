"""Charts whose points are runs, and the panel that opens for one."""

from pathlib import Path
from typing import Any

import streamlit as st

from dashboard import markup, save_button, session, url_state, widgets
from dashboard.figures import exact
from data.errors import UserError
from data.model.history import RunDetails
from data.model.metrics import metric_named
from data.store import history, lookups
from data.store.selection import Selection
from perfsanity.jobs import decide
from report.detail import commit_url, web_address


def chart(figure: Any, name: str) -> None:
    """Draw a chart of runs. Selecting a point puts its run in the link, which opens the panel."""
    # Under a new key a chart forgets its selection, so that the same point can be opened again.
    key = f"{name}.{st.session_state.get('panels_closed', 0)}"

    def select() -> None:
        points = st.session_state[key].selection.points
        if chosen := [point["customdata"] for point in points if "customdata" in point]:
            st.query_params["run"] = str(chosen[0])

    figure.update_layout(dragmode="zoom", clickmode="event+select")
    widgets.chart(figure, key, on_select=select, selection_mode="points")


def panel() -> None:
    """Show the run that the link names, if it names one."""
    if not (wanted := st.query_params.get("run")):
        return
    db = session.database()
    is_number = wanted.isascii() and wanted.isdigit() and len(wanted) < 18
    run = history.run_details(db, [int(wanted)]).get(int(wanted)) if is_number else None
    if run is None:
        session.problem(str(url_state.unknown("run", [wanted])))
        return
    # A dialog is drawn again on its own, when the database is closed, so it is given all it needs.
    commit, excluded = (
        lookups.commit_details(db, run.commit_sha),
        lookups.why_excluded(db, run.run_id),
    )
    url = commit_url(session.settings(), run.commit_sha, commit.get("url"))
    drawer = st.dialog(
        f"Run {run.run_id}: {run.status}", width=560, position="right", on_dismiss=_close
    )
    drawer(_run)(run, commit.get("subject"), url, excluded)


def _close() -> None:
    url_state.forget("run")
    st.session_state["panels_closed"] = st.session_state.get("panels_closed", 0) + 1


def _run(run: RunDetails, subject: str | None, url: str | None, excluded: str | None) -> None:
    values = [
        (metric_named(name).label, f"{exact(value)} {metric_named(name).unit}")
        for name, value in sorted(run.values.items())
    ]
    markup.show("runs.html", "facts", run, subject, url, excluded, values)
    if job := web_address(run.config.get("url")):
        st.link_button("Open the CI job", job)
    if run.events:
        markup.show("parts.html", "log_lines", run.events)
    if run.last_lines:
        markup.show("parts.html", "log", run.last_lines)
    if run.config:
        markup.show("runs.html", "config", run.config)
    _exclusion(run, excluded)


def _exclusion(run: RunDetails, excluded: str | None) -> None:
    widgets.heading("Exclusion", "An excluded run stays stored, and is out of every judgement.")
    if not (who := session.signed_in("run")):
        return
    with st.form("exclusion", border=False):
        reason = None if excluded else st.text_input("Reason").strip()

        def store(path: Path) -> str:
            if reason == "":
                raise UserError("give a reason, for those who wonder later")
            decide.exclude(path, Selection(run=run.run_id), reason, who)
            return "It counts again." if excluded else "The run is excluded."

        label = "Count this run again" if excluded else "Exclude this run"
        save_button.button(label, f"run {run.run_id}", reason, store)
