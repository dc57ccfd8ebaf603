"""Any case over time. The filters choose what is drawn, never what was detected."""

from datetime import timedelta

import streamlit as st

from dashboard import figures, session, widgets
from data.model.metrics import headline, metric_named
from data.store import browse, incidents
from report.trends import load_trends

SPANS = {"30 days": 30, "90 days": 90, "1 year": 365, "All": None}
DEFAULT_METRICS = ("output_token_throughput", "ttft_p99")

with session.database() as db:
    lanes = incidents.load_lane_rows(db)
    troubled = [incident.lead.lane for incident in incidents.open_incidents(db)]
if not lanes:
    st.info("Only pull requests have run so far; the Compare page shows those.")
    st.stop()


def narrow() -> None:
    """A new filter starts again from the first case that it leaves."""
    session.forget("case", "gpu", "metric", "run")


search, model, branch, span = st.columns([3, 3, 2, 2])
with search:
    words = (
        session.text("Search", "search", placeholder="Words of a case, model or GPU", then=narrow)
        .lower()
        .split()
    )
with model:
    models = sorted({lane.model for lane in lanes if lane.model})
    chosen_model = session.choice("Model", "model", models, placeholder="All models", then=narrow)
with branch:
    branches = sorted({lane.branch for lane in lanes}, key=lambda name: (name != "main", name))
    chosen_branch = session.choice("Branch", "branch", branches, branches[0], then=narrow)
with span:
    days = SPANS[session.choice("Time", "time", list(SPANS), "90 days") or "All"]
lanes = [
    lane
    for lane in lanes
    if lane.branch == chosen_branch
    and chosen_model in (None, lane.model)
    and all(word in f"{lane.case_name} {lane.gpu} {lane.model or ''}".lower() for word in words)
]
if not lanes:
    st.info("No case matches these filters.")
    st.stop()

case, gpu, metric = st.columns([4, 2, 4])
with case:
    cases = list(dict.fromkeys(lane.case_name for lane in lanes))
    first = next((lane.case_name for lane in troubled if lane.case_name in cases), cases[0])
    chosen_case = session.choice(
        f"Case ({len(cases):,})",
        "case",
        cases,
        first,
        then=lambda: session.forget("gpu", "metric", "run"),
    )
    session.pin(case=chosen_case)
lanes = [lane for lane in lanes if lane.case_name == chosen_case]
with gpu:
    gpus = session.choices("GPU", "gpu", [lane.gpu for lane in lanes], placeholder="All GPUs")
keys = [lane.key for lane in lanes if not gpus or lane.gpu in gpus]

with session.database() as db:
    series = browse.series_of(db, keys)
    names = list(dict.fromkeys(row["metric"] for row in series)) or [DEFAULT_METRICS[0]]
    with metric:
        usual = headline(DEFAULT_METRICS, names)[:2]
        metrics = (
            session.choices(
                "Metrics", "metric", names, usual, format_func=lambda name: metric_named(name).label
            )
            or usual
        )
    trends = load_trends(db, session.settings(), [(key, name) for name in metrics for key in keys])
    events = browse.event_kinds(
        db, {mark.run_id for trend in trends.values() for mark in trend.points}
    )

since = max(lane.last_run for lane in lanes) - timedelta(days=days) if days else None
rows = [[trends[key, name] for key in keys] for name in metrics]
widgets.chart_of_runs(figures.trends(rows, events, since), f"trends{keys}{metrics}")
widgets.table(
    [
        {
            "GPU": row["gpu"],
            "Metric": metric_named(row["metric"]).label,
            "Points": row["points"],
            "Noise, %": row["noise_pct"],
            "Smallest drop that one night shows, %": row["smallest_drop_pct"],
            "Note": "two-level" if row["two_level"] else "noisy" if row["noisy"] else "",
        }
        for row in series
        if row["metric"] in metrics
    ]
)
