"""What needs attention this morning."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

import pandas as pd
import streamlit as st

from dashboard import session, widgets
from data.model.findings import Incident
from data.model.records import now
from data.model.words import Kind
from data.store import browse, incidents
from data.text import signed
from report import chart
from report.detail import label, where
from report.freshness import freshness
from report.trends import load_trends, subject_of

CARDS, RECOVERED_CARDS = 6, 2
CHART_WIDTH = 440
LATELY = timedelta(days=14)

with session.database() as db:
    fresh = freshness(browse.active_lanes(db), now())
    newest = fresh.newest or fresh.as_of
    listed = incidents.current_incidents(db, newest - LATELY)
    urgent = [one for one in listed if one.is_open and one.needs_attention]
    waiting = [one for one in listed if one.is_open and not one.needs_attention]
    over = sorted(
        (one for one in listed if not one.is_open), key=lambda one: one.kind == Kind.IMPROVEMENT
    )
    drawn = urgent[:CARDS] + waiting[:RECOVERED_CARDS] + over[:RECOVERED_CARDS]
    trends = load_trends(db, session.settings(), [subject_of(one.lead) for one in drawn])
    health = browse.health(db)
yesterday = fresh.as_of - timedelta(days=1, hours=12)


def card(incident: Incident) -> None:
    with st.container(border=True):
        words, picture = st.columns([5, 3], vertical_alignment="center")
        with words.container(gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center"):
                link = {"id": str(incident.incident_id)}
                st.page_link(
                    "page/incident.py",
                    label=f"**Incident {incident.incident_id}** →",
                    query_params=link,
                )
                st.markdown(
                    widgets.tags(
                        incident,
                        fresh.as_of,
                        is_new=incident.is_open and incident.noticed > yesterday,
                    )
                )
            widgets.story(incident)
        trend = trends.get(subject_of(incident.lead))
        # As images, these spare the morning's first page from loading Plotly.
        if trend and (png := chart.draw(trend, incident.lead, newest, CHART_WIDTH)):
            picture.image(png, width="stretch", output_format="PNG")


def section(title: str, found: Sequence[Incident], cards: int) -> None:
    if found:
        st.subheader(title, anchor=False)
    for incident in found[:cards]:
        card(incident)
    if rest := found[cards:]:
        rows = [
            {
                "Incident": f"incident?id={one.incident_id}",
                "What": label(one),
                "State": one.state,
                "Where": where(one),
                "Summary": one.summary,
            }
            for one in rest
        ]
        widgets.table(
            rows, column_config={"Incident": st.column_config.LinkColumn(display_text=r"id=(\d+)")}
        )


def cell(row: dict[str, str | None], change_pct: float | None) -> str:
    if row["kind"] == "regression":
        return f"▼ {signed(change_pct)}" + " ?" * (row["state"] == "suspected")
    return {"failure": f"✕ {row['last_status']}", "missing": "○ missing"}.get(
        row["kind"] or "", "ok"
    )


def health_map() -> pd.DataFrame:
    grid: dict[str, dict[str, str]] = defaultdict(dict)
    for row in health:
        grid[row["case_name"]][row["gpu"] + f" ({row['branch']})" * (row["branch"] != "main")] = (
            cell(row, row["change_pct"])
        )
    worst_first = sorted(grid, key=lambda case: set(grid[case].values()) == {"ok"})
    return (
        pd.DataFrame([grid[case] for case in worst_first], index=pd.Index(worst_first, name="Case"))
        .fillna("")
        .sort_index(axis=1)
    )


def shade(text: object) -> str:
    colours = {
        "▼": "232,101,13,0.3",
        "✕": "176,80,154,0.3",
        "○": "139,148,158,0.3",
        "o": "15,134,207,0.1",
    }
    return f"background-color: rgba({colours[str(text)[0]]})" if text else ""


if fresh.is_quiet or fresh.late:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.badge("No data" if fresh.is_quiet else "Late", icon=":material/warning:", color="orange")
        st.text(fresh.sentence)
else:
    st.text(fresh.sentence)
counts: dict[str, int | str] = {
    "Open incidents": len(urgent),
    "New since yesterday": sum(one.noticed > yesterday for one in urgent),
    "Waiting for a second night": len(waiting),
    "Healthy cases": f"{sum(row['kind'] is None for row in health):,} of {len(health):,}",
}
for column, (name, amount) in zip(st.columns(4), counts.items(), strict=True):
    column.metric(name, amount)
if not urgent and not fresh.is_quiet:
    st.info("Nothing needs attention.")
section("Needs attention", urgent, CARDS)
section("Waiting for a second night", waiting, RECOVERED_CARDS)
section("Recovered or improved in the last two weeks", over, RECOVERED_CARDS)
st.subheader("Health by case and GPU", anchor=False)
st.dataframe(health_map().style.map(shade), height="auto")
