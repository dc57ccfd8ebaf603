"""Store a decision once, however often its button is pressed, and say how it went."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

import streamlit as st

from dashboard import markup, session
from data.errors import UserError

# A press this soon after the same decision was stored is the rest of a double click.
ECHO_SECONDS = 2


@dataclass(slots=True)
class _Saves:
    """One visitor's. Each press runs the page again in a thread of its own, and they share this."""

    lock: Lock = field(default_factory=Lock)
    decision: object = None
    stored_at: float = 0.0
    words: str = ""
    # For each place on the page, whether its last save worked, and the words to show.
    outcomes: dict[str, tuple[bool, str]] = field(default_factory=dict)
    # How many saves have worked at each place.
    counts: Counter[str] = field(default_factory=Counter)


def _saves() -> _Saves:
    saves: _Saves = st.session_state.setdefault("saves", _Saves())
    return saves


def form_key(place: str) -> str:
    """A key for a form and its fields that is new after each save, so that they start empty."""
    return f"{place}.{_saves().counts[place]}"


def button(label: str, place: str, decision: object, store: Callable[[Path], str]) -> None:
    """A form's button. `store` writes `decision`, and returns what to tell the visitor."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.form_submit_button(label, type="primary"):
            with st.spinner("Saving; this waits for any ingest that is running."):
                _save(place, (place, decision), store)
            st.rerun()
        if outcome := _saves().outcomes.pop(place, None):
            worked, words = outcome
            badge = ("better", "✓ Saved") if worked else ("worse", "✕ Not saved")
            markup.show("parts.html", "verdict", *badge, words)


def _save(place: str, decision: object, store: Callable[[Path], str]) -> None:
    saves, pressed_at = _saves(), time.monotonic()
    with saves.lock:
        if decision != saves.decision or pressed_at > saves.stored_at + ECHO_SECONDS:
            try:
                words = store(session.path())
            except UserError as error:
                saves.outcomes[place] = False, str(error)
                return
            saves.decision, saves.stored_at, saves.words = decision, time.monotonic(), words
            saves.counts[place] += 1
        saves.outcomes[place] = True, saves.words
