"""The forms by which a person marks an incident or retires a case."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from dashboard import saving
from data.errors import UserError
from data.model.findings import LaneKey
from data.model.words import Triage
from data.store import retirement, triage
from data.text import count
from perfsanity.updating import Update
from report.detail import Detail

MEANINGS = {
    Triage.ACKNOWLEDGED: "Someone is on it; it stays open.",
    Triage.EXPECTED: "The change is intended.",
    Triage.NOISE: "Nothing really changed.",
    Triage.NEW: "Take a mark back.",
}


def triage_form(detail: Detail, who: str) -> None:
    incident = detail.incident
    place = f"incident {incident.incident_id}"

    def field(label: str, value: str = "") -> str:
        shown = st.text_input(
            label, value, key=f"{place}.{label}", placeholder=label, label_visibility="collapsed"
        )
        return shown.strip()

    with st.form(place, border=False):
        # With none chosen, a note or an assignee leaves the marks as they are.
        state = st.radio(
            "Mark as",
            list(MEANINGS),
            index=0 if incident.triage == Triage.NEW else None,
            key=f"{place}.mark",
            captions=list(MEANINGS.values()),
            label_visibility="collapsed",
        )
        lane = _one_of(sorted({member.lane for member in detail.members}), "All cases")
        assignee = field("Assignee", incident.assignee or "")
        typed = triage.Decision(
            state, who, lane and [lane[:2]], field("Bug link"), field("Note"), assignee
        )

        def store(update: Update) -> str:
            is_same = assignee == (incident.assignee or "")
            if is_same and not (state or typed.bug_url or typed.note):
                raise UserError("choose a mark, or change one of the fields")
            decision = replace(typed, assignee=None) if is_same else typed
            cases = triage.triage(update.db, incident.incident_id, decision)
            return f"{count(cases, 'case')} {state}." if state else ""

        saving.button("Save", place, typed, store)


def retire_form(lanes: Sequence[LaneKey], who: str, every: str) -> None:
    """`every` names all of `lanes`, for the choice between them."""
    with st.form("retire", border=False):
        st.caption("A retired case is no longer expected, and its incidents close, until it runs.")
        lane = _one_of(lanes, every)
        chosen = [lane] if lane else lanes

        def store(update: Update) -> str:
            for one in chosen:
                retirement.retire(update.db, one.case_name, one.gpu, who)
            return f"{count(len(chosen), 'case')} retired."

        saving.button("Retire", "retire", chosen, store)


def _one_of(lanes: Sequence[LaneKey], every: str) -> LaneKey | None:
    if len(lanes) == 1:
        return None
    return st.selectbox("Cases", lanes, index=None, placeholder=every, label_visibility="collapsed")
