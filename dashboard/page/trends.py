"""Any case over time. The choices here pick what is drawn, never what was detected."""

from datetime import datetime, timedelta

import streamlit as st

from analysis.fleet.trend import Mark
from dashboard import filters, runs, session, triage_forms, url_state, widgets
from dashboard.figures import series
from data.model.judged import judged
from data.model.metrics import metric_named
from data.store import history, incidents, lookups
from data.text import day
from perfsanity.jobs.trends import load_hovers, load_trends

SPANS = {"30 days": 30, "90 days": 90, "1 year": 365, "All": None}
METRICS_AT_FIRST = 2
EXCLUDED_LISTED = 20

db, settings, scope = session.database(), session.settings(), filters.bar()
if not scope.lanes:
    st.info("These cases have not run on a branch. Compare shows pull requests.")
    st.stop()
troubled = [
    incident.lead.case_name for incident in incidents.open_incidents(db) if incident.lead.metric
]

# A link to a case outranks the narrowing that came along with it.
linked = st.query_params.get("case")
offered = scope.lanes
if all(lane.case_name != linked for lane in offered):
    offered = offered + [lane for lane in scope.every_lane if lane.case_name == linked]
cases = list(dict.fromkeys(lane.case_name for lane in offered))
picker, metric_picker, span = st.columns([5, 3.5, 1.3])
with picker:
    first = next((name for name in troubled if name in cases), cases[0])
    case = url_state.choice(
        f"Case ({len(cases):,})",
        "case",
        cases,
        first,
        then=lambda: url_state.forget("metric", "run"),
        format_func=session.short,
    )
with span:
    days = SPANS[url_state.choice("Time", "time", list(SPANS), "90 days")]
url_state.pin(case=case)
lanes = [lane for lane in offered if lane.case_name == case]
lanes = [lane for lane in lanes if lane.branch == filters.branches(lanes)[0]]
keys = [lane.key for lane in lanes]

measured = lookups.series_of(db, keys)
names = list(dict.fromkeys(row["metric"] for row in measured))
metrics_known = history.metrics(db, settings)
usual = [*(judged(settings, map(metrics_known.__getitem__, names)) or names)][:METRICS_AT_FIRST]
with metric_picker:
    metrics = url_state.choices(
        "Metrics", "metric", names, usual, format_func=lambda name: metric_named(name).label
    )
if unknown := [name for name in metrics if name not in names]:
    raise url_state.unknown("metric", unknown)
# A case that has only ever failed has no metric, and still has its runs to show.
drawn = metrics or [""]
trends = load_trends(db, settings, [(key, name) for name in drawn for key in keys])
hovers = load_hovers(db, list(trends.values()))
excluded = [Mark(*row) for row in lookups.excluded_runs(db, keys)]

last_run = max(lane.last_run for lane in lanes)
retired = lookups.retirements(db, keys)
widgets.heading(case, f"On {keys[0].branch}. Last run {last_run:%-d %B %Y}.")
since = last_run - timedelta(days=days) if days else datetime.min
if trends:
    rows = [[trends[key, name] for key in keys if (key, name) in trends] for name in drawn]
    runs.chart(series.trends(rows, hovers, since, excluded), f"trends{keys}{metrics}")
    widgets.note("Select a point to open its run. The band is twice the noise around each level.")
else:
    widgets.note("Every run of this case is excluded. Open one to count it again.")
    for mark in sorted(excluded, key=lambda mark: mark.time)[-EXCLUDED_LISTED:]:
        widgets.onward(
            f"Run {mark.run_id}, {day(mark.time)}", "trends", case=case, run=str(mark.run_id)
        )
if metrics:
    widgets.table(
        [
            {
                "GPU": row["gpu"],
                "Metric": metric_named(row["metric"]).label,
                "Points": f"{row['points']:,}",
                "Noise": f"{row['noise_pct']:,.2f} %",
                "Smallest drop that one night shows": (
                    "" if row["smallest_drop_pct"] is None else f"{row['smallest_drop_pct']} %"
                ),
                "Note": "two-level" if row["two_level"] else "noisy" if row["noisy"] else "",
            }
            for row in measured
            if row["metric"] in metrics
        ]
    )
for lane, (who_retired, when) in retired.items():
    widgets.note(f"{who_retired or 'Someone'} retired it on {lane.gpu} on {day(when)}.")
is_retired = retired.keys() == set(keys)
with st.expander("Not gone after all?" if is_retired else "Gone for good? Retire"):
    if who := session.signed_in("retire"):
        triage_forms.retire_form(keys, who, "On every GPU shown", undo=is_retired)
