"""The forms by which a person marks an incident or retires a case."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import streamlit as st

from dashboard import save_button
from data.errors import UserError
from data.model.enums import Triage
from data.model.findings import LaneKey
from data.store import triage
from data.text import count
from perfsanity.jobs import decide
from report.detail import Detail

MEANINGS = {
    Triage.ACKNOWLEDGED: "Someone is on it; it stays open.",
    Triage.EXPECTED: "The change is intended.",
    Triage.NOISE: "Nothing really changed.",
    Triage.NEW: "Take a mark or a retirement back.",
}


def triage_form(
    detail: Detail, shown: Sequence[LaneKey], others: Mapping[int, str], who: str
) -> None:
    """A form that starts empty, so that a save holds only what this person has entered.

    A mark is for the `shown` cases, which narrowing may have made fewer than all. `others` names
    the incidents that can be marked with this one.
    """
    incident = detail.incident
    place = f"incident {incident.incident_id}"
    key = save_button.form_key(place)
    is_narrowed = len(shown) < len({member.lane for member in detail.members})

    def field(label: str, placeholder: str = "") -> str | None:
        typed = st.text_input(
            label,
            key=f"{key}.{label}",
            placeholder=placeholder or label,
            label_visibility="collapsed",
        )
        return typed.strip() or None

    with st.form(key, border=False):
        state = st.radio(
            "Mark as",
            list(MEANINGS),
            index=None,
            key=f"{key}.mark",
            captions=list(MEANINGS.values()),
            label_visibility="collapsed",
        )
        every = f"The {count(len(shown), 'case')} shown" if is_narrowed else "All cases"
        lane = _one_of(shown, every, key)
        if is_narrowed:
            st.caption(f"A mark covers only the {count(len(shown), 'case')} that you narrowed to.")
        assignee = field(
            "Assignee", f"Assignee, now {incident.assignee}" if incident.assignee else ""
        )
        if incident.assignee and st.checkbox("Assign to nobody", key=f"{key}.nobody"):
            assignee = ""
        along = (
            st.multiselect(
                "Other incidents",
                others,
                key=f"{key}.along",
                format_func=others.__getitem__,
                placeholder="The same for other incidents",
                label_visibility="collapsed",
            )
            if others and not is_narrowed
            else []
        )
        chosen = [key[:2] for key in ([lane] if lane else shown)] if lane or is_narrowed else None
        decision = triage.Decision(state, who, chosen, field("Bug link"), field("Note"), assignee)

        def store(path: Path) -> str:
            if not (state or decision.bug_url or decision.note or assignee is not None):
                raise UserError("choose a mark, or fill in one of the fields")
            cases = sum(decide.mark(path, [incident.incident_id, *along], decision))
            return f"Marked {count(cases, 'case')} as {state}." if state else ""

        save_button.button("Save", place, (decision, along), store)


def retire_form(lanes: Sequence[LaneKey], who: str, every: str, *, undo: bool = False) -> None:
    """Ask which cases to retire. `every` names all of `lanes`, for the choice between them."""
    with st.form(key := save_button.form_key("retire"), border=False):
        if not undo:
            st.caption("A retired case is not expected, and its incidents close, until it runs.")
        lane = _one_of(lanes, f"{every} ({len(lanes):,})", key)
        chosen = [lane] if lane else lanes

        def store(path: Path) -> str:
            decide.retire(path, chosen, who, undo=undo)
            return f"{count(len(chosen), 'case')} {'expected again' if undo else 'retired'}."

        save_button.button("Expect again" if undo else "Retire", "retire", (chosen, undo), store)


def _one_of(lanes: Sequence[LaneKey], every: str, key: str) -> LaneKey | None:
    if len(lanes) == 1:
        return None
    return st.selectbox(
        "Cases",
        lanes,
        index=None,
        key=f"{key}.case",
        placeholder=every,
        label_visibility="collapsed",
    )
