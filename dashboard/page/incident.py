"""One incident: its evidence, and what to do about it."""

import streamlit as st

from dashboard import figures, session, widgets
from data import store
from data.model.records import now
from data.store import browse, incidents, triage
from data.text import one_line, short
from report.detail import Detail, label, load_detail, where
from report.render import render
from report.trends import load_trends, subject_of

MEANINGS = {
    "acknowledged": "Someone is on it; it stays open.",
    "expected": "The new level is intended.",
    "noise": "Nothing really changed.",
    "new": "Take a mark back.",
}


def triage_form(detail: Detail) -> None:
    st.subheader("Triage", anchor=False)
    if not (who := session.signed_in()):
        return
    lanes = sorted({member.lane for member in detail.members})
    with st.form(f"triage{detail.incident.incident_id}", border=False):
        state = st.radio(
            "Mark as",
            list(MEANINGS),
            captions=list(MEANINGS.values()),
            label_visibility="collapsed",
        )
        lane = (
            st.selectbox("Cases", lanes, index=None, placeholder="All cases")
            if len(lanes) > 1
            else None
        )
        bug_url, note = st.text_input("Bug link"), st.text_input("Note")
        if st.form_submit_button("Save", type="primary"):
            case, gpu = lane[:2] if lane else (None, None)
            with store.updating(session.path()) as db:
                decision = triage.Decision(state, who, case, gpu, bug_url.strip(), note.strip())
                triage.triage(db, detail.incident.incident_id, decision)
            st.rerun()


def evidence(detail: Detail) -> None:
    if detail.events:
        st.subheader("Log lines", anchor=False)
        widgets.log_lines(detail.events)
    if detail.last_lines:
        with st.expander("End of the log"):
            st.code(detail.last_lines, language=None)
    if detail.config:
        st.subheader("Config diff", anchor=False)
        widgets.table(
            [dict(zip(("Key", "Before", "After"), row, strict=True)) for row in detail.config]
        )
    if detail.suspects:
        st.subheader("Suspect commits", anchor=False)
        st.text(detail.suspect_range)
        rows = [
            {"Commit": short(one.sha), "Subject": one.subject, "Author": one.author}
            | ({"Link": one.url} if one.url else {})
            for one in detail.suspects
        ]
        widgets.table(
            rows, column_config={"Link": st.column_config.LinkColumn(display_text="open")}
        )
    st.subheader(f"Cases hit ({detail.incident.case_count})", anchor=False)
    widgets.table(detail.cases)


with session.database() as db:
    every = incidents.list_incidents(db)
    if not every and "id" not in st.query_params:
        st.info("There have been no incidents.")
        st.stop()
    detail = load_detail(db, session.settings(), st.query_params.get("id") or every[0].incident_id)
    incident = detail.incident
    trend = load_trends(db, session.settings(), [subject_of(incident.lead)]).get(
        subject_of(incident.lead)
    )
    events = browse.event_kinds(db, [mark.run_id for mark in trend.points] if trend else [])
    newest = max((lane.last_run for lane in browse.active_lanes(db)), default=incident.since)
st.query_params["id"] = str(incident.incident_id)

title, picker = st.columns([3, 2], vertical_alignment="bottom")
title.header(f"Incident {incident.incident_id}", anchor=False)
with picker:
    names = {
        str(
            one.incident_id
        ): f"{one.incident_id}: {label(one)}, {one.state}, {one_line(where(one))}"
        for one in every
    }
    session.choice(
        "Incident",
        "id",
        list(names),
        next(iter(names)),
        format_func=names.get,
        label_visibility="collapsed",
    )
st.markdown(widgets.tags(incident, now()))
widgets.story(incident)
if trend:
    commits = incident.last_good_commit, incident.first_bad_commit
    widgets.chart_of_runs(
        figures.incident(trend, incident.lead, commits, events, newest),
        f"trend{incident.incident_id}",
    )

left, right = st.columns([7, 3], gap="large")
with left:
    for line in filter(None, [detail.certainty, detail.moved and f"Moved: {detail.moved}."]):
        st.text(line)
    evidence(detail)
    if detail.history:
        st.subheader("Triage history", anchor=False)
        columns = ("When", "Who", "Marked as", "Cases", "Bug", "Note")
        widgets.table([dict(zip(columns, row.values(), strict=True)) for row in detail.history])
    with st.expander("Bug report to copy"):
        st.code(
            render("bug.md", detail=detail, settings=session.settings()),
            language="markdown",
            wrap_lines=True,
        )
with right:
    triage_form(detail)
    if incident.bug_url:
        st.link_button("Open the bug", incident.bug_url)
    lane = incident.lead.lane
    link = {"case": lane.case_name, "branch": lane.branch}
    st.page_link("page/trends.py", label="Every metric and GPU of this case →", query_params=link)
