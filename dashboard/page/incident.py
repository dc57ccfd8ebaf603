"""One incident: its evidence, and what to do about it."""

from datetime import datetime

import streamlit as st

from analysis.fleet.trend import Trend
from dashboard import (
    cards,
    correction_forms,
    filters,
    markup,
    runs,
    session,
    triage_forms,
    url_state,
    widgets,
)
from dashboard.figures import requests, series
from data.model.enums import Kind
from data.model.findings import Incident
from data.model.records import now
from data.model.requests import Timings
from data.store import incidents, lookups, suspects
from data.store.requests import load_timings
from data.text import one_line
from perfsanity.jobs.show import load_detail
from perfsanity.jobs.trends import load_hovers, load_trends, subject_of
from report.detail import Detail, label, where
from report.profiles import kernel_caption
from report.render import render

LATENCIES = {"End-to-end latency": "e2el_ms", "TTFT": "ttft_ms", "TPOT": "tpot_ms"}


def listed_as(incident: Incident) -> str:
    place = one_line(session.short(where(incident)))
    return f"{incident.incident_id}: {label(incident)}, {incident.state}, {place}"


def shaded(incident: Incident, trend: Trend) -> tuple[datetime, datetime] | None:
    """The incident's range on the lead's time axis, or the time in which its cases did not run."""
    lead, good, bad = incident.lead, incident.last_good_commit, incident.first_bad_commit
    if incident.kind == Kind.MISSING:
        return lead.good_time or lead.since, lead.recovered_time or newest
    if not (good and bad and lead.good_time):
        return None
    # Other cases narrow the range, so its ends may be commits that the lead did not run.
    ran = lookups.first_runs(db, incident.branch, [good, bad])
    start = trend.time_of(good, last=True) or ran.get(good, lead.good_time)
    end = trend.time_of(bad) or ran.get(bad, lead.since)
    return (start, end) if start < end else (lead.good_time, lead.since)


def timed_pair(detail: Detail) -> tuple[Timings, Timings] | None:
    """The last good and first bad run with per-request data, of the first case that has both."""
    found = [member.finding.explanation for member in detail.members]
    sides = [(own.good_runs[::-1], own.bad_runs) for own in found]
    stored = load_timings(db, [run_id for good, bad in sides for run_id in good + bad])
    for side in sides:
        good, bad = ([stored[run_id] for run_id in runs if run_id in stored] for runs in side)
        if good and bad:
            return good[0], bad[0]
    return None


def show_requests(good: Timings, bad: Timings) -> None:
    kept = [name for name, part in LATENCIES.items() if getattr(good, part) and getattr(bad, part)]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.heading("Requests", "The last good run against the first bad one.")
        name = url_state.switch("Latency", "latency", kept) if kept else None
    figures = []
    if good.token_rate and bad.token_rate:
        figures.append(requests.token_rate(good, bad))
    if name:
        part = LATENCIES[name]
        figures.append(requests.latencies(name, getattr(good, part), getattr(bad, part)))
    for at, column in enumerate(st.columns(len(figures)) if figures else ()):
        with column:
            widgets.chart(figures[at], f"requests{at}")


def show_evidence(detail: Detail) -> None:
    if detail.aliases:
        widgets.heading(
            "New names?", "If so, add this to perfsanity.toml and run perfsanity analyze."
        )
        st.code(detail.aliases, language=None, wrap_lines=True)
    if detail.left_open:
        widgets.heading("Open when it stopped")
        markup.show(
            "incidents.html", "cards", [cards.card(other, now()) for other in detail.left_open]
        )
    if detail.kernels:
        widgets.kernels("Kernels", kernel_caption(detail.kernels), detail.kernels)
    if pair := timed_pair(detail):
        show_requests(*pair)
    if detail.events:
        widgets.heading("Log lines")
        markup.show("parts.html", "log_lines", detail.events)
    if detail.last_lines:
        widgets.heading(detail.last_lines_title)
        markup.show("parts.html", "log", detail.last_lines)
    if detail.config:
        widgets.heading("Config diff")
        columns = ("Key", "Before", "After")
        widgets.table([dict(zip(columns, row, strict=True)) for row in detail.config])
    if detail.suspects:
        widgets.heading(detail.suspects_title, detail.suspect_range)
        markup.show("incidents.html", "suspects", detail.suspects)
    if detail.command:
        widgets.heading("To run it again")
        st.code(detail.command, language=None, wrap_lines=True)
    if detail.profile_hint:
        widgets.heading("Next step", detail.profile_hint)
    left = [row for row in detail.cases if (row["Case"], row["GPU"]) in scope.cases]
    hidden = "" if left == detail.cases else "Only those that you have narrowed to are listed."
    widgets.heading(f"Cases hit ({detail.incident.case_count})", hidden)
    if left:
        widgets.table(left)


def show_decisions(detail: Detail) -> None:
    widgets.heading("Triage")
    shown = [member for member in detail.members if member.lane[:2] in scope.cases]
    if not shown:
        st.text("You have narrowed to none of its cases.")
    elif who := session.signed_in("triage"):
        others = {int(key): name for key, name in names.items() if key != str(incident.incident_id)}
        triage_forms.triage_form(detail, sorted({member.lane for member in shown}), others, who)
        with st.expander("Correct it"):
            correction_forms.culprit_form(detail, who)
            correction_forms.merge_form(detail, others, who)
            correction_forms.split_form(detail, who)
            correction_forms.note_form(detail, who)
        absent = {
            own.lane for own in shown if own.finding.kind == Kind.MISSING and own.finding.ongoing
        }
        if absent:
            with st.expander("Gone for good? Retire"):
                triage_forms.retire_form(sorted(absent), who, "All that are missing")
    if detail.incident.bug_url:
        st.link_button("Open the bug", detail.incident.bug_url)
    if detail.job_url:
        st.link_button("Open the CI job", detail.job_url)
    if detail.history:
        widgets.heading("Triage history")
        markup.show("incidents.html", "history", detail.history[::-1])


db, settings, scope = session.database(), session.settings(), filters.bar()
newest = max((lane.last_run for lane in scope.every_lane), default=now())
listed = scope.narrow(db, incidents.all_incidents(db))
if not listed and "id" not in st.query_params:
    st.info("There have been no incidents.")
    st.stop()
wanted = st.query_params.get("id") or listed[0].incident_id
detail = load_detail(db, settings, wanted, scope.lanes if filters.in_link() else ())
incident, lead = detail.incident, detail.incident.lead
trend = load_trends(db, settings, [subject_of(lead)]).get(subject_of(lead))
if st.query_params.get("id") != str(incident.incident_id):
    st.query_params["id"] = str(incident.incident_id)

left, right = st.columns([3, 1], gap="medium")
with left:
    title, picker = st.columns([1, 2], vertical_alignment="center")
    with title:
        markup.show("incidents.html", "name", incident.incident_id)
    names = {str(other.incident_id): listed_as(other) for other in [*listed, incident]}
    with picker:
        url_state.choice(
            "Incident",
            "id",
            list(names),
            str(incident.incident_id),
            then=lambda: url_state.forget("run", "latency"),
            format_func=names.get,
            label_visibility="collapsed",
        )
    guess = suspects.top_suspects(db).get(incident.incident_id)
    markup.show("incidents.html", "story", cards.card(incident, now()), guess)
    if trend:
        span, hovers = shaded(incident, trend), load_hovers(db, [trend])
        runs.chart(series.incident(trend, lead, span, hovers), f"trend{incident.incident_id}")
    moved = f"Also moved: {detail.moved}." if detail.moved else ""
    widgets.note(f"{detail.certainty} {moved} Select a point to open its run.")
    branch = None if lead.branch == filters.branches(scope.every_lane)[0] else lead.branch
    widgets.onward(
        "Every metric and GPU of this case", "trends", case=lead.case_name, branch=branch
    )
    show_evidence(detail)
    widgets.to_copy(
        "Bug report to copy", lambda: render("bug.md", detail=detail, settings=settings)
    )
with right:
    show_decisions(detail)
