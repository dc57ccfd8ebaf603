"""Widgets whose state lives in the link, so that any view can be shared."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from typing import Any

import streamlit as st

from dashboard import session
from data.errors import UserError

Then = Callable[[], None] | None


def _bind(key: str, value: Any, then: Then = None) -> dict[str, Any]:
    """Arguments that make a widget show `value`, write its changes to the link, and call `then`."""

    def to_link() -> None:
        chosen = st.session_state[f"link.{key}"]
        if chosen in (None, "", []):
            forget(key)
        else:
            st.query_params[key] = chosen
        if then:
            then()

    st.session_state[f"link.{key}"] = value
    return {"key": f"link.{key}", "on_change": to_link}


def text(label: str, key: str, then: Then = None, **options: Any) -> str:
    return st.text_input(label, **_bind(key, st.query_params.get(key, ""), then), **options) or ""


def amount(label: str, key: str, **options: Any) -> float | None:
    """A positive number, or None where nothing is typed."""
    if not (typed := text(label, key, **options).strip()):
        return None
    with suppress(ValueError):
        if 0 < float(typed) < inf:
            return float(typed)
    session.problem(f"{typed} is not used: write a number above 0, such as 2000.")
    return None


def page_number(key: str, pages: int) -> int:
    """Ask for a page's number, counted from 1."""
    numbers = {str(number): number for number in range(1, pages + 1)}
    wanted = numbers.get(st.query_params.get(key, ""), 1)
    if pages > 1 and (chosen := st.pagination(pages, default=wanted)) != wanted:
        st.query_params[key] = str(chosen)
        st.rerun()
    return wanted


def optional(
    label: str, key: str, every: Sequence[str], then: Then = None, **options: Any
) -> str | None:
    """One of `every`, or None."""
    wanted = st.query_params.get(key)
    _select(label, key, every, wanted, then, index=None, **options)
    return wanted


def choice(
    label: str, key: str, every: Sequence[str], default: str, then: Then = None, **options: Any
) -> str:
    wanted = st.query_params.get(key, default)
    _select(label, key, every, wanted, then, **options)
    return wanted


def _select(
    label: str, key: str, every: Sequence[str], wanted: str | None, then: Then, **options: Any
) -> None:
    """Draw a selection.

    Streamlit would quietly take the first choice for a link whose target is unknown.
    """
    if wanted is None or wanted in every:
        st.selectbox(label, every, **_bind(key, wanted, then), **options)
    elif options.get("accept_new_options"):
        st.selectbox(label, [wanted, *every], **_bind(key, wanted, then), **options)
    else:
        options["index"] = None
        st.selectbox(label, every, **_bind(key, None, then), **options)
        raise unknown(key, [wanted])


def switch(label: str, key: str, every: Sequence[str], then: Then = None) -> str:
    """A row of buttons, of which the first is the default. Their words must be our own."""
    wanted = st.query_params.get(key, every[0])
    shown = _bind(key, wanted if wanted in every else None, then)
    st.segmented_control(label, every, required=True, label_visibility="collapsed", **shown)
    if wanted not in every:
        raise unknown(key, [wanted])
    return wanted


def choices(
    label: str,
    key: str,
    every: Sequence[str],
    default: Sequence[str] = (),
    then: Then = None,
    **options: Any,
) -> list[str]:
    """What the link names is shown even if it is not on offer, so that it can be taken out."""
    wanted = list(dict.fromkeys(st.query_params.get_all(key) or default))
    offered = list(dict.fromkeys([*every, *wanted]))
    st.multiselect(label, offered, select_all=False, **_bind(key, wanted, then), **options)
    return wanted


def pin(**values: object) -> None:
    """Put what was chosen by default into the link, since tomorrow's default may be another."""
    if lacking := {key: str(item) for key, item in values.items() if key not in st.query_params}:
        st.query_params.update(lacking)


def forget(*keys: str) -> None:
    for key in keys:
        st.query_params.pop(key, None)


def unknown(key: str, values: Sequence[str]) -> UserError:
    return UserError(f"The link names an unknown {key}: {', '.join(values)}. Choose another.")
