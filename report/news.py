"""Sort incidents into the sections of a report, and give its verdict."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from data.model.findings import Incident
from data.model.words import Kind, State, Triage
from data.store import Database, browse, incidents, reports
from data.text import count
from report.freshness import Freshness, freshness

# What no report has told counts as news if it was noticed this long before the last report.
# Anything older came with an import.
RECENT = timedelta(days=3)
SECTIONS = {
    "new": "New",
    "open": "Still open",
    "recovered": "Recovered",
    "improved": "Improved",
    "failed": "Still failing",
    "missing": "Still missing",
    "waiting": "Waiting for a second night",
    "withdrawn": "Withdrawn",
}
_STILL = {"regression": "open", "failure": "failed", "missing": "missing"}


@dataclass(slots=True)
class News:
    freshness: Freshness
    covers_until: datetime
    is_demo: bool
    sections: dict[str, list[Incident]] = field(
        default_factory=lambda: {name: [] for name in SECTIONS}
    )
    # What to remember of each incident once this report is delivered.
    told: dict[int, str] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        """Built from counts alone, so no text of a user's can reach a header."""
        new, sections = self.sections["new"], self.sections
        parts = [self.freshness.verdict] * self.freshness.is_quiet
        if regressions := [one for one in new if one.kind == Kind.REGRESSION]:
            worst = min(
                regressions,
                key=lambda one: (one.lead.evidence.precedence, -abs(one.worst_change_pct or 0)),
            )
            size = f", worst {worst.worst_change_pct:+.0f} %" if worst.worst_change_pct else ""
            parts.append(count(len(regressions), "new regression") + size)
        broken: Counter[str] = Counter()
        for incident in new:
            if incident.kind != Kind.REGRESSION:
                word = incident.lead.evidence.status or "missing"
                broken["could not run" if word == "infra" else word] += incident.case_count
        amounts = {
            **broken,
            "late": len(self.freshness.late),
            "still open": sum(len(sections[name]) for name in _STILL.values()),
            "recovered": len(sections["recovered"]),
            "improved": len(sections["improved"]),
            "to be confirmed": len(sections["waiting"]),
        }
        if not parts and not new:
            parts.append(
                "nothing new"
                if amounts["still open"] or amounts["late"] or amounts["to be confirmed"]
                else "all clear"
            )
        parts += [f"{amount:,} {what}" for what, amount in amounts.items() if amount]
        return f"[perfsanity{', synthetic demo' * self.is_demo}] " + "; ".join(parts)


def gather(db: Database, channel: str, as_of: datetime) -> News:
    fresh = freshness(browse.active_lanes(db), as_of)
    news = News(fresh, min(as_of, fresh.newest or as_of), browse.is_demo(db))
    horizon = (reports.covered_until(db, channel) or news.covers_until) - RECENT
    told = reports.last_told(db, channel)
    for incident in incidents.list_incidents(db, "triage IN ('new', 'acknowledged')"):
        if section := _section(incident, told.get(incident.incident_id), horizon):
            news.sections[section].append(incident)
            state = "open" if section in ("new", *_STILL.values()) else section
            if told.get(incident.incident_id) != state:
                news.told[incident.incident_id] = state
    return news


def _section(incident: Incident, told: str | None, horizon: datetime) -> str | None:
    if incident.is_open:
        if not incident.needs_attention:
            return "waiting"
        is_news = told != "open" if told else incident.noticed >= horizon
        return "new" if is_news and incident.triage == Triage.NEW else _STILL[incident.kind]
    if incident.state == State.WITHDRAWN:
        return "withdrawn" if told == "open" else None
    if incident.state == State.RECOVERED:
        lately = told is None and (incident.recovered_time or horizon) > horizon
        return "recovered" if told in ("open", "waiting") or lately else None
    # A weekly case confirms an improvement a week after it began.
    lately = incident.noticed >= horizon or (
        incident.lead.evidence.points_after == 2 and incident.lead.until >= horizon
    )
    return "improved" if incident.state == State.CONFIRMED and told is None and lately else None
