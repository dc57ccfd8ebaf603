"""Load one incident with all its evidence."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from data.model.enums import Cause, Kind
from data.model.findings import Incident, LaneRow, Member, precedence
from data.model.settings import Settings
from data.store import Database, clue_queries, incidents, lookups, suspects, triage
from perfsanity.jobs import teams
from report.detail import Detail, suspect_url, web_address


def load_detail(
    db: Database, settings: Settings, name: str | int, lanes: Sequence[LaneRow] = ()
) -> Detail:
    """Load an incident. If it hit any of `lanes`, it is told for those."""
    incident = incidents.get_incident(db, name)
    [incident] = (lanes and teams.narrow(db, [incident], lanes)) or [incident]
    incident_id, lead = incident.incident_id, incident.lead
    members = sorted(
        incidents.members_of(db, incident),
        key=lambda one: (one.lane != lead.lane, not one.is_open, one.lane, precedence(one.finding)),
    )
    ranked = [
        replace(suspect, url=suspect_url(settings, suspect))
        for suspect in suspects.suspects_of(db, incident_id)
    ]
    listed = {member.finding.metric for member in members if member.lane == lead.lane}
    companions = incidents.supporting_changes(db, lead)
    first_bad = lead.explanation.bad_runs[:1]
    job = next(iter(clue_queries.settings_of(db, [(first_bad, ("url", "command"))]).values()), {})
    return Detail(
        incident,
        members,
        ranked,
        suspects.knows_every_suspect(db, incident_id),
        triage.history(db, incident_id),
        {metric: pct for metric, pct in companions.items() if metric not in listed},
        incidents.left_open_with(db, incident),
        _profile_hint(db, incident, members),
        web_address(job.get("url")),
        job.get("command"),
        lookups.log_paths(db, first_bad),
    )


def _profile_hint(db: Database, incident: Incident, members: Sequence[Member]) -> str | None:
    # These bring numpy, which `status` does without.
    from data.store.history import run_details
    from report.profiles import profile_hint

    is_unexplained = incident.kind == Kind.REGRESSION and incident.cause == Cause.UNKNOWN
    if not (incident.is_open and is_unexplained) or any(
        member.finding.explanation.kernels for member in members
    ):
        return None
    run = next(iter(run_details(db, incident.lead.explanation.bad_runs[:1]).values()), None)
    ends = {"good_commit": incident.last_good_commit, "bad_commit": incident.first_bad_commit}
    return profile_hint(structs.replace(incident.lead, **ends), run) if run else None
