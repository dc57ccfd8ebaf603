"""The frame around every page. `perfsanity serve` runs this file."""

import shlex
from contextlib import nullcontext

import streamlit as st

from dashboard import filters, markup, runs, session
from data.errors import UserError
from data.store import lookups

TITLES = ("Overview", "Incident", "Trends", "Curves", "Compare", "SQL")


def welcome() -> None:
    st.title("No runs yet", anchor=False)
    st.text(f"This dashboard shows {session.path()}. Load results into it, then reload this page:")
    db = shlex.quote(str(session.path()))
    command = f"perfsanity ingest results/ --commit 6dee167 --gpu B200 --db {db}"
    st.code(command, language=None, wrap_lines=True)
    st.text("Or look around a synthetic history first:")
    st.code("perfsanity demo", language=None)


def sign_out() -> None:
    """Offer to sign out.

    Streamlit's cookie lasts 30 days, which is too long for a shared machine.
    """
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center"):
        st.text(st.user.get("email") or "Signed in")
        if st.button("Sign out", type="tertiary"):
            st.logout()


pages = [
    st.Page(f"page/{title.lower()}.py", title=title, default=title == TITLES[0]) for title in TITLES
]
page = st.navigation(pages, position="top")
st.set_page_config(f"{page.title} · perfsanity", page_icon=markup.asset("icon.svg"), layout="wide")
st.logo(markup.asset("logo.svg"))
markup.frame()
if st.user.get("is_logged_in"):
    sign_out()

try:
    with session.opened() if session.path().exists() else nullcontext() as db:
        if db is None or not lookups.has_runs(db):
            welcome()
            st.stop()
        if lookups.is_demo(db):
            markup.show("parts.html", "demo_notice")
        filters.carry_over(page.title)
        runs.panel()
        page.run()
except UserError as error:
    session.problem(str(error))
