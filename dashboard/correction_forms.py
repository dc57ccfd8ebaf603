"""The forms by which a person corrects an incident: its culprit, its cases, and a note."""

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from dashboard import save_button
from data.errors import UserError
from data.model.notes import Note
from data.store.triage import Decision
from data.text import count, one_line
from ingest.times import parse_time
from perfsanity.jobs import decide
from report.detail import Detail

_NONE = "None: take it back"


def culprit_form(detail: Detail, who: str) -> None:
    names = {one_line(str(suspect)): suspect.sha for suspect in detail.suspects}
    names |= {_NONE: ""} if detail.incident.culprit_commit else {}
    with st.form(key := save_button.form_key("culprit"), border=False):
        chosen = st.selectbox(
            "Culprit",
            list(names),
            None,
            key=f"{key}.commit",
            placeholder="A suspect, or any hash",
            accept_new_options=True,
        )

        def store(path: Path) -> str:
            if not chosen:
                raise UserError("choose a commit, or type its hash")
            decision = Decision(None, who, culprit=names.get(chosen, chosen))
            decide.mark(path, [detail.incident.incident_id], decision)
            return ""

        save_button.button("Record", "culprit", (detail.incident.incident_id, chosen), store)


def merge_form(detail: Detail, others: Mapping[int, str], who: str) -> None:
    with st.form(key := save_button.form_key("merge"), border=False):
        heir = st.selectbox(
            "Merge into",
            list(others),
            None,
            others.__getitem__,
            key=f"{key}.heir",
            placeholder="Another incident",
        )

        def store(path: Path) -> str:
            if heir is None:
                raise UserError("choose the incident that this one is part of")
            moved = decide.merge(path, [detail.incident.incident_id], heir, Decision(None, who))
            return f"{count(moved, 'case')} joined incident {heir}."

        save_button.button("Merge", "merge", (detail.incident.incident_id, heir), store)


def split_form(detail: Detail, who: str) -> None:
    lanes = sorted({member.lane for member in detail.members})
    with st.form(key := save_button.form_key("split"), border=False):
        chosen = st.multiselect(
            "Split off", lanes, key=f"{key}.cases", placeholder="Cases with another cause"
        )

        def store(path: Path) -> str:
            if not chosen:
                raise UserError("choose the cases that have another cause")
            decision = Decision(None, who, [lane[:2] for lane in chosen])
            return f"They are incident {decide.split(path, detail.incident.incident_id, decision)}."

        save_button.button("Split", "split", (detail.incident.incident_id, chosen), store)


def note_form(detail: Detail, who: str) -> None:
    lead = detail.incident.lead
    scopes = {
        "All cases": (None, None),
        "This GPU type": (None, lead.gpu),
        "This case": (lead.case_name, lead.gpu),
    }
    with st.form(key := save_button.form_key("note"), border=False):
        text = st.text_input("Note for the charts", key=f"{key}.text", placeholder="New driver")
        time = st.text_input("Time, UTC", f"{lead.since:%Y-%m-%d %H:%M}", key=f"{key}.{lead.since}")
        scope = st.selectbox("For", list(scopes), key=f"{key}.scope")

        def store(path: Path) -> str:
            decide.note(path, Note(text, None, parse_time(time), *scopes[scope]), who)
            return ""

        save_button.button("Add note", "note", (text, time, scope), store)
