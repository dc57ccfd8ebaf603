"""What ran, what failed and what never ran, night by night."""

from datetime import datetime, time
from itertools import islice

import streamlit as st

from dashboard import grids, session, widgets
from data.model.metrics import metric_named
from data.store import browse, incidents

MOST_CASES, NOISIEST = 30, 15

with session.database() as db:
    lanes = browse.active_lanes(db)
if not lanes:
    st.info("No case is expected to run on a branch.")
    st.stop()

search, branch, span = st.columns([4, 2, 2])
with search:
    words = session.text("Search", "search", placeholder="Words of a case or GPU").lower().split()
with branch:
    branches = sorted({lane.branch for lane in lanes}, key=lambda name: (name != "main", name))
    chosen = session.choice("Branch", "branch", branches, branches[0]) or ""
with span:
    nights = int(session.choice("Nights", "nights", ["14", "30", "60", "90"], "30") or 0)
lanes = [lane for lane in lanes if lane.branch == chosen]
days = grids.last_days(max(lane.last_run for lane in lanes), nights)
lanes = [lane for lane in lanes if all(word in str(lane.key).lower() for word in words)]

with session.database() as db:
    ran = browse.nights(db, chosen, datetime.combine(days[0], time()))
    grid = grids.coverage_grid(lanes, ran, incidents.silences(db, chosen), days)
    noisiest = browse.noisiest(db, chosen, NOISIEST)

st.subheader("Cases by night", anchor=False)
if grid:
    widgets.chart(grids.coverage(dict(islice(grid.items(), MOST_CASES)), days), "coverage")
shown = f"{min(len(grid), MOST_CASES)} of {len(grid):,} cases, the most recently troubled first"
st.caption(f"{shown}; search to see others. A blank is a night off.")

st.subheader("Noisiest series", anchor=False)
widgets.table(
    [
        {
            "Case": row["case_name"],
            "GPU": row["gpu"],
            "Metric": metric_named(row["metric"]).label,
            "Noise, %": row["noise_pct"],
            "Smallest drop that one night shows, %": row["smallest_drop_pct"],
            "Note": "two-level" if row["two_level"] else "",
        }
        for row in noisiest
    ],
    NOISIEST,
)
