"""What an incident's issue says, and what it has yet to be told.

Each text begins with a hidden mark, by which a send knows what an earlier one wrote before it
was killed.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from data.model.enums import Cause, Kind, State
from data.model.findings import Incident
from data.model.records import SAME_NIGHT
from data.model.settings import Settings
from data.text import clip, count, one_line
from report.detail import Detail, label, where
from report.render import markdown, render

# GitHub takes 256 and 65,536.
MAX_TITLE, MAX_BODY = 250, 60_000
GONE = "gone"
_MARK = re.compile(r"<!-- perfsanity: (.*?) -->")


class BugUpdate(NamedTuple):
    # Its kind, and what tells it from others of that kind.
    name: str
    sentence: str
    # GitHub's reason for the state that it gives the issue.
    state_reason: str | None = None


def needs_a_bug(incident: Incident, imported_until: datetime) -> bool:
    # A drop in the last imported night is confirmed only after the import.
    slack = SAME_NIGHT if incident.kind == Kind.REGRESSION else SAME_NIGHT * 0
    return (
        incident.is_open
        and incident.state == State.CONFIRMED
        and incident.kind in (Kind.REGRESSION, Kind.FAILURE)
        and incident.cause != Cause.INFRASTRUCTURE
        and not incident.bug_url
        and incident.since + slack > imported_until
    )


def title(incident: Incident) -> str:
    return _silenced(
        clip(one_line(f"{label(incident).capitalize()}: {where(incident)}"), MAX_TITLE)
    )


def body(detail: Detail, settings: Settings) -> str:
    incident = detail.incident
    names = [incident.lead_key, *(update.name for update in updates(incident, []))]
    return _marked(names, render("bug.md", detail=detail, settings=settings))


def comment(update: BugUpdate, incident: Incident) -> str:
    return _marked([update.name], f"{markdown(update.sentence)}\n\n{markdown(incident.summary)}")


def names_in(text: str) -> list[str]:
    """What the mark of a text names. That of an issue begins with the key of its finding."""
    found = _MARK.match(text)
    return found[1].split() if found else []


def updates(incident: Incident, told: Sequence[str]) -> list[BugUpdate]:
    """What an issue has not heard of its incident."""
    due = []
    turns = [name for name in told if name.startswith(("over:", "back:"))]
    is_closed = bool(turns) and turns[-1].startswith("over:")
    is_over = incident.state in (State.RECOVERED, State.WITHDRAWN)
    if is_closed and incident.is_open:
        due.append(BugUpdate(f"back:{len(turns)}", "It is back.", "reopened"))
    cases = [int(name[6:]) for name in told if re.fullmatch(r"cases:\d+", name)]
    if incident.is_open and incident.case_count > max(cases, default=0):
        sentence = f"It has spread to {count(incident.case_count, 'case')}."
        due.append(BugUpdate(f"cases:{incident.case_count}", sentence))
    name = "culprit:" + re.sub(r"\W", "_", incident.culprit_commit or "")
    if incident.culprit_commit and name not in told:
        due.append(BugUpdate(name, f"The culprit is {incident.culprit_commit}."))
    if is_over and not is_closed:
        is_real = incident.state == State.RECOVERED
        sentence = "It has recovered." if is_real else "It is withdrawn."
        due.append(
            BugUpdate(f"over:{len(turns)}", sentence, "completed" if is_real else "not_planned")
        )
    return [] if GONE in told else due


def _marked(names: Sequence[str], text: str) -> str:
    return clip(f"<!-- perfsanity: {' '.join(names)} -->\n{_silenced(text)}", MAX_BODY)


def _silenced(text: str) -> str:
    """A text that mentions nobody, also where it is cut off within a block of code."""
    return re.sub(r"(?<![A-Za-z\d])@(?=\w)", "@\u2060", text)
