"""What people have decided. The view `stored.member` works out which decision holds."""

import getpass
import os
from dataclasses import dataclass
from typing import Any

from data.errors import UserError
from data.model.gpus import gpu_type
from data.model.records import now
from data.secrets import redact
from data.store import Database, records
from data.store.incidents import get_incident, members_of
from data.text import some


@dataclass(frozen=True, slots=True)
class Decision:
    """With no `state`, the marks stay as they are. An empty `assignee` takes the name away."""

    state: str | None
    who: str
    case: str | None = None
    gpu: str | None = None
    bug_url: str | None = None
    note: str | None = None
    assignee: str | None = None


def local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def triage(db: Database, incident_id: str | int, decision: Decision) -> int:
    """Mark the cases that are in the incident now, and return how many they are."""
    if decision.bug_url and not decision.bug_url.startswith(("https://", "http://")):
        raise UserError(f"the bug link {decision.bug_url!r} must begin with https:// or http://")
    incident = get_incident(db, incident_id)
    members = members_of(db, incident)
    gpu = decision.gpu and gpu_type(decision.gpu)
    marked = [
        member
        for member in members
        if decision.case in (None, member.case_name) and gpu in (None, member.gpu)
    ]
    if not marked:
        cases = some(sorted({str(member.lane) for member in members}))
        raise UserError(f"incident {incident.incident_id} has no such case; it has {cases}")
    bug_url, note = (redact(text) if text else None for text in (decision.bug_url, decision.note))
    db.execute(
        """INSERT INTO stored.triage BY NAME
        SELECT ? AS triage_time, ? AS who, ? AS triage, ? AS bug_url, ? AS note, ? AS assignee,
            ? AS is_whole, incident_id, keys[1] AS finding_key, change_pct, until, case_name, gpu
        FROM stored.finding WHERE keys[1] IN (SELECT unnest(?))""",
        [
            *(now(), decision.who, decision.state, bug_url, note),
            decision.assignee and redact(decision.assignee.strip()),
            decision.case is None and gpu is None,
            [member.keys[0] for member in marked],
        ],
    )
    return len({member.lane for member in marked})


def history(db: Database, incident_id: int) -> list[dict[str, Any]]:
    """Each decision on an incident, oldest first, with the cases that it was about."""
    rows = records(
        db,
        """SELECT triage_time, who, triage, assignee, bool_or(is_whole) AS is_whole,
            list_sort(list(DISTINCT case_name || ' on ' || gpu)) AS cases, bug_url, note
        FROM stored.triage WHERE finding_key IN (
            SELECT unnest(keys) FROM stored.finding WHERE incident_id = $1) OR incident_id = $1
        GROUP BY ALL ORDER BY triage_time""",
        incident_id,
    )
    for row in rows:
        cases, assignee = row["cases"], row.pop("assignee")
        is_all = row.pop("is_whole") and len(cases) > 1
        row["cases"] = f"all {len(cases):,}" if is_all else some(cases)
        if assignee is not None:
            assigned = f"assigned to {assignee or 'nobody'}"
            row["triage"] = f"{row['triage']}, {assigned}" if row["triage"] else assigned
    return rows
