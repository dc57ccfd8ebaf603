"""Any two commits, judged as the pull-request gate judges them."""

from typing import Any

import streamlit as st

from analysis.gate.compare import compare
from dashboard import grids, session, widgets
from data.store import browse
from data.store.sides import load_sides
from data.text import clip, one_line, short
from report.comparison import tables

OFFERED = 500
BADGES = {
    0: ":blue-badge[**✓ pass**]",
    1: ":orange-badge[**✕ fail**]",
    3: ":gray-badge[**? cannot tell**]",
}

with session.database() as db:
    commits = browse.recent_commits(db, OFFERED)


def describe(row: dict[str, Any]) -> str:
    place = f"PR {row['pr']}" if row["pr"] else row["branch"]
    parts = [short(row["commit_sha"]), f"{row['run_time']:%d %b}", place, row["subject"]]
    return clip(one_line(" · ".join(filter(None, parts))), 90)


names = {row["commit_sha"]: describe(row) for row in commits}
names |= {
    row["branch"]: f"{row['branch']}, where the head left it" for row in commits if not row["pr"]
}

chosen = {}
defaults = {"base": commits[0]["branch"], "head": commits[0]["commit_sha"]}
for column, (side, default) in zip(st.columns(2), defaults.items(), strict=True):
    with column:
        # A link, or a person, may name any commit, not only those offered.
        offered = list(dict.fromkeys([*names, st.query_params.get(side, default)]))
        chosen[side] = (
            session.choice(
                side.capitalize(),
                side,
                offered,
                default,
                format_func=lambda name: names.get(name, name),
                accept_new_options=True,
                then=lambda: session.forget("sweep"),
            )
            or default
        )
session.pin(**chosen)

with session.database() as db:
    sides = load_sides(db, session.settings(), chosen["base"], chosen["head"])
result = compare(sides, session.settings().detection)
with st.container(horizontal=True, vertical_alignment="center"):
    st.markdown(BADGES[result.exit_code], width="content")
    st.text(result.summary.partition(": ")[2].capitalize())
for title, rows in tables(result, everything=True).items():
    st.subheader(title, anchor=False)
    widgets.table(rows, 10)
if sweeps := grids.sweeps(result.verdicts):
    st.subheader("Throughput against latency", anchor=False)
    family = session.choice("Concurrency sweep", "sweep", list(sweeps), next(iter(sweeps)))
    widgets.chart(grids.sweep(sweeps[family or ""]), "sweep")
