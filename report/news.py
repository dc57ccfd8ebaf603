"""Sort incidents into the sections of one recipient's report, and give its verdict."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from data.model.enums import Kind, State, Status
from data.model.findings import Change, Failure, Incident, precedence
from data.model.metrics import recognise
from data.model.reports import Memory, Told
from data.model.short_names import Shorten
from data.text import count, one_line, some
from report import limits
from report.detail import morning
from report.freshness import Freshness
from report.recipients import Scope
from report.unverified import UnverifiedCases

# What was noticed this long before the first report came with the imported history.
RECENT = timedelta(days=3)
# What ended this long ago is history, however late it was loaded.
LONG_OVER = timedelta(days=30)


class Section(StrEnum):
    """Each is its title. They come in this order."""

    NEW = "New"
    OPEN = "Still open"
    RECOVERED = "Recovered"
    IMPROVED = "Improved"
    WAITING = "Waiting for a second night"
    STOPPED = "On cases that have stopped"
    WITHDRAWN = "Withdrawn"


# Being listed as stopped tells nothing: the incident takes up where it was if its cases run again.
_TELLS = {
    Section.NEW: Told.OPEN,
    Section.OPEN: Told.OPEN,
    Section.RECOVERED: Told.RECOVERED,
    Section.IMPROVED: Told.IMPROVED,
    Section.WAITING: Told.WAITING,
    Section.WITHDRAWN: Told.WITHDRAWN,
}


@dataclass(frozen=True, slots=True)
class Situation:
    """How the fleet stands, or some teams' part of it. It is the same for all who read of it."""

    scope: Scope
    freshness: Freshness
    covers_until: datetime
    incidents: list[Incident]
    # For each incident, the keys of its open failures.
    failures: dict[int, set[str]]
    # The incidents that triage has closed while they last.
    closed: list[int]
    breaches: list[limits.Breach]
    doubts: UnverifiedCases
    is_demo: bool
    short: Shorten


@dataclass(frozen=True, slots=True)
class News:
    situation: Situation
    sections: dict[Section, list[Incident]]
    # For a `missing` incident, what was open on its cases when they stopped.
    left_open: dict[int, list[Incident]]

    @property
    def told(self) -> dict[int, Told]:
        """What to remember of each incident once this report is delivered."""
        return dict.fromkeys(self.situation.closed, Told.CLOSED) | {
            incident.incident_id: told
            for section, told in _TELLS.items()
            for incident in self.sections[section]
        }

    @property
    def tags(self) -> list[str]:
        tags = ["perfsanity"]
        if self.situation.scope:
            tags.append(one_line(some(self.situation.scope)))
        if self.situation.is_demo:
            tags.append("synthetic demo")
        return tags

    @property
    def subject(self) -> str:
        return f"[{', '.join(self.tags)}] {'; '.join(self.verdict)}"

    @property
    def _folded(self) -> int:
        """How many open incidents are listed only under the one that says their cases stopped."""
        listed = {
            incident.incident_id for section in self.sections.values() for incident in section
        }
        return sum(
            incident.is_open and incident.incident_id not in listed
            for incident in self.situation.incidents
        )

    @property
    def verdict(self) -> list[str]:
        """Counts that add up to those of the sections. No text from a run can reach a header."""
        fresh, sections = self.situation.freshness, self.sections
        alarms = [fresh.verdict] if fresh.is_quiet else []
        alarms += _new_regressions(sections[Section.NEW]) + _newly_broken(sections[Section.NEW])
        alarms += _counts(
            {"beyond a limit": len({breach.lane for breach in self.situation.breaches})}
        )
        lasting = _counts({"late": len(fresh.late), "still open": len(sections[Section.OPEN])})
        good = _counts(
            {
                "recovered": len(sections[Section.RECOVERED]),
                "improved": len(sections[Section.IMPROVED]),
            }
        )
        unsure = _counts(
            {
                "to be confirmed": len(sections[Section.WAITING]),
                "on stopped cases": len(sections[Section.STOPPED]) + self._folded,
                "unverified": len(self.situation.doubts.unverified),
                "stopped or failing": len(self.situation.doubts.unwell),
            }
        )
        calm = "nothing new" if lasting or unsure else "all clear"
        return [*(alarms or [calm]), *lasting, *good, *unsure]


def _counts(amounts: dict[str, int]) -> list[str]:
    return [f"{amount:,} {what}" for what, amount in amounts.items() if amount]


def _new_regressions(new: list[Incident]) -> list[str]:
    regressions = [incident for incident in new if incident.kind == Kind.REGRESSION]
    if not regressions:
        return []
    # A tail latency doubles more easily than a throughput halves, so the leading metric decides.
    worst = min(
        regressions,
        key=lambda incident: (precedence(incident.lead), -abs(incident.worst_change_pct or 0)),
    )
    size = f", worst {worst.worst_change_pct:+.0f} %" if worst.worst_change_pct else ""
    metric = recognise(worst.lead.metric)
    if size and metric and any(incident.lead.metric != metric.name for incident in regressions):
        size += f" ({metric.label})"
    return [count(len(regressions), "new regression") + size]


def _newly_broken(new: list[Incident]) -> list[str]:
    sizes: dict[str, list[int]] = defaultdict(list)
    for incident in new:
        if incident.kind != Kind.REGRESSION:
            status = incident.lead.status if isinstance(incident.lead, Failure) else None
            word = "could not run" if status == Status.INFRA else status or incident.kind
            sizes[word].append(incident.case_count)
    return [
        f"{len(cases):,} {word}" + (f" ({sum(cases):,} cases)" if max(cases) > 1 else "")
        for word, cases in sizes.items()
    ]


def news_for(situation: Situation, memory: Memory) -> News:
    imported_until = (memory.reporting_since or situation.covers_until) - RECENT
    heard_until = (memory.covered_until or situation.covers_until) - RECENT
    sections: dict[Section, list[Incident]] = {section: [] for section in Section}
    still_open = [incident for incident in situation.incidents if incident.is_open]
    # Its keys are the open incidents that stand alone; the rest are listed under one of those.
    left_open = {
        incident.incident_id: folded
        for part in morning(still_open).values()
        for incident, folded in part
    }
    for incident in situation.incidents:
        told = memory.told.get(incident.incident_id)
        if not incident.is_open:
            section = _closed_section(incident, told, heard_until)
        elif _is_new(incident, told, imported_until) or _has_spread(incident, situation, memory):
            section = Section.NEW
        elif incident.has_stopped:
            section = Section.STOPPED if incident.incident_id in left_open else None
        else:
            is_urgent = incident.needs_attention or told == Told.OPEN
            section = Section.OPEN if is_urgent else Section.WAITING
        if section:
            sections[section].append(incident)
    return News(situation, sections, left_open)


def _is_new(incident: Incident, told: Told | None, imported_until: datetime) -> bool:
    is_history = told is None and incident.noticed < imported_until
    return incident.needs_attention and told != Told.OPEN and not is_history


def _has_spread(incident: Incident, situation: Situation, memory: Memory) -> bool:
    """Whether a failure has reached a case, or come back to one, since it was reported."""
    known = memory.failures.get(incident.incident_id)
    return known is not None and not situation.failures.get(incident.incident_id, set()) <= known


def _closed_section(incident: Incident, told: Told | None, heard_until: datetime) -> Section | None:
    if incident.state == State.WITHDRAWN:
        return Section.WITHDRAWN if told == Told.OPEN else None
    is_unheard = told is None and _is_recent(incident, heard_until)
    if incident.kind == Kind.IMPROVEMENT:
        return Section.IMPROVED if is_unheard and incident.state == State.CONFIRMED else None
    if incident.state == State.RECOVERED and (is_unheard or told in (Told.OPEN, Told.WAITING)):
        return Section.RECOVERED
    return None


def _is_recent(incident: Incident, heard_until: datetime) -> bool:
    """Whether a recovery or an improvement happened, or was loaded, after that time."""
    happened = incident.recovered_time or incident.since
    lead = incident.lead
    if lead.kind == Kind.IMPROVEMENT and isinstance(lead, Change) and lead.points_after == 2:
        # A weekly case confirms an improvement a week after it began.
        happened = lead.until
    return max(happened, incident.noticed) >= heard_until and happened >= heard_until - LONG_OVER
