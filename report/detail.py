"""An incident with all its evidence, for `show`, the dashboard and a bug report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any
from urllib.parse import quote, urlencode

from analysis.explain import sentences
from data.model.clues import Successor
from data.model.enums import Cause, Status, Triage
from data.model.findings import Change, Failure, Incident, Member
from data.model.metrics import metric_named
from data.model.profiles import KernelDiff
from data.model.records import Event
from data.model.settings import Settings
from data.model.suspects import Suspect
from data.text import age, clip, day, number, short, signed, some

MAX_EVENTS, MAX_MOVED = 6, 6


@dataclass(frozen=True, slots=True)
class Detail:
    incident: Incident
    # Those that the summary tells of come first.
    members: list[Member]
    # The likeliest first.
    suspects: list[Suspect]
    knows_every_suspect: bool
    history: list[dict[str, Any]]
    # The other metrics that moved in the case that leads, in percent.
    companions: dict[str, float]
    # For a `missing` incident: what was open for its cases when they stopped.
    left_open: list[Incident]
    # For an open regression that nothing explains: which two runs to profile, and how.
    profile_hint: str | None
    # The first bad run's CI job, and the command that runs its case again.
    job_url: str | None = None
    command: str | None = None
    log_paths: Sequence[str] = ()

    @property
    def kernels(self) -> KernelDiff | None:
        """The kernel diff of the first case that was profiled."""
        return next(filter(None, (own.finding.explanation.kernels for own in self.members)), None)

    @property
    def kernel_table(self) -> tuple[str, list[dict[str, str]]] | None:
        """A caption and its rows."""
        # This brings numpy, which `status` does without.
        from report.profiles import kernel_caption, kernel_rows

        diff = self.kernels
        return (kernel_caption(diff), kernel_rows(diff)) if diff and diff.changes else None

    @property
    def events(self) -> list[Event]:
        found: dict[tuple[str, str], Event] = {}
        for event in (
            event for member in self.members for event in member.finding.explanation.events
        ):
            found.setdefault((event.kind, event.signature), event)
        return list(found.values())[:MAX_EVENTS]

    @property
    def config(self) -> list[tuple[str, str, str]]:
        """The diff of the case that the summary tells of."""
        changes = self.incident.lead.explanation.config
        return [(change.key, _setting(change.before), _setting(change.after)) for change in changes]

    @property
    def suspects_title(self) -> str:
        is_known = self.incident.culprit_commit or self.incident.fix_commit
        return "Suspects, likeliest first" + ("" if is_known else " (a guess)")

    @property
    def suspect_range(self) -> str:
        good, bad = short(self.incident.last_good_commit), short(self.incident.first_bad_commit)
        sentence = f"After {good}, up to {bad}."
        if self.knows_every_suspect:
            return sentence
        return (
            f"{sentence} Only commits that ran are listed. To see those between, ingest with "
            "--repo and a clone that has them."
        )

    @property
    def last_lines(self) -> str | None:
        """A crash's traceback, or the last things that a hung server did."""
        return self.incident.lead.explanation.last_lines

    @property
    def last_lines_title(self) -> str:
        is_traceback = "Traceback (most recent call last)" in (self.last_lines or "")
        return "Traceback" if is_traceback else "What the server last did"

    @property
    def moved(self) -> str:
        moved = sorted(self.companions.items(), key=lambda pair: -abs(pair[1]))
        return some([f"{metric_named(name).label} {signed(pct)}" for name, pct in moved], MAX_MOVED)

    @property
    def aliases(self) -> str:
        """The settings that would join each stopped case to the like one that began then."""
        clues = self.incident.frame.clues
        lines = dict.fromkeys(
            sentences.alias(clue) for clue in clues if isinstance(clue, Successor)
        )
        return "\n".join(["[aliases.cases]", *lines]) if lines else ""

    @property
    def certainty(self) -> str:
        lead = self.incident.lead
        if not isinstance(lead, Change) or lead.p_value is None:
            return ""
        chance = "below 1e-12" if lead.p_value < 1e-12 else f"{lead.p_value:.0e}"
        return (
            f"Points: {lead.points_before} before, {lead.points_after} after. "
            f"Noise: {100 * lead.noise:.1f} %. Chance that noise alone did it: {chance}."
        )

    @property
    def cases(self) -> list[dict[str, str]]:
        onsets = {member.finding.bad_commit for member in self.members}
        rows = [_case_row(member, shows_onset=len(onsets) > 1) for member in self.members]
        used = [name for name in rows[0] if any(row[name] for row in rows)]
        return [{name: row[name] for name in used} for row in rows]


def _case_row(member: Member, *, shows_onset: bool) -> dict[str, str]:
    finding = member.finding
    change = finding if isinstance(finding, Change) else None
    return {
        "Case": finding.case_name,
        "GPU": finding.gpu,
        "Metric": metric_named(finding.metric).label,
        "Status": finding.status if isinstance(finding, Failure) else "",
        "Before": _level(change.before) if change else "",
        "After": _level(change.after) if change else "",
        "Latest": _level(change.level) if change and change.level != change.after else "",
        "Change": signed(finding.size_pct),
        "First bad": short(finding.bad_commit) if shows_onset else "",
        "State": _state(member),
        "Triage": "retired" if member.retire_time else member.triage,
    }


def _setting(text: str | None) -> str:
    return "(unset)" if text is None else text


def _level(level: float) -> str:
    return f"{level:,.1f}" if 100 <= abs(level) < 10_000 else number(level)


def _state(member: Member) -> str:
    if member.finding.ongoing and member.has_stopped and member.last_run:
        return f"stopped after {day(member.last_run)}"
    return member.finding.state


class Heading(StrEnum):
    """The parts of the morning list."""

    OPEN = "to look at"
    WAITING = "waiting for a second night"
    STOPPED = "on cases that have stopped"


def morning(listed: Sequence[Incident]) -> dict[Heading, list[tuple[Incident, list[Incident]]]]:
    """Open incidents, in order. One whose cases have stopped goes with the one that says so."""
    ids = {incident.incident_id for incident in listed}
    left_open = defaultdict(list)
    for incident in listed:
        left_open[incident.stopped_with].append(incident)
    parts: dict[Heading, list[tuple[Incident, list[Incident]]]] = {name: [] for name in Heading}
    for incident in listed:
        if incident.stopped_with not in ids:
            running = Heading.OPEN if incident.needs_attention else Heading.WAITING
            part = parts[Heading.STOPPED if incident.has_stopped else running]
            part.append((incident, left_open[incident.incident_id]))
    return {heading: part for heading, part in parts.items() if part}


def suspect_url(settings: Settings, suspect: Suspect) -> str | None:
    # The setting is the engine's address.
    return commit_url(Settings() if suspect.component else settings, suspect.sha, suspect.url)


def commit_url(settings: Settings, commit: str, stored: str | None) -> str | None:
    if settings.commit_url:
        return settings.commit_url.replace("{commit}", quote(commit))
    return web_address(stored)


def web_address(stored: str | None) -> str | None:
    """An address from a user's file that is safe to link to."""
    is_web = stored and stored.startswith(("https://", "http://"))
    return quote(stored, safe=":/?=&#%") if stored and is_web else None


def incident_url(settings: Settings, incident_id: int, teams: Sequence[str] = ()) -> str | None:
    query = urlencode({"id": incident_id, "team": teams}, doseq=True)
    return settings.dashboard_url and f"{settings.dashboard_url.rstrip('/')}/incident?{query}"


def where(incident: Incident) -> str:
    """The case that the summary tells of, and how many more there are."""
    more = f" and {incident.case_count - 1:,} more" if incident.case_count > 1 else ""
    branch = "" if incident.branch == "main" else f", branch {incident.branch}"
    return f"{incident.lead.lane}{more}{branch}"


def label(incident: Incident) -> str:
    """What kind of thing it is, in a word or two and a figure."""
    if isinstance(lead := incident.lead, Failure):
        return "infrastructure" if lead.status == Status.INFRA else str(lead.status)
    return f"{incident.kind} {signed(incident.worst_change_pct)}".strip()


def sign(incident: Incident) -> str:
    """A mark for its kind. An arrow points as the chart does, so up for a worse latency."""
    if isinstance(lead := incident.lead, Change):
        return "▲" if lead.after > lead.before else "▼"
    return "✕" if isinstance(lead, Failure) else "○"


def facts(incident: Incident, as_of: datetime) -> list[str]:
    """What every place says of an incident beside its summary: state, cause, age and owner."""
    found = [str(incident.state)]
    if incident.cause != Cause.UNKNOWN:
        found.append(f"cause: {incident.cause}")
    if incident.is_open:
        found.append(f"open for {age(as_of - incident.since)}")
    if incident.triage != Triage.NEW:
        found.append(incident.mark)
    if incident.assignee:
        found.append(f"assigned to {clip(incident.assignee, 100)}")
    return found
