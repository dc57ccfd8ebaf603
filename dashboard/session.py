"""What every page needs: the database, the settings, and who is looking."""

from contextlib import AbstractContextManager
from pathlib import Path

import streamlit as st

from dashboard import sign_in
from dashboard.server import LOOPBACK
from data import store
from data.model.settings import Settings, load_settings
from data.store.settings import in_force
from data.store.triage import local_user


def settings() -> Settings:
    return in_force()


def path() -> Path:
    return load_settings().database(None)


def database() -> AbstractContextManager[store.Database]:
    """Opened anew for each drawing of a page, so new data needs no restart."""
    return store.reading(path())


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
    """Alerts render Markdown, and a message may quote a user's text."""
    with st.container(border=True, gap="xxsmall"):
        st.markdown(":orange[**That did not work**]")
        st.text(message)
