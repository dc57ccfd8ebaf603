"""Load what programs ask for, as plain data."""

from datetime import datetime, timedelta

import msgspec

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.records import now
from data.model.settings import Settings
from data.store import Database, history, incidents, lookups, suspects
from data.text import some
from perfsanity.jobs.show import load_detail
from perfsanity.jobs.status import survey
from perfsanity.jobs.trends import load_trends, subject_of
from report import documents
from report.documents import Document
from report.news import LONG_OVER

# Of an incident's series, this many points are given on each side of its start.
POINTS_AROUND = 10


def dumps(document: Document) -> str:
    return msgspec.json.encode(document).decode()


def status(db: Database, settings: Settings, team: str | None) -> Document:
    """What is open, and what has recovered lately."""
    situation = survey(db, settings, () if team is None else (team,), now())
    recovered = [
        documents.of_incident(incident)
        for incident in situation.incidents
        if incident.recovered_time and situation.covers_until - incident.recovered_time < LONG_OVER
    ]
    return documents.of_situation(situation, suspects.top_suspects(db)) | {"recovered": recovered}


def incident(db: Database, settings: Settings, name: str | int) -> Document:
    detail = load_detail(db, settings, name)
    lead, around = detail.incident.lead, None
    if trend := load_trends(db, settings, [subject_of(lead)]).get(subject_of(lead)):
        times = sorted(mark.time for mark in (*trend.points, *trend.failures))
        first = sum(time < lead.since for time in times)
        near = times[max(first - POINTS_AROUND, 0) : first + POINTS_AROUND] or [lead.since]
        around = documents.of_series(trend, near[0], near[-1])
    return documents.of_detail(detail, around)


def series(
    db: Database,
    settings: Settings,
    case: str,
    gpu: str | None,
    branch: str | None,
    metric: str,
    days: int,
) -> Document:
    """The last days of one series. With no metric, it is that of the case's most telling one."""
    lanes = [
        lane
        for lane in incidents.load_lane_rows(db)
        if lane.case_name == case
        and gpu_type(gpu or lane.gpu) == lane.gpu
        and branch in (None, lane.branch)
    ]
    lanes = [lane for lane in lanes if lane.branch == "main"] or lanes
    if len(lanes) != 1:
        places = some([f"{lane.gpu} ({lane.branch})" for lane in lanes], 10)
        remedy = f"name one of {places}" if lanes else "the `cases` view lists the cases"
        raise UserError(f"that is {len(lanes) or 'no'} series; {remedy}")
    [lane] = lanes
    names = [row["metric"] for row in lookups.series_of(db, [lane.key])]
    trend = load_trends(db, settings, [(lane.key, metric)]).get((lane.key, metric))
    if not trend or (metric and metric not in names):
        raise UserError(f"{lane.key} has no {metric or 'runs'}; it has {some(names, 40) or 'none'}")
    start = lane.last_run - timedelta(days=min(max(days, 1), 3650))
    return documents.of_series(trend, start, datetime.max) | {"metrics": names}


def run(db: Database, run_id: int) -> Document:
    found = history.run_details(db, [run_id]) if 0 < run_id < 2**62 else {}
    if run_id not in found:
        raise UserError(f"there is no run {run_id}; the `runs` view lists them")
    return documents.of_run(found[run_id]) | {"log_paths": lookups.log_paths(db, [run_id])}
