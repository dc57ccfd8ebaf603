"""The frame around every page. `perfsanity serve` runs this file."""

from pathlib import Path

import streamlit as st

from dashboard import session
from data.errors import UserError
from data.store import browse

st.set_page_config(page_title="perfsanity", page_icon="📉", layout="wide")
st.html(Path(__file__).with_name("style.css"))
pages = [
    st.Page(f"page/{name.lower()}.py", title=name, default=name == "Overview")
    for name in ("Overview", "Incident", "Trends", "Compare", "Coverage", "SQL")
]
page = st.navigation(pages, position="top")

try:
    if session.path().exists():
        with session.database() as db:
            has_runs, is_demo = browse.has_runs(db), browse.is_demo(db)
    else:
        has_runs = is_demo = False
    if is_demo:
        st.badge("Demo: every figure is synthetic", color="violet")
    if has_runs:
        page.run()
    else:
        st.title("No runs yet")
        st.write("Load results, then reload this page:")
        st.code("perfsanity ingest results/ --commit 6dee167 --gpu B200", language="bash")
        st.write("Or look around a synthetic history first:")
        st.code("perfsanity demo", language="bash")
except UserError as error:
    session.problem(str(error))
