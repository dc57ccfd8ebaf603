"""An incident in a few lines, as Overview lists it and as its own page begins."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from data.model.findings import Incident
from data.model.words import Cause, Kind, Triage
from data.text import age
from report.detail import label, where

# Long enough that last night's incident is still new on a late morning.
NEW_FOR = timedelta(days=1, hours=12)


@dataclass(frozen=True, slots=True)
class Card:
    incident_id: int
    tone: str
    label: str
    marks: list[str]
    facts: list[str]
    where: str
    summary: str
    guess: str | None = None
    picture: bytes | None = None
    # The incidents whose cases this one says have stopped.
    stopped: list["Card"] = field(default_factory=list)


def is_new(incident: Incident, as_of: datetime) -> bool:
    return incident.is_open and as_of - incident.noticed < NEW_FOR


def card(incident: Incident, as_of: datetime) -> Card:
    marks, facts = [], [str(incident.state)]
    if incident.triage != Triage.NEW:
        marks.append(incident.mark)
    elif is_new(incident, as_of):
        marks.append("new")
    if incident.cause != Cause.UNKNOWN:
        facts.append(f"cause: {incident.cause}")
    if incident.is_open:
        facts.append(f"open for {age(as_of - incident.since)}")
    if incident.assignee:
        facts.append(f"assigned to {incident.assignee}")
    is_live = incident.is_open or incident.kind == Kind.IMPROVEMENT
    return Card(
        incident.incident_id,
        incident.kind if is_live else "closed",
        f"{_sign(incident)} {label(incident)}",
        marks,
        facts,
        where(incident),
        incident.summary,
    )


def _sign(incident: Incident) -> str:
    """An arrow points the way that the number went, as in the charts: up for a worse latency."""
    evidence = incident.lead.evidence
    if incident.kind in (Kind.FAILURE, Kind.MISSING):
        return "✕" if incident.kind == Kind.FAILURE else "○"
    return "▲" if (evidence.after or 0) > (evidence.before or 0) else "▼"
