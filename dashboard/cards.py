"""An incident in a few lines, as Overview lists it and as its own page begins."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dashboard import session
from data.model.enums import Kind, Triage
from data.model.findings import Incident
from report.detail import facts, label, sign, where

# Long enough that last night's incident is still new on a late morning.
NEW_FOR = timedelta(days=1, hours=12)


@dataclass(frozen=True, slots=True)
class IncidentCard:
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
    stopped: list["IncidentCard"] = field(default_factory=list)


def is_new(incident: Incident, as_of: datetime) -> bool:
    return incident.is_open and as_of - incident.noticed < NEW_FOR


def card(incident: Incident, as_of: datetime) -> IncidentCard:
    is_marked = incident.triage != Triage.NEW
    marks = [incident.mark] if is_marked else ["new"] if is_new(incident, as_of) else []
    is_live = incident.is_open or incident.kind == Kind.IMPROVEMENT
    return IncidentCard(
        incident.incident_id,
        incident.kind if is_live else "closed",
        f"{sign(incident)} {label(incident)}",
        marks,
        [fact for fact in facts(incident, as_of) if fact not in marks],
        session.short(where(incident)),
        session.short(incident.summary),
    )
