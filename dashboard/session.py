"""What every page needs: the database, who is looking, and state that lives in the link."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import streamlit as st

from dashboard import sign_in
from dashboard.server import LOOPBACK
from data import store
from data.model.settings import Settings, load_settings
from data.store.triage import local_user


def settings() -> Settings:
    return load_settings()


def path() -> Path:
    return settings().database(None)


def database() -> AbstractContextManager[store.Database]:
    """Opened anew for each drawing of a page, so new data needs no restart."""
    return store.reading(path())


def signed_in() -> str | None:
    """Who may change things. Anyone else is told why not."""
    visit = sign_in.Visit(
        host=st.get_option("server.address"),
        peer=st.context.ip_address or LOOPBACK,
        headers=st.context.headers,
        oidc_user=_oidc_user(),
    )
    try:
        return sign_in.visitor(settings(), visit, local_user())
    except sign_in.ReadOnly as reason:
        st.text(f"This dashboard is read-only: {reason}.")
        if settings().sign_in.oidc and st.button("Sign in"):
            st.login()
        return None


def _oidc_user() -> str | None:
    return str(st.user.get("email") or st.user["sub"]) if st.user.get("is_logged_in") else None


def problem(message: str) -> None:
    """Alerts render Markdown, and a message may quote a user's text."""
    with st.container(border=True):
        st.markdown(":orange[:material/warning: **That did not work**]")
        st.text(message)


def _bind(key: str, value: Any, then: Callable[[], None] | None = None) -> dict[str, Any]:
    """Arguments that make a widget show `value`, write its changes to the link, and call `then`."""

    def to_link() -> None:
        chosen = st.session_state[f"link.{key}"]
        if chosen in (None, "", []):
            st.query_params.pop(key, None)
        else:
            st.query_params[key] = chosen
        if then:
            then()

    st.session_state[f"link.{key}"] = value
    return {"key": f"link.{key}", "on_change": to_link}


def text(label: str, key: str, default: str = "", *, area: bool = False, **options: Any) -> str:
    widget: Callable[..., str | None] = st.text_area if area else st.text_input
    return (
        widget(
            label,
            **_bind(key, st.query_params.get(key, default), options.pop("then", None)),
            **options,
        )
        or ""
    )


def choice(
    label: str, key: str, choices: Sequence[str], default: str | None = None, **options: Any
) -> str | None:
    """Streamlit would quietly take the first choice for a link whose target is unknown."""
    wanted, then = st.query_params.get(key, default), options.pop("then", None)
    if wanted is not None and wanted not in choices:
        st.selectbox(label, choices, index=None, **_bind(key, None, then), **options)
        _unknown(key, [wanted])
        st.stop()
    if default is None:
        options |= {"index": None}
    chosen: str | None = st.selectbox(label, choices, **_bind(key, wanted, then), **options)
    return chosen


def choices(
    label: str, key: str, every: Sequence[str], default: Sequence[str] = (), **options: Any
) -> list[str]:
    wanted = st.query_params.get_all(key) or list(default)
    known = [one for one in wanted if one in every]
    chosen: list[str] = st.multiselect(label, every, **_bind(key, known), **options)
    if len(known) < len(wanted):
        _unknown(key, [one for one in wanted if one not in every])
    return chosen


def pin(**values: object) -> None:
    """Put what was chosen by default into the link, since tomorrow's default may be another."""
    for key, value in values.items():
        if key not in st.query_params:
            st.query_params[key] = str(value)


def forget(*keys: str) -> None:
    for key in keys:
        st.query_params.pop(key, None)


def _unknown(key: str, values: Sequence[str]) -> None:
    problem(f"The link names an unknown {key}: {', '.join(values)}. Choose another.")
