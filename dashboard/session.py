"""What every page needs: the database, the settings, and who is looking."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import streamlit as st

from dashboard import sign_in
from dashboard.server import LOOPBACK
from data.model.settings import Settings, load_settings
from data.model.short_names import ShortNames
from data.store import Database, lookups, reading
from data.store.settings import over_stored
from data.store.triage import local_user

_drawing: ContextVar[tuple[Database, Settings, ShortNames]] = ContextVar("drawing")


def path() -> Path:
    return load_settings().database(None)


@contextmanager
def opened() -> Iterator[Database]:
    """Open the database.

    Once for each drawing, so that a page is of one moment, and new data needs no restart.
    """
    with reading(path()) as db:
        token = _drawing.set((db, over_stored(db, load_settings()), lookups.short_names(db)))
        try:
            yield db
        finally:
            _drawing.reset(token)


def database() -> Database:
    return _drawing.get()[0]


def settings() -> Settings:
    return _drawing.get()[1]


def short(text: str) -> str:
    """A text with its long case names shortened."""
    return _drawing.get()[2](text)


def signed_in(place: str) -> str | None:
    """Who may change things. Anyone else is told why not, at this `place` on the page."""
    visit = sign_in.Visit(
        host=st.get_option("server.address"),
        peer=st.context.ip_address or LOOPBACK,
        headers=st.context.headers,
        oidc_user=_oidc_user(),
    )
    try:
        return sign_in.visitor(load_settings(), visit, local_user())
    except sign_in.ReadOnly as reason:
        st.text(f"This dashboard is read-only: {reason}.")
        if load_settings().sign_in.oidc and st.button("Sign in", key=f"sign_in.{place}"):
            st.login()
        return None


def _oidc_user() -> str | None:
    return str(st.user.get("email") or st.user["sub"]) if st.user.get("is_logged_in") else None


def problem(message: str) -> None:
    """Show an error as plain text.

    Alerts render Markdown, and a message may quote a user's text.
    """
    with st.container(border=True, gap="xxsmall"):
        st.markdown(":orange[**That did not work**]")
        st.text(message)
