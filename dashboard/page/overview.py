"""What needs attention this morning, and the whole fleet at a glance."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

import streamlit as st

from dashboard import cards, filters, fleet_summary, markup, session, url_state, widgets
from data.model.enums import State, Triage
from data.model.findings import Incident
from data.model.records import now
from data.store import incidents, lookups, suspects
from perfsanity.jobs import status
from perfsanity.jobs.fleet import load_fleet
from perfsanity.jobs.trends import load_trends, subject_of
from report import chart
from report.detail import Heading, morning
from report.freshness import freshness

PICTURED = 8
CHART_WIDTH = 330
LATELY = timedelta(days=14)
CURRENT = "Current"
MARKS = ("Acknowledged", "Expected", "Noise")
FILTERS: dict[str, Callable[[Incident], bool]] = {
    "Unmarked": lambda incident: incident.is_open and incident.triage == Triage.NEW,
    "Recovered": lambda incident: incident.state == State.RECOVERED,
    "All": lambda incident: True,
}


def sections(shown: str) -> dict[str, list[Incident]]:
    if shown in MARKS:
        keys = {lane.key for lane in scope.lanes}
        ids = {marked for marked, lane in lookups.marked(db, shown.lower()) if lane in keys}
        return {"": [incident for incident in listed if incident.incident_id in ids]}
    if shown != CURRENT:
        return {"": list(filter(FILTERS[shown], listed))}
    return {
        "": today[Heading.OPEN],
        Heading.WAITING.capitalize(): today[Heading.WAITING],
        Heading.STOPPED.capitalize(): today[Heading.STOPPED],
        "Recovered or improved in the last two weeks": [
            other for other in listed if other.incident_id in lately and not other.is_open
        ],
    }


def show_incidents(found: dict[str, list[Incident]]) -> None:
    pictured = [one for section in found.values() for one in section][:PICTURED]
    trends = load_trends(db, settings, [subject_of(one.lead) for one in pictured])
    guesses = suspects.top_suspects(db)

    def card(incident: Incident) -> cards.IncidentCard:
        trend = trends.get(subject_of(incident.lead)) if incident in pictured else None
        guess = guesses.get(incident.incident_id) if incident.is_open else None
        stopped = [other for other in listed if other.stopped_with == incident.incident_id]
        return replace(
            cards.card(incident, as_of),
            guess=guess.guess if guess else None,
            picture=chart.draw(trend, incident.lead, newest, CHART_WIDTH) if trend else None,
            stopped=[cards.card(other, as_of) for other in stopped if other.is_open],
        )

    for title, section in found.items():
        if section and title:
            widgets.heading(title)
        if section:
            markup.show("incidents.html", "cards", list(map(card, section)), 3 if title else 12)


db, settings, scope = session.database(), session.settings(), filters.bar()
as_of = now()
newest = max((lane.last_run for lane in scope.every_lane), default=as_of)
health = lookups.health(db)
lanes = [lane for lane in scope.lanes if health[lane.key] != "retired"]
listed = scope.narrow(db, incidents.all_incidents(db))
lately = {one.incident_id for one in incidents.current_incidents(db, newest - LATELY)}
breaches = status.breaches(db, settings, lanes)
fleet = load_fleet(db, settings, lanes, newest, as_of) if lanes else None
parts = morning([other for other in listed if other.is_open])
today = {heading: [one for one, _ in parts.get(heading, ())] for heading in Heading}
fresh = freshness(lanes, as_of, session.short)
healthy = {key for key in health if health[key] == "ok"} - {breach.lane for breach in breaches}
healthy -= {lane.key for lane in (lanes if fresh.is_quiet else fresh.late)}

if not lanes:
    widgets.note("No case here is expected to run on a branch. Compare shows pull requests.")
elif fresh.is_quiet or fresh.late:
    word = "No data" if fresh.is_quiet else "Late"
    markup.show("parts.html", "verdict", "worse", word, fresh.sentence)
else:
    widgets.note(fresh.sentence)
counts = {
    "Open incidents": sum(incident.is_open for incident in listed),
    "New since yesterday": sum(cards.is_new(one, as_of) for one in today[Heading.OPEN]),
    "Waiting for a second night": len(today[Heading.WAITING]),
    "Healthy cases": f"{sum(lane.key in healthy for lane in lanes):,} of {len(lanes):,}",
}
markup.show("parts.html", "figures", [(*pair, "", "") for pair in counts.items()])
for sentence in status.unverified_cases(db, settings, lanes, session.short).sentences:
    widgets.note(sentence)

left, right = st.columns([3, 1], gap="medium")
with left:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        widgets.heading("Incidents")
        shown = url_state.switch("Incidents", "show", [CURRENT, *MARKS, *FILTERS])
    found = sections(shown)
    if not found[""]:
        widgets.note("No incident needs attention." if shown == CURRENT else "There are none.")
    show_incidents(found)
    if breaches:
        widgets.heading("Beyond a limit")
        markup.show("incidents.html", "breaches", breaches)
if fleet:
    with right:
        fleet_summary.show_indexes(fleet, scope)
    fleet_summary.show_heat_map(fleet, filters.branches(scope.every_lane)[0])
