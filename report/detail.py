"""An incident with all its evidence, for `show`, the dashboard and a bug report."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from data.model.findings import Incident, Member
from data.model.metrics import metric_named
from data.model.records import Event
from data.model.settings import Settings
from data.model.words import Kind, Status
from data.store import Database, commits, incidents, triage
from data.text import number, short, signed

MAX_EVENTS = 6


@dataclass(frozen=True, slots=True)
class Suspect:
    sha: str
    subject: str
    author: str
    url: str | None


@dataclass(frozen=True, slots=True)
class Detail:
    incident: Incident
    members: list[Member]
    suspects: list[Suspect]
    knows_every_suspect: bool
    history: list[dict[str, Any]]

    @property
    def _telling(self) -> list[Member]:
        """The members that the summary tells of come first."""
        lead = self.incident.lead.lane
        return sorted(
            self.members,
            key=lambda one: (one.lane != lead, not one.ongoing, one.lane, one.evidence.precedence),
        )

    @property
    def events(self) -> list[Event]:
        found = {
            (one.kind, one.signature): one
            for member in self._telling[::-1]
            for one in member.evidence.events
        }
        return list(found.values())[:MAX_EVENTS]

    @property
    def config(self) -> list[tuple[str, str, str]]:
        changes = (one for member in self._telling for one in member.evidence.config)
        return list(
            dict.fromkeys((one.key, _setting(one.before), _setting(one.after)) for one in changes)
        )

    @property
    def suspect_range(self) -> str:
        good, bad = short(self.incident.last_good_commit), short(self.incident.first_bad_commit)
        partial = " Only commits that ran are listed; ingest with --repo to see those between."
        return f"After {good}, up to {bad}." + partial * (not self.knows_every_suspect)

    @property
    def last_lines(self) -> str | None:
        return self.incident.lead.evidence.last_lines

    @property
    def moved(self) -> str:
        moved = self.incident.lead.evidence.moved
        return ", ".join(f"{metric_named(name).label} {signed(pct)}" for name, pct in moved.items())

    @property
    def certainty(self) -> str:
        evidence = self.incident.lead.evidence
        if evidence.p_value is None:
            return ""
        chance = "below 1e-12" if evidence.p_value < 1e-12 else f"{evidence.p_value:.0e}"
        return (
            f"Points: {evidence.points_before} before, {evidence.points_after} after. "
            f"Noise: {100 * evidence.noise:.1f} %. Chance that noise alone did it: {chance}."
        )

    @property
    def cases(self) -> list[dict[str, str]]:
        rows = [
            {
                "Case": member.case_name,
                "GPU": member.gpu,
                "Metric": metric_named(member.metric).label,
                "Status": member.evidence.status or "",
                "Before": _level(member.evidence.before),
                "After": _level(member.evidence.after),
                "Change": signed(member.change_pct),
                "State": member.state,
                "Triage": member.triage,
            }
            for member in self._telling
        ]
        used = [name for name in rows[0] if any(row[name] for row in rows)]
        return [{name: row[name] for name in used} for row in rows]


def _setting(text: str | None) -> str:
    return "(unset)" if text is None else text


def _level(level: float | None) -> str:
    return "" if level is None else f"{level:,.1f}" if 100 <= abs(level) < 10_000 else number(level)


def load_detail(db: Database, settings: Settings, name: str | int) -> Detail:
    incident = incidents.get_incident(db, name)
    good, bad = incident.last_good_commit, incident.first_bad_commit
    found, is_whole = (
        commits.between(db, incident.branch, good, bad) if good and bad else ([], True)
    )
    suspects = [
        Suspect(
            one["sha"],
            one["subject"] or "",
            one["author"] or "",
            commit_url(settings, one["sha"], one["url"]),
        )
        for one in found
    ]
    history = triage.history(db, incident.incident_id)
    return Detail(incident, incidents.members_of(db, incident), suspects, is_whole, history)


def commit_url(settings: Settings, commit: str, stored: str | None) -> str | None:
    if settings.commit_url:
        return settings.commit_url.replace("{commit}", quote(commit))
    is_web = stored and stored.startswith(("https://", "http://"))
    return quote(stored, safe=":/?=&#%") if stored and is_web else None


def incident_url(settings: Settings, incident_id: int) -> str | None:
    return (
        settings.dashboard_url and f"{settings.dashboard_url.rstrip('/')}/incident?id={incident_id}"
    )


def where(incident: Incident) -> str:
    """The case that the summary tells of, and how many more there are."""
    more = f" and {incident.case_count - 1:,} more" * (incident.case_count > 1)
    return f"{incident.lead.lane}{more}" + f", branch {incident.branch}" * (
        incident.branch != "main"
    )


def label(incident: Incident) -> str:
    """What kind of thing it is, in a word or two and a figure."""
    if incident.kind == Kind.FAILURE:
        return (
            "infrastructure"
            if (status := incident.lead.evidence.status) == Status.INFRA
            else str(status)
        )
    return f"{incident.kind} {signed(incident.worst_change_pct)}".strip()
